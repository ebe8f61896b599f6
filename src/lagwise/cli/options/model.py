"""The options that configure a model."""

from lagwise.cli.options.groups import OptionSpec, add_option_group

# Keyed by the parameter of `Forecaster`. An entry is added to every command that fits a model, and messages format
# its parameter as its flag.
MODEL_OPTIONS = {
    "horizon": OptionSpec(
        flag="--horizon",
        metavar="N",
        value_type=str,
        is_required=True,
        help="The forecast horizon: a number of steps, or a duration such as 2w.",
    ),
    "known": OptionSpec(
        flag="--known",
        metavar="COLUMN",
        value_type=list[str] | None,
        help="A column whose future values you supply. Repeatable.",
    ),
    "holidays": OptionSpec(
        flag="--holidays",
        metavar="CODE|FILE",
        value_type=list[str] | None,
        help="A country or region such as US or AU-VIC, or a table of your own events. Repeatable.",
    ),
    "past": OptionSpec(
        flag="--past",
        metavar="COLUMN",
        value_type=list[str] | None,
        help="A column of which only the history is known. Repeatable.",
    ),
    "static": OptionSpec(
        flag="--static",
        metavar="COLUMN",
        value_type=list[str] | None,
        help="A column that groups the series, coarsest first. Repeatable.",
    ),
    "gap": OptionSpec(flag="--gap", metavar="N", help="Steps or a duration between the last value and the horizon."),
    "bounds": OptionSpec(
        flag="--bounds",
        metavar="COLUMN=LOW:HIGH",
        value_type=list[str] | None,
        help="An effect's sign (price=:0), or the target's limits. Repeatable.",
    ),
    "keep": OptionSpec(
        flag="--keep",
        metavar="FROM..TO|FILE",
        value_type=list[str] | None,
        help="Detect no event in a time range, or in those of a table such as an edited --events file. Repeatable.",
    ),
    "detect_events": OptionSpec(
        flag="--no-detect-events",
        value_type=bool,
        is_negated=True,
        help="Do not detect outliers, faults or changes of level.",
    ),
}

add_model_options = add_option_group("model_options", MODEL_OPTIONS)

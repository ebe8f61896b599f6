"""The options that select the result: a row per series and step, totals, or sample paths."""

from lagwise.cli.options.groups import OptionSpec, add_option_group

DEFAULT_LEVELS = (80.0,)
LEVEL_HELP = "An interval's coverage; 80 by default. Repeatable."
ALL_SERIES = "all"  # The value of --total-by for one total of all series.
WHOLE_HORIZON = "horizon"  # The value of --total-over for one total of all steps.

# Keyed by the parameter of `Forecaster.totals`, except for "explain".
RESULT_OPTIONS = {
    "level": OptionSpec(flag="--level", metavar="PERCENT", value_type=list[float] | None, help=LEVEL_HELP),
    "quantiles": OptionSpec(
        flag="--quantile", metavar="Q", value_type=list[float] | None, help="A quantile between 0 and 1. Repeatable."
    ),
    "explain": OptionSpec(flag="--explain", value_type=bool, help="Add a column per cause. The causes sum to yhat."),
    "by": OptionSpec(
        flag="--total-by",
        metavar=f"COLUMN|{ALL_SERIES}",
        value_type=list[str] | None,
        help="Sum the series of each group. Repeatable.",
    ),
    "over": OptionSpec(
        flag="--total-over", metavar=f"N|{WHOLE_HORIZON}", help="Sum every N steps, or each 1d, 1w or 1mo."
    ),
    "peak": OptionSpec(flag="--peak", value_type=bool, help="Give the maximum step of each total instead of the sum."),
    "n_paths": OptionSpec(
        flag="--paths", metavar="N", value_type=int | None, help="Write N sample paths; with totals, use N paths."
    ),
    "seed": OptionSpec(flag="--seed", metavar="N", value_type=int | None, help="The random seed of the sample paths."),
}

add_result_options = add_option_group("result_options", RESULT_OPTIONS)

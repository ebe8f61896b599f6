"""The options that control how an input file is read."""

from collections.abc import Callable

from lagwise.cli.options.groups import Command, OptionSpec, add_option_group

_INFERENCE_HELP = "Inferred if only one column qualifies."

# Keyed by the parameter of `read_inputs`.
READER_OPTIONS = {
    "id_col": OptionSpec(
        flag="--id", metavar="COLUMN", value_type=list[str] | None, help=f"The series id. {_INFERENCE_HELP} Repeatable."
    ),
    "time_col": OptionSpec(flag="--time", metavar="COLUMN", help=f"The time column. {_INFERENCE_HELP}"),
    "target_col": OptionSpec(flag="--target", metavar="COLUMN", help=f"The column to forecast. {_INFERENCE_HELP}"),
    "wide": OptionSpec(flag="--wide", value_type=bool, help="Each numeric column is a series."),
    "sheet": OptionSpec(
        flag="--sheet", metavar="NAME", help="The sheet of a workbook; by default the first with a table."
    ),
    "encoding": OptionSpec(
        flag="--encoding", metavar="NAME", help="The encoding, such as cp1251, if it is detected wrongly."
    ),
    "decimal": OptionSpec(flag="--decimal", metavar="MARK", help="The decimal separator, . or , if it is ambiguous."),
    "time_format": OptionSpec(
        flag="--time-format", metavar="FORMAT", help="The timestamp format, such as %d/%m/%Y or %Y%m."
    ),
    "freq": OptionSpec(flag="--freq", metavar="PERIOD", help="The length of a period, such as 15min, 1d or 1mo."),
    "timezone": OptionSpec(
        flag="--timezone", metavar="ZONE", help="The time zone of the seasonal patterns, such as Europe/Paris."
    ),
    "utc": OptionSpec(
        flag="--utc", value_type=bool, help="Timestamps without a time zone are in UTC, and not local to --timezone."
    ),
    "missing": OptionSpec(flag="--missing", metavar="zero|gap", help="How to interpret a missing row."),
    "aggregate": OptionSpec(flag="--aggregate", metavar="sum|mean", help="Aggregate the rows within each period."),
    "skip": OptionSpec(flag="--skip", value_type=bool, help="Skip and list the series that cannot be forecast."),
    "exclude": OptionSpec(
        flag="--exclude",
        metavar="COLUMN|FROM..TO",
        value_type=list[str] | None,
        help="Exclude flagged rows, or a time range, from training. Repeatable.",
    ),
    "weight_col": OptionSpec(flag="--weight", metavar="COLUMN", help="Each row's weight; 0 excludes the row."),
    "holiday_col": OptionSpec(
        flag="--holiday-col", metavar="COLUMN", help="Each series' country or region, whose holidays it gets."
    ),
}


def add_reader_options(*names: str) -> Callable[[Command], Command]:
    """Return a decorator that adds the reader options in `names`, or all of them, as `reader_options`."""
    return add_option_group("reader_options", {name: READER_OPTIONS[name] for name in names or READER_OPTIONS})

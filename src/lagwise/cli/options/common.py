"""Single arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

# These are not `type` statements, because typer silently ignores the metadata of such an alias.
HistoryPath = Annotated[
    Path,
    Argument(
        metavar="FILE", help="The history: CSV, TSV, Parquet (a file or directory) or Excel; - for standard input."
    ),
]
FuturePath = Annotated[
    Path | None,
    Option("--future", metavar="FILE", help="Future values for the horizon. All its columns are known covariates."),
]
ArchivePath = Annotated[
    Path | None, Option("--archive", metavar="FILE", help="Forecasts of the known columns as of each past cutoff.")
]
OutputPath = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write to a .csv, .parquet, .json or .xlsx file.")
]
EventsPath = Annotated[
    Path | None,
    Option("--events", metavar="FILE", help="Also write the history's outliers, faults and changes of level."),
]
ReportPath = Annotated[
    Path | None, Option("--report", metavar="FILE", help="Write the forecast and its diagnostics as one .html file.")
]

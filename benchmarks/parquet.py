"""Time `lagwise forecast` from a Parquet data set of 300,000 series by 730 days to a Parquet file."""

import tempfile
from pathlib import Path

import polars as pl
from generated import make_sales
from timing import LAGWISE_EXECUTABLE, get_peak_memory_gb, measure_seconds, print_table, run_command

SERIES_PER_FILE = 10_000
FILE_COUNT = 30


def write_inputs(directory: Path) -> None:
    """Write the history to `directory`/sales/, and the future table to `directory`/future.parquet."""
    future_tables = []
    for file_index in range(FILE_COUNT):
        dataset = make_sales(SERIES_PER_FILE, 730, first_id=file_index * SERIES_PER_FILE)
        dataset.history.write_parquet(directory / "sales" / f"{file_index:02}.parquet", mkdir=True)
        future_tables.append(dataset.holdout.drop("y"))
    pl.concat(future_tables).write_parquet(directory / "future.parquet")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        write_inputs(directory)
        arguments = (
            directory / "sales",
            "--future",
            directory / "future.parquet",
            "-o",
            directory / "forecast.parquet",
        )
        seconds = measure_seconds(lambda: run_command(LAGWISE_EXECUTABLE, "forecast", *arguments, "--horizon", 28))
    row = [f"{SERIES_PER_FILE * FILE_COUNT:,}", seconds, get_peak_memory_gb(children=True)]
    print_table(["Series", "Seconds", "Peak GB"], [row])

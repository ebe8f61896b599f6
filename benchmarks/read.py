"""Time `lagwise.read` against `polars.read_csv` with date parsing, on a clean CSV of 10 million rows."""

import tempfile
import timeit
from pathlib import Path

import numpy as np
import polars as pl
from timing import print_table

import lagwise

SERIES_COUNT = 10_000
DAY_COUNT = 1_000


def main() -> None:
    ids = pl.DataFrame({"store": [f"store_{index}" for index in range(SERIES_COUNT)]})
    days = pl.DataFrame({"date": np.datetime64("2021-01-01") + np.arange(DAY_COUNT)})
    sales = np.random.default_rng(0).gamma(2, 50, SERIES_COUNT * DAY_COUNT).round(2)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "sales.csv")
        ids.join(days, how="cross").with_columns(sales=sales).write_csv(path)
        polars_seconds = min(timeit.repeat(lambda: pl.read_csv(path, try_parse_dates=True), number=1, repeat=2))
        lagwise_seconds = min(timeit.repeat(lambda: lagwise.read(path), number=1, repeat=2))
    print_table(["Reader", "Seconds"], [["`lagwise.read`", lagwise_seconds], ["`polars.read_csv`", polars_seconds]])


if __name__ == "__main__":
    main()

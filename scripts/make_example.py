"""Rebuild the example files from the ISLP wheel.

pip download --no-deps ISLP
python scripts/make_example.py islp-*.whl
"""

import sys
import zipfile
from datetime import date
from pathlib import Path

import polars as pl

EXAMPLES = Path(__file__).parent.parent / "examples"
ORIGIN = date(2011, 10, 9)
END = date(2011, 10, 23)
MIN_CELSIUS = -8  # The source scales temperatures from this range to 0..1.
MAX_CELSIUS = 39

with zipfile.ZipFile(sys.argv[1]) as wheel:
    hours = pl.read_csv(wheel.read("ISLP/data/Bikeshare.csv"))

days = (
    hours.group_by(date=pl.date(2010, 12, 31) + pl.duration(days="day"))
    .agg(
        pl.col("casual", "registered").sum(),
        temperature=(pl.col("temp").mean() * (MAX_CELSIUS - MIN_CELSIUS) + MIN_CELSIUS).round(1),
        wet_hours=pl.col("weathersit").str.contains("rain").sum(),
    )
    .unpivot(["casual", "registered"], index=["date", "temperature", "wet_hours"], variable_name="riders")
    .select("riders", "date", pl.col("value").alias("rides"), "temperature", "wet_hours")
    .sort("riders", "date")
)
days.filter(pl.col("date") <= ORIGIN).write_csv(EXAMPLES / "bikes.csv")
future = days.filter(pl.col("date").is_between(ORIGIN, END, closed="right"))
future.write_csv(EXAMPLES / "latest.csv")
future.drop("rides").write_csv(EXAMPLES / "weather.csv")

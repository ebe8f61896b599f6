"""Write the saved-model fixtures of one format version, with the results that each model gives.

Run it once, with the first commit that writes the version: `scripts/run python scripts/make_saved_models.py
tests/saved/format-4`. It uses only the public interface, and never overwrites a fixture.
"""

import sys
from dataclasses import dataclass, field
from pathlib import Path

import holidays
import numpy as np
import pandas as pd
import polars as pl

import lagwise
from lagwise import terms

PATH_COUNT = 5


@dataclass(frozen=True)
class RecentPeak(terms.Term):
    """A user-defined term. The tests pass a class of this name to `load`."""

    days: int = 7

    def columns(self, rows):
        return {"recent peak": np.fmax.reduce(rows.history.window(self.days), axis=1)}


@dataclass(frozen=True)
class Case:
    """A table whose last periods are split into the update and the horizon that follows it."""

    table: pd.DataFrame
    horizon: int
    model_arguments: dict = field(default_factory=dict)
    fit_arguments: dict = field(default_factory=dict)
    updates_before_save: int = 0  # Periods.


def make_table(series_count: int, length: int, freq: str, periods: tuple[float, ...], zone: str | None = None):
    """Return seasonal series with planted covariate effects."""
    rng = np.random.default_rng(length)
    times = pd.date_range("2021-01-04" if length > 130 else "2012-01-02", periods=length, freq=freq, tz=zone)
    parts = []
    for index in range(series_count):
        step = np.arange(length)
        season = sum(0.2 * np.sin(2 * np.pi * (step + index) / period) for period in periods)
        promo = (rng.random(length) < 0.2).astype(int)
        temperature = np.round(15 + 8 * np.sin(step / 40) + rng.normal(0, 2, length), 1)
        sky = rng.choice(["sun", "rain", "snow"], length, p=[0.6, 0.3, 0.1])
        visits = np.round(rng.normal(50, 10, length), 1)
        effects = 0.2 * promo + 0.01 * (temperature - 15) - 0.1 * (sky == "snow") + 0.01 * (np.roll(visits, 2) - 50)
        y = 100 * (index + 1) * np.exp(season + effects + 0.2 * step / length + rng.normal(0, 0.04, length))
        columns = {"promo": promo, "temperature": temperature, "sky": sky, "visits": visits}
        static = {"region": "north" if index % 2 else "south", "capacity": 160.0 * (index + 1)}
        parts.append(pd.DataFrame({"unique_id": f"s{index}", "ds": times, "y": y.round(2), **columns, **static}))
    return pd.concat(parts, ignore_index=True)


def make_archive(table: pd.DataFrame, horizon: int) -> pd.DataFrame:
    """Return noisy forecasts of `temperature`, issued every 20 periods."""
    rng = np.random.default_rng(0)
    first = table[table["unique_id"] == "s0"].reset_index(drop=True)
    parts = [
        first.iloc[index + 1 : index + 1 + horizon][["ds", "temperature"]].assign(cutoff=first["ds"][index])
        for index in range(40, len(first) - 60, 20)
    ]
    archive = pd.concat(parts, ignore_index=True)
    return archive.assign(temperature=archive["temperature"] + rng.normal(0, 3, len(archive)))


def make_faulty_table(daily: pd.DataFrame) -> pd.DataFrame:
    """Return `daily`, which has 4 series of 240 days, with an event of each kind in the 219 days before the update."""
    y = daily["y"].to_numpy(copy=True).reshape(4, -1)
    y[0, 60] *= 8
    y[0, 120] = -9999
    y[0, 180:] *= 2
    y[1, 70:80] = 0
    y[1, 130:138] = y[1, 130]
    y[1, 214:] *= 0.25  # The update confirms it.
    y[2, 100:125] *= 0.25
    y[3, 190:225] = 0  # The update resumes it.
    return daily.assign(y=y.ravel().round(2), temperature=daily["temperature"].mask(daily.index == 200, 9999))


def make_calendar_table() -> pd.DataFrame:
    """Return a series with a monthly effect, a fixed date and a sharp season, and one that follows China's workdays."""
    table = make_table(2, 1145, "D", ())[["unique_id", "ds", "y"]]
    dates = table["ds"].dt.strftime("%m-%d")
    factors = 2 ** (table["ds"].dt.day == 1) * 3 ** (dates == "02-14") * 2.5 ** dates.between("06-15", "08-31")
    is_workday = table["ds"].dt.date.map(holidays.country_holidays("CN").is_working_day)
    factors = np.where(table["unique_id"] == "s0", factors, np.where(is_workday, 1, 0.3))
    return table.assign(y=(table["y"] * factors).round(2))


def make_cases() -> dict[str, Case]:
    """Return one case for each kind of state that a file can hold."""
    rng = np.random.default_rng(0)
    daily = make_table(4, 240, "D", (7,))
    hourly = make_table(2, 24 * 84, "h", (24, 168), "Europe/Berlin")  # It ends on the day of a DST change.
    counts = daily.assign(y=np.where(daily["unique_id"] == "s3", daily["y"], rng.poisson(0.5 + daily["promo"])))
    years = make_table(2, 830, "D", (7, 365.25))
    is_closed = (years["ds"].dt.day_of_week == 6) | (years["ds"].dt.strftime("%m-%d") == "12-26")
    is_open = rng.random(len(years)) > 0.03
    numbered = make_table(2, 200, "D", (5,)).assign(ds=np.tile(np.arange(200), 2))
    events = pd.DataFrame(
        {
            "holiday": ["fair", "fair", "fair", "refit"],
            "ds": pd.to_datetime(["2021-03-01", "2021-06-01", "2021-08-20", "2021-05-05"]),
            "upper_window": [1, 1, 1, 0],
            "unique_id": [None, None, None, "s1"],
        }
    )
    faulty = make_faulty_table(daily)
    kept_rows = pd.DataFrame({"unique_id": ["s0", "s1"], "start": ["2021-03-05", "2021-08-01"], "end": "2021-09-01"})
    countries = daily["unique_id"].map({"s0": "US", "s1": "FR", "s2": "US"})
    daily_terms = [
        terms.Intercept(),
        terms.Lags(1, 7),
        terms.RollingMean(14),
        terms.RollingMedian(5),
        terms.ExponentialMean(10),
        terms.SamePhaseMean(7, cycles=3),
        terms.SamePhaseMedian(7, cycles=5),
        terms.Drift(20),
        terms.Trend(2),
        terms.Fourier("month", 1),
        terms.Weekday(),
        terms.Holidays("US", offsets=(0, 1)),
        terms.Covariate("promo", lag=1),
        terms.Spline("temperature", knots=2),
        terms.Category("sky"),
        terms.Covariate("promo") * terms.Weekday((5, 6), together=True),
        RecentPeak(4),
    ]
    hourly_terms = [
        terms.Lags(1),
        terms.ByTimeOfDay(terms.Covariate("temperature"), 1),
        terms.Decomposition(24, terms.Covariate("promo", penalty=2)),
    ]
    return {
        "hourly-with-zone": Case(hourly, 24, {"known": ["temperature"], "holidays": "DE"}),
        "weekly": Case(make_table(3, 150, "W", (52.18,)), 8, {"holidays": "US", "known": ["promo"]}),
        "monthly": Case(make_table(3, 84, "MS", (12,)), 6, {"holidays": "DE"}),
        "yearly": Case(make_table(3, 30, "YS", ()), 3),
        "numbered-steps": Case(numbered, 5),
        "business-days": Case(make_table(2, 200, "B", (5,)), 5),
        "sparse-counts": Case(counts, 7, {"known": ["promo"]}),
        "past-covariates": Case(daily, 7, {"past": ["visits"]}),
        "static-and-bounds": Case(
            daily,
            7,
            {"static": ["region"], "known": ["promo", "sky"], "bounds": {"promo": (0, None), "y": (0, "capacity")}},
        ),
        "archive": Case(daily, 7, {"known": ["temperature"]}, {"archive": make_archive(daily, 7)}),
        "events": Case(daily, 7, {"holidays": events}),
        "weights": Case(
            daily.assign(weight=rng.choice([0.0, 1.0, 2.0], len(daily), p=[0.02, 0.6, 0.38])),
            7,
            {},
            {"weight_col": "weight", "exclude": [("2021-02-01", "2021-02-05")]},
        ),
        "closures": Case(
            years.assign(y=years["y"] * ~is_closed * is_open, open=is_open.astype(int)),
            14,
            {"known": ["open"], "holidays": "DE"},
        ),
        "updated": Case(daily, 7, {"known": ["promo"], "holidays": "US"}, updates_before_save=20),
        "detected-events": Case(faulty, 7, {"known": ["temperature"]}),
        "calendar-effects": Case(make_calendar_table(), 14, {"holidays": "CN"}),
        "kept-table": Case(faulty, 7, {"keep": kept_rows}),
        "kept-times": Case(faulty, 7, {"keep": ["2021-03-05", ("2021-08-01", "2021-09-01")]}),
        "aggregated": Case(daily[["unique_id", "ds", "y"]], 5, {}, {"freq": "1d", "aggregate": "sum"}),
        "omitted-zeros": Case(counts.query("y > 0 or ds > '2021-08-01'"), 7, {}, {"missing": "zero"}),
        "semimonthly": Case(make_table(2, 100, "SMS", (24,)), 4),
        "no-detection": Case(faulty.query("unique_id == 's1'"), 7, {"detect_events": False}),
        "holidays-list": Case(daily, 7, {"holidays": ["US", events, "FR"]}),
        "holiday-column": Case(daily.assign(country=countries), 7, {"holidays": "DE"}, {"holiday_col": "country"}),
        "daily-terms": Case(daily, 7, {"terms": daily_terms}),
        "hourly-terms": Case(make_table(2, 24 * 20, "h", (24,)), 6, {"terms": hourly_terms, "solver": "ridge"}),
    }


def write_fixture(case: Case, directory: Path) -> None:
    """Save the case's model in `directory`, with its input tables and the results of the loaded model."""
    model = lagwise.Forecaster(case.horizon, **case.model_arguments)
    table = pl.from_pandas(case.table)
    times = table["ds"].unique().sort()
    update_length = 2 * case.horizon
    end = len(times) - update_length - case.horizon

    def select_rows(start: int, length: int) -> pl.DataFrame:
        return table.filter(pl.col("ds").is_in(times.slice(start, length).implode()))

    model.fit(select_rows(0, end - case.updates_before_save), **case.fit_arguments)
    if case.updates_before_save:
        model.update(select_rows(end - case.updates_before_save, case.updates_before_save))
    directory.mkdir(parents=True)
    model.save(directory / "model.lagwise")

    model = lagwise.load(directory / "model.lagwise", terms=[RecentPeak])
    future_columns = ["unique_id", "ds", *model.known]
    future = select_rows(end, case.horizon).select(future_columns)
    tables = {
        "future": future,
        "update": select_rows(end, update_length),
        "future_after_update": select_rows(end + update_length, case.horizon).select(future_columns),
        "predict": model.predict(future, level=[80, 95]),
        "explain": model.explain(future),
        "simulate": model.simulate(future, PATH_COUNT),
        "coefficients": model.coefficients(),
        "history": model.history(),
        "events": model.get_events(),
    }
    model.update(tables["update"])
    tables["predict_after_update"] = model.predict(tables["future_after_update"], level=[80, 95])
    tables["events_after_update"] = model.get_events()
    for name, result in tables.items():
        result.write_parquet(directory / f"{name}.parquet")


if __name__ == "__main__":
    for case_name, saved_case in make_cases().items():
        write_fixture(saved_case, Path(sys.argv[1]) / case_name)

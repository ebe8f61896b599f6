"""Seeded single series into which a test plants events and calendar effects, and assertions on the event table."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from synthetic import WEEKDAY_FACTORS

LEVEL = 100.0
EVENT_COLUMNS = ["kind", "start", "end", "size", "column", "action"]


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """A frequency, with a typical history length, horizon and detection window in periods."""

    freq: str
    length: int
    horizon: int
    window: int


SAMPLINGS = {
    "daily": Sampling(freq="D", length=300, horizon=14, window=7),
    "hourly": Sampling(freq="h", length=24 * 60, horizon=24, window=48),
    "weekly": Sampling(freq="W-SUN", length=200, horizon=8, window=4),
    "monthly": Sampling(freq="MS", length=120, horizon=6, window=3),
}


def compute_seasonal_mean(times, freq="D"):
    """Return `LEVEL` times the season of `freq` at `times`: by hour, by weekday or, in coarser data, by month."""
    times = pd.DatetimeIndex(times)
    if freq == "h":
        return LEVEL * (1 + 0.3 * np.sin(2 * np.pi * times.hour.to_numpy() / 24))
    if freq == "D":
        return LEVEL * WEEKDAY_FACTORS[times.day_of_week]
    return LEVEL * (1 + 0.1 * np.sin(2 * np.pi * times.day_of_year.to_numpy() / 365.25))


def make_series(length=300, freq="D", *, start="2021-01-04", end=None, noise=0.04, seed=0, label="a"):
    """Return one series with log-normal noise around `compute_seasonal_mean`. `end` replaces `length`."""
    times = pd.date_range(start, end, None if end else length, freq)
    errors = np.random.default_rng(seed).normal(-(noise**2) / 2, noise, len(times))
    return pd.DataFrame({"unique_id": label, "ds": times, "y": compute_seasonal_mean(times, freq) * np.exp(errors)})


def scale_rows(df, start, end, factor):
    """Return `df` with the target multiplied by `factor` in the rows of the slice from `start` to `end`."""
    y = df["y"].to_numpy(float, copy=True)
    y[start:end] *= factor
    return df.assign(y=y)


def set_rows(df, start, end, value, column="y"):
    """Return `df` with `value` in `column` in the rows of the slice from `start` to `end`."""
    values = df[column].to_numpy(float, copy=True)
    values[start:end] = value
    return df.assign(**{column: values})


def scale_days(df, is_selected, factor):
    """Return `df` with the target multiplied by `factor` where the function `is_selected` of the times is true."""
    return df.assign(y=df["y"] * np.where(is_selected(pd.DatetimeIndex(df["ds"])), factor, 1))


def compute_level_ratios(forecast, freq="D", column="yhat"):
    """Return `column` of the pandas frame `forecast` over the seasonal mean, indexed by time."""
    return pd.Series(forecast[column].to_numpy() / compute_seasonal_mean(forecast["ds"], freq), forecast["ds"])


class EventRows(NamedTuple):
    """An event's kind, and the rows of its series that hold its first and last time."""

    kind: str
    first_row: int
    last_row: int


def list_events(model, df):
    """Return the `EventRows` of a model of the one series in the pandas frame `df`."""
    events = model.get_events()
    times = pd.Index(df["ds"])
    rows = zip(events["kind"], times.get_indexer(events["start"]), times.get_indexer(events["end"]), strict=True)
    return [EventRows(kind, int(first), int(last)) for kind, first, last in rows]


def assert_level(model, expected, tolerance=0.1, freq="D"):
    """Assert that the mean of the forecast over the seasonal mean is `expected`, within the relative `tolerance`."""
    assert compute_level_ratios(model.predict(), freq).mean() == pytest.approx(expected, rel=tolerance)

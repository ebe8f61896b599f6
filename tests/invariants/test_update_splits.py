"""However a history is split into updates, the stored history is that of one fit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import make_settings

from lagwise import Forecaster, load
from lagwise.terms import Lags

pytestmark = pytest.mark.filterwarnings("ignore::lagwise.LagwiseWarning")

FITTED_DAY_COUNT = 20
NEW_DAY_COUNT = 6  # All are within the revision window, so they may arrive in any order.


@dataclass(frozen=True)
class Source:
    """A kind of table: the interval between its times, the rows at each, and the arguments of `fit`."""

    freq: str
    arguments: dict
    row_count: int = 1
    present_fraction: float = 1.0
    timezone: str | None = None
    blank_fraction: float = 0.0


SOURCES = {
    "daily": Source("D", {"missing": "gap"}, present_fraction=0.9, blank_fraction=0.1),
    "omitted zeros": Source("D", {"missing": "zero"}, present_fraction=0.5, blank_fraction=0.1),
    "excluded rows": Source("D", {"exclude": "is_flagged"}),
    "weights": Source("D", {"weight_col": "weight"}),
    "repeated hour": Source("h", {}, timezone="Europe/Berlin"),
    "hourly sums": Source("h", {"freq": "1d", "aggregate": "sum"}),
    "hourly means": Source("h", {"freq": "1d", "aggregate": "mean"}, present_fraction=0.8, blank_fraction=0.05),
    "transactions": Source("D", {"freq": "1d", "aggregate": "sum"}, row_count=8, present_fraction=0.7),
}


def make_rows(source, rng):
    """Return three series that end in a complete last time, across the end of DST."""
    start = pd.Timestamp("2023-10-06", tz=source.timezone)
    times = pd.date_range(start, start + pd.DateOffset(days=FITTED_DAY_COUNT + NEW_DAY_COUNT), freq=source.freq)[:-1]
    keys = pd.MultiIndex.from_product([["a", "b", "c"], times.repeat(source.row_count)], names=["unique_id", "ds"])
    rows = keys.to_frame(index=False).assign(
        y=rng.uniform(50, 100, len(keys)),
        price=rng.uniform(1, 2, len(keys)),
        is_flagged=rng.random(len(keys)) < 0.2,
        weight=rng.integers(0, 4, len(keys)),
    )
    is_edge = rows["ds"].isin(times[[0, -1]])
    rows.loc[~is_edge & (rng.random(len(rows)) < source.blank_fraction), "y"] = np.nan
    rows = rows[is_edge | (rng.random(len(rows)) < source.present_fraction)]
    is_new = rows["ds"] >= start + pd.DateOffset(days=FITTED_DAY_COUNT)
    return rows[~is_new], rows[is_new]


def split_rows(rows, method, rng):
    part_count = rng.integers(2, 5)
    if method == "series":
        parts = rows["unique_id"].map(dict(zip("abc", rng.permutation(3), strict=True)))
    elif method == "time":
        parts = np.sort(rng.random(part_count)).searchsorted(rows["ds"].rank(pct=True, method="first"))
    else:
        parts = rng.integers(part_count, size=len(rows))
    return [part for _, part in rows.groupby(parts)]


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
@make_settings(6)
@given(
    seed=st.integers(0, 2**16),
    method=st.sampled_from(["series", "time", "random"]),
    is_resent=st.booleans(),
    is_saved=st.booleans(),
)
def test_history_is_independent_of_updates(source, seed, method, is_resent, is_saved, tmp_path_factory):
    rng = np.random.default_rng(seed)
    old_rows, new_rows = make_rows(source, rng)

    def fit_model(rows):
        return Forecaster(1, terms=[Lags(1)] if "weight_col" not in source.arguments else None, known=["price"]).fit(
            rows, **source.arguments
        )

    model = fit_model(old_rows)
    path = tmp_path_factory.mktemp("updates") / "model.lagwise"
    parts = split_rows(new_rows, method, rng)
    for part in [*parts, *parts[:1]] if is_resent else parts:
        model.update(part)
        if is_saved:
            model.save(path)
            model = load(path)
    expected = fit_model(pd.concat([old_rows, new_rows])).history()
    actual = model.history()
    expected = expected[expected["ds"] >= actual["ds"].min()].reset_index(drop=True)
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-5)

"""Effects are summed over the series by cause and term, in calendar order."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from planted import make_series, scale_days
from synthetic import make_seasonal_panel

from lagwise import Forecaster
from lagwise.models.automatic.contrasts import SEASONAL_TERMS
from lagwise.report.effects import sum_effects
from lagwise.report.result_table import ResultTable


@pytest.mark.parametrize(
    "closed_weekdays",
    [{"a": 7}, {"a": 7, "b": 1}, {"a": 1}, {"a": 1, "b": 2}, {"a": 4, "b": 3}],
    ids=["Sun", "Sun and Mon", "Mon", "Mon and Tue", "Thu and Wed"],
)
def test_sum_effects_with_closed_weekdays(render_report, make_history, closed_weekdays):
    closed_weekday = pl.col("unique_id").replace_strict(closed_weekdays, default=0)
    history = make_history(["a", "b"]).with_columns(y=pl.col("y") * (pl.col("ds").dt.weekday() != closed_weekday))
    model = Forecaster(7).fit(history)
    expected = dict(model.coefficients().group_by("term").agg(pl.col("estimate").sum()).iter_rows())
    _, data = render_report(model, backtest=False)
    effects = data["totalView"]["effects"]
    assert {term: estimate for _, term, estimate in effects} == pytest.approx(expected, rel=1e-3)
    weekdays = [term for cause, term, _ in effects if cause == "weekly"]
    assert weekdays == ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]


def test_sum_effects_sorts_only_seasonal_terms():
    rows = [
        (0, "holidays", "New Year", 1.0),
        (0, "yearly", "Feb", 2.0),
        (0, "daily", "10:00", 3.0),
        (1, "holidays", "New Year", 4.0),
        (1, "holidays", "Easter", 5.0),
        (1, "yearly", "Jan", 6.0),
        (1, "yearly", "Feb", np.nan),
        (1, "daily", "09:00", 7.0),
    ]
    series_indices, causes, terms, estimates = map(np.array, zip(*rows, strict=True))
    effects = ResultTable(
        series_indices=series_indices,
        timestamps=np.zeros(len(rows), np.int64),
        columns={"cause": causes, "term": terms, "estimate": estimates},
    )
    sums = sum_effects(effects)
    assert sums["term"].tolist() == ["New Year", "Easter", "Jan", "Feb", "09:00", "10:00"]
    assert sums["estimate"].tolist() == [5, 5, 6, 2, 7, 3]


@pytest.mark.parametrize(
    ("cause", "freq", "length", "period"),
    [("daily", "h", 24 * 30, 24), ("weekly", "D", 140, 7), ("yearly", "D", 1100, 365.25)],
)
def test_seasonal_terms_match_coefficient_table(cause, freq, length, period):
    coefficients = Forecaster(1).fit(make_seasonal_panel(1, length, freq, period)).coefficients()
    assert tuple(coefficients["term"][coefficients["cause"] == cause]) == SEASONAL_TERMS[cause]


def test_report_lists_calendar_effects_after_seasonal_terms(render_report):
    df = pd.concat(make_series(start="2019-01-01", end="2023-01-25", seed=seed, label=str(seed)) for seed in range(2))
    df = scale_days(df, lambda times: (times.day == 1) | (times.strftime("%m-%d") == "02-14"), 2.5)
    _, data = render_report(Forecaster(28).fit(df), backtest=False)
    for view in (data["totalView"], *data["seriesViews"]):
        assert [term for cause, term, *_ in view["effects"] if cause == "yearly"] == [
            *SEASONAL_TERMS["yearly"],
            "14 Feb",
        ]
        assert [term for cause, term, *_ in view["effects"] if cause == "monthly"] == ["day 1 of the month"]
        assert {"monthly", "yearly"} <= {cause for cause, _ in view["causes"]}

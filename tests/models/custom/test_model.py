"""Custom models, against statsmodels and planted effects."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from synthetic import (
    KEYS,
    assert_forecasts_close,
    drop_random_rows,
    make_flat_panel,
    make_promoted_sales,
    make_sales,
    split_horizon,
    trim_series_ends,
)

from lagwise import Forecaster, terms


@dataclass(frozen=True)
class Payday(terms.Term):
    """A user-defined term."""

    def columns(self, rows):
        return {"payday": rows.day % 14 == 0}


TERMS = [
    terms.Lags(1, 7),
    terms.RollingMean(28),
    terms.RollingMedian(5),
    terms.ExponentialMean(10),
    terms.Drift(14),
    terms.SamePhaseMean(7),
    terms.SamePhaseMedian(7, 3),
    terms.Fourier(365.25, order=6),
    terms.Weekday(),
    terms.Trend(2),
    terms.Holidays("US"),
    terms.Spline("temperature"),
    terms.Category("sky"),
    terms.Covariate("promo", lag=1, window=2),
    terms.Covariate("promo") * terms.Fourier(7, 1),
    terms.Decomposition(7, terms.Covariate("promo")),
    Payday(),
]


def make_history(length=500):
    """Return sales with every covariate that `TERMS` reads."""
    rng = np.random.default_rng(0)
    df = make_promoted_sales(3, length)
    return df.assign(temperature=rng.normal(15, 8, len(df)), sky=rng.choice(["sun", "rain", "snow"], len(df)))


@pytest.mark.parametrize("step", [1, 5])
def test_coefficients_equal_statsmodels_on_design_matrix(step):
    model = Forecaster(5, terms=TERMS).fit(drop_random_rows(make_history(900), 0.02))
    X, y = model.design(step)
    coefficients = model.coefficients(step)
    assert list(coefficients["term"]) == list(X.columns)
    np.testing.assert_allclose(coefficients["estimate"], sm.OLS(y, X).fit(method="qr").params, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("term", TERMS, ids=repr)
def test_term_satisfies_forecast_invariants(term):
    df = make_history()
    history = drop_random_rows(trim_series_ends(df), 0.01).groupby("unique_id").head(300).query("ds < '2021-10-01'")
    future = df.query("'2021-10-01' <= ds < '2021-10-08'")[[*KEYS, *dict.fromkeys(term.covariates)]]
    model = Forecaster(7, terms=[term]).fit(history)
    forecast = model.predict(future, level=[80])
    assert (forecast["yhat-lo-80"] < forecast["yhat-hi-80"]).all()
    np.testing.assert_allclose(model.explain(future).iloc[:, 3:].sum(axis=1), forecast["yhat"])
    shuffled = pl.from_pandas(history.sample(frac=1, random_state=0).assign(y=lambda df: 4 * df["y"]))
    scaled_forecast = Forecaster(7, terms=[term]).fit(shuffled).predict(future, level=[80])
    assert_forecasts_close(scaled_forecast.select(pl.col("^yhat.*$") / 4), forecast, rtol=1e-5)


@pytest.mark.parametrize("term", TERMS, ids=repr)
def test_term_ignores_target_after_origin(term):
    df = make_history()
    modified = df.assign(y=df["y"].mask(df["ds"] == df["ds"].max(), 1.05 * df["y"]))
    expected = Forecaster(3, terms=[term]).fit(df).design(3).X
    actual = Forecaster(3, terms=[term]).fit(modified).design(3).X
    # A decomposition's penalties are tuned on the whole history, so its columns change slightly.
    np.testing.assert_allclose(actual, expected, atol=0.3 if isinstance(term, terms.Decomposition) else 1e-9)


def test_trend_with_changepoint_recovers_both_slopes():
    day = np.arange(200)
    df = make_flat_panel(1, 200).assign(y=50 + day - 3.0 * np.maximum(day - 190, 0))
    model = Forecaster(5, terms=[terms.Trend([df["ds"][190]])]).fit(df)
    np.testing.assert_allclose(model.coefficients()["estimate"], [50, 1, -3])
    np.testing.assert_allclose(model.predict()["yhat"], 240 - 2 * np.arange(10, 15))


def test_interaction_with_weekend_affects_only_weekends():
    df = make_flat_panel(1, 300).assign(promo=lambda df: (df.index % 3 == 0) * 1.0)
    df["y"] = 100 + 30 * df["promo"] * (df["ds"].dt.day_of_week >= 5)
    history, future, truth = split_horizon(df, 14)
    model = Forecaster(14, terms=[terms.Covariate("promo") * terms.Weekday((5, 6), together=True)]).fit(history)
    np.testing.assert_allclose(model.predict(future)["yhat"], truth)


def test_second_positional_argument_of_term_matches_reference():
    assert terms.Spline("price", 5).knots == 5
    assert terms.Holidays("US", (-1, 1)).offsets == (-1, 1)


def test_interval_coverage_matches_level():
    history, _, truth = split_horizon(make_sales(30, 200), 7)
    forecast = Forecaster(7, terms=[terms.SamePhaseMean(7)]).fit(history).predict(level=[80])
    assert 0.7 < pd.Series(truth).between(forecast["yhat-lo-80"], forecast["yhat-hi-80"]).mean() < 0.9


def test_explain_clips_nonnegative_series_at_zero():
    history = make_flat_panel(1, 50).assign(y=np.arange(55.0, 5, -1))
    causes = Forecaster(20, terms=[terms.Trend()]).fit(history).explain()
    assert causes["yhat"].min() == 0
    assert causes["limit"].iloc[-1] == pytest.approx(14)

"""`Forecaster.coefficients`: estimates and confidence intervals of planted effects."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from synthetic import WEEKDAY_FACTORS, make_keys, make_priced_sales, make_sales, make_seasonal_panel

from lagwise import Forecaster, LagwiseWarning
from lagwise.terms import Covariate

BURN_IN_LENGTH = 100
PROMO_EFFECT = 20
HEAT_SLOPE = 0.5


def sample_ar1_noise(rng, series_count, length, autocorrelation):
    """Return [series_count × length] values of AR(1) processes with unit variance."""
    innovations = rng.normal(size=(series_count, length + BURN_IN_LENGTH))
    values = lfilter([np.sqrt(1 - autocorrelation**2)], [1, -autocorrelation], innovations)
    return values[:, BURN_IN_LENGTH:].ravel()


def make_history(series_count, autocorrelation):
    """Return 52 weeks with week-long promotions, an autocorrelated `heat`, and AR(1) errors."""
    rng = np.random.default_rng(0)
    promo = np.repeat(rng.random(series_count * 52) < 0.3, 7)
    heat = 5 * sample_ar1_noise(rng, series_count, 364, 0.8)
    errors = 6 * sample_ar1_noise(rng, series_count, 364, autocorrelation)
    y = 200 + PROMO_EFFECT * promo + HEAT_SLOPE * heat + errors
    return make_keys(series_count, 364).assign(y=y, promo=promo, heat=heat)


def fit_each_series(model, df):
    """Return the concatenated coefficients of a separate fit to each series of `df`."""
    return pd.concat([model.fit(rows).coefficients() for _, rows in df.groupby("unique_id")])


def compute_coverage(coefficients, term, true_value):
    """Return the fraction of the intervals of `term` that contain `true_value`."""
    rows = coefficients[coefficients["term"] == term]
    return ((rows["lower"] < true_value) & (true_value < rows["upper"])).mean()


@pytest.mark.parametrize("autocorrelation", [0, 0.5, 0.8])
def test_custom_intervals_cover_true_effects(autocorrelation):
    model = Forecaster(1, terms=[Covariate("promo"), Covariate("heat")])
    coefficients = fit_each_series(model, make_history(150, autocorrelation))
    assert 0.9 <= compute_coverage(coefficients, "promo", PROMO_EFFECT) <= 0.98
    assert 0.9 <= compute_coverage(coefficients, "heat", HEAT_SLOPE) <= 0.98


@pytest.mark.parametrize("autocorrelation", [0, 0.5, 0.8])
def test_automatic_intervals_cover_true_effects(autocorrelation):
    coefficients = fit_each_series(Forecaster(1, known=["promo", "heat"]), make_history(100, autocorrelation))
    assert 0.9 <= compute_coverage(coefficients, "promo", PROMO_EFFECT) <= 0.99
    assert 0.9 <= compute_coverage(coefficients, "heat", HEAT_SLOPE) <= 0.99


def test_custom_intervals_allow_for_heteroscedasticity():
    rng = np.random.default_rng(0)
    df = make_keys(100, 400)
    promo = rng.random(len(df)) < 0.1
    df = df.assign(y=10 + promo + rng.normal(size=len(df)) * (1 + 3 * promo), promo=promo)
    coefficients = fit_each_series(Forecaster(1, terms=[Covariate("promo")]), df)
    assert compute_coverage(coefficients, "promo", 1) > 0.88


def test_coefficients_gives_calendar_effects_in_series_units():
    df = make_sales(2, 1200)
    df["y"] *= np.where(df["ds"].dt.strftime("%m-%d") == "10-03", 0.6, 1)
    coefficients = Forecaster(7, holidays="DE").fit(df).coefficients(ids=["s01"]).set_index("term")
    assert set(coefficients["unique_id"]) == {"s01"}
    weekly = coefficients.query("cause == 'weekly'")
    np.testing.assert_allclose(weekly["estimate"], 200 * (WEEKDAY_FACTORS - 1), atol=4)
    assert coefficients.loc["German Unity Day", "percent"] == pytest.approx(-40, abs=8)


def test_coefficients_gives_effect_of_each_hour():
    model = Forecaster(24).fit(make_seasonal_panel(1, 24 * 30, "h", period=24))
    daily = model.coefficients().query("cause == 'daily'")
    np.testing.assert_allclose(daily["estimate"], 30 * np.sin(np.arange(24) * np.pi / 12), atol=4)


def test_coefficients_recovers_elasticity_and_lift_of_each_series():
    elasticities = [-0.8, -1.5, -2.5]
    model = Forecaster(7, known=["price", "promo"], bounds={"price": (None, 0)})
    coefficients = model.fit(make_priced_sales(elasticities)).coefficients()
    np.testing.assert_allclose(coefficients.query("term == 'price'")["elasticity"], elasticities, rtol=0.1)
    np.testing.assert_allclose(coefficients.query("term == 'promo'")["percent"], 20, rtol=0.1)


def test_coefficients_is_empty_without_effects():
    assert Forecaster(2).fit(make_sales(1, 30, freq="YS")).coefficients().empty


@pytest.mark.parametrize("options", [{"terms": [Covariate("heat")]}, {"known": ["heat"]}], ids=["custom", "automatic"])
def test_coefficients_is_not_attenuated_by_missing_covariate_values(options):
    rng = np.random.default_rng(0)
    heat = rng.normal(size=400)
    y = 50 + 2 * heat + rng.normal(0, 0.3, 400)
    df = make_keys(1, 400).assign(y=y, heat=np.where(np.arange(400) % 3, heat, np.nan))
    coefficients = Forecaster(1, **options).fit(df).coefficients().set_index("term")
    assert coefficients.loc["heat", "estimate"] == pytest.approx(2, rel=0.05)


def test_coefficients_has_no_stderr_for_collinear_columns():
    df = make_history(1, 0).eval("twice = 2 * heat")
    with pytest.warns(LagwiseWarning, match="'twice'") as caught:
        model = Forecaster(1, terms=[Covariate("heat"), Covariate("twice")]).fit(df)
    assert (caught[0].message.parameter, caught[0].message.value) == ("terms", "twice")
    assert model.coefficients()["stderr"].isna().tolist() == [False, True, True]


def test_coefficients_omits_closed_weekday():
    df = make_sales(2, 200)
    df.loc[(df["ds"].dt.day_of_week == 6) & (df["unique_id"] == "s00"), "y"] = 0
    assert Forecaster(7).fit(df).coefficients().query("term == 'Sun'")["unique_id"].tolist() == ["s01"]

"""Several sources in `holidays=`, and a calendar for each series in `holiday_col=`."""

from copy import copy

import holidays
import numpy as np
import pandas as pd
import polars as pl
import pytest
from planted import compute_level_ratios, make_series, scale_days
from sklearn.base import clone
from strategies import assert_causes_sum_to_yhat
from synthetic import assert_forecasts_close

from lagwise import DataError, Forecaster, ParameterError, backtest, load
from lagwise.terms import Lags

END = "2023-06-25"
HORIZON = 21
US_HOLIDAY = "2023-07-04"
FR_HOLIDAY = "2023-07-14"
FAIR = "2023-06-28"
SALE = "2023-07-11"
HOLIDAY_FACTOR = 0.5
FAIRS = pd.DataFrame({"holiday": "fair", "ds": pd.to_datetime(["2021-03-10", "2021-09-22", "2022-08-10", FAIR])})
SALES = pd.DataFrame({"holiday": "sale", "ds": pd.to_datetime(["2021-02-02", "2022-03-22", "2023-03-07", SALE])})


def make_country_series(label, code, *, sources=None, start="2020-01-01", end=END):
    """Return a series that is halved on the holidays of `sources`, by default `code`. Its `country` is `code`."""
    days = []
    for source in sources or ([code] if code else []):
        is_code = isinstance(source, str)
        days += list(holidays.country_holidays(source, years=range(2020, 2024)) if is_code else source["ds"].dt.date)
    df = make_series(start=start, end=end, label=label, seed=sum(label.encode())).assign(country=code)
    return scale_days(df, lambda times: times.isin(pd.DatetimeIndex(days)), HOLIDAY_FACTOR)


PANEL = pd.concat(
    [make_country_series(label, code) for label, code in {"blank": None, "fr": "FR", "us": "US", "us2": "US"}.items()],
    ignore_index=True,
)
PANEL_HOLIDAYS = {"blank": [], "fr": [FR_HOLIDAY], "us": [US_HOLIDAY], "us2": [US_HOLIDAY]}


def assert_halved_days(forecast, days_by_label):
    forecast = forecast.to_pandas() if isinstance(forecast, pl.DataFrame) else forecast
    assert set(forecast["unique_id"]) == set(days_by_label)
    for label, rows in forecast.groupby("unique_id"):
        expected = np.where(rows["ds"].isin(pd.to_datetime(days_by_label[label])), HOLIDAY_FACTOR, 1)
        np.testing.assert_allclose(compute_level_ratios(rows), expected, rtol=0.15, err_msg=label)


def reload_model(model, directory):
    model.save(directory / "model.lagwise")
    return load(directory / "model.lagwise")


@pytest.fixture(scope="module")
def fitted_model():
    return Forecaster(HORIZON).fit(PANEL, holiday_col="country")


@pytest.fixture
def model(fitted_model):
    """Return a copy of the model of `PANEL`, which a test may update."""
    return copy(fitted_model)


# Lists


@pytest.mark.parametrize(
    ("sources", "days", "description"),
    [
        (["US", "FR"], [US_HOLIDAY, FR_HOLIDAY], "US, FR"),
        ([FAIRS, "US"], [FAIR, US_HOLIDAY], "US, own events"),
        ([FAIRS, SALES], [FAIR, SALE], "own events"),
        ([FAIRS[:2], "FR", SALES, FAIRS[2:]], [FAIR, SALE, FR_HOLIDAY], "FR, own events"),
    ],
    ids=["codes", "code and table", "tables", "split table"],
)
def test_holidays_list_combines_sources(sources, days, description, tmp_path):
    df = make_country_series("a", None, sources=sources)
    model = clone(Forecaster(HORIZON, holidays=sources)).fit(df)
    assert_halved_days(model.predict(), {"a": days})
    assert_causes_sum_to_yhat(model.explain())
    assert model.get_events().empty
    assert model.summary().facts["Holidays"] == description
    assert model.coefficients()["term"].is_unique
    loaded = reload_model(model, tmp_path)
    assert loaded.summary().facts["Holidays"] == description
    assert_forecasts_close(loaded.predict(), model.predict())
    assert_forecasts_close(clone(loaded).fit(df).predict(), model.predict())


@pytest.mark.parametrize(
    ("sources", "equivalent"),
    [([], None), (["US"], "US"), (("US", "US"), "US"), ([pl.from_pandas(FAIRS)], FAIRS), ([FAIRS, FAIRS], FAIRS)],
    ids=["empty", "one code", "repeated code", "one table", "repeated table"],
)
def test_holidays_list_equals_single_source(sources, equivalent):
    df = make_country_series("a", None, sources=["US", FAIRS], start="2022-06-01")
    forecasts = (Forecaster(HORIZON, holidays=item).fit(df).predict() for item in (sources, equivalent))
    assert_forecasts_close(*forecasts)


def test_holidays_list_repr_abbreviates_tables():
    assert repr(Forecaster(7, holidays=["US", FAIRS])) == "Forecaster(horizon=7, holidays=['US', <event table>])"


@pytest.mark.parametrize("item", ["XX", "", None, 5, ["FR"]], ids=repr)
def test_holidays_list_with_invalid_item_raises(item):
    with pytest.raises(ParameterError) as error:
        Forecaster(7, holidays=["US", item]).fit(make_series())
    assert error.value.parameter == "holidays"


# holiday_col


def test_holiday_col_gives_each_series_its_calendar(model):
    assert_halved_days(model.predict(), PANEL_HOLIDAYS)
    causes = model.explain()
    assert_causes_sum_to_yhat(causes)
    assert not causes.query("unique_id == 'blank'")["holidays"].any()
    assert model.get_events().empty
    assert model.summary().facts["Holidays"] == "by 'country'"
    assert model.summary().unused == ()


def test_holiday_col_applies_to_fitted_and_anomalies(model):
    fitted = model.fitted(since="2022-07-01").query("ds < '2022-07-20'")
    assert_halved_days(
        fitted, {label: [day.replace("2023", "2022") for day in days] for label, days in PANEL_HOLIDAYS.items()}
    )
    assert len(model.anomalies()) <= 2
    assert np.isfinite(model.totals(by=[])["yhat-hi-80"]).all()


def test_holiday_col_coefficients_list_own_holidays(model):
    rows = model.coefficients().query("cause == 'holidays'").set_index(["unique_id", "term"])
    assert rows.index.is_unique
    assert rows["percent"]["us", "Independence Day"] == pytest.approx(-50, abs=8)
    assert rows["percent"]["fr", "National Day"] == pytest.approx(-50, abs=8)
    assert ("fr", "Independence Day") not in rows.index
    assert "blank" not in rows.index


@pytest.mark.parametrize("blank", [None, "", " "], ids=repr)
def test_holiday_col_accepts_blanks_and_lower_case(as_frame, model, blank):
    df = PANEL.assign(country=[{"US": "us", "FR": " FR "}.get(code, blank) for code in PANEL["country"]])
    forecast = Forecaster(HORIZON).fit(as_frame(df), holiday_col="country").predict()
    assert_forecasts_close(forecast, model.predict(), 1e-3)


@pytest.mark.parametrize("blank", [None, np.nan, ""], ids=repr)
def test_holiday_col_of_only_blanks_equals_no_holidays(as_frame, blank):
    df = as_frame(make_series().assign(country=blank))
    assert_forecasts_close(Forecaster(7).fit(df, holiday_col="country").predict(), Forecaster(7).fit(df).predict())


def test_holiday_col_of_one_code_equals_holidays():
    df = PANEL.query("country == 'US'")
    expected = Forecaster(HORIZON, holidays="US").fit(df).predict()
    assert_forecasts_close(Forecaster(HORIZON).fit(df, holiday_col="country").predict(), expected)


@pytest.mark.parametrize("role", ["id", "static"])
def test_holiday_col_may_have_another_role(role):
    df = PANEL.query("unique_id in ['fr', 'us']")
    model = Forecaster(HORIZON, static=["country"] if role == "static" else [])
    model.fit(df, id_col=["unique_id", "country"] if role == "id" else None, holiday_col="country")
    assert_halved_days(model.predict(), {"fr": [FR_HOLIDAY], "us": [US_HOLIDAY]})


@pytest.mark.parametrize("freq", ["h", "W-SUN", "MS"])
def test_holiday_col_with_other_frequencies(freq):
    length = 24 * 30 if freq == "h" else 120
    codes = ["US", "SA", None]
    df = pd.concat(
        make_series(length, freq, seed=seed, label=str(seed)).assign(country=codes[seed]) for seed in range(3)
    )
    model = Forecaster(6).fit(df, holiday_col="country")
    np.testing.assert_allclose(compute_level_ratios(model.predict(), freq), 1, rtol=0.12)
    assert_causes_sum_to_yhat(model.explain())
    assert np.isfinite(model.coefficients()["estimate"]).all()


def test_holiday_col_closes_only_own_holidays():
    df = PANEL.query("unique_id != 'us2'")
    is_closed = (df["unique_id"] == "us") & (df["ds"].dt.strftime("%m-%d") == "07-04")
    forecast = Forecaster(HORIZON).fit(df.assign(y=df["y"] * ~is_closed), holiday_col="country").predict()
    np.testing.assert_allclose(compute_level_ratios(forecast)[US_HOLIDAY], [1, 1, 0], rtol=0.1)


def test_holiday_col_adds_to_holidays():
    parts = [make_country_series(code or "blank", code, sources=["FR", FAIRS, code or "FR"]) for code in ("US", None)]
    model = Forecaster(HORIZON, holidays=["FR", FAIRS]).fit(pd.concat(parts), holiday_col="country")
    assert_halved_days(model.predict(), {"US": [US_HOLIDAY, FR_HOLIDAY, FAIR], "blank": [FR_HOLIDAY, FAIR]})


def test_holiday_col_survives_load_and_update(model, tmp_path):
    loaded = reload_model(model, tmp_path)
    assert_forecasts_close(loaded.predict(level=[80]), model.predict(level=[80]))
    rows = pd.concat(
        make_country_series(label, code, start="2023-06-26", end="2023-07-05")
        for label, code in {"blank": None, "fr": "FR", "us": "US", "us2": "US"}.items()
    )
    assert_halved_days(loaded.update(rows).predict(), PANEL_HOLIDAYS)
    assert loaded.get_events().empty
    assert_halved_days(loaded.only(["fr"]).predict(), {"fr": [FR_HOLIDAY]})


@pytest.mark.parametrize(("code", "days"), [("FR", [FR_HOLIDAY]), ("CA", ["2023-07-01"]), (None, [])])
def test_holiday_col_of_new_series_in_update_and_apply(as_frame, code, days, tmp_path):
    model = Forecaster(HORIZON).fit(as_frame(PANEL), holiday_col="country")
    rows = as_frame(make_country_series("added", code))
    assert_halved_days(model.apply(rows).predict(), {"added": days})
    assert_halved_days(reload_model(model.update(rows), tmp_path).predict(), PANEL_HOLIDAYS | {"added": days})


def test_holiday_col_in_backtest(model):
    expected = {label: [day.replace("2023", "2022") for day in days] for label, days in PANEL_HOLIDAYS.items()}
    cutoffs = ["2022-06-24", "2022-06-25"]
    forecasts = backtest(model, cutoffs=cutoffs).forecasts
    assert_halved_days(forecasts.query("ds > '2022-06-26'"), expected)
    unfitted = backtest(Forecaster(HORIZON), PANEL, cutoffs=cutoffs, holiday_col="country").forecasts
    assert_forecasts_close(unfitted, forecasts)


@pytest.mark.parametrize("code", ["XX", "US-XX", 5])
def test_holiday_col_with_unknown_code_raises(model, code):
    df = make_series().assign(country=code)
    for call in (model.apply, model.update, lambda df: Forecaster(7).fit(df, holiday_col="country")):
        with pytest.raises(DataError) as error:
            call(df)
        assert (error.value.parameter, error.value.value) == ("holiday_col", str(code))


@pytest.mark.parametrize(
    ("options", "columns", "error_type"),
    [
        ({"terms": [Lags(1)]}, {"country": "US"}, ParameterError),
        ({}, {"country": "US", "ds": range(300)}, ParameterError),
        ({}, {"country": ["US", "FR"] * 150}, DataError),
        ({}, {}, DataError),
    ],
    ids=["terms", "numbered steps", "varying code", "absent column"],
)
def test_holiday_col_invalid_use_raises(options, columns, error_type):
    with pytest.raises(error_type) as error:
        Forecaster(7, **options).fit(make_series().assign(**columns), holiday_col="country")
    assert error.value.parameter == "holiday_col"

"""Histories that are readable, but ambiguous or too large."""

import numpy as np
import pandas as pd
import pytest
from synthetic import make_flat_panel, make_single_series

from lagwise import Forecaster
from lagwise.exceptions import DataError, LimitError


@pytest.mark.parametrize(
    ("units_per_second", "unit"), [(1, "seconds"), (10**3, "milliseconds"), (10**9, "nanoseconds")]
)
def test_validate_time_range_rejects_epoch_time(units_per_second, unit):
    times = (1_700_000_000 + 3600 * np.arange(30)) * units_per_second
    with pytest.raises(DataError, match=f" {unit} .*2023-11-1") as error:
        Forecaster(2).fit(pd.DataFrame({"ds": times, "y": 1.0}))
    assert (error.value.parameter, error.value.value) == ("df", times[-1])


@pytest.mark.parametrize("freq", ["min", "D", "W"])
def test_validate_time_range_names_row_of_mistyped_year(freq):
    df = make_flat_panel(1, 100, freq, "2024-01-07")
    df.loc[40, "ds"] = df["ds"][40].replace(year=2204)
    with pytest.raises(DataError, match=r"2204.* row 41") as error:
        Forecaster(2).fit(df)
    assert error.value.parameter == "df"
    assert pd.Timestamp(error.value.value) == df["ds"][40]


@pytest.mark.parametrize(
    ("horizon", "df", "options", "parameter", "limit"),
    [
        (100_000, make_flat_panel(501, 3), {}, "horizon", "50,000,000"),
        (9000, make_flat_panel(1, 9, "YS"), {}, "horizon", "9970"),
        (1, make_flat_panel(2, 900), {"freq": "1s", "aggregate": "sum"}, "freq", "2,900,000"),
    ],
)
def test_fit_rejects_input_above_limit(horizon, df, options, parameter, limit):
    with pytest.raises(LimitError, match=limit) as error:
        Forecaster(horizon).fit(df, **options)
    assert error.value.parameter == parameter


@pytest.mark.parametrize("times", [[202310, 202311, 202312], [20220329, 20220330, 20220331]], ids=["months", "days"])
def test_fit_rejects_dates_encoded_as_integers(times):
    with pytest.raises(DataError, match=str(times[-1])) as error:
        Forecaster(2).fit(pd.DataFrame({"ds": times, "y": [1, 2, 3]}))
    assert (error.value.parameter, error.value.value) == ("df", times[-1])


@pytest.mark.parametrize(("other_freq", "other_length"), [("W-MON", 40), ("D", 280)])
def test_fit_rejects_series_on_different_time_grids(other_freq, other_length):
    weekly = make_single_series(np.arange(40.0), "W-SUN")
    other = make_flat_panel(1, other_length, other_freq, "2022-01-03")
    with pytest.raises(DataError) as error:
        Forecaster(4).fit(pd.concat([weekly, other]))
    assert (error.value.parameter, error.value.value) == ("freq", "odd")


def test_fit_rejects_irregular_times():
    times = pd.Timestamp("2022-01-03") + pd.to_timedelta(np.random.default_rng(0).integers(9, 22, 60).cumsum(), "D")
    with pytest.raises(DataError, match="irregular") as error:
        Forecaster(4).fit(pd.DataFrame({"ds": times, "y": 1.5}))
    assert (error.value.parameter, error.value.value) == ("freq", None)

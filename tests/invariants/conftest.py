"""Fixtures of the invariant tests."""

import pytest
from hypothesis.internal.conjecture import providers
from hypothesis.internal.constants_ast import Constants
from strategies import HORIZON, QUANTILES
from synthetic import drop_random_rows, make_sales, make_seasonal_panel, trim_series_ends

from lagwise import Forecaster

PANELS = {
    "hourly_gaps": lambda: drop_random_rows(make_seasonal_panel(2, 500, "h", period=24, seed=1)),
    "daily": lambda: make_sales(seed=2),
    "daily_ragged_gaps": lambda: drop_random_rows(trim_series_ends(make_sales(5, seed=3))),
    "weekly_ragged": lambda: trim_series_ends(make_seasonal_panel(4, 170, "W-SUN", period=52, seed=4)),
    "monthly_ragged_gaps": lambda: drop_random_rows(
        trim_series_ends(make_seasonal_panel(4, 72, "MS", period=12, seed=5))
    ),
    "daily_signed": lambda: make_sales(seed=6).assign(y=lambda df: df["y"] - 200),
}


@pytest.fixture(scope="module", autouse=True)
def _disable_source_constants():
    """Stop Hypothesis from drawing the literals of the imported lagwise modules, for which it has no setting.

    Otherwise the examples change with the tests that ran earlier and with any edit of `src`, despite `derandomize`.
    """
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(providers, "_get_local_constants", Constants)
        providers.CONSTANTS_CACHE.cache.clear()
        yield


@pytest.fixture(scope="session", params=PANELS)
def panel(request):
    return PANELS[request.param]()


@pytest.fixture(scope="session")
def panel_model(panel):
    return Forecaster(HORIZON).fit(panel)


@pytest.fixture(scope="session")
def panel_forecast(panel_model):
    return panel_model.predict(quantiles=QUANTILES)

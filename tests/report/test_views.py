"""The views respect the size limit, and store coefficients per series or once."""

from lagwise import Forecaster
from lagwise.report import views
from lagwise.terms import Lags


def test_views_keep_largest_series_at_size_limit(render_report, make_history, monkeypatch):
    monkeypatch.setattr(views, "MAX_VIEW_BYTES", 1)
    html, data = render_report(Forecaster(7).fit(make_history()), backtest=False)
    assert [view is not None for view in data["seriesViews"]] == [False, False, True]
    assert "the forecast charts of 2 series" in html


def test_views_store_shared_coefficients_once(render_report, make_history):
    model = Forecaster(7, terms=[Lags(7)]).fit(make_history())
    _, data = render_report(model, backtest=False)
    assert [term for _, term, *_ in data["sharedCoefficients"]] == model.coefficients()["term"].to_list()
    assert not any("effects" in view for view in [*data["seriesViews"], data["totalView"]])


def test_views_store_effects_of_series_without_id_column(render_report, make_history):
    model = Forecaster(7).fit(make_history(["a"]).drop("unique_id"))
    _, data = render_report(model, backtest=False)
    assert data["sharedCoefficients"] is None
    assert [term for _, term, *_ in data["seriesViews"][0]["effects"]] == model.coefficients()["term"].to_list()

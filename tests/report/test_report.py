"""`write_report` shows the model's results, states what is unavailable, and validates its arguments."""

import pytest

import lagwise
from lagwise import Forecaster, LagwiseError, ParameterError


def test_report_values_match_model(render_report, make_history):
    history = make_history(["a", "b"])
    model = Forecaster(7).fit(history)
    backtest = lagwise.backtest(model)
    total = model.totals(by=[]).row(0, named=True)
    html, data = render_report(model, backtest=backtest)
    assert f"totals {total['yhat']:,.0f}." in html
    assert f"between {total['yhat-lo-80']:,.0f} and {total['yhat-hi-80']:,.0f}" in html
    assert f"missed by {backtest.scores['wape'][0]:.1%}" in html
    assert data["seriesViews"][1]["yhat"] == pytest.approx(model.predict()["yhat"][7:].to_list(), rel=1e-3)
    assert data["totalView"]["y"][-1] == pytest.approx(history["y"][[139, 279]].sum(), rel=1e-3)


def test_report_warns_if_history_is_too_short_to_backtest(render_report, make_history):
    html, _ = render_report(Forecaster(7).fit(make_history(day_count=8)))
    assert "allows no backtest" in html


def test_report_warns_without_total_interval_or_backtest(render_report, make_history):
    html, _ = render_report(Forecaster(7).fit(make_history()[:-2]), backtest=False)
    assert "The total has no range" in html
    assert "No backtest was run" in html


def test_report_rejects_other_suffix(tmp_path, make_history):
    with pytest.raises(LagwiseError, match=r"\.html"):
        Forecaster(7).fit(make_history()).report(tmp_path / "report.csv")


@pytest.mark.parametrize(
    "make_backtest",
    [
        lambda history: True,
        lambda history: lagwise.backtest(Forecaster(7), history.rename({"y": "sales"}), 1, target_col="sales"),
        lambda history: lagwise.backtest(Forecaster(7), history[1:], 1),
        lambda history: lagwise.backtest(Forecaster(3), history, 1),
    ],
    ids=["type", "columns", "history", "horizon"],
)
def test_report_rejects_mismatched_backtest(render_report, make_history, make_backtest):
    history = make_history(["a"])
    backtest = make_backtest(history)
    with pytest.raises(ParameterError) as error:
        render_report(Forecaster(7).fit(history), backtest=backtest)
    assert error.value.parameter == "backtest"

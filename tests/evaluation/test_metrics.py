"""A backtest's scores, against utilsforecast and direct computations."""

from functools import partial

import numpy as np
import pytest
from synthetic import make_sales
from utilsforecast import losses
from utilsforecast.evaluation import evaluate

from lagwise import Forecaster, backtest

HISTORY = make_sales(4, 200)
LOSSES = [losses.mae, losses.rmse, losses.bias, partial(losses.mase, seasonality=7), losses.mqloss, losses.coverage]
METRIC_NAMES = {"mqloss": "quantile_loss", "coverage_level80": "coverage-80", "coverage_level95": "coverage-95"}


@pytest.fixture(scope="module")
def result():
    return backtest(Forecaster(7), HISTORY, 3, level=[80, 95])


def test_scores_equal_utilsforecast(result):
    reference = evaluate(result.forecasts, LOSSES, train_df=HISTORY, level=[80, 95])
    reference = reference.replace({"metric": METRIC_NAMES}).drop(columns="cutoff")
    expected_scores = reference.drop(columns="unique_id").groupby("metric").mean()
    np.testing.assert_allclose(result.scores.set_index("model").T.loc[expected_scores.index], expected_scores)
    expected_series_rmse = reference.query("metric == 'rmse'").groupby("unique_id")["yhat"].mean()
    np.testing.assert_allclose(result.by_series.query("model == 'yhat'")["rmse"], expected_series_rmse)


def test_wape_equals_definition(result):
    forecasts = result.forecasts
    expected = (forecasts["y"] - forecasts["yhat"]).abs().sum() / forecasts["y"].sum()
    assert result.scores["wape"][0] == pytest.approx(expected)

"""hierarchicalforecast accepts the tables of `fitted` and `predict` without conversion."""

import numpy as np
import pytest
from synthetic import compute_relative_error, make_sales, split_horizon

from lagwise import Forecaster

core = pytest.importorskip("hierarchicalforecast.core")
methods = pytest.importorskip("hierarchicalforecast.methods")
utils = pytest.importorskip("hierarchicalforecast.utils")


def test_min_trace_reconciles_forecasts():
    history, _, truth = split_horizon(make_sales(4, 200), 7)
    history = history.rename(columns={"unique_id": "item"})
    history["aisle"] = np.where(history["item"] < "s02", "a", "b")
    hierarchy, summing_matrix, tags = utils.aggregate(history, [["aisle"], ["aisle", "item"]])
    model = Forecaster(7).fit(hierarchy)
    reconciled = core.HierarchicalReconciliation([methods.MinTrace("mint_shrink")]).reconcile(
        Y_hat_df=model.predict(), Y_df=model.fitted().dropna(), S_df=summing_matrix, tags=tags
    )
    reconciled = reconciled.assign(yhat=reconciled.iloc[:, -1]).sort_values(["unique_id", "ds"])
    is_item = reconciled["unique_id"].str.contains("/")
    items = reconciled[is_item]
    aisles = reconciled[~is_item]
    np.testing.assert_allclose(items.groupby("ds")["yhat"].sum(), aisles.groupby("ds")["yhat"].sum())
    assert compute_relative_error(items, truth) < 0.035

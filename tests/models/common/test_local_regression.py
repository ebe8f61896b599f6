"""The local regression's factored Gram matrix and its row weights."""

import numpy as np
import pytest
from synthetic import drop_random_rows, make_flat_panel, make_promoted_sales

from lagwise import Forecaster
from lagwise.data.schema import InputSchema
from lagwise.forecaster import get_config
from lagwise.models.automatic.loading import load_batch
from lagwise.models.automatic.training import Trainer
from lagwise.models.common.local_regression import LocalRegression
from lagwise.models.training import infer_structure
from lagwise.terms.design_grid import reshape_by_slot


def make_local_regression(model, df):
    """Return the local regression of the first batch of `df`, under the configuration of `model`."""
    config = get_config(model)
    panel = config.read_history(df, InputSchema())
    structure = infer_structure(config, panel, model.horizon)
    batch_range = Trainer(panel, structure).sample_ranges[0]
    return LocalRegression(structure=structure, batch=load_batch(panel, batch_range, structure))


def test_factored_gram_equals_gram_of_dense_columns():
    df = drop_random_rows(make_flat_panel(3, 24 * 20, "h")).assign(heat=lambda df: np.sin(df.index / 9))
    regression = make_local_regression(Forecaster(4, holidays="US", known=["heat"]), df)
    grid = regression.design_grid
    trend_basis, _ = regression.trend
    term_columns = [column for term in regression.structure.design.terms for column in term.columns(grid.rows).values()]
    # [columns, series, periods of a day, days]
    x = np.array([np.broadcast_to(column, (3, 24, 20)) for column in [*trend_basis, *term_columns]])
    expected = np.einsum("pnsd,qnsd,nsd->npq", x, x, reshape_by_slot(regression.cell_weights, 24), optimize=True)
    segment_grams = grid.compute_gram(regression.sample_weights, regression.day_weights, trend_basis, [0, 7, 20])
    np.testing.assert_allclose(segment_grams.sum(1), expected, atol=1e-3)


def test_low_weight_rows_do_not_bias_effect():
    df = make_promoted_sales(1, 400)
    is_biased = df.index % 2 == 0
    df = df.assign(y=df["y"] * np.where(is_biased, 1 - 0.15 * df["promo"], 1), weight=np.where(is_biased, 0.01, 1))
    coefficients = Forecaster(7, known=["promo"]).fit(df, weight_col="weight").coefficients().set_index("term")
    assert coefficients.loc["promo", "percent"] == pytest.approx(20, abs=2.5)

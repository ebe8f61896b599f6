"""The sample paths of `Forecaster.simulate`."""

import numpy as np
import pytest
from synthetic import make_sales, make_sparse_counts

from lagwise import Forecaster
from lagwise.terms import SamePhaseMean


@pytest.mark.parametrize("options", [{}, {"terms": [SamePhaseMean(7)]}], ids=["automatic", "custom"])
def test_simulate_samples_forecast_distribution(options, as_frame):
    model = Forecaster(7, **options).fit(as_frame(make_sales(3, 200)))
    simulation = model.simulate(n_paths=4000)
    forecast = model.predict(quantiles=[0.1, 0.9])
    paths = simulation[list(simulation.columns[2:])].to_numpy()
    assert list(simulation.columns[:3]) == ["unique_id", "ds", "path-1"]
    np.testing.assert_allclose(paths.mean(1), forecast["yhat"], rtol=0.005)
    np.testing.assert_allclose(np.quantile(paths, 0.9, axis=1), forecast["yhat-q-90"], rtol=0.005)
    np.testing.assert_array_equal(model.simulate(n_paths=4000)["path-9"], simulation["path-9"])


def test_simulate_gives_integers_for_counts():
    paths = Forecaster(7).fit(make_sparse_counts()).simulate(n_paths=400).iloc[:, 2:].to_numpy()
    assert (paths % 1 == 0).all()
    assert paths.mean() == pytest.approx(0.4, rel=0.12)

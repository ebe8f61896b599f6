"""The encodings of covariates that are constant, or null when they are inactive."""

import numpy as np
import pandas as pd
import pytest
from synthetic import make_flat_panel, make_single_series

from lagwise import Forecaster, LagwiseWarning


def test_predict_warns_when_constant_covariate_changes():
    df = make_flat_panel(1, 57).assign(promo=np.arange(57) >= 50)
    model = Forecaster(7, known=["promo"]).fit(df[:50])
    with pytest.warns(LagwiseWarning) as caught:
        model.predict(df[50:])
    assert ("future", "promo") in [(warning.message.parameter, warning.message.value) for warning in caught]


@pytest.mark.parametrize(
    ("active_values", "inactive_value", "reference_label"),
    [(["tv"], None, "blank"), (["tv", "flyer"], None, "blank"), ([1.0], 0, "0")],
    ids=["one category", "two categories", "flag"],
)
def test_encoding_treats_null_as_inactive(active_values, inactive_value, reference_label):
    rng = np.random.default_rng(0)
    promo = pd.Series([active_values[day % len(active_values)] if rng.random() < 0.2 else None for day in range(300)])
    history = make_single_series((100 + 80 * promo.notna()) * rng.normal(1, 0.02, 300)).assign(promo=promo)
    future_times = history["ds"].iloc[-3:] + pd.Timedelta(days=3)
    future = pd.DataFrame({"ds": future_times, "promo": [active_values[0], inactive_value, active_values[-1]]})
    model = Forecaster(3, known=["promo"]).fit(history)
    np.testing.assert_allclose(model.predict(future)["yhat"], [180, 100, 180], rtol=0.05)
    np.testing.assert_allclose(model.explain(future)["promo"], [80, 0, 80], atol=8)
    assert f"measured from {reference_label})" in str(model.summary())

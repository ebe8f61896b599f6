"""`Forecaster.design`."""

import numpy as np
import pandas as pd
import pytest
from synthetic import make_flat_panel

from lagwise import Forecaster, ParameterError, UnsupportedOperationError
from lagwise.terms import Lags, RollingMean


def test_design_counts_lags_from_origin_across_gaps():
    df = pd.DataFrame({"ds": np.arange(40), "y": np.arange(40.0) ** 2}).drop(index=20)
    X, y = Forecaster(3, terms=[Lags(1, 4), RollingMean(2)]).fit(df).design(step=3)
    np.testing.assert_allclose(np.sqrt(X[["lag 1", "lag 4"]]), np.sqrt(y.to_numpy())[:, None] - [3, 6])
    assert not {20**2, 23**2, 26**2} & set(y)


def test_design_rejects_step_after_horizon():
    model = Forecaster(2, terms=[Lags(1)]).fit(make_flat_panel())
    with pytest.raises(ParameterError) as error:
        model.design(3)
    assert (error.value.parameter, error.value.value) == ("step", 3)


def test_design_rejects_automatic_model():
    model = Forecaster(2).fit(make_flat_panel())
    with pytest.raises(UnsupportedOperationError) as error:
        model.design()
    assert (error.value.parameter, error.value.value) == ("terms", None)

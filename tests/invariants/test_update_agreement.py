"""Invariant 7: a fit, and a shorter fit updated with the remaining rows, agree closely."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from planted import SAMPLINGS, make_series, scale_rows
from strategies import make_settings

from lagwise import Forecaster

TOLERANCE = 0.1
MAX_UPDATE_COUNT = 16


@dataclass(frozen=True, kw_only=True)
class Shift:
    """A series whose last `duration` values are multiplied by `factor`, and whose last `update_length` are new."""

    sampling: str
    factor: float
    duration: int
    update_length: int
    noise: float = 0.04
    seed: int = 0


@st.composite
def draw_shifts(draw):
    sampling = draw(st.sampled_from(list(SAMPLINGS)))
    window = SAMPLINGS[sampling].window
    return Shift(
        sampling=sampling,
        factor=draw(st.sampled_from([0.2, 1 / 3, 0.5, 2, 3, 5])),
        duration=draw(st.integers(1, 5 * window)),
        update_length=draw(st.integers(1, 6 * window)),
        noise=draw(st.sampled_from([0.02, 0.04, 0.08])),
        seed=draw(st.integers(0, 1000)),
    )


def assert_update_agrees_with_fit(shift, max_update_count):
    sampling = SAMPLINGS[shift.sampling]
    df = make_series(sampling.length, sampling.freq, noise=shift.noise, seed=shift.seed)
    df = scale_rows(df, -shift.duration, None, shift.factor)
    split = len(df) - shift.update_length
    model = Forecaster(sampling.horizon).fit(df[:split])
    for start, end in pairwise(np.linspace(split, len(df), min(shift.update_length, max_update_count) + 1, dtype=int)):
        model.update(df[start:end])
    expected = Forecaster(sampling.horizon).fit(df).predict()
    np.testing.assert_allclose(model.predict()["yhat"], expected["yhat"], rtol=TOLERANCE)


@make_settings(30)
@given(shift=draw_shifts())
@example(shift=Shift(sampling="daily", factor=1 / 3, duration=5, update_length=5))
def test_one_update_agrees_with_fit_after_shift(shift):
    assert_update_agrees_with_fit(shift, 1)


@make_settings(15)
@given(shift=draw_shifts())
@example(shift=Shift(sampling="daily", factor=1 / 3, duration=15, update_length=16))
def test_successive_updates_agree_with_fit_after_shift(shift):
    """Each update has one period, unless that would take more than `MAX_UPDATE_COUNT`."""
    assert_update_agrees_with_fit(shift, MAX_UPDATE_COUNT)

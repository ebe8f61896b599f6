"""Simulated series with the properties of real ones: noise, random walks, trends, seasons, shifts and spikes."""

import numpy as np
from scipy.signal import lfilter


def simulate_series(
    rng: np.random.Generator, series_count: int, length: int, period: int, trend_probability: float
) -> np.ndarray:
    """Return [series_count, length] positive values, of which a fraction `trend_probability` has a lasting trend."""

    def draw_scale(low: float, high: float, probability: float = 1.0) -> np.ndarray:
        """Return a factor for each series: log-uniform with `probability`, and otherwise zero."""
        return np.exp(rng.uniform(np.log(low), np.log(high), (series_count, 1))) * (
            rng.random((series_count, 1)) < probability
        )

    def filter_ar1(shocks: np.ndarray, time_constant: np.ndarray, lag: int = 1) -> np.ndarray:
        """Return `shocks` filtered to decay over about `time_constant` times `lag` steps."""
        zero_taps = [0] * (lag - 1)
        return np.array(
            [
                lfilter([1], [1, *zero_taps, -np.exp(-1 / m)], row)
                for row, m in zip(shocks, time_constant[:, 0], strict=True)
            ]
        )

    def draw_normal() -> np.ndarray:
        return rng.normal(size=(series_count, length))

    def draw_events(rate: np.ndarray) -> np.ndarray:
        return rng.random((series_count, length)) < rate

    time_constant = draw_scale(5, 100)
    volatility = np.exp(
        draw_scale(0.15, 0.6, 0.6) * filter_ar1(draw_normal(), time_constant) * np.sqrt(2 / time_constant)
    )

    def draw_shocks() -> np.ndarray:
        return volatility * rng.standard_t(draw_scale(3, 30), (series_count, length))

    z = draw_scale(0.1, 1.5, 0.8) * draw_shocks()
    z += draw_scale(0.2, 1.2, 0.7) * filter_ar1(draw_shocks(), draw_scale(0.7, 20))
    z += (draw_scale(0.03, 1, 0.75) + 0.01) * draw_shocks().cumsum(1)
    z += draw_scale(2, 6, 0.3) * (draw_normal() * draw_events(draw_scale(0.003, 0.03))).cumsum(1)
    upward_probability = rng.choice([0.5, 0.9], (series_count, 1))
    spikes = (
        rng.exponential(size=(series_count, length))
        * np.where(draw_events(upward_probability), 1, -1)
        * draw_events(draw_scale(0.005, 0.06))
    )
    z += draw_scale(2, 7, 0.4) * filter_ar1(spikes, draw_scale(0.2, 3))
    time_constant = draw_scale(2, 60)
    slope = (
        draw_scale(0.03, 0.8, trend_probability)
        * (0.2 + trend_probability)
        * filter_ar1(draw_shocks(), time_constant)
        * np.sqrt(2 / time_constant)
    )
    slope += (
        draw_scale(0.03, 1.2, trend_probability)
        * trend_probability
        * np.where(rng.random((series_count, 1)) < 0.5 + 0.35 * trend_probability, 1, -1)
    )
    z += slope.cumsum(1)
    if period > 1:
        harmonics = np.arange(1, period // 2 + 1)
        spectrum = (
            rng.normal(size=(series_count, len(harmonics), 2))
            @ [1, 1j]
            / harmonics ** rng.uniform(0, 2, (series_count, 1))
        )
        shape = np.fft.irfft(np.c_[np.zeros(series_count), spectrum], period)
        season = (shape / shape.std(1, keepdims=True))[:, np.arange(length) % period] * draw_scale(0.3, 10, 0.75)
        time_constant = draw_scale(period, 20 * period)
        z += season * np.exp(
            draw_scale(0.05, 0.3, 0.6) * filter_ar1(draw_normal(), time_constant) * np.sqrt(2 / time_constant)
        )
        change = filter_ar1(draw_normal(), draw_scale(0.2, max(period / 6, 0.3)))
        z += (
            draw_scale(0.05, 0.6, 0.6)
            * filter_ar1(change / change.std(1, keepdims=True), draw_scale(1, 30), period)
            * season.any(1)[:, None]
        )
    z -= z.mean(1, keepdims=True)
    z *= np.minimum(draw_scale(0.01, 0.2), 0.6 / z.std(1, keepdims=True))
    return np.where(rng.random((series_count, 1)) < 0.5, np.exp(z), (1 + z.clip(-2.7, None) / 3) ** 3)

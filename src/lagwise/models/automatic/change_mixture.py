"""The forecast of series that end in a change which is not yet confirmed: it may hold, fade or end."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from lagwise.models.automatic.batch_forecast import BatchForecast
from lagwise.models.common.error_quantiles import compute_normal_weights
from lagwise.models.common.paths import PATH_PROBABILITIES, PATH_SCORES
from lagwise.models.preprocessing.adjustments import Adjustments
from lagwise.models.preprocessing.persistence import compute_persistence
from lagwise.models.preprocessing.time_scales import TimeScales
from lagwise.numerics.arrays import Array, divide_quietly, fill_nan


@dataclass(frozen=True, kw_only=True)
class ChangeMixture:
    """A mixture of three forecasts, in which none, half and all of the change remains."""

    hypotheses: list[BatchForecast]
    weights: Array  # [hypotheses, steps, series]

    @classmethod
    def from_forecast(
        cls, forecast: BatchForecast, adjustments: Adjustments, scales: TimeScales, periods: Array
    ) -> Self:
        """Return the mixture at `periods` [steps, series]. Each series of `forecast` must have an ongoing event."""
        events = adjustments.events
        factor = np.ones(periods.shape[1])
        persistence = np.zeros(periods.shape)
        for index in np.flatnonzero(events.is_ongoing).tolist():
            row = events.row[index]
            step = (periods[:, row] + 1 - events.end[index]).clip(1)
            factor[row] = events.factor[index]
            persistence[:, row] = compute_persistence(
                events, index, adjustments.random_walk_fraction[row], scales, step
            )
        # The remaining fraction is binomial, with the mean `persistence`. An outage does not fade.
        half_weight = 2 * persistence * (1 - persistence) * (factor > 0)
        weights = np.array([1 - persistence - half_weight / 2, half_weight, persistence - half_weight / 2])
        factors = (np.ones_like(factor), np.sqrt(factor), factor)
        return cls(hypotheses=[forecast.scale_outcomes(item, adjustments.offset) for item in factors], weights=weights)

    def compute_mean_and_quantiles(self, probabilities: Array) -> list[Array]:
        """Return the mean, then the quantile at each of `probabilities`."""
        tables = np.array([item.compute_mean_and_quantiles(PATH_PROBABILITIES) for item in self.hypotheses])
        mean = (tables[:, 0] * self.weights).sum(0)
        outcomes = tables[:, 1:].reshape(-1, *mean.shape)
        masses = (self.weights[:, None] * compute_normal_weights(PATH_SCORES)[:, None, None]).reshape(outcomes.shape)
        quantiles = _compute_weighted_quantiles(outcomes, masses, probabilities)
        return [mean, *np.where(self.hypotheses[0].transform.is_count, quantiles.round(), quantiles)]

    def compute_hypothesis_fraction(self) -> Array:
        """Return the fraction of the variance that is between the hypotheses, and not within them."""
        probabilities = np.array([NormalDist().cdf(-1), NormalDist().cdf(1)])
        tables = np.array([item.compute_mean_and_quantiles(probabilities) for item in self.hypotheses])
        means, lower, upper = tables.swapaxes(0, 1)
        between = (self.weights * (means - (self.weights * means).sum(0)) ** 2).sum(0)
        within = (self.weights * ((upper - lower) / 2) ** 2).sum(0)
        return fill_nan(divide_quietly(between, between + within))

    def attribute_causes(self, external_causes: list[str]) -> dict[str, Array]:
        """Return the causes of the forecast without the change, with the change's expected effect in `recent`."""
        causes = self.hypotheses[0].attribute_causes(external_causes)
        (mean,) = self.compute_mean_and_quantiles(np.empty(0))
        return causes | {"yhat": mean, "recent": causes["recent"] + mean - causes["yhat"]}


def _compute_weighted_quantiles(outcomes: Array, masses: Array, probabilities: Array) -> Array:
    """Return [probabilities, ...]: the interpolated quantiles of `outcomes` [n, ...], whose `masses` sum to one."""
    order = outcomes.argsort(0)
    outcomes = np.take_along_axis(outcomes, order, 0)
    masses = np.take_along_axis(masses, order, 0)
    positions = masses.cumsum(0) - masses / 2
    quantiles = np.empty((len(probabilities), *outcomes.shape[1:]))
    for result, probability in zip(quantiles, probabilities, strict=True):
        upper = (positions < probability).sum(0).clip(1, len(outcomes) - 1)
        pair = np.array([upper - 1, upper])
        low_position, high_position = np.take_along_axis(positions, pair, 0)
        low, high = np.take_along_axis(outcomes, pair, 0)
        fraction = (probability - low_position) / (high_position - low_position + 1e-300)
        result[...] = low + (high - low) * fraction.clip(0, 1)
    return quantiles

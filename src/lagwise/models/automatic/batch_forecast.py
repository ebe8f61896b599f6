"""The forecast of a batch: components of z by cause, and the distribution of each origin's errors."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from lagwise.models.automatic.baseline import BaselineForecast
from lagwise.models.automatic.context import OriginContext
from lagwise.models.automatic.distributions import DISTRIBUTIONS, Distribution, ScaleEstimate
from lagwise.models.automatic.features import FeatureGroup, FeatureMatrices, compute_features
from lagwise.models.automatic.parameters import GlobalParameters
from lagwise.models.automatic.residual_weights import compute_horizon_bucket, count_horizon_buckets
from lagwise.models.automatic.structure import ModelStructure
from lagwise.models.automatic.volatility import MIN_VALUE_COUNT
from lagwise.models.common.transforms import TargetTransform
from lagwise.numerics.arrays import Array, count_true, divide_quietly, fill_nan, nan_mean, nan_mean_square, nan_median

MIN_SALE_COUNT = 5  # Sparse counts with fewer sales in their window have an unreliable level and season.
GROWTH_UNCERTAINTY = 0.7  # The mean absolute error of growth that has lasted no longer than the step, as a fraction.
GROWTH_WINDOW_LENGTH = 33  # The values from which a series' median growth and noise are estimated.


@dataclass(frozen=True, kw_only=True)
class BatchForecast:
    """The forecasts from some origins. Arrays are [steps, origins]."""

    components: dict[str, Array]  # By cause. They sum to the center of z.
    distributions: list[tuple[Array | slice, Distribution]]  # Each with the indices of its origins.
    transform: TargetTransform
    is_closed: Array
    factor: Array | None = None  # Multiplies each outcome plus `offset`.
    offset: Array | float = 0.0  # [origins]
    log_factors: dict[str, Array] = field(default_factory=dict)  # The logarithm of `factor`, by cause.

    @property
    def center(self) -> Array:
        return np.asarray(sum(self.components.values()))

    def add_error(self, error_scale: Array) -> Self:
        """Return the forecast with an independent error of z added, whose mean absolute value is `error_scale`."""
        widened = [(origins, item.add_error(error_scale[:, origins])) for origins, item in self.distributions]
        return replace(self, distributions=widened)

    def scale_outcomes(self, factor: Array, offset: Array) -> Self:
        """Return the forecast of `factor` × (y + `offset`) - `offset`."""
        factor = np.broadcast_to(factor, self.is_closed.shape)
        return replace(self, factor=factor if self.factor is None else factor * self.factor, offset=offset)

    def apply_log_factors(self, log_factors: dict[str, Array], offset: Array) -> Self:
        """Return the forecast scaled by the factor of each cause."""
        if not log_factors:
            return self
        factor = np.asarray(np.exp(sum(log_factors.values())))
        return replace(self.scale_outcomes(factor, offset), log_factors=log_factors)

    def _scale_values(self, values: Array) -> Array:
        return values if self.factor is None else values * self.factor + self.offset * (self.factor - 1)

    def _map_distributions(self, evaluate: Callable[..., Array], *arrays: Array) -> Array:
        """Return `evaluate(distribution, *arrays)` on each distribution's origins, joined along the last axis."""
        parts = [evaluate(item, *(array[:, origins] for array in arrays)) for origins, item in self.distributions]
        if len(parts) == 1:
            return parts[0]
        result = np.empty((*parts[0].shape[:-1], arrays[0].shape[1]))
        for (origins, _), part in zip(self.distributions, parts, strict=True):
            result[..., origins] = part
        return result

    def _compute_open_mean(self, z: Array) -> Array:
        return self._map_distributions(lambda distribution, center: distribution.compute_mean(center), z)

    def compute_mean_and_quantiles(self, probabilities: Array) -> list[Array]:
        """Return the mean, then the quantile at each of `probabilities`."""
        z = self.center
        factors = () if self.factor is None else (self.factor,)
        quantiles = self._map_distributions(
            lambda item, *arrays: item.compute_quantiles(probabilities, *arrays), z, *factors
        )
        if self.factor is not None:
            quantiles += self.offset * (self.factor - 1)
        mean = self._scale_values(self._compute_open_mean(z))
        return [np.where(self.is_closed, 0.0, values) for values in (mean, *quantiles)]

    def standardize_outcomes(self, z: Array) -> Array:
        """Return the errors of the outcomes `z`, in approximate standard deviations."""
        center = self.center
        return self._map_distributions(lambda item, *arrays: item.standardize_errors(*arrays), center, z - center)

    def attribute_causes(self, external_causes: list[str]) -> dict[str, Array]:
        """Return the mean `yhat`, and what each cause adds to it in the target's units.

        Causes are added in tiers, each measured on top of the earlier ones: the level; the trend, seasons and recent
        movement; the holidays; the covariates; the sharp calendar effects; closure. A tier's change of the mean is
        divided in proportion to its causes' effects on z, so their order does not matter.
        """
        tiers = (
            [cause for cause in self.components if cause not in ("level", *external_causes)],
            [cause for cause in self.components if cause == "holidays"],
            [cause for cause in external_causes if cause != "holidays"],
        )
        z = self.components["level"]
        mean = self._compute_open_mean(z)
        causes = {"level": mean}
        for tier in filter(None, tiers):
            change = np.asarray(sum(self.components[cause] for cause in tier))
            new_mean = self._compute_open_mean(z + change)
            rate = fill_nan(divide_quietly(new_mean - mean, change))
            if (is_negligible := np.abs(change) < 1e-9).any():
                rate = np.where(is_negligible, (self._compute_open_mean(z + 1e-6) - mean) / 1e-6, rate)
            causes |= {cause: self.components[cause] * rate for cause in tier}
            z = z + change
            mean = new_mean
        if self.log_factors:
            new_mean = self._scale_values(mean)
            rate = fill_nan(divide_quietly(new_mean - mean, np.asarray(sum(self.log_factors.values()))))
            causes |= {cause: causes.get(cause, 0) + values * rate for cause, values in self.log_factors.items()}
            mean = new_mean
        # The level is a plain value. What the skewness of the errors adds to the mean belongs to recent movement.
        level = self.transform.inverse_transform(self.components["level"])
        causes |= {"level": level, "recent": causes["recent"] + causes["level"] - level}
        causes["closed"] = np.where(self.is_closed, -mean, 0.0)
        return {"yhat": mean + causes["closed"], **causes}


def forecast_from_context(
    parameters: GlobalParameters,
    structure: ModelStructure,
    context: OriginContext,
    transform: TargetTransform,
    by_cause: bool,
) -> BatchForecast:
    """Return the forecasts from some origins, without holidays, covariates or closures.

    Args:
        parameters: The shared parameters.
        structure: Their structure, with the batch's own holiday calendar.
        context: The origins.
        transform: The transform of each origin's series.
        by_cause: Whether to split the residual correction by cause. Otherwise it all counts as recent movement.
    """
    step = context.step
    baseline, volatility, features = compute_features(structure, context, parameters.feature_names)
    causes = list(dict.fromkeys(features.causes)) if by_cause else ["recent"]
    subsets = np.array([[not by_cause or item == cause for item in features.causes] for cause in causes])
    bucket = np.minimum(compute_horizon_bucket(step), count_horizon_buckets(structure.horizon) - 1)
    extrapolation = np.sqrt((step / structure.horizon).clip(1))  # For steps past the trained horizon.
    corrections = np.zeros((len(causes), *step.shape))
    distributions: list[tuple[Array | slice, Distribution]] = []
    for distribution_type in DISTRIBUTIONS:
        is_member = transform.is_count == distribution_type.is_count
        if not is_member.any():
            continue
        origins = slice(None) if is_member.all() else np.flatnonzero(is_member)
        model = parameters.residual_models[distribution_type.name]
        own_transform = transform.select_series(origins)
        own_features = features if is_member.all() else features.select_rows(np.tile(is_member, len(step)).nonzero()[0])
        correction = model.regression.predict(own_features, subsets).astype(np.float64)
        corrections[..., origins] = correction.reshape(len(causes), len(step), -1)
        magnitude = np.tile(own_transform.magnitude, len(step))
        error_features = distribution_type.make_error_features(own_features.scale, correction.sum(0), magnitude)
        scale = model.error_model.predict_scale(error_features).reshape(2, len(step), -1)
        estimate = ScaleEstimate(
            error_model=model.error_model,
            scale=scale * volatility.unit[origins] * extrapolation[:, origins],
            bucket=bucket[:, origins],
            transform=own_transform,
            origins=origins,
            baseline=baseline,
            volatility=volatility,
            step=step,
        )
        distributions.append((origins, distribution_type.from_estimate(estimate)))

    # With almost no history, the forecast stays at the baseline.
    corrections *= volatility.unit * np.minimum(context.statistics.value_count / MIN_VALUE_COUNT, 1)
    max_correction = _compute_max_correction(baseline, volatility.unit, features)
    total = corrections.sum(0)
    corrections *= np.where(total > max_correction, divide_quietly(max_correction, total), 1)
    components = {
        cause: np.broadcast_to(values, step.shape).astype(np.float64) for cause, values in baseline.components.items()
    }
    for cause, values in zip(causes, corrections, strict=True):
        components[cause] = components.get(cause, 0) + values
    if transform.is_count.any():
        _shrink_sparse_counts(components, context, structure.features.window_length)
    forecast = BatchForecast(
        components=components, distributions=distributions, transform=transform, is_closed=np.zeros(step.shape, bool)
    )
    return _damp_growth(
        forecast, step / context.statistics.value_count.clip(1), (baseline.slope == 0) | (transform.power != 1)
    )


def _damp_growth(forecast: BatchForecast, relative_step: Array, series_mask: Array) -> BatchForecast:
    """Return `forecast` with less growth above the highest value so far, and with the uncertainty of that growth.

    Growth continues for about as long as the history has lasted. `relative_step` is the step over that length.
    `series_mask` is false for an exact straight line, which is left as it is.
    """
    excess = (forecast.center - forecast.transform.max_z).clip(0) * (series_mask & ~forecast.transform.is_count)
    if not excess.any():
        return forecast
    damped = excess / np.hypot(1, relative_step)
    components = forecast.components | {"trend": forecast.components["trend"] + damped - excess}
    return replace(forecast, components=components).add_error(GROWTH_UNCERTAINTY * damped * relative_step.clip(0, 1))


def _shrink_sparse_counts(components: dict[str, Array], context: OriginContext, window_length: int) -> None:
    """Move the forecasts of sparse counts toward the mean of their window if it has few sales, in place.

    The evidence for a season or a recent level is the number of sales, and not the number of periods.
    """
    origins = np.flatnonzero(context.is_count)
    sales = (1 + context.adjusted.window(window_length, copy=False)[origins]).clip(0)
    mean = nan_mean(sales)
    effective_count = divide_quietly(mean**2, nan_mean_square(sales)) * count_true(sales == sales)
    weight = (fill_nan(effective_count, MIN_SALE_COUNT) / MIN_SALE_COUNT).clip(0, 1)
    for values in components.values():
        values[:, origins] *= weight
    components["level"][:, origins] += (1 - weight) * fill_nan(mean - 1)


def _compute_max_correction(baseline: BaselineForecast, unit: Array, features: FeatureMatrices) -> Array:
    """Return [steps, origins]: the most that the residual regression may add to the baseline.

    A drift feature extrapolates one jump as a trend, and the inverse of a logarithm then compounds it. So a forecast
    may exceed the highest of the other features only by the series' median growth and noise.
    """
    step = features.step.reshape(-1, len(baseline.window)).astype(np.float32)
    is_bounded = features.groups != FeatureGroup.DRIFTS
    highest = features.regression.max(0, initial=0, where=is_bounded[:, None]).reshape(step.shape) * unit
    differences = np.diff(baseline.window[:, -GROWTH_WINDOW_LENGTH:])
    growth = fill_nan(nan_median(differences)).clip(0)
    noise = fill_nan(nan_median(np.abs(differences)))
    return highest + growth * step + 2 * noise * np.sqrt(step)

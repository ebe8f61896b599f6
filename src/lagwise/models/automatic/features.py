"""The features of the residual regression. Each is a deviation from the baseline, in units of recent volatility."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from typing import Self

import numpy as np

from lagwise.models.automatic.baseline import BaselineForecast, compute_baseline
from lagwise.models.automatic.context import OriginContext
from lagwise.models.automatic.meta_features import compute_meta_features, compute_scale_features
from lagwise.models.automatic.structure import UNIFORM_SPAN, ModelStructure
from lagwise.models.automatic.volatility import Volatility
from lagwise.numerics.arrays import Array, fill_nan, nan_mean, sum_rows
from lagwise.numerics.filters import compute_exponential_means
from lagwise.terms.base import Columns, select_columns
from lagwise.terms.lags import Drift, ExponentialMean, RollingMedian, SamePhaseMedian
from lagwise.terms.rows import History, Rows

SAME_PHASE_SPANS = (1, 6)  # In cycles: the last value, and a mean.


class FeatureGroup(IntEnum):
    """Features with one purpose, whose weights the meta-features can scale together."""

    DRIFTS = auto()  # These grow with the step.
    EXTREMES = auto()
    PAST_COVARIATES = auto()
    LEVELS = auto()
    SEASONAL_DIFFERENCES = auto()
    ADJUSTED_SAME_PHASE = auto()
    RESIDUAL_SAME_PHASE = auto()
    SEASONAL_EFFECTS = auto()
    PROFILES = auto()


type FeatureSet = tuple[FeatureGroup, str, Columns]  # The group, the cause and the features.


@dataclass(frozen=True, kw_only=True)
class FeatureNames:
    """The names of the rows of each feature matrix, in the order of their weights."""

    regression: tuple[str, ...]
    meta: tuple[str, ...]
    scale: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class FeatureMatrices:
    """Matrices [features, rows]. The rows are ordered by step, then by origin."""

    names: FeatureNames
    groups: Array  # The `FeatureGroup` of each regression feature,
    causes: tuple[str, ...]  # and its cause.
    regression: Array
    meta: Array
    scale: Array
    step: Array

    @classmethod
    def concatenate_rows(cls, parts: Sequence[Self]) -> Self:
        """Return the rows of all `parts`, which have the same features."""
        return replace(
            parts[0],
            regression=np.concatenate([part.regression for part in parts], -1),
            meta=np.concatenate([part.meta for part in parts], -1),
            scale=np.concatenate([part.scale for part in parts], -1),
            step=np.concatenate([part.step for part in parts]),
        )

    def select_rows(self, rows: Array) -> Self:
        """Return the rows at the indices `rows`."""
        return replace(
            self,
            regression=self.regression.take(rows, -1),
            meta=self.meta.take(rows, -1),
            scale=self.scale.take(rows, -1),
            step=self.step.take(rows),
        )


def compute_features(
    structure: ModelStructure, context: OriginContext, names: FeatureNames | None = None
) -> tuple[BaselineForecast, Volatility, FeatureMatrices]:
    """Return the parts of a forecast of z, which is the baseline plus the volatility unit times a regression.

    The matrices have the features in `names`, in that order; by default, all. An unknown name is an error.
    """
    baseline = compute_baseline(structure, context)
    volatility = Volatility.from_baseline(structure, context, baseline)
    rows = Rows(time_grid=structure.time_grid, period=context.period, step=context.step)
    recent_length = structure.features.recent_length
    differences = [
        _compute_seasonal_differences(context.adjusted, recent_length, period) for period in structure.seasonal_periods
    ]
    feature_sets = [
        *_compute_level_features(structure, context, baseline, rows, volatility.unit),
        *_compute_seasonal_features(structure, context, baseline),
        *_compute_same_phase_features(structure, context, baseline, rows, differences),
        *(
            (FeatureGroup.PAST_COVARIATES, item.name, item.compute_features(history, context.step))
            for item, history in zip(structure.past_covariates, context.past_covariates.values(), strict=True)
        ),
    ]
    regression = {name: values for _, _, columns in feature_sets for name, values in columns.items()}
    owners = {name: (group, cause) for group, cause, columns in feature_sets for name in columns}
    meta = compute_meta_features(
        structure, context, baseline, volatility, regression["exponential_mean_0"], differences
    )
    scale = compute_scale_features(structure, context, baseline, volatility, meta, feature_sets[0][2])
    names = names or FeatureNames(regression=tuple(regression), meta=tuple(meta), scale=tuple(scale))
    shape = context.step.shape
    matrices = FeatureMatrices(
        names=names,
        regression=_stack_features(select_columns(regression, names.regression), shape, 1 / volatility.unit),
        meta=_stack_features(select_columns(meta, names.meta), shape),
        scale=_stack_features(select_columns(scale, names.scale), shape),
        groups=np.array([owners[name][0] for name in names.regression]),
        causes=tuple(owners[name][1] for name in names.regression),
        step=context.step.ravel(),
    )
    return baseline, volatility, matrices


def _stack_features(features: list[Array], shape: tuple[int, ...], factor: Array | None = None) -> Array:
    """Return [features, rows], with zero for missing values."""
    matrix = np.empty((len(features), *shape), np.float32)
    for row, values in zip(matrix, features, strict=True):
        row[...] = values
    if factor is not None:
        matrix *= factor
    flat = matrix.reshape(len(matrix), -1)
    has_missing = np.isnan(sum_rows(flat))
    flat[has_missing] = fill_nan(flat[has_missing])
    return flat


def _name_by_index(prefix: str, features: Sequence[Array]) -> Columns:
    """Name `features` by their index, which unlike their span is the same at every frequency."""
    return {f"{prefix}_{index}": values for index, values in enumerate(features)}


def _compute_level_features(
    structure: ModelStructure, context: OriginContext, baseline: BaselineForecast, rows: Rows, unit: Array
) -> Iterator[FeatureSet]:
    config = structure.features
    statistics = context.statistics
    rows = replace(rows, past=History.from_windows(baseline.window))
    *means, window_mean = ExponentialMean(*config.level_spans, UNIFORM_SPAN).columns(rows).values()
    (median,) = RollingMedian(5).columns(rows).values()
    levels = _name_by_index("exponential_mean", means) | {"window_mean": window_mean, "recent_median": median}
    yield FeatureGroup.LEVELS, "recent", levels
    lifetime_mean = (
        statistics.residual_mean + baseline.slope * (statistics.value_count - 1) / 2 - baseline.components["level"]
    )
    yield FeatureGroup.EXTREMES, "recent", {"lifetime_mean": lifetime_mean, "spike_excess": context.spike_excess}
    drifts = _name_by_index("drift", list(Drift(*config.drift_spans, UNIFORM_SPAN).columns(rows).values()))
    drifts["lifetime_drift"] = -2 * lifetime_mean / np.maximum(statistics.value_count, 4) * context.step
    yield FeatureGroup.DRIFTS, "trend", drifts | {"intercept": unit * ~context.is_count}


def _compute_seasonal_features(
    structure: ModelStructure, context: OriginContext, baseline: BaselineForecast
) -> Iterator[FeatureSet]:
    if structure.seasons:
        yield FeatureGroup.PROFILES, structure.seasons[0].cause, baseline.profiles
    for cause, effect in context.target_seasons.items():
        yield FeatureGroup.SEASONAL_EFFECTS, cause, {f"seasonal_effect:{cause}": effect - context.recent_seasons[cause]}


def _compute_seasonal_differences(history: History, length: int, period: int) -> Array:
    """Return [origins, length]: the last values minus those one cycle earlier, or two where that is missing."""
    previous = history.window(length, period)
    if (is_missing := np.isnan(previous)).any():
        previous[is_missing] = history.window(length, 2 * period)[is_missing]
    return history.window(length) - previous


def _compute_same_phase_features(
    structure: ModelStructure, context: OriginContext, baseline: BaselineForecast, rows: Rows, differences: list[Array]
) -> Iterator[FeatureSet]:
    """Yield values whole cycles before the target: as observed, and with the seasonal effects of the target."""
    config = structure.features
    is_subdaily = structure.time_grid.periods_per_day > 1
    residual_offset = sum(context.target_seasons.values()) - baseline.total
    difference_spans = (1, max(2, config.recent_length // 4), 3 * config.recent_length)
    for index, (period, cycle_count) in enumerate(zip(structure.seasonal_periods, config.cycle_counts, strict=True)):
        residuals = context.residual.get_same_phase(context.step, period, cycle_count)
        features = _summarize_same_phase("residual", index, residuals, residual_offset)
        if is_subdaily and index == 0:
            daily_features = _compute_similar_day_features(context, residuals, period)
            features |= {name: values + residual_offset for name, values in daily_features.items()}
        yield FeatureGroup.RESIDUAL_SAME_PHASE, "recent", features
        if context.target_seasons:
            values = context.adjusted.get_same_phase(context.step, period, cycle_count)
            features = _summarize_same_phase("adjusted", index, values, -baseline.total)
            if is_subdaily and index:
                (median,) = SamePhaseMedian(period, cycle_count).columns(replace(rows, past=context.adjusted)).values()
                features["adjusted_same_phase_median"] = median - baseline.total
            yield FeatureGroup.ADJUSTED_SAME_PHASE, "recent", features
        means = list(compute_exponential_means(differences[index], difference_spans).T)
        yield FeatureGroup.SEASONAL_DIFFERENCES, "recent", _name_by_index(f"seasonal_difference_{index}", means)


def _summarize_same_phase(source: str, season_index: int, values: Array, offset: Array) -> Columns:
    last, mean = np.moveaxis(compute_exponential_means(values, SAME_PHASE_SPANS), -1, 0) + offset
    return {f"{source}_same_phase_last_{season_index}": last, f"{source}_same_phase_mean_{season_index}": mean}


def _compute_similar_day_features(context: OriginContext, same_phase: Array, periods_per_day: int) -> Columns:
    """Return mean residuals near the target's time on the last day, and at its time on days of its type."""
    step = context.step
    offsets = np.array([-3, -1, 1, 3]) * max(periods_per_day // 24, 1)
    adjacent = context.residual.get_lags(((-step % periods_per_day)[..., None] + offsets).clip(0))
    ages = np.arange(same_phase.shape[-1] - 1, -1, -1)
    is_weekend = (np.arange(7)[:, None] - ages) % 7 >= 5  # [weekday of the last cycle, cycles]
    day = context.period // periods_per_day
    last_weekday = (day - (step + periods_per_day - 1) // periods_per_day) % 7
    is_same_type = is_weekend[last_weekday] == (day % 7 >= 5)[..., None]
    return {
        "residual_adjacent_phase_mean": nan_mean(adjacent),
        "residual_day_type_mean": nan_mean(np.where(is_same_type, same_phase, np.nan)),
    }

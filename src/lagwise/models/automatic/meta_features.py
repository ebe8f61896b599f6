"""Meta-features, on which the residual regression's weights depend, and the error model's scale features."""

import numpy as np

from lagwise.models.automatic.baseline import BaselineForecast
from lagwise.models.automatic.context import OriginContext
from lagwise.models.automatic.structure import ModelStructure
from lagwise.models.automatic.volatility import Volatility
from lagwise.numerics.arrays import Array, divide_quietly, fill_nan, nan_mean, nan_mean_square
from lagwise.numerics.bases import make_fourier_basis
from lagwise.terms.base import Columns
from lagwise.terms.holidays import DayType
from lagwise.terms.rows import History, Rows

DIFFERENCE_WINDOW_LENGTH = 128
HOLIDAY_SCALE_FEATURES = {
    "is_holiday": "holiday",
    "is_next_to_holiday": "next to a holiday",
    "is_turn_of_year": "turn of the year",
}
STEP_INTERACTION_FEATURES = (
    "volatility_ratio",
    "volatility_ratio_1",
    "volatility_ratio_2",
    "mean_absolute_difference",
    "mean_absolute_deviation",
    "rms_deviation",
    "log_volatility",
    "last_deviation_magnitude",
)


def compute_meta_features(
    structure: ModelStructure,
    context: OriginContext,
    baseline: BaselineForecast,
    volatility: Volatility,
    last_deviation: Array,
    seasonal_differences: list[Array],
) -> Columns:
    """Return the meta-features. `last_deviation` is the last value minus the level."""
    window = baseline.window
    statistics = context.statistics
    thinned = window[:, :: max(window.shape[1] // DIFFERENCE_WINDOW_LENGTH, 1)]
    deviation_scale = fill_nan(nan_mean(np.abs(thinned - nan_mean(thinned)[:, None])))
    differences = np.diff(window[:, -DIFFERENCE_WINDOW_LENGTH:])
    difference_scale = nan_mean(np.abs(differences))
    differences -= nan_mean(differences)[:, None]
    autocovariance = nan_mean(differences[:, 1:] * differences[:, :-1])
    level_offset = baseline.components["level"] - statistics.residual_mean
    features = {
        "mean_absolute_difference": volatility.compute_log_ratio(difference_scale),
        "mean_absolute_deviation": volatility.compute_log_ratio(deviation_scale),
        "rms_deviation": volatility.compute_log_ratio(np.sqrt(nan_mean_square(volatility.deviations))),
        "difference_acf1": fill_nan(divide_quietly(autocovariance, nan_mean_square(differences) + volatility.floor**2)),
        "log_volatility": np.log(volatility.overall),
        "volatility_ratio": np.log(volatility.recent[0] / volatility.overall),
        "relative_level": (level_offset / (deviation_scale + 2 * volatility.overall)).clip(-3, 3),
        "log_length": np.log1p(statistics.value_count, dtype=np.float32),
        "last_deviation": np.tanh(fill_nan(last_deviation) / volatility.overall / 2),
    }
    features["last_deviation_magnitude"] = np.abs(features["last_deviation"])
    for index, values in enumerate(seasonal_differences):
        features[f"seasonal_difference_magnitude_{index}"] = volatility.compute_log_ratio(nan_mean(np.abs(values)))
    if structure.seasons:
        period = structure.seasonal_periods[0]
        cycle_count = max(min(volatility.deviations.shape[1] // period, 16), 1)
        same_phase = History.from_windows(volatility.deviations).get_same_phase(context.step, period, cycle_count)
        features["seasonal_strength"] = 2 * baseline.shrinkage_weight - 1
        features["phase_volatility_ratio"] = volatility.compute_log_ratio(nan_mean(same_phase))
    if (periods_per_day := structure.time_grid.periods_per_day) > 1:
        waves = np.array(make_fourier_basis(np.arange(periods_per_day) / periods_per_day, 1), np.float32)
        for name, periods in (("target", context.period), ("origin", context.period[0] - context.step[0])):
            features |= {f"{name}_hour_{index}": wave[periods % periods_per_day] for index, wave in enumerate(waves)}
    return features


def compute_scale_features(
    structure: ModelStructure,
    context: OriginContext,
    baseline: BaselineForecast,
    volatility: Volatility,
    meta_features: Columns,
    level_features: Columns,
) -> Columns:
    """Return the error model's features, which include most of `meta_features`."""
    statistics = context.statistics
    log_step = np.log(context.step, dtype=np.float32)
    features = {name: values for name, values in meta_features.items() if name not in ("log_length", "difference_acf1")}
    features |= {f"volatility_ratio_{index}": np.log(volatility.recent[index] / volatility.overall) for index in (1, 2)}
    features |= {f"{name}_by_log_step": features[name] * log_step for name in STEP_INTERACTION_FEATURES}
    deviation_scale = np.exp(meta_features["mean_absolute_deviation"]) * volatility.overall
    level_estimates = fill_nan(np.array(list(level_features.values())))
    features |= {
        "log_step": log_step,
        "log_step_squared": log_step**2,
        "volatility_ratio_squared": meta_features["volatility_ratio"] ** 2,
        "difference_scale_ratio": volatility.compute_log_ratio(statistics.difference_scale),
        "relative_target_level": ((baseline.total - statistics.residual_mean) / (deviation_scale + 0.2)).clip(-3, 3),
        "level_dispersion": np.log1p(level_estimates.std(0) / volatility.unit),
        "spike_magnitude": np.log1p(np.abs(context.spike_excess) / volatility.overall),
        "inverse_root_length": 1 / np.sqrt(statistics.value_count.clip(1)),
    }
    if structure.seasons:
        features["phase_by_volatility_ratio"] = features["phase_volatility_ratio"] * features["volatility_ratio"]
    return features | _compute_calendar_features(structure, context.period)


def _compute_calendar_features(structure: ModelStructure, periods: Array) -> Columns:
    time_grid = structure.time_grid
    day = periods // time_grid.periods_per_day
    features = {}
    if time_grid.periods_per_week == 7 * time_grid.periods_per_day:
        features["is_weekend"] = day % 7 >= 5
    if structure.closure_holidays:
        rows = Rows(time_grid=time_grid, period=np.arange(day.min(), day.max() + 1) * time_grid.periods_per_day)
        masks = DayType(structure.closure_holidays.country, tuple(HOLIDAY_SCALE_FEATURES.values())).columns(rows)
        for name, day_type in HOLIDAY_SCALE_FEATURES.items():
            features[name] = masks[day_type][day - day.min()] * np.float32(2)
    return features

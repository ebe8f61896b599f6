"""Sums and peaks over periods and over groups of series, with quantiles from sample paths."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from numbers import Integral

import numpy as np

from lagwise.data.frequency_aliases import parse_freq
from lagwise.data.horizon import ForecastIndex, HorizonSpec
from lagwise.data.time_grid import TimeGrid, to_month_index
from lagwise.data.timezones import DAY, WEEK
from lagwise.exceptions import Argument, DataError, LimitError, ParameterError
from lagwise.models.common.paths import PathSampler
from lagwise.models.state import FittedState, ForecastRequest, ForecastResult
from lagwise.numerics.arrays import Array, find_run_starts
from lagwise.planning.simulation import MAX_PATH_VALUES, validate_path_arguments

type Duration = int | str | None


def compute_totals(
    state: FittedState,
    request: ForecastRequest,
    *,
    by: list[str] | None,
    durations: list[Duration],
    peak: bool,
    quantile_columns: dict[str, float],
    n_paths: int,
    seed: int,
) -> list[ForecastResult]:
    """Return a table for each of `durations`, from the same paths. See `Forecaster.totals`."""
    local = state.get_local_state()
    spec = local.horizon_spec
    index = local.resolve_index(request)
    n_paths, seed = validate_path_arguments(n_paths, seed)
    if (step_count := index.row_mask.shape[1]) * n_paths > MAX_PATH_VALUES:  # One series' paths are held at a time.
        raise LimitError(
            t"{Argument('n_paths', n_paths)} with {step_count:,} steps exceeds the limit of {MAX_PATH_VALUES:,} "
            t"values per series. Reduce {Argument('n_paths')}."
        )
    mean, sampler = local.make_path_sampler(index, n_paths, seed)
    groups, group_schema = spec.key_schema.group_series(by, len(mean))
    series = np.flatnonzero(index.row_mask.any(1))
    series = series[groups[series].argsort(kind="stable")]
    group_starts = find_run_starts(groups[series])
    representatives = np.zeros(len(mean), np.int64)  # The first series of each series' group.
    representatives[series] = series[group_starts].repeat(np.diff(group_starts, append=len(series)))
    _validate_aligned_timestamps(spec, index, series, representatives[series])
    group_means = dict(zip(series[group_starts].tolist(), np.add.reduceat(mean[series], group_starts), strict=True))
    ranks = [round(probability * (sampler.path_count - 1)) for probability in quantile_columns.values()]
    window_cache: dict[tuple[bytes, str], Array] = {}

    def aggregate_group(representative: int, paths: Array, over: Duration) -> tuple[Array, ...]:
        timestamps = index.timestamps[representative, index.row_mask[representative]]
        if (key := (timestamps.tobytes(), repr(over))) not in window_cache:
            window_cache[key] = _find_window_starts(spec.time_grid, timestamps, over)
        starts = window_cache[key]
        aggregates = (np.maximum if peak else np.add).reduceat(paths[: len(timestamps)], starts)
        means = aggregates.mean(1) if peak else np.add.reduceat(group_means[representative][: len(timestamps)], starts)
        period_counts = np.diff(starts, append=len(timestamps))
        quantiles = np.sort(aggregates)[:, ranks]
        return np.full(len(starts), representative), timestamps[starts], period_counts, means, quantiles

    def make_result(parts: Iterable[tuple[Array, ...]]) -> ForecastResult:
        members, timestamps, period_counts, means, quantiles = map(np.concatenate, zip(*parts, strict=True))
        columns = {"periods": period_counts, "yhat": means} | dict(zip(quantile_columns, quantiles.T, strict=True))
        return local.make_result(index, group_schema.make_keyed_frame(members, timestamps, columns))

    by_group = [
        [aggregate_group(representative, paths, over) for over in durations]
        for representative, paths in _sum_group_paths(sampler, series, representatives)
    ]
    return [make_result(parts) for parts in zip(*by_group, strict=True)]


def _sum_group_paths(sampler: PathSampler, series: Array, representatives: Array) -> Iterator[tuple[int, Array]]:
    """Yield each group's first series and its summed paths [steps, paths]. Only one group is held at a time."""
    current = -1
    total = np.zeros(0)
    for chunk, paths in sampler.sample_chunks(series):
        starts = find_run_starts(representatives[chunk])
        for group, members in zip(representatives[chunk[starts]].tolist(), np.split(paths, starts[1:]), strict=True):
            if group != current and current >= 0:
                yield current, total
            total = members.sum(0) + (total if group == current else 0)
            current = group
    yield current, total


def _validate_aligned_timestamps(
    spec: HorizonSpec, index: ForecastIndex, series: Array, representatives: Array
) -> None:
    if (is_misaligned := (index.timestamps[series] != index.timestamps[representatives]).any(1)).any():
        label, other_label = (spec.labels[indices[is_misaligned.argmax()]] for indices in (series, representatives))
        raise DataError(
            f"{label!r} and {other_label!r} end at different times, so their forecasts cannot be summed. "
            "Pass a future table that gives all series the same periods.",
            parameter="future",
            value=label,
        )


def _find_window_starts(time_grid: TimeGrid, timestamps: Array, over: Duration) -> Array:
    """Return the first step of each window: every `over` steps, or each calendar day, week or month."""
    if over is None or (isinstance(over, Integral) and int(over) > 0):
        return np.arange(0, len(timestamps), over or len(timestamps))
    if not isinstance(over, str) or not time_grid.has_dates:
        raise ParameterError(
            t"{Argument('over', over)} is invalid. Pass a number of periods or, with dates, '1d', '1w' or '1mo'."
        )
    local_times = time_grid.to_local_time(timestamps)
    windows = parse_freq(over, "over")
    if time_grid.week_counts and windows.kind == "months":  # Fiscal months do not follow the calendar's.
        return np.arange(0, len(timestamps), windows.period_length)
    # A duration that tiles a day, a week or a year follows the calendar. Any other is counted from the first step.
    if windows.kind == "months" and 12 % windows.period_length:
        windows = replace(windows, offset=int(to_month_index(local_times[0])), label_day=1, is_end_labeled=False)
    elif windows.kind == "fixed" and DAY % windows.period_length:
        is_calendar_week = windows.period_length == WEEK and "w" in over.lower()
        if not is_calendar_week:
            origin = local_times[0] if windows.period_length % DAY else local_times[0] // DAY * DAY
            return find_run_starts((local_times - origin) // windows.period_length)
    return find_run_starts(windows.to_periods(local_times))

"""The cutoffs of a backtest, as period numbers in ascending order."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from lagwise.data.arguments import to_list, validate_optional_integer
from lagwise.data.horizon import HorizonSpec
from lagwise.data.panel import Panel
from lagwise.data.timezones import DAY, MINUTE
from lagwise.exceptions import Argument, ParameterError

DEFAULT_WINDOW_COUNT = 5  # Fewer if they would take over half of the history.


def resolve_cutoffs(
    panel: Panel, spec: HorizonSpec, n_windows: int | None, step: int | str | None, cutoffs: Iterable[Any] | None
) -> list[int]:
    """Return the explicit `cutoffs`, or `n_windows` cutoffs that are `step` apart. See `backtest`."""
    if cutoffs is None:
        return _make_regular_cutoffs(panel, spec, n_windows, step)
    if n_windows is not None or step is not None:
        raise ParameterError(
            t"{Argument('cutoffs')} cannot be combined with {Argument('n_windows')} or {Argument('step')}.",
            value=cutoffs,
        )
    return _parse_cutoffs(panel, to_list(cutoffs))


def _parse_cutoffs(panel: Panel, times: list[Any]) -> list[int]:
    time_grid = panel.time_grid
    first = int(panel.first_periods.min())
    last = int(panel.last_periods.max())
    timestamps = np.array([time_grid.parse_timestamp(time, "cutoffs") for time in times], np.int64)
    # A time inside a period has not seen all of it, unless it is in the period's last day or minute.
    resolution = (DAY if time_grid.periods_per_year < 200 else MINUTE) if time_grid.has_dates else 1
    periods = time_grid.to_periods(timestamps)
    is_inside = time_grid.to_timestamps(periods) != timestamps
    periods -= is_inside & (time_grid.to_periods(timestamps + resolution) == periods)
    if not times or (is_outside := (periods <= first) | (periods >= last)).any():
        invalid = times[is_outside.argmax()] if times else times
        start, end = map(time_grid.format_timestamp, time_grid.to_timestamps(np.array([first, last])).tolist())
        raise ParameterError(
            t"{Argument('cutoffs')} must be times inside the history, which runs from {start} to {end}, "
            t"but has {invalid if times else 'none'}.",
            value=invalid,
        )
    return np.unique(periods).tolist()


def _make_regular_cutoffs(panel: Panel, spec: HorizonSpec, n_windows: int | None, step: int | str | None) -> list[int]:
    time_grid = panel.time_grid
    first = int(panel.first_periods.min())
    last = int(panel.last_periods.max())
    if isinstance(step, str):
        stride = time_grid.count_periods(step, "step")
    else:
        stride = validate_optional_integer(step, "step", spec.horizon)
    # With a gap, forecasts are made at one time of day: that of the last value.
    day_length = time_grid.periods_per_day if spec.gap else 1
    latest = last - -(-spec.max_step // day_length) * day_length
    default_count = int(np.clip((latest - (first + last) / 2) // stride + 1, 1, DEFAULT_WINDOW_COUNT))
    window_count = validate_optional_integer(n_windows, "n_windows", default_count)
    earliest = latest - (window_count - 1) * stride
    if earliest < first + 2:
        raise ParameterError(
            t"{window_count} windows of {spec.max_step} periods, {stride} apart, leave no history before them: the "
            t"history has {last - first + 1} periods. Reduce {Argument('n_windows')}, {Argument('step')} or "
            t"{Argument('horizon')}.",
            parameter="n_windows",
            value=window_count,
        )
    return list(range(earliest, latest + 1, stride))

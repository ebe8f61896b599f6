"""Past values that the model cannot explain."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from lagwise.analysis.inspection import compute_one_step_columns, make_history_frame
from lagwise.data.arguments import validate_target_name
from lagwise.data.frames import Frame
from lagwise.models.preprocessing.events import EventSet
from lagwise.models.preprocessing.stuck_runs import find_stuck_runs
from lagwise.models.state import FittedState
from lagwise.numerics.arrays import Array, concatenate_ranges, divide_quietly

COUNT_TOLERANCE = 2  # Sparse counts must exceed their bound by more than this.
STUCK_P_VALUE = 0.01


def find_anomalies(state: FittedState, level: float, ids: Iterable[Any] | None, since: Any) -> Frame:
    """See `Forecaster.anomalies`."""
    local = state.get_local_state()
    validate_target_name(local.panel.key_schema.target_col, ["kind"])
    series, period, columns = compute_one_step_columns(local, [level], ids, since)
    columns["kind"] = classify_anomalies(
        series, _find_event_rows(local.model.get_events(), series, period), *columns.values()
    )
    rows = columns["kind"] != ""
    return make_history_frame(local, series[rows], period[rows], {key: values[rows] for key, values in columns.items()})


def _find_event_rows(events: EventSet, series: Array, period: Array) -> Array:
    """Return whether each row is in an event of the target, or is the first after an abrupt level shift."""
    events = events.select_events(events.is_target_event)
    lengths = np.maximum(events.end - events.start, 1)
    event_keys = concatenate_ranges((events.row << 32) + events.start, lengths)
    return np.isin((series.astype(np.int64) << 32) + period, event_keys)


def classify_anomalies(series: Array, is_event: Array, y: Array, mean: Array, lower: Array, upper: Array) -> Array:
    """Return "high", "low", "stuck" or "" for each of the rows, which are sorted by series and time.

    A value is high or low if it is in an event, or as far outside its interval as that bound is from the mean. An
    extreme quantile is not used, since the anomalies themselves would have inflated it.
    """
    is_count = (lower % 1 == 0) & (upper % 1 == 0) & (mean % 1 != 0)
    tolerance = 1e-6 * np.abs(mean) + COUNT_TOLERANCE * is_count
    high_threshold = upper + np.maximum(upper - mean, tolerance)
    relative_threshold = lower * divide_quietly(lower, np.maximum(mean, lower))
    low_threshold = np.where(lower > 0, relative_threshold, lower - (mean - lower).clip(0)) - tolerance
    high_threshold = np.where(is_event, mean, high_threshold)
    low_threshold = np.where(is_event, mean, low_threshold)
    kinds = np.select([y > high_threshold, y < low_threshold], ["high", "low"], "").astype("U5")
    present = np.flatnonzero(y == y)
    series_changes = np.diff(series[present])
    for rows in np.split(present, np.flatnonzero(series_changes) + 1):
        is_expected_zero = (mean[rows] == 0) & (upper[rows] == 0) & (y[rows] == 0)
        rows = rows[~is_expected_zero]
        kinds[rows[concatenate_ranges(*find_stuck_runs(y[rows], STUCK_P_VALUE))]] = "stuck"
    return kinds

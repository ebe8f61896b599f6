"""Resampling a history's rows onto a time grid, which leaves one row per series and period."""

from dataclasses import replace

import numpy as np

from lagwise.data.keys import KeySchema
from lagwise.data.panel import Panel
from lagwise.data.records import Records
from lagwise.data.schema import InputSchema
from lagwise.data.source_rows import get_revision_length, needs_source_rows, select_revisable_rows
from lagwise.data.time_grid import TimeGrid
from lagwise.data.timezones import is_plausible_dst_transition
from lagwise.data.validation import validate_grid_size
from lagwise.exceptions import Argument, DataError, emit_warning, format_remainder, format_values
from lagwise.numerics.arrays import Array

MAX_LISTED_DUPLICATES = 4
MIN_TRANSACTION_KEY_COUNT = 2
MAX_OVERLAP_EDGE_COUNT = 2  # The start and the end of the range that two exports share.


def build_panel(
    records: Records,
    distinct_timestamps: Array,
    key_schema: KeySchema,
    time_grid: TimeGrid,
    labels: list[str],
    schema: InputSchema,
    keep_empty: bool,
) -> Panel:
    """Return the panel of `records`. The caller sets its categories, unused columns and group columns.

    Args:
        records: The rows in table order, with timestamps.
        distinct_timestamps: [n] their sorted, distinct timestamps.
        key_schema: The keys of all series.
        time_grid: The grid to resample to.
        labels: The labels of all series.
        schema: The reading options.
        keep_empty: Whether a series without target values gets a placeholder row, instead of being an error or skipped.
    """
    sorted_rows = records.sort_by_key()
    rows = sorted_rows if schema.aggregate else deduplicate_rows(sorted_rows, records, key_schema, time_grid, labels)
    observed_rows = rows.drop_missing_targets()
    last_timestamps = _find_last_timestamps(observed_rows, len(labels))
    source_rows = (
        _select_source_rows(rows, last_timestamps, time_grid) if needs_source_rows(schema, time_grid) else None
    )
    # When zeros are filled or rows are aggregated, a row with a null target is still needed to mark a gap.
    rows = rows if schema.fills_zeros or schema.aggregate else observed_rows
    rows = aggregate_by_period(rows, distinct_timestamps, time_grid, schema)
    if schema.fills_zeros:
        rows = _fill_missing_periods(rows, time_grid, len(labels), len(records.y))
    rows = rows.drop_missing_targets()
    if keep_empty and len(rows.y):
        rows = rows.add_placeholder_rows(sorted_rows)

    row_offsets = np.searchsorted(rows.series, np.arange(len(labels) + 1, dtype=rows.series.dtype))
    row_counts = np.diff(row_offsets)
    kept_series = np.flatnonzero(row_counts)
    skipped = {labels[series]: "no values" for series in np.flatnonzero(row_counts == 0)}
    if skipped:
        _report_empty_series(key_schema, list(skipped), schema.skip and len(kept_series) > 0)
        key_schema = key_schema.select_series(kept_series)
        labels = [labels[series] for series in kept_series]
        row_offsets = np.unique(row_offsets)
        source_rows = source_rows and source_rows.renumber_series(
            np.where(row_counts, (row_counts > 0).cumsum(), 0) - 1
        )

    origin_timestamps = time_grid.to_timestamps(rows.times[row_offsets[1:] - 1])
    end_timestamp = int(time_grid.to_timestamps(time_grid.to_periods(distinct_timestamps[-1:]))[0])
    if time_grid.timezone and not schema.aggregate:  # A period in a repeated DST hour does not identify its instant.
        origin_timestamps = np.maximum(origin_timestamps, last_timestamps[kept_series])
        end_timestamp = int(distinct_timestamps[-1])
    panel = Panel(
        key_schema=key_schema,
        time_grid=time_grid,
        labels=labels,
        row_offsets=row_offsets,
        period=rows.times,
        y=rows.y,
        covariates=rows.covariates,
        categories={},
        origin_timestamps=origin_timestamps,
        end_timestamp=end_timestamp,
        unused_columns=(),
        skipped=skipped,
        source_rows=source_rows,
    )
    validate_grid_size(panel.last_periods - panel.first_periods + 1, len(records.y), time_grid)
    return panel


def _find_last_timestamps(rows: Records, series_count: int) -> Array:
    """Return the [series_count] last timestamps of the sorted `rows`; the minimum integer for a series without rows."""
    last_timestamps = np.full(series_count, np.iinfo(np.int64).min)
    row_ends = np.searchsorted(rows.series, np.arange(series_count, dtype=np.int32), "right")
    has_rows = np.diff(row_ends, prepend=0) > 0
    last_timestamps[has_rows] = rows.times[row_ends[has_rows] - 1]
    return last_timestamps


def _to_periods(rows: Records, distinct_timestamps: Array, time_grid: TimeGrid) -> Array:
    if time_grid.kind != "months" and not time_grid.timezone and not time_grid.open_slots:
        return time_grid.to_periods(rows.times)
    # The conversion is slow on these grids, so each distinct timestamp is converted once.
    return time_grid.to_periods(distinct_timestamps)[np.searchsorted(distinct_timestamps, rows.times)]


def _select_source_rows(rows: Records, last_timestamps: Array, time_grid: TimeGrid) -> Records:
    """Return the sorted `rows` that an update may need, given the timestamp of each series' last value."""
    # A cheap bound comes first, since the period of every row of a large table is not needed.
    last_periods = time_grid.to_periods(last_timestamps.clip(rows.times.min()))
    bounds = time_grid.to_timestamps(last_periods - get_revision_length(time_grid) - 2)
    rows = rows[rows.times >= bounds[rows.series]]
    return select_revisable_rows(rows, time_grid.to_periods(rows.times), time_grid, len(last_timestamps))


def aggregate_by_period(
    rows: Records, distinct_timestamps: Array, time_grid: TimeGrid, schema: InputSchema, is_continuation: bool = False
) -> Records:
    """Return the sorted `rows` with periods instead of timestamps, and one row per key.

    `distinct_timestamps` is sorted and includes those of `rows`. `is_continuation` is true for an update.
    """
    rows = replace(rows, times=_to_periods(rows, distinct_timestamps, time_grid))
    if time_grid.timezone or schema.aggregate:  # Both occurrences of a repeated DST hour are one period.
        rows = rows.sort_by_key()
        rows = rows.aggregate_duplicates(schema.aggregate or "mean", missing_is_gap=not schema.fills_zeros)
    if schema.aggregate == "sum" and time_grid.has_dates:
        rows = rows.mask_incomplete_periods(time_grid, distinct_timestamps, is_continuation)
    return rows


def _fill_missing_periods(rows: Records, time_grid: TimeGrid, series_count: int, source_row_count: int) -> Records:
    """Return `rows` with a zero in each missing period from a series' first value to the panel's last value."""
    observed_rows = rows.drop_missing_targets()
    if not len(observed_rows.y):
        return rows
    last_period = int(observed_rows.times.max())
    first_periods = np.full(series_count, last_period + 1)
    np.minimum.at(first_periods, observed_rows.series, observed_rows.times)
    validate_grid_size(last_period + 1 - first_periods, source_row_count, time_grid)
    return rows.fill_zeros(time_grid, first_periods, last_period)


def _report_empty_series(key_schema: KeySchema, labels: list[str], skip: bool) -> None:
    """Warn about the series `labels`, which have no target values, if `skip`; otherwise raise `DataError`."""
    location = f" for {key_schema.id_name} {format_values(labels)}" if key_schema.ids else ""
    problem = f"{key_schema.target_col!r} has no values{location}"
    value = labels[0] if key_schema.ids else key_schema.target_col
    if not skip:
        raise DataError(
            t"{problem}. Add target values, include other series of the same {Argument('static')} group, "
            t"or omit such series with {Argument('skip', True)}.",
            parameter="df",
            value=value,
        )
    emit_warning(f"{problem}. Skipped.", parameter="df", value=value)


def deduplicate_rows(
    rows: Records, unsorted_rows: Records, key_schema: KeySchema, time_grid: TimeGrid, labels: list[str]
) -> Records:
    """Return the sorted `rows` with one row per key. `unsorted_rows` provides the row numbers for an error.

    Rows with the same key must have the same target, except for pairs of naive times in a repeated DST hour.
    """
    if not (rows.times[1:] == rows.times[:-1]).any():
        return rows
    duplicate_mask = rows.find_duplicates()
    if not duplicate_mask.any():
        return rows
    starts = np.flatnonzero(~duplicate_mask)
    has_conflict = np.fmax.reduceat(rows.y, starts) > np.fmin.reduceat(rows.y, starts)
    conflicts = starts[has_conflict]
    if len(conflicts):
        are_pairs = (np.diff(starts, append=len(rows.y))[has_conflict] == 2).all()
        is_naive = time_grid.is_hourly_or_finer and not time_grid.timezone
        if not (is_naive and are_pairs and is_plausible_dst_transition(np.unique(rows.times[conflicts]))):
            raise _make_duplicate_error(rows[conflicts], unsorted_rows, key_schema, time_grid, labels)
    distinct_rows = rows.aggregate_duplicates()
    copy_counts = np.diff(starts, append=len(rows.y))
    if _are_transactions(distinct_rows, copy_counts):
        raise _make_duplicate_error(distinct_rows[copy_counts > 1], unsorted_rows, key_schema, time_grid, labels)
    return distinct_rows


def _are_transactions(rows: Records, copy_counts: Array) -> bool:
    """Return whether the equal rows behind each of the sorted `rows` may be separate sales, and not copies.

    Sales of one unit are equal anyway, so their equality proves nothing. A log of them has no zeros, and the number of
    rows varies from one time to the next, while overlapping exports repeat every row of a range equally often.
    """
    is_repeated = copy_counts > 1
    if np.count_nonzero(is_repeated) < MIN_TRANSACTION_KEY_COUNT or (rows.y == 0).any():
        return False
    is_same_series = rows.series[1:] == rows.series[:-1]
    equals_next = np.r_[(rows.y[1:] == rows.y[:-1]) & is_same_series, False]
    is_common = (equals_next | np.roll(equals_next, 1))[is_repeated].mean() > 0.5
    count_changes = np.bincount(rows.series[1:], (copy_counts[1:] != copy_counts[:-1]) & is_same_series)
    return bool(is_common and (count_changes.max() > MAX_OVERLAP_EDGE_COUNT or np.ptp(copy_counts[is_repeated]) > 0))


def _make_duplicate_error(
    conflicts: Records, unsorted_rows: Records, key_schema: KeySchema, time_grid: TimeGrid, labels: list[str]
) -> DataError:
    """Return the error for `conflicts`, which has one row for each key whose rows cannot be copies."""
    series = conflicts.series[0]
    timestamp = conflicts.times[0]
    key = key_schema.format_key(time_grid, labels[series], timestamp)
    rows = np.flatnonzero((unsorted_rows.series == series) & (unsorted_rows.times == timestamp))
    details = ", ".join(f"row {row + 1} has {unsorted_rows.y[row]:g}" for row in rows[:MAX_LISTED_DUPLICATES])
    return DataError(
        t"The history has duplicate rows for {key}{format_remainder(len(conflicts.y), 'keys')}: {details}. If they "
        t"are different series, name the columns that identify them with {Argument('id_col')}. Otherwise combine "
        t"them with {Argument('aggregate', 'sum')} or {Argument('aggregate', 'mean')}.",
        parameter="df",
        value=labels[series] if key_schema.ids else time_grid.format_timestamp(timestamp),
    )

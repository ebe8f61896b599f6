"""The latest rows of a table as they arrived. An update computes a period again from these, if it gets more of it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from lagwise.data.keys import find_keys
from lagwise.data.records import Records
from lagwise.data.schema import InputSchema
from lagwise.data.time_grid import TimeGrid
from lagwise.data.timezones import DAY, compute_utc_offsets, to_utc_instants
from lagwise.exceptions import Argument, DataError, emit_warning
from lagwise.numerics.arrays import Array, fill_nan

COARSE_REVISION_LENGTH = 4  # For weekly and coarser data.
MAX_REPEAT_FRACTION = 0.05  # With fewer repeated times than this, a series and a time identify a row.
MAX_COLLISION_RATE = 0.02  # If two rows of one time are equal less often than this, the target identifies a row.
NO_PERIOD = np.iinfo(np.int64).min // 2  # It is halved so that subtraction cannot overflow.

type UpdateMode = Literal["add", "replace"] | None


def get_revision_length(time_grid: TimeGrid) -> int:
    """Return how many of a series' last periods can be revised. Coefficients learn from a period once it cannot."""
    return time_grid.periods_per_week or COARSE_REVISION_LENGTH


def needs_source_rows(schema: InputSchema, time_grid: TimeGrid) -> bool:
    """Return whether a period's value may depend on several rows, or on the absence of one."""
    return bool(schema.aggregate or schema.fills_zeros or (time_grid.timezone and time_grid.is_hourly_or_finer))


def find_last_value_periods(rows: Records, periods: Array, series_count: int) -> Array:
    """Return each series' last of the [rows] `periods` with a target in the sorted `rows`; `NO_PERIOD` if none."""
    last_periods = np.full(series_count, NO_PERIOD)
    has_value = ~np.isnan(rows.y)
    np.maximum.at(last_periods, rows.series[has_value], periods[has_value])
    return last_periods


def select_revisable_rows(rows: Records, periods: Array, time_grid: TimeGrid, series_count: int) -> Records:
    """Return the sorted `rows` whose [rows] `periods` can still be revised, after a last period that may be partial."""
    first_periods = find_last_value_periods(rows, periods, series_count) - get_revision_length(time_grid)
    return rows[periods >= first_periods[rows.series]]


def resolve_repeated_hour(stored: Records, new: Records, timezone: str) -> Records:
    """Return the sorted `new` rows, whose times were naive, with the later instant where that follows `stored`.

    A time in a repeated DST hour that occurs once in an update was parsed as its earlier instant.
    """
    later_times = to_utc_instants(new.times + compute_utc_offsets(new.times, timezone), timezone)[1]
    times = new.times.copy()
    for row in np.flatnonzero(later_times != new.times).tolist():
        own_rows = stored[stored.series == new.series[row]]
        matches, is_stored = find_keys(own_rows.times, np.array([times[row], later_times[row]]))
        if not is_stored[0] or later_times[row] in new.times[new.series == new.series[row]]:
            continue
        is_equal = own_rows.y[matches] == new.y[row]
        is_later = is_equal[1] if is_stored[1] else own_rows.times[-1] < later_times[row]
        if is_later and not is_equal[0]:
            times[row] = later_times[row]
    return replace(new, times=times).sort_by_key()


def combine_source_rows(
    stored: Records, new: Records, time_grid: TimeGrid, mode: UpdateMode, format_key: Callable[[int, int], str]
) -> Records:
    """Return the sorted rows of `stored` and `new`, which are sorted, with each row that was sent twice only once.

    Args:
        stored: The rows that the model has.
        new: The rows of an update.
        time_grid: The grid of the periods.
        mode: See `Forecaster.update`.
        format_key: Returns a series and a timestamp as text for an error.
    """
    if mode == "replace":
        stored_keys, new_keys = (rows.make_keys(time_grid.to_periods(rows.times)) for rows in (stored, new))
        stored_days, new_days = (
            time_grid.to_local_time(rows.times) // _get_day_length(time_grid) for rows in (stored, new)
        )
        is_covered = (stored_days >= new_days.min()) & (stored_days <= new_days.max())
        stored = stored[~(np.isin(stored_keys, new_keys) & is_covered)]
    elif mode is None and len(stored.y):
        _, time_codes = np.unique_inverse(np.r_[stored.times, new.times])
        stored_keys = stored.make_keys(time_codes[: len(stored.y)])
        new_keys = new.make_keys(time_codes[len(stored.y) :])
        if _has_transactions(stored, time_grid):
            added_keys, repeated_keys = _match_transactions(stored, stored_keys, new, new_keys, format_key)
            is_new = ~np.isin(new_keys, repeated_keys)
            new = new[is_new]
            new_keys = np.setdiff1d(new_keys[is_new], added_keys)
        stored = stored[~np.isin(stored_keys, new_keys)]
    return Records.concatenate_rows([stored, new]).sort_by_key()


def _get_day_length(time_grid: TimeGrid) -> int:
    return DAY if time_grid.has_dates else 1


def _has_transactions(rows: Records, time_grid: TimeGrid) -> bool:
    """Return whether several of the sorted `rows` may share a series and a time, other than by a rare fault."""
    repeat_fraction = rows.find_duplicates().mean()
    if repeat_fraction > MAX_REPEAT_FRACTION or repeat_fraction == 0:
        return bool(repeat_fraction)
    gaps = np.diff(rows.times)[np.diff(rows.series) == 0]
    is_regular = 2 * np.unique_counts(gaps).counts.max() > len(gaps)
    return not is_regular and bool((gaps % _get_day_length(time_grid)).any())


def _match_transactions(
    stored: Records, stored_keys: Array, new: Records, new_keys: Array, format_key: Callable[[int, int], str]
) -> tuple[list[int], list[int]]:
    """Return the keys whose `new` rows are further transactions, and those whose rows `stored` all has already.

    The rows of any other key include the stored ones, and replace them.
    """
    stored_values = fill_nan(stored.y, np.inf)
    new_values = fill_nan(new.y, np.inf)
    is_identifiable = _compute_collision_rate(stored_keys, stored_values) < MAX_COLLISION_RATE
    added_keys = []
    repeated_keys = []
    shared_keys = np.intersect1d(stored_keys, new_keys)
    slices = (keys.searchsorted([shared_keys, shared_keys + 1]).T.tolist() for keys in (stored_keys, new_keys))
    for key, (old_first, old_end), (first, end) in zip(shared_keys.tolist(), *slices, strict=True):
        old_counts = Counter(stored_values[old_first:old_end].tolist())
        counts = Counter(new_values[first:end].tolist())
        if counts == old_counts or (is_identifiable and counts > old_counts):
            continue
        if is_identifiable and counts < old_counts:
            repeated_keys.append(key)
        elif is_identifiable and not counts & old_counts:
            added_keys.append(key)
        else:
            raise DataError(
                t"The model has {old_end - old_first:,} rows for {format_key(new.series[first], new.times[first])}, "
                t"and the update has {end - first:,} that may be more of them or a correction. Pass "
                t"{Argument('mode', 'add')} to add them, or {Argument('mode', 'replace')} to replace their periods.",
                parameter="mode",
            )
    if repeated_keys:
        row = new_keys.searchsorted(repeated_keys[0])
        emit_warning(
            t"The rows for {format_key(new.series[row], new.times[row])} are some of those that the model has, and "
            t"are ignored as resent. Pass {Argument('mode', 'add')} if they are further transactions, or "
            t"{Argument('mode', 'replace')} if the others were cancelled.",
            parameter="mode",
        )
    return added_keys, repeated_keys


def _compute_collision_rate(keys: Array, values: Array) -> float:
    """Return the fraction of the pairs of rows with equal `keys` that have equal `values` too."""
    _, value_codes = np.unique_inverse(values)
    _, key_codes = np.unique_inverse(keys)
    equal_counts, counts = (np.unique_counts(codes).counts for codes in ((key_codes << 32) + value_codes, key_codes))
    return float(equal_counts @ (equal_counts - 1) / max(int(counts @ (counts - 1)), 1))

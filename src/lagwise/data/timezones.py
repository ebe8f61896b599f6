"""Conversion between UTC instants and local times. Both are microseconds since 1970."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from lagwise.exceptions import ParameterError
from lagwise.numerics.arrays import Array

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
EPOCH_WEEKDAY = 3  # 1970-01-01 is a Thursday, and Monday is 0.
FRIDAY = 4

DST_RESOLUTION = 15 * MINUTE  # A daylight saving time (DST) transition is at a multiple of this.
DST_MONTHS = (3, 4, 9, 10, 11)
DST_WINDOW_START = -2 * HOUR  # The earliest local time of a transition, relative to midnight.
DST_WINDOW_LENGTH = 6 * HOUR
MIN_DST_INTERVAL = 100 * DAY  # Between two transitions.


def resolve_timezone(name: str) -> tzinfo:
    """Return the time zone for an IANA `name`, or for a fixed offset such as `+02:00`."""
    if match := re.fullmatch(r"(?:UTC)?([+-])([01]\d):([0-5]\d)", name):
        sign = int(match[1] + "1")
        return timezone(sign * timedelta(hours=int(match[2]), minutes=int(match[3])))
    try:
        return ZoneInfo(name)
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise ParameterError(
            f"{name!r} is not a time zone. Use an IANA name, such as 'Europe/Berlin'.", parameter="timezone", value=name
        ) from None


def compute_utc_offsets(instants: Array, timezone_name: str) -> Array:
    """Return local time minus UTC in microseconds, with the shape of `instants`.

    The time zone is queried twice per distinct day, and once per `DST_RESOLUTION` on a day with a transition.
    """
    zone = resolve_timezone(timezone_name)
    days, day_indices = np.unique(instants // DAY, return_inverse=True)
    start_offsets = _query_utc_offsets(days * DAY, zone)
    end_offsets = _query_utc_offsets((days + 1) * DAY, zone)
    offsets = start_offsets[day_indices].reshape(instants.shape)
    transition_mask = (start_offsets != end_offsets)[day_indices].reshape(instants.shape)
    intervals, interval_indices = np.unique(instants[transition_mask] // DST_RESOLUTION, return_inverse=True)
    offsets[transition_mask] = _query_utc_offsets(intervals * DST_RESOLUTION, zone)[interval_indices]
    return offsets


def _query_utc_offsets(instants: Array, zone: tzinfo) -> Array:
    """Return the UTC offset of `zone` at each of the [n] `instants`, with one Python call per element."""
    local_times = ((EPOCH + timedelta(microseconds=instant)).astimezone(zone) for instant in instants.tolist())
    return np.array([(time.utcoffset() or timedelta()).total_seconds() * SECOND for time in local_times], np.int64)


def to_utc_instants(local_times: Array, timezone_name: str) -> tuple[Array, Array, Array]:
    """Return the first and the last instant of each local time, and whether that local time exists.

    The two instants differ in the hour that a DST transition repeats. A nonexistent local time is converted with the
    offset from before the transition. Each result has the shape of `local_times`.
    """
    before = local_times - compute_utc_offsets(local_times - DAY, timezone_name)
    after = local_times - compute_utc_offsets(local_times + DAY, timezone_name)
    is_before_valid = before + compute_utc_offsets(before, timezone_name) == local_times
    is_after_valid = after + compute_utc_offsets(after, timezone_name) == local_times
    first_instants = np.where(is_before_valid | ~is_after_valid, before, after)
    last_instants = np.where(is_after_valid, after, first_instants)
    return first_instants, last_instants, is_before_valid | is_after_valid


def is_plausible_dst_transition(local_times: Array) -> bool:
    """Return whether all of the sorted [n] `local_times` could be in hours that DST transitions repeat or skip.

    A transition is on a weekend night in spring or autumn, affects one hour, and occurs at most once per season.
    """
    shifted_times = local_times - DST_WINDOW_START
    months = shifted_times.astype("datetime64[us]").astype("datetime64[M]").astype(np.int64) % 12 + 1
    weekdays = (shifted_times // DAY + EPOCH_WEEKDAY) % 7
    in_window = (shifted_times % DAY <= DST_WINDOW_LENGTH) & (weekdays >= FRIDAY) & np.isin(months, DST_MONTHS)
    is_transition_start = np.r_[True, np.diff(local_times) > MIN_DST_INTERVAL]
    transition_starts = local_times[is_transition_start][np.cumsum(is_transition_start) - 1]
    return bool(in_window.all() and (local_times - transition_starts < HOUR).all())

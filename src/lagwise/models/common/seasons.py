"""Seasonal periods: those of the calendar, and others that the autocorrelation reveals."""

from dataclasses import dataclass

import numpy as np

from lagwise.data.panel import Panel
from lagwise.data.time_grid import TimeGrid
from lagwise.numerics.arrays import Array, divide_quietly, fill_nan, nan_mean
from lagwise.numerics.filters import compute_centered_mean
from lagwise.numerics.hashing import hash_to_uniform

SEARCH_SERIES_COUNT = 16
SEARCH_LENGTH = 4096
MIN_SEARCH_FRACTION = 0.95  # Of the typical length.
MIN_CYCLE_COUNT = 4
RELATIVE_ROUNDING_ERROR = 1e-6  # A series that deviates less than this from its trend has no season.
MIN_CORRELATION = 0.25  # At one, two and three times the period. The threshold is higher with few cycles.
MIN_CORRELATION_RISE = 0.4  # From the lowest correlation at a shorter lag.


@dataclass(frozen=True)
class Season:
    """A whole number of periods after which the data tends to repeat."""

    period: int
    cause: str


@dataclass(frozen=True)
class DetectedSeasons:
    """The seasons of a panel."""

    lagged: tuple[Season, ...]  # Those that lag features follow, shortest first.
    extra_period: int | None = None  # One besides the calendar's, which gets Fourier terms.


def detect_seasons(panel: Panel, length: int) -> DetectedSeasons:
    """Return the seasons of a panel whose longer series have `length` periods."""
    calendar_seasons = get_calendar_seasons(panel.time_grid, length)
    (y,) = sample_search_grids(panel, length, [panel.y])
    known_periods = [season.period for season in calendar_seasons if season.period <= y.shape[1] // MIN_CYCLE_COUNT]
    period = _find_strongest_period(y, known_periods)
    if calendar_seasons or period is None:
        return DetectedSeasons(lagged=calendar_seasons, extra_period=period)
    periods = (period, _find_strongest_period(y, [period], is_multiple=True))
    return DetectedSeasons(lagged=tuple(Season(period=item, cause=f"season {item}") for item in periods if item))


def find_searchable_series(panel: Panel, length: int) -> Array:
    """Return whether each series has nearly `length` periods, so that no single series decides the search."""
    return panel.last_periods - panel.first_periods + 1 >= MIN_SEARCH_FRACTION * length


def sample_search_grids(panel: Panel, length: int, columns: list[Array]) -> Array:
    """Return [columns, series, time]: the latest values of a few series that have about `length` periods."""
    candidates = np.flatnonzero(find_searchable_series(panel, length))
    length = min(length, SEARCH_LENGTH)
    selected = candidates[np.argsort(hash_to_uniform(panel.id_hashes[candidates]))[:SEARCH_SERIES_COUNT], None]
    return np.hstack(
        [
            panel.to_grids(series, int(panel.last_periods[series[0]]) + 1 - length, length, columns)
            for series in selected
        ]
    )


def get_calendar_seasons(time_grid: TimeGrid, length: int) -> tuple[Season, ...]:
    """Return the calendar seasons that a history of `length` periods has completed."""
    week = time_grid.periods_per_week
    year = 52 * week if week else round(time_grid.periods_per_year)
    seasons = [Season(period=time_grid.periods_per_day, cause="daily"), Season(period=week, cause="weekly")]
    if time_grid.periods_per_day == 1 and abs(year - time_grid.periods_per_year) < 0.01 * year:
        seasons.append(Season(period=year, cause="yearly"))
    return tuple(item for item in seasons if item.period > 1 and length >= item.period + max(item.period // 4, 2))


def _find_strongest_period(y: Array, known_periods: list[int], is_multiple: bool = False) -> int | None:
    """Return the lag at which `y` [series, time] repeats best after seasonal differencing at `known_periods`.

    The lag is a multiple of the first known period if `is_multiple`, and otherwise far from every multiple.
    """
    rounding_error = RELATIVE_ROUNDING_ERROR * nan_mean(np.abs(y))
    y = y[:, known_periods[-1] :] - y[:, : -known_periods[-1]] if known_periods else y
    length = y.shape[1]
    if length < 3 * MIN_CYCLE_COUNT:
        return None
    deviations = y - compute_centered_mean(y, length // MIN_CYCLE_COUNT)
    deviations[nan_mean(np.abs(deviations)) < rounding_error] = np.nan
    correlation = _compute_autocorrelation(deviations)
    lags = np.arange(2, length // MIN_CYCLE_COUNT + 1)
    harmonic_correlation = np.minimum(correlation[2 * lags], correlation[3 * lags])
    strength: Array = np.minimum(correlation[lags], harmonic_correlation + 0.1)
    neighbor_correlation = np.maximum(correlation[lags - 1], correlation[lags + 1])
    is_candidate = correlation[lags] >= neighbor_correlation
    is_candidate &= strength > MIN_CORRELATION + np.sqrt(lags / y.size)
    is_candidate &= correlation[lags] - np.minimum.accumulate(correlation)[lags] > MIN_CORRELATION_RISE
    if known_periods:
        base = known_periods[0]
        cycles = lags / base
        distance = np.abs(cycles - cycles.round()) * base
        is_candidate &= distance == 0 if is_multiple else (distance > base / 12) & (base % lags != 0)
    if not is_candidate.any():
        return None
    # Every multiple of a period repeats too, so take the shortest lag that is nearly the strongest.
    return int(lags[is_candidate & (strength >= 0.7 * strength[is_candidate].max())][0])


def _compute_autocorrelation(values: Array) -> Array:
    """Return the autocorrelation at each lag of winsorized `values` [series, time], pooled over the series."""
    standardized = divide_quietly(values, nan_mean(np.abs(values))[:, None]).clip(-4, 4)
    is_present = ~np.isnan(standardized)
    spectra = np.fft.rfft([fill_nan(standardized), is_present], 2 << (values.shape[1] - 1).bit_length())
    power = (spectra.real**2 + spectra.imag**2).sum(1)
    sums, pair_counts = np.fft.irfft(power)[:, : values.shape[1]]
    covariance = sums / np.maximum(pair_counts, 1)
    return fill_nan(divide_quietly(covariance, covariance[:1]))

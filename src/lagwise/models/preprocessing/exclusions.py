"""What may account for a change, so that it is not an event: the user's word, a holiday or a covariate."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lagwise.data.holidays import EventTable
from lagwise.models.preprocessing.calendar_grid import CalendarGrid, supports_calendar_effects
from lagwise.models.preprocessing.time_scales import TimeScales
from lagwise.numerics.arrays import Array, dilate_mask, nan_mean, nan_mean_square
from lagwise.terms.holidays import Events
from lagwise.terms.rows import Rows

COVARIATE_THRESHOLD = 2  # A covariate that moves by this many standard deviations explains a change.
MIN_HOLIDAY_FRACTION = 1 / 3  # A change with this fraction of its periods on or next to holidays belongs to them,
MAX_OTHER_DAYS = 2  # unless it has more other days than this.


@dataclass(frozen=True, kw_only=True)
class EventExclusions:
    """The grids of one batch, each [series or 1, time]. Times are columns, and `end` is exclusive."""

    scales: TimeScales
    covariates: list[Array]  # Without gaps.
    holiday_mask: Array | None  # Public holidays, the days next to them, and the user's events.
    kept_mask: Array | None  # The periods in which no event may be found.

    @cached_property
    def _covariate_stds(self) -> list[Array]:
        return [np.sqrt(nan_mean_square(grid - nan_mean(grid)[:, None])) for grid in self.covariates]

    def is_kept(self, row: int, start: int, end: int) -> bool:
        """Return whether an event from `start` up to `end` would include a period of `kept_mask`."""
        return self.kept_mask is not None and bool(self.kept_mask[row, start:end].any())

    def is_explained(self, row: int, start: int, end: int) -> bool:
        """Return whether holidays or a covariate can account for a change from `start` up to `end`."""
        if self.holiday_mask is not None:
            is_holiday = self.holiday_mask[row % len(self.holiday_mask), start:end]
            other_count = np.count_nonzero(~is_holiday)
            if is_holiday.mean() >= MIN_HOLIDAY_FRACTION and other_count <= MAX_OTHER_DAYS * self.scales.day:
                return True
        if not start:
            return False
        end = min(end, start + self.scales.confirmation_length)
        first = max(start - self.scales.window, 0)
        for grid, stds in zip(self.covariates, self._covariate_stds, strict=True):
            values = grid[row % len(grid)]
            change = values[start:end].mean() - values[first:start].mean()
            if abs(change) > COVARIATE_THRESHOLD * stds[row % len(grid)] > 0:
                return True
        return False


def make_holiday_mask(grid: CalendarGrid, event_table: EventTable | None, labels: Array) -> Array | None:
    """Return [series or 1, time]: the periods that a public holiday or an event of `event_table` may affect."""
    mask = None
    if grid.calendar and supports_calendar_effects(grid.time_grid):
        is_affected = dilate_mask(grid.days.is_public_holiday[grid.day_indices].any(1), 1)
        if grid.time_grid.periods_per_week:  # A long weekend.
            is_affected |= dilate_mask(is_affected, 2) & grid.days.is_weekend[grid.day_indices[:, 0]]
        mask = grid.expand_units(is_affected)[None]
    if event_table:
        periods = grid.start + np.arange(grid.length)[None]
        rows = Rows(time_grid=grid.time_grid, period=periods, labels=labels[:, None])
        has_event = np.atleast_2d(sum(Events(event_table).columns(rows).values(), np.zeros(periods.shape))) > 0
        mask = has_event if mask is None else mask | has_event
    return mask

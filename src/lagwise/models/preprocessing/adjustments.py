"""What preprocessing has removed from a batch, so that it can be applied again to its rows and to its forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lagwise.models.preprocessing.calendar_effects import CalendarEffects
from lagwise.models.preprocessing.calendar_grid import CalendarGrid
from lagwise.models.preprocessing.events import EventSet
from lagwise.numerics.arrays import Array, set_nan

MIN_INFORMATIVE_FACTOR = 0.1  # A day with a smaller calendar factor says nothing about the level.


@dataclass(frozen=True, kw_only=True)
class Adjustments:
    """The events and the calendar effects of a batch. A factor multiplies y plus `offset`."""

    events: EventSet
    calendar_effects: CalendarEffects
    offset: Array  # [series]: zero, unless the series is signed.
    random_walk_fraction: Array  # [series]: from 0 for independent noise to 1 for a random walk.

    @classmethod
    def make_empty(cls, series_count: int) -> Self:
        """Return no adjustments for `series_count` series."""
        return cls(
            events=EventSet.from_events(),
            calendar_effects=CalendarEffects.make_empty(series_count),
            offset=np.zeros(series_count),
            random_walk_fraction=np.zeros(series_count),
        )

    @classmethod
    def concatenate_series(cls, parts: Sequence[Self]) -> Self:
        """Return the adjustments of all the series of `parts`."""
        row_offsets = np.cumsum([0, *(len(part.offset) for part in parts[:-1])]).tolist()
        return cls(
            events=EventSet.concatenate_events([part.events for part in parts], row_offsets),
            calendar_effects=CalendarEffects.concatenate_series([part.calendar_effects for part in parts]),
            offset=np.concatenate([part.offset for part in parts]),
            random_walk_fraction=np.concatenate([part.random_walk_fraction for part in parts]),
        )

    def select_series(self, rows: Array) -> Adjustments:
        """Return the adjustments of the distinct batch `rows`."""
        return Adjustments(
            events=self.events.select_series(rows),
            calendar_effects=self.calendar_effects.select_series(rows),
            offset=self.offset[rows],
            random_walk_fraction=self.random_walk_fraction[rows],
        )

    def compute_total_shifts(self) -> Array:
        """Return [series]: the product of the factors of each series' level shifts."""
        shifts = self.events.select_events(self.events.is_shift)
        return np.exp(np.bincount(shifts.row, np.log(shifts.factor), len(self.offset)))

    def compute_history_factors(self, grid: CalendarGrid) -> Array | None:
        """Return [series, time]: the raw target over the cleaned one; None if that is 1 everywhere."""
        factors = None
        if len(self.calendar_effects):
            factors = np.exp(self.calendar_effects.compute_total_log_factor(grid))
        if self.events.is_shift.any():
            shift_factors = self.events.compute_shift_factors(grid.start, (len(self.offset), grid.length))
            factors = (1 if factors is None else factors) / shift_factors
        return factors

    def rescale_target(self, y: Array, grid: CalendarGrid) -> None:
        """Divide the calendar effects and the level shifts out of `y` [series, time], in place."""
        if len(self.calendar_effects):
            factors = np.exp(self.calendar_effects.compute_total_log_factor(grid))
            set_nan(y, factors < MIN_INFORMATIVE_FACTOR)
            self._multiply_target(y, 1 / factors.clip(MIN_INFORMATIVE_FACTOR))
        if self.events.is_shift.any():
            self._multiply_target(y, self.events.compute_shift_factors(grid.start, y.shape))

    def _multiply_target(self, y: Array, factors: Array) -> None:
        y *= factors
        if self.offset.any():
            y += self.offset[:, None] * (factors - 1)

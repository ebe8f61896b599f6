"""The preprocessing stage of a batch: from its raw values to the cleaned ones, and what was removed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lagwise.data.holidays import EventTable, HolidayCalendar
from lagwise.data.time_ranges import KeptRanges
from lagwise.models.preprocessing.adjustments import Adjustments
from lagwise.models.preprocessing.calendar_grid import CalendarGrid, supports_calendar_effects
from lagwise.models.preprocessing.detection import Detector
from lagwise.models.preprocessing.events import Event, EventSet
from lagwise.models.preprocessing.exclusions import EventExclusions, make_holiday_mask
from lagwise.models.preprocessing.faults import find_sentinel_events, find_stuck_events
from lagwise.models.preprocessing.returns import detect_signed_series, find_return_events
from lagwise.models.preprocessing.settlement import split_settled_events
from lagwise.models.preprocessing.signal import ScreeningSignal, select_profile_period
from lagwise.models.preprocessing.sparse_counts import detect_sparse_counts
from lagwise.models.preprocessing.time_scales import TimeScales
from lagwise.numerics.arrays import Array, collapse_equal_rows, fill_nan, forward_fill, set_nan


@dataclass(frozen=True, kw_only=True)
class PreprocessingOptions:
    """The user's arguments that affect the stage."""

    detect_events: bool
    kept_ranges: KeptRanges
    calendar: HolidayCalendar | None
    event_table: EventTable | None


@dataclass(frozen=True, kw_only=True)
class Preprocessor:
    """Cleans the grids of one batch, which are [series, time], in place."""

    options: PreprocessingOptions
    grid: CalendarGrid
    seasonal_periods: tuple[int, ...]
    labels: Array
    y: Array
    numbers: dict[str, Array]  # The known covariates that are numbers or flags,
    categories: dict[str, Array]  # and those that are categories.
    past_numbers: dict[str, Array]  # The past covariates. They may have sentinels, but they explain no change.

    @cached_property
    def _scales(self) -> TimeScales:
        return TimeScales.from_time_grid(self.grid.time_grid)

    def detect_adjustments(self) -> tuple[Adjustments, Array]:
        """Return what a whole history needs, and whether each series is sparse counts."""
        kept_mask = self._make_kept_mask()
        faults = self._mask_sentinels(kept_mask)
        faults += self._mask_new_events(find_return_events(self.y, detect_signed_series(self.y)), kept_mask)
        is_count = detect_sparse_counts(self.y, self.seasonal_periods)
        faults += self._mask_new_events(find_stuck_events(self.y, is_count), kept_mask)
        adjustments = self._detect_changes(faults, is_count, kept_mask, None)
        self.apply_adjustments(adjustments)
        return adjustments, is_count

    def apply_adjustments(self, adjustments: Adjustments) -> None:
        """Apply `adjustments`, which an earlier call returned for the same series."""
        self._mask_events(adjustments.events)
        adjustments.rescale_target(self.y, self.grid)

    def update_adjustments(
        self, previous: Adjustments, previous_ends: Array, is_count: Array, is_signed: Array
    ) -> Adjustments:
        """Return `previous` with its latest events found again, now that rows follow the periods `previous_ends`."""
        events, first_columns = split_settled_events(
            previous.events, self._get_values, self.grid.start, previous_ends, self._scales
        )
        self._mask_events(events)
        kept_mask = self._make_kept_mask()
        faults = self._mask_sentinels(kept_mask)
        is_signed = is_signed | detect_signed_series(self.y)
        faults += self._mask_new_events(find_return_events(self.y, is_signed), kept_mask)
        is_settled = np.arange(self.grid.length) < first_columns[:, None]
        kept_mask = is_settled if kept_mask is None else kept_mask | is_settled
        faults += self._mask_new_events(find_stuck_events(self.y, is_count), kept_mask)
        replace(previous, events=events).rescale_target(self.y, self.grid)
        latest = self._detect_changes(faults, is_count, kept_mask, previous.offset)
        self.apply_adjustments(latest)
        return replace(previous, events=EventSet.concatenate_events([events, latest.events]))

    def _make_kept_mask(self) -> Array | None:
        if not self.options.detect_events:
            return np.ones(self.y.shape, bool)
        return self.options.kept_ranges.make_mask(self.grid.time_grid, self.labels, self.grid.start, self.grid.length)

    def _get_values(self, column: str) -> Array:
        return (self.numbers | self.past_numbers)[column] if column else self.y

    def _mask_events(self, events: EventSet) -> None:
        for column in set(events.column.tolist()):
            set_nan(self._get_values(column), events.make_mask(events.column == column, self.grid.start, self.y.shape))

    def _mask_new_events(self, events: Iterable[Event], kept_mask: Array | None) -> list[Event]:
        """Mask and return the `events` that include no period of `kept_mask`."""
        accepted = [
            item for item in events if kept_mask is None or not kept_mask[item.row, item.start : item.end].any()
        ]
        for event in accepted:
            self._get_values(event.column)[event.row, event.start : event.end] = np.nan
        return accepted

    def _mask_sentinels(self, kept_mask: Array | None) -> list[Event]:
        columns = ("", *self.numbers, *self.past_numbers)
        found = (event for column in columns for event in find_sentinel_events(self._get_values(column), column))
        return self._mask_new_events(found, kept_mask)

    def _detect_changes(
        self, faults: list[Event], is_count: Array, kept_mask: Array | None, offset: Array | None
    ) -> Adjustments:
        """Return `faults` with the other events. Without an earlier `offset`, calendar effects are learned too."""
        grid = self.grid
        numbers = [fill_nan(forward_fill(collapse_equal_rows(values))) for values in self.numbers.values()]
        period = select_profile_period(grid.time_grid, self.seasonal_periods, grid.length)
        signal = ScreeningSignal.from_target(self.y, grid.start, period, numbers, is_count, offset)
        exclusions = EventExclusions(
            scales=self._scales,
            covariates=numbers + [fill_nan(values, -1) for values in self.categories.values()],
            holiday_mask=make_holiday_mask(grid, self.options.event_table, self.labels),
            kept_mask=kept_mask,
        )
        calendar_grid = grid if supports_calendar_effects(grid.time_grid) else None
        events, effects, random_walk_fraction = Detector(signal, exclusions, calendar_grid, offset is None).detect_all()
        return Adjustments(
            events=EventSet.from_events([*faults, *events], grid.start),
            calendar_effects=effects,
            offset=signal.offset.astype(np.float64),
            random_walk_fraction=random_walk_fraction,
        )

"""The order of detection: changes of level, then sharp calendar effects, and last single outliers."""

from itertools import groupby

import numpy as np

from lagwise.models.preprocessing.breaks import find_candidates
from lagwise.models.preprocessing.calendar_effects import CalendarEffects, Effect
from lagwise.models.preprocessing.calendar_grid import CalendarGrid
from lagwise.models.preprocessing.calendar_learning import MIN_CALENDAR_FACTOR, learn_daily_effects, remove_effect
from lagwise.models.preprocessing.changes import Change, ChangeTracer
from lagwise.models.preprocessing.events import ONGOING_KINDS, Event, EventKind
from lagwise.models.preprocessing.exclusions import EventExclusions
from lagwise.models.preprocessing.rarity import RarityTest, is_novel_level
from lagwise.models.preprocessing.recurrence import RecurrenceTest
from lagwise.models.preprocessing.sharp_seasons import estimate_season_effects, find_sharp_seasons
from lagwise.models.preprocessing.signal import ScreeningSignal, compute_differences
from lagwise.models.preprocessing.spikes import (
    MAX_SPIKE_LENGTH,
    compute_frequent_spike_sizes,
    compute_jump_thresholds,
    find_periodic_spikes,
    find_spikes,
)
from lagwise.models.preprocessing.zero_runs import find_zero_runs
from lagwise.numerics.arrays import Array, count_true

MIN_VALUE_COUNT = 10  # A shorter series has no events,
MIN_NONZERO_COUNT = 8  # and neither has one with fewer sales than this.
SEASON_RARITY_MARGIN = 1.5  # A change that recurs needs less evidence from its size than an event.
EXTREME_FACTOR = 8  # A change this large is an event even if no other year shows that it is not seasonal.


class Detector:
    """Finds the events and the calendar effects of one batch. Times are columns.

    Args:
        signal: The screening signal.
        exclusions: What else may account for a change.
        grid: The calendar, if the periods are weeks, days or parts of days.
        learns_calendar: Whether to search for calendar effects.
    """

    def __init__(
        self, signal: ScreeningSignal, exclusions: EventExclusions, grid: CalendarGrid | None, learns_calendar: bool
    ) -> None:
        self.signal = signal
        self.exclusions = exclusions
        self.scales = exclusions.scales
        self.grid = grid
        self.learns_calendar = learns_calendar
        self.values = signal.values.copy()  # What has been found is removed from these.
        is_present = self.values == self.values
        self.value_counts = count_true(is_present)
        self.last_columns = is_present.shape[1] - 1 - is_present[:, ::-1].argmax(1)
        self.open_columns = self.last_columns + 1  # The values of a change that is still under way are not spikes.
        self.thresholds = compute_jump_thresholds(signal, self.value_counts)
        self.is_eligible = self.value_counts >= MIN_VALUE_COUNT
        self.is_eligible[signal.is_count] &= count_true(signal.y[signal.is_count] > 0) >= MIN_NONZERO_COUNT
        self.events: list[Event] = []
        self.effects: list[Effect] = []
        self._rarity_tests: dict[int, RarityTest] = {}
        self._recurrence_tests: dict[int, RecurrenceTest] = {}

    def detect_all(self) -> tuple[list[Event], CalendarEffects, Array]:
        """Return the events, the calendar effects, and each series' share of random-walk variation."""
        signal = self.signal
        if len(zero_rows := np.flatnonzero(self.is_eligible & (signal.y == 0).any(1))):
            for change in find_zero_runs(signal, zero_rows, self.scales):
                # A long, ended run in a continuous series may be the middle of a regime, which tracing finds whole.
                is_long = change.has_ended and change.steady_count >= self.scales.confirmation_length
                if signal.is_count[change.row] or not is_long:
                    self._classify_change(change)
        rows, columns, deviations = find_spikes(self.values, signal.differences, self.thresholds)
        smooth = self.values
        if len(rows):
            smooth = smooth.copy()
            smooth[rows, columns] = np.nan
        candidates, random_walk_fraction = find_candidates(signal, smooth, self.thresholds, self.scales)
        for row, row_candidates in candidates.items():
            if self.is_eligible[row]:
                # The last values look like spikes if they have only just returned from a change.
                latest = slice(self.last_columns[row] + 1 - MAX_SPIKE_LENGTH, None)
                smooth[row, latest] = self.values[row, latest]
                changes = list(ChangeTracer(signal, row, smooth[row], self.scales).trace_changes(row_candidates))
                for change in self._remove_sharp_seasons(row, changes):
                    self._classify_traced_change(change)
        contrast = np.zeros((len(self.values), 0), np.float32)
        if self.grid and self.learns_calendar:
            effects, contrast = learn_daily_effects(signal, self.values, self.is_eligible, self.grid)
            self.effects += effects
        if self.events or self.effects:
            rows, columns, deviations = find_spikes(self.values, compute_differences(self.values), self.thresholds)
            self._rarity_tests.clear()
        self._classify_spikes(rows, columns, deviations)
        return _sort_events(self.events), CalendarEffects.from_effects(self.effects, contrast), random_walk_fraction

    def _is_unexplained(self, row: int, start: int, end: int, size: float, factor: float, has_ended: bool) -> bool:
        """Return whether neither a holiday, a covariate nor the other years account for a change."""
        if self.exclusions.is_explained(row, start, end):
            return False
        if row not in self._recurrence_tests:
            self._recurrence_tests[row] = RecurrenceTest(self.signal.values[row], self.scales, self.grid)
        is_recurring, year_count = self._recurrence_tests[row].detect_recurrence(start, end - start, size)
        # In a history of one to two years, a change that has no other year to compare with may be the season.
        may_be_seasonal = has_ended and not year_count and 2 <= self.scales.year < self.value_counts[row]
        return not is_recurring and not (may_be_seasonal and 1 / EXTREME_FACTOR < factor < EXTREME_FACTOR)

    def _remove_sharp_seasons(self, row: int, changes: list[Change]) -> list[Change]:
        """Record the `changes` that recur on the same dates as calendar effects, and return the others."""
        grid = self.grid
        if not (grid and self.learns_calendar and grid.time_grid.periods_per_week and len(changes) > 1):
            return changes
        candidates = [item for item in changes if not self.exclusions.is_explained(row, item.start, item.end)]
        for rule, members in find_sharp_seasons(candidates, self.values[row], grid):
            ordinary = self.values[row].copy()
            for member in members:
                ordinary[member.start : member.end] = np.nan
            size, length = np.median([(abs(item.size), item.end - item.transition_end) for item in members], 0)
            if not RarityTest(ordinary, self.scales).is_rare(size, int(length), SEASON_RARITY_MARGIN):
                continue
            for effect in estimate_season_effects(rule, members, self.values[row], grid):
                self.effects.append(remove_effect(self.signal, effect, self.values[row], grid))
            changes = [change for change in changes if change not in members]
        return changes

    def _classify_traced_change(self, change: Change) -> None:
        row = change.row
        if not change.has_ended and change.steady_count < self.scales.confirmation_length:
            self.open_columns[row] = change.start
        is_fault = change.is_zero and not self.signal.is_count[row]  # However often it happens.
        if is_fault or self._is_rare(row, change.size, change.end - change.transition_end):
            self._classify_change(change)

    def _classify_change(self, change: Change) -> None:
        """Record an exceptional `change` as an event and remove it from `values`, unless something accounts for it."""
        row = change.row
        values = self.values[row]
        kind = self._select_kind(change)
        end = change.transition_end if kind == EventKind.LEVEL_SHIFT else change.end
        if (
            kind is None
            or self.exclusions.is_kept(row, change.start, max(end, change.start + 1))
            or not (
                change.is_zero
                or is_novel_level(values, change.start, change.transition_end, change.end, change.size, self.scales)
            )
            or not self._is_unexplained(
                row, change.transition_end, change.end, change.size, change.factor, change.has_ended
            )
        ):
            return
        values[change.start : end] = np.nan
        if kind == EventKind.LEVEL_SHIFT:
            values[: change.start] += change.size
        self.events.append(Event(row, kind, change.start, end, change.factor))

    def _is_rare(self, row: int, size: float, length: int) -> bool:
        if row not in self._rarity_tests:
            is_fault = (self.signal.y[row] == 0) & ~self.signal.is_count[row]
            self._rarity_tests[row] = RarityTest(np.where(is_fault, np.nan, self.values[row]), self.scales)
        return self._rarity_tests[row].is_rare(size, length)

    def _select_kind(self, change: Change) -> EventKind | None:
        if change.has_ended:
            return EventKind.OUTAGE if change.is_zero else EventKind.TEMPORARY_REGIME
        if change.steady_count < self.scales.confirmation_length:
            # The residual regression follows a gradual change better than two hypotheses of a step do.
            return EventKind.UNCONFIRMED_CHANGE if change.start == change.transition_end else None
        if change.factor >= MIN_CALENDAR_FACTOR:
            return EventKind.LEVEL_SHIFT
        is_stopped = not (self.signal.y[change.row, change.end - self.scales.window : change.end] > 0).any()
        return EventKind.DISCONTINUED if is_stopped else EventKind.LEVEL_SHIFT if change.factor else None

    def _classify_spikes(self, rows: Array, columns: Array, deviations: Array) -> None:
        """Record each run of exceptional spikes as an event."""
        frequent_sizes = compute_frequent_spike_sizes(rows, deviations, self.value_counts)
        is_exceptional = (np.abs(deviations) > frequent_sizes[rows]) & self.is_eligible[rows]
        is_exceptional &= ~find_periodic_spikes(rows, columns, deviations, self.signal.profile.shape[1])
        is_exceptional &= columns < self.open_columns[rows]
        spikes = zip(*(array[is_exceptional].tolist() for array in (rows, columns, deviations)), strict=True)
        # Consecutive columns have the same difference from their position in the list.
        for (row, _), group in groupby(enumerate(spikes), lambda item: (item[1][0], item[1][1] - item[0])):
            _, run_columns, sizes = np.array([spike for _, spike in group]).T
            start = int(run_columns[0])
            end = start + len(run_columns)
            cells = np.arange(start, end)
            factor = self.signal.compute_ratio(row, cells, self.signal.values[row, cells] - sizes)
            has_ended = end <= self.last_columns[row]
            size = float(sizes[np.abs(sizes).argmax()])
            is_rare = (self.signal.is_count[row] and size > 0) or self._is_rare(row, size, end - start)
            is_rare = is_rare and not self.signal.is_poisson_noise(row, cells, self.signal.values[row, cells] - sizes)
            # A last value that is ordinary for the series ends a departure. The forecast would count that twice.
            is_rare = is_rare and (has_ended or is_novel_level(self.values[row], start, start, end, size, self.scales))
            if not is_rare or self.exclusions.is_kept(row, start, end):
                continue
            if self._is_unexplained(row, start, end, size, factor, has_ended):
                kind = EventKind.OUTLIER if self.signal.y[row, start:end].any() else EventKind.OUTAGE
                self.events.append(Event(row, kind if has_ended else EventKind.UNCONFIRMED_CHANGE, start, end, factor))


def _sort_events(events: list[Event]) -> list[Event]:
    """Return `events` sorted by row and time, with each run of zeros as one. An ongoing event is its row's last."""
    ordered: list[Event] = []
    for event in sorted(events, key=lambda item: (item.row, item.start)):
        previous = ordered[-1] if ordered and ordered[-1].row == event.row else None
        if previous and previous.kind == EventKind.OUTAGE and previous.end == event.start and event.factor == 0:
            # Zeros have no season, so subtracting the profile can make those at either end of a run look like spikes.
            ordered[-1] = event._replace(start=previous.start)
        elif not (previous and previous.kind in ONGOING_KINDS):
            ordered.append(event)
    return ordered

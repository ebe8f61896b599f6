"""The events that preprocessing has found in some series, and their effect on a grid of values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple, Self

import numpy as np

from lagwise.models.preprocessing.time_scales import TimeScales
from lagwise.numerics.arrays import Array, concatenate_ranges


class EventKind(StrEnum):
    """The values are shown to users, and stored in saved models."""

    OUTLIER = "outlier"
    SENTINEL = "sentinel"
    OUTAGE = "outage"
    STUCK = "stuck"
    TEMPORARY_REGIME = "temporary_regime"
    LEVEL_SHIFT = "level_shift"
    DISCONTINUED = "discontinued"
    UNCONFIRMED_CHANGE = "unconfirmed_change"


ONGOING_KINDS = (EventKind.DISCONTINUED, EventKind.UNCONFIRMED_CHANGE)


class Event(NamedTuple):
    """One event. Its times are columns of a grid, or periods."""

    row: int
    kind: EventKind
    start: int
    end: int  # Exclusive. For a level shift, the end of the transition, which is empty if it was abrupt.
    factor: float  # The observed level over the expected one.
    column: str = ""  # The covariate that has the event; empty for the target.


@dataclass(frozen=True, kw_only=True)
class EventSet:
    """The fields of some events as arrays. Times are periods."""

    row: Array
    kind: Array
    start: Array
    end: Array
    factor: Array
    column: Array

    @classmethod
    def from_events(cls, events: Sequence[Event] = (), first_period: int = 0) -> Self:
        """Return `events`, whose times are columns of a grid that starts at `first_period`."""
        return cls(
            row=np.array([event.row for event in events], np.int64),
            kind=np.array([event.kind.value for event in events], str),
            start=np.array([event.start + first_period for event in events], np.int64),
            end=np.array([event.end + first_period for event in events], np.int64),
            factor=np.array([event.factor for event in events], np.float64),
            column=np.array([event.column for event in events], str),
        )

    @classmethod
    def concatenate_events(cls, parts: Sequence[Self], row_offsets: Sequence[int] | None = None) -> Self:
        """Return the events of all `parts`, with each part's item of `row_offsets` added to its rows."""
        offsets = row_offsets or [0] * len(parts)
        return cls(
            row=np.concatenate([part.row + offset for part, offset in zip(parts, offsets, strict=True)]),
            kind=np.concatenate([part.kind for part in parts]),
            start=np.concatenate([part.start for part in parts]),
            end=np.concatenate([part.end for part in parts]),
            factor=np.concatenate([part.factor for part in parts]),
            column=np.concatenate([part.column for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.row)

    def select_events(self, mask: Array) -> EventSet:
        """Return the events that `mask`, or an array of indices, selects."""
        return EventSet(
            row=self.row[mask],
            kind=self.kind[mask],
            start=self.start[mask],
            end=self.end[mask],
            factor=self.factor[mask],
            column=self.column[mask],
        )

    def select_series(self, rows: Array) -> EventSet:
        """Return the events of the distinct batch `rows`, with each row replaced by its index among them."""
        mask, new_rows = renumber_rows(self.row, rows)
        return replace(self.select_events(mask), row=new_rows)

    @property
    def is_shift(self) -> Array:
        return self.kind == EventKind.LEVEL_SHIFT.value

    @property
    def is_fault(self) -> Array:
        """Whether each event is a run of one wrong value."""
        return np.isin(self.kind, [EventKind.SENTINEL.value, EventKind.STUCK.value])

    @property
    def is_ongoing(self) -> Array:
        return np.isin(self.kind, [kind.value for kind in ONGOING_KINDS])

    @property
    def is_target_event(self) -> Array:
        """Whether each event is one of the target, which is masked during it, and not of a covariate."""
        return self.column == ""

    def make_mask(self, selected: Array, first_period: int, shape: tuple[int, ...], delay: int = 0) -> Array:
        """Return a grid [series, time] that is true during the `selected` events, and for `delay` periods after."""
        starts = (self.start[selected] - first_period).clip(0, shape[1])
        lengths = (self.end[selected] + delay - first_period).clip(0, shape[1]) - starts
        mask = np.zeros(shape, bool)
        mask.ravel()[concatenate_ranges(self.row[selected] * shape[1] + starts, lengths)] = True
        return mask

    def make_lookahead_mask(self, first_period: int, shape: tuple[int, ...], scales: TimeScales) -> Array:
        """Return a grid [series, time] of the origins whose past is cleaned of an event that later values decided.

        They are those inside an event, and those before the values that confirmed a shift or the end of a regime.
        """
        mask = self.make_mask(self.is_target_event, first_period, shape)
        mask |= self.make_mask(self.is_shift, first_period, shape, scales.confirmation_length)
        return mask | self.make_mask(self.kind == EventKind.TEMPORARY_REGIME.value, first_period, shape, scales.window)

    def compute_shift_factors(self, first_period: int, shape: tuple[int, ...]) -> Array:
        """Return a grid [series, time] of the factors that bring each value to the level after the last shift."""
        shifts = self.select_events(self.is_shift)
        factors = np.ones(shape, np.float32)
        for row, start, factor in zip(shifts.row.tolist(), shifts.start.tolist(), shifts.factor.tolist(), strict=True):
            factors[row, : max(start - first_period, 0)] *= factor
        return factors


def renumber_rows(item_rows: Array, rows: Array) -> tuple[Array, Array]:
    """Return which of `item_rows` are among the distinct `rows`, and the index in `rows` of each of those."""
    indices = np.full(max(item_rows.max(initial=0), rows.max(initial=0)) + 1, -1)
    indices[rows] = np.arange(len(rows))
    mask = indices[item_rows] >= 0
    return mask, indices[item_rows[mask]]

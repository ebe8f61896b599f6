"""How an update has changed the series of a panel."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from lagwise.models.common.batches import BatchState
from lagwise.numerics.arrays import Array


@dataclass(frozen=True, kw_only=True)
class SeriesChanges:
    """The relation between a model's series and those of the updated panel."""

    new_indices: Array  # [old series]: each one's index in the panel.
    previous_ends: Array  # [old series]: each one's last period before the update.
    is_changed: Array  # [series]: whether it is new, or has other rows or static values.

    def select_unchanged_states[State: BatchState](self, states: Iterable[State]) -> list[State]:
        """Return the states of the series that the update has not changed, with their indices in the panel."""
        unchanged = []
        for state in states:
            if len(rows := np.flatnonzero(~self.is_changed[self.new_indices[state.tail.series]])):
                selected = state.select_series(rows)
                tail = replace(selected.tail, series=self.new_indices[selected.tail.series])
                unchanged.append(replace(selected, tail=tail))  # type: ignore[type-var]
        return unchanged

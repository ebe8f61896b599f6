"""The notes about the events that a fit or an update found."""

from collections import Counter
from collections.abc import Set
from typing import NamedTuple

from lagwise.cli.messages import print_message
lazy from lagwise.forecaster import Forecaster, get_fitted_state
lazy from lagwise.models.preprocessing.events import EventKind


class EventKey(NamedTuple):
    """The fields in which an event must differ to count as new or changed. Times are periods."""

    series_label: str
    column: str
    kind: str
    start: int
    end: int | None  # None for a discontinued series, whose event every update extends.


def get_event_keys(model: Forecaster) -> set[EventKey]:
    """Return the events of the fitted `model`. Unlike `get_events`, this accepts an id column such as `size`."""
    state = get_fitted_state(model).get_local_state()
    events = state.model.get_events()
    columns = (state.panel.label_array[events.row], events.column, events.kind, events.start, events.end)
    return {
        EventKey(
            series_label=label,
            column=column,
            kind=kind,
            start=start,
            end=None if kind == EventKind.DISCONTINUED else end,
        )
        for label, column, kind, start, end in zip(*(values.tolist() for values in columns), strict=True)
    }


def print_event_counts(heading: str, events: Set[EventKey]) -> None:
    """Print the number of `events` of each kind after `heading`, if there are any."""
    if events:
        counts = Counter(sorted(event.kind for event in events))
        text = ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common())
        print_message(f"{heading}: {text}. --events FILE lists them.")

"""The table of what preprocessing found in a history, and what it did."""

import numpy as np

from lagwise.data.frames import Frame
from lagwise.models.preprocessing.events import EventKind
from lagwise.models.state import FittedState

ACTIONS = {
    EventKind.LEVEL_SHIFT: "earlier values rescaled",
    EventKind.UNCONFIRMED_CHANGE: "weighted in the forecast",
    EventKind.DISCONTINUED: "weighted in the forecast",
}
DEFAULT_ACTION = "ignored"


def tabulate_events(state: FittedState) -> Frame:
    """See `Forecaster.get_events`."""
    local = state.get_local_state()
    keys = local.panel.key_schema
    events = local.model.get_events()
    events = events.select_events(np.lexsort((events.column, events.start, events.row)))
    last_periods = np.maximum(events.end - 1, events.start)
    start, end = (local.panel.time_grid.to_timestamps(periods) for periods in (events.start, last_periods))
    columns = {
        "kind": events.kind,
        "start": keys.make_time_column(start).to_native(),
        "end": keys.make_time_column(end).to_native(),
        "size": events.factor,
        "column": np.array([name or str(keys.target_col) for name in events.column.tolist()], str),
        "action": np.array([ACTIONS.get(kind, DEFAULT_ACTION) for kind in events.kind.tolist()], str),
    }
    return keys.make_frame(columns, events.row)

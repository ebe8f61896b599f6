"""No training origin sees an event that only later data reveals."""

import numpy as np
import pytest
from planted import list_events, make_series, scale_rows, set_rows

from lagwise import Forecaster
from lagwise.models.automatic import sampling, training

START = 150
CLEAN = make_series(230)
HISTORIES = {
    "outlier": scale_rows(CLEAN, START, START + 1, 6),
    "sentinel": set_rows(CLEAN, START, START + 2, -999),
    "stuck": set_rows(CLEAN, START, START + 8, CLEAN["y"][START]),
    "outage": set_rows(CLEAN, START, START + 10, 0),
    "temporary_regime": scale_rows(CLEAN, START, START + 20, 0.4),
    "level_shift": scale_rows(CLEAN, START, None, 2),
}


def find_training_origins(df, monkeypatch):
    """Return the model of the one series in `df`, and the row of each origin that has a training target."""
    origins = set()
    sample_origins = sampling._sample_origins
    sampled = []

    def record_origins(*arguments):
        sampled.append(sample_origins(*arguments))
        return sampled[-1]

    def record_sample(history, *arguments):
        sample = sampling.sample_training_rows(history, *arguments)
        _, columns = sampled[-1]
        has_target = np.isfinite(sample.y).reshape(-1, len(columns)).any(0)
        origins.update((columns[has_target] + len(df) - 1 - history.batch.origin[0]).tolist())
        return sample

    with monkeypatch.context() as patch:
        patch.setattr(sampling, "_sample_origins", record_origins)
        patch.setattr(training, "sample_training_rows", record_sample)
        return Forecaster(7).fit(df), sorted(origins)


@pytest.mark.parametrize("kind", HISTORIES)
def test_training_origins_see_only_events_of_truncated_history(kind, monkeypatch):
    df = HISTORIES[kind]
    model, origins = find_training_origins(df, monkeypatch)
    (event,) = list_events(model, df)
    assert event.kind == kind
    # Farther origins have the same events as the nearest ones on their side.
    before = [origin for origin in origins if origin < event.first_row][-2:]
    after = [origin for origin in origins if origin >= event.first_row][:10]
    assert before[-1] >= event.first_row - 3
    assert after[0] <= event.last_row + 16
    actual = {origin: list_events(model.apply(df[: origin + 1]), df) for origin in before + after}
    assert actual == {origin: [event] if origin in after else [] for origin in actual}

"""The number of worker threads."""

import os

import pytest

from lagwise.numerics.threads import count_workers


@pytest.mark.parametrize(
    ("core_count", "limit", "expected"), [(8, "", 8), (8, "3", 3), (8, "16", 8), (8, "0", 8), (None, "", 1)]
)
def test_count_workers_respects_core_count_and_limit(monkeypatch, core_count, limit, expected):
    monkeypatch.setattr(os, "process_cpu_count", lambda: core_count)
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert count_workers() == expected

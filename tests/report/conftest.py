"""Fixtures of the report's tests."""

import json
import re
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest


@pytest.fixture
def make_history():
    """A factory of daily histories with a weekly season. Each series in `ids` is larger than the previous one."""

    def make_history(ids=("a", "b", "c"), day_count=140):
        rng = np.random.default_rng(0)
        dates = [date(2024, 1, 1) + timedelta(day) for day in range(day_count)]
        mean = 50 + 9 * (np.arange(day_count) % 7)
        return pl.concat(
            pl.DataFrame({"unique_id": label, "ds": dates, "y": scale * (mean + rng.normal(size=day_count))})
            for scale, label in enumerate(ids, 1)
        )

    return make_history


@pytest.fixture
def render_report(tmp_path):
    """A function that writes a model's report, and returns its HTML and the parsed JSON data."""

    def render_report(model, **options):
        path = tmp_path / "report.html"
        model.report(path, **options)
        html = path.read_text(encoding="utf-8")
        return html, json.loads(re.search(r'application/json">(.*?)</script>', html)[1])

    return render_report

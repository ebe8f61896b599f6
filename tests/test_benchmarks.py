"""The accuracy benchmark's scores match values that are derived analytically."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

ACCURACY_SCRIPT = Path(__file__).parent.parent / "benchmarks" / "accuracy.py"


def run_benchmark(*arguments):
    process = subprocess.run([sys.executable, ACCURACY_SCRIPT, *arguments], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process


def test_accuracy_benchmark_matches_analytic_scores(tmp_path):
    task = {"name": "toy", "domain": "retail", "freq": "D", "season": 1, "horizon": 2, "covariates": []}
    (tmp_path / "tasks.json").write_text(json.dumps([task | {"cutoffs": ["2024-01-20"]}]))
    (tmp_path / "data").mkdir()
    data = pd.DataFrame(
        {"unique_id": "a", "ds": pd.date_range("2024-01-01", periods=22), "y": [10, 12] * 10 + [13, 19]}
    )
    data.to_parquet(tmp_path / "data" / "toy.parquet")

    tables = run_benchmark(tmp_path, "lagwise", "--record", "--markdown").stdout

    # The naive forecast is 12, with errors of 1 and 7. Its absolute in-sample error is always 2.
    # Its 80% interval is 12 ± 2.56 at the first step and 12 ± 3.62 at the last.
    naive_scores = json.loads((tmp_path / "recorded" / "seasonal_naive.json").read_text())["toy"]
    expected = {"mase": 4 / 2, "rmsse": 5 / 2, "cover80": 0.5, "cover80_first": 1, "cover80_last": 0}
    assert {name: naive_scores[name] for name in expected} == pytest.approx(expected)
    lagwise_scores = json.loads((tmp_path / "recorded" / "lagwise.json").read_text())["toy"]
    assert lagwise_scores["cover50"] <= lagwise_scores["cover80"] <= lagwise_scores["cover95"]
    assert "| seasonal_naive | 1.000 | 1.000 | 1.000 | 1.000 | 0.500 |" in tables

    # Half a horizon earlier, the forecast is 10, with errors of 2 and 3. --shift ignores the recorded scores.
    shifted_run = run_benchmark(tmp_path, "--shift", "0.5")
    assert "mase 1.25," in shifted_run.stderr
    assert "lagwise" not in shifted_run.stdout

"""Each entry point imports only the libraries that it needs, because importing takes longer than a small forecast."""

import subprocess
import sys
from pathlib import Path

import pytest

BIKES_PATH = Path(__file__).parent.parent / "examples" / "bikes.csv"
OPTIONAL_PACKAGES = {"holidays", "pandas", "plotly", "pyspark", "scipy", "sklearn"}
NUMERICAL_PACKAGES = {"numpy", "polars"}
EXCLUDED_FROM_HELP = OPTIONAL_PACKAGES | NUMERICAL_PACKAGES | {"rich"}


@pytest.mark.parametrize(
    ("python_arguments", "excluded_packages"),
    [
        (["-c", "import lagwise"], OPTIONAL_PACKAGES | NUMERICAL_PACKAGES),
        (["-c", "from lagwise import Forecaster, backtest"], OPTIONAL_PACKAGES),
        (["-m", "lagwise", "--help"], EXCLUDED_FROM_HELP),
        (["-m", "lagwise", "forecast", "--help"], EXCLUDED_FROM_HELP),
        (["-m", "lagwise", "regress", "--help"], EXCLUDED_FROM_HELP),
        (["-m", "lagwise", "forecast", BIKES_PATH, "--target", "rides", "--horizon", "7"], OPTIONAL_PACKAGES),
    ],
)
def test_entry_point_imports_only_required_packages(python_arguments, excluded_packages):
    command = [sys.executable, "-X", "importtime", *python_arguments]
    log_lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported_packages = {line.split()[-1].partition(".")[0] for line in log_lines if line.startswith("import")}
    assert "lagwise" in imported_packages
    assert not imported_packages & excluded_packages

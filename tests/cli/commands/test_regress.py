"""`lagwise regress`, from a file to a coefficient table and a plot."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

RNG = np.random.default_rng(0)
A, B, SIGMA = RNG.uniform(1, 5, (3, 60))
Y = 30 + 2 * A - 3 * B + RNG.normal(size=60)
HTML_COLUMN_NAME = "</script><b>z"


@pytest.fixture(autouse=True)
def write_inputs(working_directory):
    pl.DataFrame({"a": A, "b": B, "s": SIGMA, "y": Y, HTML_COLUMN_NAME: A}).write_csv("data.csv")
    Path("invalid.csv").write_text("a,y,gap,w\n1,2,1,1\n2,0,,1\n3,5,2,-1\n")


@pytest.fixture
def estimate_slope(run_command):
    """Return a function that runs `lagwise regress` with some options, and returns the coefficient of `a`."""

    def parse_slope(options):
        rows = map(str.split, run_command(f"regress data.csv --y y {options}").stdout.splitlines())
        return next(float(row[1]) for row in rows if row[:1] == ["a"])

    return parse_slope


@pytest.mark.parametrize(
    ("options", "columns", "weights"),
    [
        ("--x a", [A], 1),
        ("--x a --degree 2", [A, A**2], 1),
        ("--x a --sigma sqrt", [A], 1 / Y),
        ("--x a --sigma s", [A], SIGMA**-2),
        ("--x a --weights s", [A], SIGMA),
        ("--x a --x b --sigma sqrt", [A, B], 1 / Y),
        ("--x a --x b --degree 2", [A, B, A**2, A * B, B**2], 1),
    ],
)
def test_regress_matches_statsmodels(estimate_slope, options, columns, weights):
    design_matrix = sm.add_constant(np.column_stack(columns))
    expected = sm.WLS(Y, design_matrix, weights).fit().params[1]
    assert estimate_slope(options) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("options", ["--x a --bounds a=:0.5", "--x a --x b --bounds a=0:0.5"])
def test_regress_with_bounds_constrains_coefficient(estimate_slope, options):
    assert estimate_slope(options) == 0.5


def test_regress_with_penalty_shrinks_coefficient(estimate_slope):
    assert 0 < estimate_slope("--x a --x b --penalty ridge --alpha 100") < 0.9 * estimate_slope("--x a --x b")


@pytest.mark.parametrize("options", ["", "--x b", "--weights s --degree 2"])
def test_regress_plot_is_standalone_and_escapes_names(run_command, options):
    run_command(f"regress data.csv --x s --y {HTML_COLUMN_NAME} {options} --plot fit.html")
    html = Path("fit.html").read_text(encoding="utf-8")
    assert "<script src" not in html
    assert len(html) > 1e6
    assert HTML_COLUMN_NAME not in html
    assert "&lt;b&gt;z" in html


def test_regress_plot_failure_preserves_existing_file(run_command, monkeypatch):
    def raise_disk_full(figure):
        raise OSError("No space left")

    Path("fit.html").write_text("old")
    monkeypatch.setattr("lagwise.cli.regression.render_html_page", raise_disk_full)
    assert "No space" in run_command("regress data.csv --x a --y y --plot fit.html", exit_code=2).stderr
    assert Path("fit.html").read_text() == "old"


@pytest.mark.parametrize(
    ("options", "expected_fragments"),
    [
        ("--x gap", ["'gap'", "blank", "row 3"]),
        ("--x a --sigma sqrt", ["row 3", "invalid.csv", "--sigma sqrt"]),
        ("--x a --weights w", ["row 4"]),
        ("--x unknown", ["'unknown'", "--x"]),
        ("--x y", ["twice"]),
        ("--x a --degree 5", ["--degree 5"]),
        ("--x a --bounds a=1", ["TERM=LOW:HIGH"]),
        ("--x a --bounds a=:b", ["'b'", "not a number"]),
        ("--x a --alpha 1", ["--penalty"]),
        ("--x a --penalty rigid", ["--penalty"]),
        ("--x a --x w --sigma poisson", ["--sigma poisson", "one --x"]),
        ("--x a --sigma a --weights a", ["--sigma", "--weights"]),
        ("--x a --plot fit.png", [".html"]),
    ],
)
def test_regress_with_invalid_input_exits_2(run_command, options, expected_fragments):
    stderr = run_command(f"regress invalid.csv --y y {options}", exit_code=2).stderr
    for fragment in expected_fragments:
        assert fragment in stderr


def test_regress_with_huge_degree_exits_2(run_command):
    assert "limit" in run_command("regress bikes.csv --x temperature --y rides --degree 1000000000", exit_code=2).stderr

"""Files of every format version open and give their recorded results.

The fixtures are never regenerated. A change that fails here needs a migration.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from synthetic import assert_forecasts_close

import lagwise
from lagwise.serialization.migrations import FORMAT_VERSION
from lagwise.terms import Term

SAVED_DIRECTORY = Path(__file__).parents[1] / "saved"
TOLERANCE = 1e-4  # BLAS kernels round float32 sums differently on different processors.
UPDATE_TOLERANCE = 0.02  # An update of an older file follows the current method.


@dataclass(frozen=True)
class RecentPeak(Term):
    days: int = 7

    def columns(self, rows):
        return {"recent peak": np.fmax.reduce(rows.history.window(self.days), axis=1)}


def parametrize_fixtures(result_name):
    directories = sorted(path.parent for path in SAVED_DIRECTORY.glob(f"*/*/{result_name}"))
    return pytest.mark.parametrize("directory", directories, ids=lambda path: f"{path.parent.name}/{path.name}")


def load_fixture(directory, **arguments):
    return lagwise.load(directory / "model.lagwise", terms=[RecentPeak], **arguments)


def assert_recorded(actual, directory, name, tolerance=TOLERANCE):
    expected = pl.read_parquet(directory / f"{name}.parquet")
    magnitude = np.nanmean(np.abs(expected.select(pl.selectors.float()).to_numpy())) if len(expected) else 0
    assert_frame_equal(actual, expected, rel_tol=tolerance, abs_tol=tolerance * magnitude)


def test_fixtures_cover_every_format_version():
    versions = {path.name for path in SAVED_DIRECTORY.iterdir()}
    assert versions == {f"format-{version}" for version in range(1, FORMAT_VERSION + 1)}


@parametrize_fixtures("predict.parquet")
@pytest.mark.parametrize("is_saved_again", [False, True], ids=["loaded", "saved again"])
def test_load_gives_recorded_results(directory, is_saved_again, tmp_path):
    model = load_fixture(directory)
    if is_saved_again:
        model.save(tmp_path / "model.lagwise")
        model = load_fixture(tmp_path)
    future = pl.read_parquet(directory / "future.parquet")
    assert_recorded(model.predict(future, level=[80, 95]), directory, "predict")
    assert_recorded(model.explain(future), directory, "explain")
    assert_recorded(model.simulate(future, 5), directory, "simulate")
    assert_recorded(model.coefficients(), directory, "coefficients")
    assert_recorded(model.history(), directory, "history")
    model.update(pl.read_parquet(directory / "update.parquet"))
    tolerance = TOLERANCE if directory.parent.name == f"format-{FORMAT_VERSION}" else UPDATE_TOLERANCE
    future = pl.read_parquet(directory / "future_after_update.parquet")
    assert_recorded(model.predict(future, level=[80, 95]), directory, "predict_after_update", tolerance)


@parametrize_fixtures("events.parquet")
def test_load_gives_recorded_events(directory):
    model = load_fixture(directory)
    assert_frame_equal(model.get_events(), pl.read_parquet(directory / "events.parquet"), rel_tol=TOLERANCE)
    model.update(pl.read_parquet(directory / "update.parquet"))
    expected = pl.read_parquet(directory / "events_after_update.parquet")
    assert_frame_equal(model.get_events(), expected, rel_tol=UPDATE_TOLERANCE)


@parametrize_fixtures("predict.csv")
@pytest.mark.parametrize("backend", [None, "polars"])
def test_load_gives_recorded_forecast(directory, backend):
    expected = pl.read_csv(directory / "predict.csv", try_parse_dates=True)
    model = load_fixture(directory, backend=backend)
    assert_forecasts_close(model.predict(expected.select("unique_id", "ds", *model.known), level=[80]), expected, 1e-4)
    assert len(model.update(expected.rename({"yhat": "y"})).history()) > len(expected)


def test_load_restores_arguments_of_format_2():
    model = load_fixture(SAVED_DIRECTORY / "format-2" / "static-and-bounds")
    bounds = {"promo": (0, None), "y": (0, "capacity")}
    expected = lagwise.Forecaster(7, static=["region"], known=["promo", "sky"], bounds=bounds)
    assert model.get_params() == expected.get_params()


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    ("name", "holiday", "ordinary_day"),
    [("updated", "2021-09-06", "2021-09-14"), ("events", "2021-08-20", "2021-08-26")],
    ids=["country", "event table"],
)
def test_update_of_migrated_model_does_not_take_holiday_for_event(version, name, holiday, ordinary_day):
    model = load_fixture(SAVED_DIRECTORY / f"format-{version}" / name)
    assert model.get_events().is_empty()
    history = model.history()
    days = pl.col("ds").dt.strftime("%F")
    rows = history.filter(pl.col("ds") > pl.col("ds").max().dt.offset_by("-6w"))
    rows = rows.with_columns(pl.col("ds").dt.offset_by("6w")).with_columns(
        y=pl.col("y") * pl.when(days.is_in([holiday, ordinary_day])).then(5).otherwise(1)
    )
    assert holiday in rows.select(days).to_series()
    events = model.update(rows).get_events()
    assert events.select("kind", pl.col("start").dt.strftime("%F")).rows() == [("outlier", ordinary_day)] * 4

"""Saving and loading: identical forecasts, named features, damaged files and interrupted writes."""

import io
import json
import subprocess
import sys
import zipfile
from dataclasses import MISSING, dataclass, fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from synthetic import assert_forecasts_close, make_promoted_sales, make_sales, make_seasonal_panel, make_sparse_counts

import lagwise
from lagwise import FileError, Forecaster, ModelFileError, ParameterError, terms
from lagwise.serialization.records import RECORD_TYPES, RECORDS_BY_CLASS

RETAIL = make_promoted_sales(3, 200).assign(
    aisle="a", visits=lambda df: np.sin(df.index), sky=lambda df: np.where(df.index % 3, "sun", "rain")
)
RETAIL_ARGUMENTS = {
    "known": ["promo", "sky"],
    "past": ["visits"],
    "static": ["aisle"],
    "holidays": "DE",
    "bounds": {"y": (0, 400)},
}
EVENTS = pd.DataFrame({"holiday": "fair", "ds": pd.to_datetime(["2021-03-01", "2021-07-20"]), "upper_window": 1})
HOURLY = make_seasonal_panel(1, 24 * 20, "h", period=24).drop(columns="unique_id")
CUSTOM_TERMS = [
    terms.Lags(1),
    terms.Trend(1),
    terms.Decomposition(),
    terms.Holidays("US"),
    terms.Spline("visits") * terms.Weekday((6,)),
]
CASES = {
    "retail": (RETAIL, RETAIL_ARGUMENTS),
    "events": (RETAIL.astype({"unique_id": "category"}), {"holidays": EVENTS}),
    "hourly": (HOURLY.assign(ds=HOURLY["ds"].dt.tz_localize("Asia/Tokyo")), {"holidays": "JP"}),
    "counts": (make_sparse_counts(4).assign(unique_id=lambda df: df["unique_id"].str[1:].astype("int32")), {}),
    "custom": (RETAIL, {"terms": CUSTOM_TERMS, "solver": Ridge()}),
}


@dataclass(frozen=True)
class Payday(terms.Term):
    every: int = 14

    def columns(self, rows):
        return {"payday": rows.day % self.every == 0, "day after payday": rows.day % self.every == 1}


@pytest.fixture
def path(tmp_path):
    """A saved automatic model."""
    Forecaster(7).fit(make_sales(2, 100)).save(tmp_path / "model")
    return tmp_path / "model"


def compute_results(model, future):
    return [model.predict(future, level=[80]), model.explain(future), model.simulate(future, 5)]


def rewrite_file(path, edit, compression=zipfile.ZIP_STORED):
    """Apply `edit(manifest, arrays)` to a saved model, and write it with valid checksums."""
    with zipfile.ZipFile(path) as archive:
        manifest = json.loads(archive.read("manifest.json"))
        arrays = [np.load(io.BytesIO(archive.read(f"{index}.npy"))) for index in range(manifest["arrays"])]
    edit(manifest, arrays)
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
        for index, array in enumerate(arrays):
            with archive.open(f"{index}.npy", "w") as entry:
                np.save(entry, array)


def get_fields(entry, *keys):
    for key in keys:
        entry = entry["fields"][key]
    return entry["fields"]


@pytest.mark.parametrize(("df", "arguments"), CASES.values(), ids=CASES)
def test_loaded_model_forecasts_and_updates_identically(df, arguments, as_frame, tmp_path):
    last_times = df["ds"].drop_duplicates().nlargest(21)
    history = df[df["ds"] < last_times.iloc[20]]
    new_rows = df[df["ds"].between(last_times.iloc[20], last_times.iloc[7])]
    model = Forecaster(7, **arguments).fit(as_frame(history), exclude=[pd.Timestamp("2021-01-06")])
    model.save(tmp_path / "model")
    loaded = lagwise.load(tmp_path / "model")
    for rows, times in ((None, last_times.iloc[14:]), (new_rows, last_times.iloc[:7])):
        future = df[df["ds"].isin(times)][[*df.filter(["unique_id", "ds"]), *model.known]]
        expected, actual = (
            compute_results(item if rows is None else item.update(as_frame(rows)), future) for item in (model, loaded)
        )
        assert all(first.equals(second) for first, second in zip(expected, actual, strict=True))


def test_file_size_does_not_grow_with_history(tmp_path):
    for length in (1500, 6000):
        Forecaster(7).fit(make_sales(5, length)).save(tmp_path / str(length))
    assert (tmp_path / "6000").stat().st_size < 1.05 * (tmp_path / "1500").stat().st_size


def test_manifest_has_library_version(path):
    assert json.loads(zipfile.ZipFile(path).read("manifest.json"))["library_version"] == lagwise.__version__


@pytest.mark.parametrize("record", RECORD_TYPES, ids=lambda record: record.tag)
def test_record_stores_every_field_without_default(record):
    required = {field.name for field in fields(record.cls) if field.default is MISSING}
    assert required <= set(record.attributes.values()) <= {field.name for field in fields(record.cls)}


def test_every_public_term_has_record():
    assert {name for name in terms.__all__ if getattr(terms, name) not in RECORDS_BY_CLASS} == {"Rows", "Term"}


def test_format_specification_lists_every_record_and_key():
    lines = (Path(__file__).parents[2] / "docs" / "file-format.md").read_text(encoding="utf-8").splitlines()
    for record in RECORD_TYPES:
        (row,) = (line for line in lines if line.startswith(f"| `{record.tag}` |"))
        assert [key for key in record.attributes if f"`{key}`" not in row] == [], record.tag


def test_load_requires_user_term_classes(tmp_path):
    model = Forecaster(7, terms=[Payday(10)]).fit(make_sales())
    model.save(tmp_path / "model")
    with pytest.raises(ParameterError) as error:
        lagwise.load(tmp_path / "model")
    assert (error.value.parameter, error.value.value) == ("terms", "Payday")
    assert_forecasts_close(lagwise.load(tmp_path / "model", terms=[Payday]).predict(), model.predict(), 0)


def test_user_term_columns_are_matched_by_name(tmp_path, monkeypatch):
    history = make_sales()
    history["y"] *= 1 + ((history["ds"] - pd.Timestamp("1970-01-01")).dt.days % 5 == 0)
    model = Forecaster(7, terms=[Payday(5)]).fit(history)
    model.save(tmp_path / "model")
    expected = model.predict()
    original = Payday.columns
    monkeypatch.setattr(Payday, "columns", lambda term, rows: dict(reversed(original(term, rows).items())))
    assert_forecasts_close(lagwise.load(tmp_path / "model", terms=[Payday]).predict(), expected, 0)
    monkeypatch.setattr(Payday, "columns", lambda term, rows: {"renamed": rows.day * 0})
    with pytest.raises(ModelFileError) as error:
        lagwise.load(tmp_path / "model", terms=[Payday]).predict()
    assert error.value.value == "payday"


def test_features_are_matched_by_name(path):
    def reverse_features(manifest, arrays):
        parameters = get_fields(manifest["state"], "model", "parameters")
        names = parameters["feature_names"]["fields"]["regression"]["tuple"]
        names.reverse()
        for _, model in parameters["residual_models"]["dict"]:
            for weights in get_fields(model, "regression").values():
                for key in ("coefficients", "feature_limits"):
                    values = arrays[weights["fields"][key]["array"]]
                    values[..., : len(names)] = values[..., : len(names)][..., ::-1].copy()

    expected = lagwise.load(path).predict(level=[80])
    rewrite_file(path, reverse_features)
    assert_forecasts_close(lagwise.load(path).predict(level=[80]), expected, 1e-5)


@pytest.mark.parametrize("kind", ["regression", "meta", "scale", "design"])
def test_load_rejects_unknown_feature_name(kind, path):
    def rename_feature(manifest, arrays):
        parameters = get_fields(manifest["state"], "model", "parameters")
        design_names = get_fields(parameters["structure"], "design")["column_names"]["tuple"][0]
        (parameters["feature_names"]["fields"] | {"design": design_names})[kind]["tuple"][1] = "unknown_feature"

    rewrite_file(path, rename_feature)
    with pytest.raises(ModelFileError) as error:
        lagwise.load(path)
    assert error.value.value == "unknown_feature"


def test_load_verifies_checksum_of_every_entry(path):
    original = path.read_bytes()
    offsets = [entry.header_offset for entry in zipfile.ZipFile(path).infolist()]
    for end in [*offsets[1:], zipfile.ZipFile(path).start_dir]:
        path.write_bytes(original[: end - 1] + bytes([original[end - 1] ^ 1]) + original[end:])
        with pytest.raises(ModelFileError, match="CRC"):
            lagwise.load(path)


DAMAGE = {
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:5000]),
    "text": lambda path: path.write_text("ds,y\n"),
    "another zip": lambda path: zipfile.ZipFile(path, "w").close(),
    "newer": lambda path: rewrite_file(path, lambda manifest, _: manifest.update(version=99)),
    "version zero": lambda path: rewrite_file(path, lambda manifest, _: manifest.update(version=0)),
    "oversized": lambda path: rewrite_file(
        path, lambda manifest, _: manifest.update(padding=" " * 10**7), zipfile.ZIP_DEFLATED
    ),
    "unknown record": lambda path: rewrite_file(path, lambda manifest, _: manifest["state"].update(record="Path")),
    "missing key": lambda path: rewrite_file(path, lambda manifest, _: manifest["state"]["fields"].pop("panel")),
    "no config": lambda path: rewrite_file(path, lambda manifest, _: manifest.update(config=None)),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_load_rejects_invalid_file(damage, path):
    damage(path)
    with pytest.raises(ModelFileError) as error:
        lagwise.load(path)
    assert (error.value.parameter, error.value.value) == ("path", path)


def test_load_rejects_missing_file(tmp_path):
    with pytest.raises(FileError) as error:
        lagwise.load(tmp_path / "missing")
    assert error.value.value == tmp_path / "missing"


KILL_SCRIPT = """
import os, random, signal, sys, time, lagwise
first, second, path = lagwise.load(sys.argv[1]), lagwise.load(sys.argv[2]), sys.argv[3]
first.save(path)
random.seed(0)
for _ in range(100):
    if (child := os.fork()) == 0:
        while True:
            second.save(path), first.save(path)
    time.sleep(random.uniform(0, 0.03))
    os.kill(child, signal.SIGKILL), os.waitpid(child, 0)
    print(lagwise.load(path).horizon)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_killed_save_leaves_old_or_new_model(tmp_path):
    for horizon in (3, 4):
        Forecaster(horizon).fit(make_sales(2, 100)).save(tmp_path / str(horizon))
    command = [sys.executable, "-c", KILL_SCRIPT, "3", "4", "model"]
    horizons = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout.split()
    assert len(horizons) == 100
    assert set(horizons) == {b"3", b"4"}

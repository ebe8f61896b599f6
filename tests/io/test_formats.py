"""One table in each supported file format, encoding and locale."""

import gzip
import os
import random
from datetime import date, timedelta

import polars as pl
import pytest
from typer.testing import CliRunner
from xlsxwriter import Workbook

import lagwise
from lagwise import DataError, FileError, LagwiseError, LagwiseWarning, ParameterError
from lagwise.cli import app
from lagwise.io import read_inputs, read_table

DAYS = [date(2024, 1, 1) + timedelta(offset) for offset in range(40)]
ROWS = [(shop, day, 1000.5 + day.day) for shop in ("Café", "Zürich") for day in DAYS]


def format_table(delimiter=",", date_format="%Y-%m-%d", format_number=str):
    rows = [(shop, day.strftime(date_format), format_number(sold)) for shop, day, sold in ROWS]
    return "".join(delimiter.join(row) + "\n" for row in [("Shop", "Day", "Sold"), *rows])


def format_german_number(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def format_decimal_comma(number):
    return f" {number}".replace(".", ",")


VARIANTS = {
    "plain": format_table(),
    "gzip": gzip.compress(format_table().encode()),
    "utf-16": format_table("\t").encode("utf-16"),
    "windows": format_table(";", "%d.%m.%Y", format_german_number).replace("\n", "\r\n").encode("cp1252"),
    "decimal comma": format_table(";", format_number=format_decimal_comma).replace("Sold\n", "Sold\n;;kg\n"),
    "american": format_table(",", "%m/%d/%y", lambda number: f'"${number:,}"'),
    "titled": "Sales, by shop\nMade,2024-05-01\n\n" + format_table(", ", "%d %b %Y") + "\n,,\n",
    "titled with semicolons": "Sales, by shop\n\n" + format_table(";"),
    "vertical bars": format_table("|"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_read_text_variants(write_file, variant):
    frame = lagwise.read(write_file(VARIANTS[variant]), target_col=" sold")
    assert frame.columns == ["unique_id", "ds", "y"]
    assert frame.rows() == ROWS


@pytest.mark.parametrize("delimiter", ["\t", ";"])
def test_read_table_with_unquoted_commas_in_every_row(write_file, delimiter):
    header = ["shop, city, state", "day", "sold"]
    rows = [header, *(["a, x, y", str(day), str(day.day**2 % 11)] for day in DAYS[:10])]
    path = write_file("".join(delimiter.join(row) + "\n" for row in rows))
    assert read_table(path).cells.columns == header


def test_read_table_without_delimiter(write_file):
    assert read_table(write_file("y\n1\n2\n")).cells.to_dict(as_series=False) == {"y": ["1", "2"]}


def test_read_workbook_skips_cover_sheet(tmp_path):
    rows = [(shop, day, sold / 7e9) for shop, day, sold in ROWS]
    with Workbook(tmp_path / "history.xlsx") as workbook:
        workbook.add_worksheet("Cover").write(0, 0, "Sales")
        pl.DataFrame(rows, ["shop", "day", "sold"], orient="row").write_excel(workbook, "Data", position="B3")
    frame = lagwise.read(tmp_path / "history.xlsx")
    assert frame.drop("y").rows() == [row[:2] for row in rows]
    assert frame["y"].to_list() == pytest.approx([row[2] for row in rows], rel=1e-12, abs=0)


def test_read_inputs_preserves_parquet_dtypes(tmp_path):
    times = pl.Series(DAYS[:10] * 2).cast(pl.Datetime("ms")).dt.replace_time_zone("Europe/Berlin")
    frame = pl.DataFrame({"shop": ["1"] * 10 + ["2"] * 10, "at": times, "sold": [1.5] * 20})
    frame.write_parquet(tmp_path / "sales [1].parquet")
    inputs = read_inputs(tmp_path / "sales [1].parquet", 2)
    assert (inputs.id_cols, inputs.time_col, inputs.target_col) == (["shop"], "at", "sold")
    assert inputs.history.schema == frame.schema


def test_read_ignores_total_row(write_file):
    with pytest.warns(LagwiseWarning, match="row 82"):
        assert lagwise.read(write_file(format_table() + "Total,,99\n")).rows() == ROWS


def test_forecast_command_reads_standard_input():
    result = CliRunner().invoke(app, "forecast - --horizon 2 --skip", input=format_table(";"))
    assert "2024-02-10 to 2024-02-11" in result.stderr


@pytest.mark.parametrize(
    ("name", "content", "error_type", "parameter", "expected_text"),
    [
        ("a.csv", b"", DataError, "path", "no rows"),
        ("a.csv", b"ds,y\n", DataError, "path", "no rows"),
        ("a.csv", b"ds,y,y\n1,2,3\n", DataError, "path", "'y'"),
        ("a.csv", b"ds,y\n1,2,3\n", DataError, "path", "Row 2 "),
        ("a.csv", b"d\0s\0,\0y\0", FileError, "encoding", "UTF-8"),
        ("a.parquet", b"ds,y\n1,2\n3,4\n5,6\n", FileError, "path", "as Parquet"),
        ("a.pdf", b"{}", FileError, "path", ".parquet or .xlsx"),
        ("a.json", b"[1, 2]", FileError, "path", "object per row"),
        ("a.xls", b"<html><table></table></html>", FileError, "path", "HTML"),
        ("a.zip", b"PK\x03\x04", FileError, "path", "decompress"),
    ],
)
def test_read_table_rejects_invalid_file(write_file, name, content, error_type, parameter, expected_text):
    with pytest.raises(error_type, match=expected_text) as error:
        read_table(write_file(content, name))
    assert error.value.parameter == parameter


@pytest.mark.parametrize(("parameter", "value"), [("sheet", "Data"), ("decimal", ";")])
def test_read_rejects_invalid_argument(write_file, parameter, value):
    with pytest.raises(ParameterError) as error:
        lagwise.read(write_file(format_table()), **{parameter: value})
    assert (error.value.parameter, error.value.value) == (parameter, value)


@pytest.mark.filterwarnings("ignore::lagwise.LagwiseWarning")
def test_read_corrupted_files_raises_only_lagwise_error(write_file):
    tokens = [*(bytes([byte]) for byte in b',;\t"\n\r\0\xff-/:. 09'), b"1e999", b"9" * 30, b" 25:61", b"Total", b"^a$"]
    options = [{}, {}, {"wide": True}, {"decimal": ","}, *({"time_format": name} for name in ("%Y%m", "%", "excel"))]
    corpus = [content.encode() if isinstance(content, str) else content for content in VARIANTS.values()]
    corpus += [format_table(date_format=name).encode() for name in ("%Y-%m-%dT%H:%M+01:00", "%j", "%F,%d:00")]
    outcomes = set()
    for seed in range(int(os.environ.get("LAGWISE_FUZZ", 40))):
        rng = random.Random(seed)
        data = bytearray(rng.choice(corpus)[: rng.choice([30, 100, 300, 9999])])
        for _ in range(rng.randrange(5)):
            index = rng.randrange(len(data) + 1)
            data[index : index + rng.randrange(4)] = rng.choice(tokens)
        name = rng.choice(["a.csv"] * 20 + ["a.xlsx", "a.parquet"])
        try:
            assert "y" in lagwise.read(write_file(bytes(data), name), **rng.choice(options)).columns
            outcomes.add("accepted")
        except LagwiseError:
            outcomes.add("rejected")
    assert outcomes == {"accepted", "rejected"}


@pytest.mark.parametrize("delimiter", [";", "\t", "|"])
def test_read_detects_delimiter_of_short_file_with_title(delimiter, tmp_path):
    rows = "".join(f"{day}{delimiter}{day.day}\n" for day in DAYS[:12])
    (tmp_path / "sales.csv").write_text(f"Sales report\n\nDay{delimiter}Sold\n{rows}")
    assert lagwise.read(tmp_path / "sales.csv")["y"].to_list() == list(range(1, 13))


@pytest.mark.filterwarnings("ignore::lagwise.LagwiseWarning")
@pytest.mark.parametrize(
    ("encoding", "ids"),
    [
        ("utf-8", ["a\u22121", "b"]),
        ("utf-16-le", ["a", "b"]),
        ("cp1251", ["Самара", "Пермь"]),
        ("cp1250", ["Gdańsk", "Wrocław"]),
        ("cp1252", ["Málaga", "Besançon"]),
        ("cp1252", ["5 €", "9 €"]),
        ("gbk", ["广州", "深圳"]),
        ("cp932", ["東京", "さいたま"]),
    ],
)
def test_read_detects_encoding(write_file, encoding, ids):
    text = "shop,day,y\n" + "".join(f"{shop},{day},1\n" for shop in ids for day in DAYS)
    assert set(lagwise.read(write_file(text.encode(encoding)))["unique_id"]) == set(ids)


@pytest.mark.parametrize("name", ["a.xls", "a.xlsx"])
def test_read_text_with_workbook_extension(write_file, name):
    assert lagwise.read(write_file(format_table("\t"), name)).rows() == ROWS


@pytest.mark.parametrize("template", ["[{}]", '{{"count": 80, "rows": [{}]}}', None])
def test_read_json_records(write_file, template):
    records = [f'{{"shop": "{shop}", "day": "{day}", "sold": {sold}}}' for shop, day, sold in ROWS]
    content = template.format(",".join(records)) if template else "\n".join(records)
    assert lagwise.read(write_file(content, "a.json")).rows() == ROWS


@pytest.mark.parametrize("cell", ['pipe 2" long', '"pipe 2" long"', '"pipe 2"" long"'])
def test_read_keeps_inch_mark(write_file, cell):
    text = "item,day,y\n" + "".join(f"{item},{day},1\n" for item in (cell, '"nut, hex"', 'rod 3"') for day in DAYS)
    assert set(lagwise.read(write_file(text))["unique_id"]) == {'pipe 2" long', "nut, hex", 'rod 3"'}


def test_read_parquet_directory_skips_hidden_files(tmp_path):
    directory = tmp_path / "run=1" / "out [*]"
    for name in ("shop=a/0", "shop=b/0", "shop=b/.1", "_temporary/shop=a/0"):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        pl.DataFrame({"ds": DAYS, "y": 1}).write_parquet(directory / f"{name}.parquet")
    frame = lagwise.read(directory)
    assert (frame.columns, frame.height) == (["unique_id", "ds", "y"], 2 * len(DAYS))

"""Read a file of new rows for a fitted model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from lagwise.io import values
from lagwise.io.alignment import align_table, parse_aligned_covariate, parse_aligned_ids, parse_aligned_times
from lagwise.io.header import normalize_column_name
from lagwise.io.inputs import WIDE_ID_COL, WIDE_TARGET_COL, ForecastInputs
from lagwise.io.roles import get_unassigned_columns
from lagwise.io.table import Table, read_table
from lagwise.io.wide import unpivot_table


def read_update(
    inputs: ForecastInputs,
    path: Path,
    reserved: Sequence[str] = (),
    *,
    wide: bool = False,
    time_format: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> ForecastInputs:
    """Return `inputs` with the rows of the file at `path` as its history, under the same column names.

    Args:
        inputs: The history that a saved model retains, with its column roles and file options.
        path: The file of new rows.
        reserved: The names of the model's past, static and limit columns.
        wide: As in `lagwise.read`, like the remaining parameters. The default of each is that of the history.
    """
    schema = inputs.schema
    table = read_table(
        path,
        sheet=sheet,
        encoding=encoding,
        decimal=decimal,
        convert_to_utc=schema.timezone is not None,
        defaults=inputs.file_options,
    )
    wide = bool(inputs.id_cols) and (wide or (inputs.file_options.wide and not table.match_column(inputs.target_col)))
    id_cols = inputs.id_cols[:-1] if wide else inputs.id_cols  # Unpivoting creates the last id column.
    other_names = filter(None, [*inputs.known, *reserved, schema.weight_col, schema.flag_col, schema.holiday_col])
    names = [name for name in dict.fromkeys(other_names) if name not in inputs.key_cols]
    state = align_table(inputs, table, time_format, names, wide)
    table = state.table
    for name in [*id_cols, *([] if wide else [inputs.target_col]), *names]:
        table.require_column(name, "The model was fitted with it. Add it, or correct the header.")

    keys = [parse_aligned_ids(inputs, table, name) for name in id_cols]
    keys.append(parse_aligned_times(inputs, table, inputs.time_col, time_format))
    if wide:
        rows = _unpivot_series(inputs, table, keys, names)
    else:
        columns = [_parse_column(inputs, table, name) for name in names]
        rows = pl.DataFrame([*keys, table.parse_numbers(inputs.target_col), *columns])
    return replace(inputs, history=rows, notes=state.notes)


def _parse_column(inputs: ForecastInputs, table: Table, name: str) -> pl.Series:
    """Parse column `name` of `table`, which has another role than a key or the target."""
    if name == inputs.schema.holiday_col:  # "NA" is Namibia, not a missing number.
        return values.parse_categories(table.cells[name])
    if name in inputs.history and not inputs.history[name].dtype.is_numeric():
        return parse_aligned_covariate(inputs, table, name)
    column = table.parse_inferring_dtype(name)
    table.warn_about_unparsed_cells(column)
    return table.parse_numbers(name) if name in inputs.history and column.dtype == pl.String else column


def _unpivot_series(inputs: ForecastInputs, table: Table, keys: list[pl.Series], names: list[str]) -> pl.DataFrame:
    """Return the wide `table` in long format, with the history's spelling of each series. `names` are not series."""
    series_col = inputs.id_cols[-1]
    candidates = get_unassigned_columns(table, [*names, *(key.name for key in keys)])
    rows = unpivot_table(table, keys, candidates).rename({WIDE_ID_COL: series_col, WIDE_TARGET_COL: inputs.target_col})
    stored_ids = inputs.history[series_col].unique().cast(pl.String)
    spellings = {normalize_column_name(name): name for name in stored_ids if name not in candidates}
    renames = {name: spellings.get(normalize_column_name(name), name) for name in candidates if name not in stored_ids}
    rows = rows.with_columns(rows[series_col].replace(renames))
    series_table = replace(table, cells=rows.select(series_col), is_typed=True)
    return rows.with_columns(parse_aligned_ids(inputs, series_table, series_col))

"""Read the future values of known covariates from a future file, from trailing history rows, or from an archive."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from lagwise.exceptions import Argument, DataError, emit_warning, format_values
from lagwise.io.alignment import align_table, parse_aligned_covariate, parse_aligned_ids, parse_aligned_times
from lagwise.io.inputs import WIDE_ID_COL, ForecastInputs
from lagwise.io.roles import get_unassigned_columns
from lagwise.io.table import Table, read_table
from lagwise.io.tail import find_horizon_rows


def read_future(
    inputs: ForecastInputs,
    path: Path,
    time_format: str | None = None,
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> pl.DataFrame:
    """Return the key and known columns of the future file at `path`.

    `inputs` has the history that a saved model retains. The other parameters are as in `lagwise.read`.
    """
    table = read_table(
        path,
        sheet=sheet,
        encoding=encoding,
        decimal=decimal,
        convert_to_utc=inputs.schema.timezone is not None,
        parameter="future",
        defaults=inputs.file_options,
    )
    return _parse_future(inputs, align_table(inputs, table, time_format, []).table, time_format)


def attach_future(inputs: ForecastInputs, history_table: Table, future_table: Table) -> ForecastInputs:
    """Return `inputs` with `future` parsed from `future_table`, whose columns without a role become known covariates.

    A column that the history lacks is ignored, unless it is numeric.
    """
    table = align_table(inputs, future_table, None, history_table.cells.columns).table
    assigned = [*inputs.key_cols, inputs.target_col, *inputs.reserved_cols.values()]
    names = get_unassigned_columns(table, assigned)
    remarks = [name for name in names if name not in history_table.cells.columns and not table.is_numeric(name)]
    if nonempty_remarks := [name for name in remarks if not table.is_empty(name)]:
        emit_warning(
            f"These columns of {table.source} are not in the history, and are ignored: "
            f"{format_values(nonempty_remarks)}.",
            parameter="future",
            value=nonempty_remarks[0],
        )
    inputs = replace(
        inputs, known=tuple(dict.fromkeys([*inputs.known, *(name for name in names if name not in remarks)]))
    )
    for name in inputs.known:
        _validate_known_column(inputs, history_table, table, name)
    return replace(inputs, future=_parse_future(inputs, table, None))


def _parse_future(inputs: ForecastInputs, table: Table, time_format: str | None) -> pl.DataFrame:
    """Return the key and known columns of the aligned `table`."""
    columns = [parse_aligned_times(inputs, table, inputs.time_col, time_format), *_parse_present_ids(inputs, table)]
    for name in inputs.known:
        table.require_column(name, t"Add its future values, or remove it from {Argument('known')}.")
        columns.append(parse_aligned_covariate(inputs, table, name))
    future = pl.DataFrame(columns)
    # The series of a wide table share one set of future values.
    if inputs.file_options.wide and WIDE_ID_COL not in future.columns:
        id_cols = [name for name in inputs.id_cols if name in future.columns]
        series = inputs.history.select(*id_cols, WIDE_ID_COL).unique(maintain_order=True)
        future = future.join(series, id_cols) if id_cols else future.join(series, how="cross")
    return future


def _parse_present_ids(inputs: ForecastInputs, table: Table) -> list[pl.Series]:
    """Return those of the history's id columns that the aligned `table` has."""
    return [parse_aligned_ids(inputs, table, name) for name in inputs.id_cols if name in table.cells.columns]


def attach_archive(inputs: ForecastInputs, history_table: Table, archive_table: Table) -> ForecastInputs:
    """Return `inputs` with `archive` set to the cutoff, key and known columns of `archive_table`."""
    archive_table.require_column("cutoff", "Add it, with the time at which each row's values were known.")
    table = align_table(inputs, archive_table, None, [*history_table.cells.columns, "cutoff"]).table
    times = [parse_aligned_times(inputs, table, name, None) for name in ("cutoff", inputs.time_col)]
    names = [name for name in inputs.known if name in table.cells.columns]
    if not names:
        raise DataError(
            t"{table.source} has no known column. Pass the names of its covariates as {Argument('known')}.",
            parameter="known",
            value=table.source,
        )
    covariates = [parse_aligned_covariate(inputs, table, name) for name in names]
    return replace(inputs, archive=pl.DataFrame([*times, *_parse_present_ids(inputs, table), *covariates]))


def attach_trailing_rows(inputs: ForecastInputs, history_table: Table, horizon: int | str) -> ForecastInputs:
    """Return `inputs` with `future` set to the trailing rows whose target is blank, if they cover `horizon`.

    Columns without a role that have a value in each of those rows become known covariates.
    """
    row_mask = _find_trailing_rows(inputs, horizon)
    if row_mask is None:
        _validate_absent_future(inputs)
        return inputs
    rows = inputs.history.filter(row_mask)
    candidates = [
        column
        for column in rows.drop({*inputs.key_cols, inputs.target_col, *inputs.known, *inputs.reserved_cols.values()})
        if column.count() and not history_table.is_temporal(column.name) and not column.dtype.is_nested()
    ]
    if incomplete_names := [column.name for column in candidates if column.has_nulls()]:
        emit_warning(
            f"Only part of the horizon has values of {format_values(incomplete_names)}. "
            "Fill in the missing values to use them as known covariates.",
            parameter="known",
            value=incomplete_names[0],
        )
    known = (*inputs.known, *(column.name for column in candidates if not column.has_nulls()))
    return replace(inputs, known=known, future=rows[list(dict.fromkeys([*inputs.key_cols, *known]))])


def _find_trailing_rows(inputs: ForecastInputs, horizon: int | str) -> pl.Series | None:
    """Apply `find_horizon_rows` to the history of `inputs`."""
    history = inputs.history
    ids = [history[name] for name in inputs.id_cols]
    return find_horizon_rows(ids, history[inputs.time_col], history[inputs.target_col], horizon, inputs.schema)


def _validate_absent_future(inputs: ForecastInputs) -> None:
    """Raise `DataError` if `inputs` requires future values, and warn if its trailing blank rows are too few."""
    if inputs.known:
        raise DataError(
            t"The future values of {format_values(inputs.known)} are required. Pass {Argument('future')}, or end "
            t"every series with a whole horizon of rows in which {inputs.target_col!r} is blank.",
            parameter="future",
            value=inputs.known[0],
        )
    if _find_trailing_rows(inputs, 1) is not None:
        emit_warning(
            f"Every series ends with rows in which {inputs.target_col!r} is blank, but not for a whole horizon. "
            "Those rows are ignored, and the forecast starts after the last observation.",
            parameter="horizon",
            value=inputs.target_col,
        )


def _validate_known_column(inputs: ForecastInputs, history_table: Table, future_table: Table, name: str) -> None:
    """Raise `DataError` unless the history has the covariate `name` of `future_table`."""
    history_table.require_column(name, f"Add its history, or remove it from {future_table.source}.", parameter="future")
    if name not in inputs.history.columns:
        raise DataError(
            f"{name!r} in {future_table.source} is a series, or has no history. Remove it.",
            parameter="future",
            value=name,
        )

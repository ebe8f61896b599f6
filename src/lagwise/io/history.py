"""Read a history file as a frame in long format, and assign a role to each column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from lagwise.data.history import DEFAULT_ID
from lagwise.data.schema import InputSchema
from lagwise.exceptions import Argument, DataError, ParameterError, emit_warning, format_values
from lagwise.io import dates, values
from lagwise.io.formats import STDIN
from lagwise.io.future import attach_archive, attach_future, attach_trailing_rows
from lagwise.io.inputs import WIDE_ID_COL, WIDE_TARGET_COL, ForecastInputs, to_name_list
from lagwise.io.layouts import reshape_table
from lagwise.io.layouts.date_parts import validate_ids_are_not_times
from lagwise.io.layouts.state import LayoutState
from lagwise.io.options import FileOptions
from lagwise.io.roles import (
    find_categorical_columns,
    get_unassigned_columns,
    infer_id_columns,
    infer_target_column,
    infer_time_column,
)
from lagwise.io.table import Table, read_table
from lagwise.io.tail import count_blank_horizons
from lagwise.io.wide import unpivot_table

MAX_DECIMAL_COLUMNS = 20  # The decimal mark that is saved with a model is inferred from this many numeric columns.


def read(
    path: str | PathLike[str],
    *,
    id_col: str | Sequence[str] | None = None,
    time_col: str | None = None,
    target_col: str | None = None,
    wide: bool = False,
    time_format: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> pl.DataFrame:
    """Read a history file as a polars frame that is ready for `Forecaster.fit`.

    Column names are matched ignoring whitespace, underscores and letter case. If `id_col`, `time_col` or `target_col`
    is omitted, the column named `unique_id`, `ds` or `y` is used, or else the only column whose content fits the role.

    Args:
        path: A CSV, TSV or JSON file (optionally gzipped or zipped, or "-" for standard input), a Parquet file, a
            directory of Parquet files, or a workbook.
        id_col: The column or columns that identify a series.
        time_col: The column of dates, datetimes or integer steps; or its parts, as in "date+hour" or "year+month".
        target_col: The column to forecast.
        wide: Whether each numeric column is a series. It cannot be combined with `target_col`.
        time_format: A strptime format such as "%d/%m/%Y" or "%Y%m"; or "excel", "epoch-s", "epoch-ms", "epoch-us"
            or "steps" for numbers. Required only if the format is ambiguous or cannot be inferred.
        sheet: The name of the workbook's sheet. The default is the first sheet that contains a table.
        decimal: The decimal mark, "." or ",". Required only if the numbers are ambiguous.
        encoding: The text encoding, such as "cp1251". By default it is UTF-8, or else detected.

    Returns:
        A frame in long format. The id, time and target come first, renamed `unique_id`, `ds` and `y`, and the other
        columns follow. Several id columns keep their names, and a single series may have none.

    Raises:
        FileError: The file cannot be read or parsed.
        DataError: A column is absent, a cell is invalid, or a role or a format is ambiguous.
        ParameterError: An argument is invalid, or conflicts with another.

    Example:
        >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
        >>> history.columns
        ['unique_id', 'ds', 'y', 'temperature', 'wet_hours']
        >>> history.row(0)
        ('casual', datetime.date(2011, 1, 1), 331, 8.2, 2)
    """
    inputs = read_inputs(
        Path(path),
        id_col=id_col,
        time_col=time_col,
        target_col=target_col,
        wide=wide,
        time_format=time_format,
        sheet=sheet,
        decimal=decimal,
        encoding=encoding,
        uses_all_columns=True,
    )
    renames = {name: name if len(inputs.id_cols) > 1 else DEFAULT_ID for name in inputs.id_cols}
    renames |= {inputs.time_col: "ds", inputs.target_col: "y"}
    renames |= {name: name for name in inputs.history.columns if name not in renames}
    if duplicate := _find_duplicate(list(renames.values())):
        raise DataError(
            f"{path} has a column {duplicate!r}, but another column has that role. Rename it.",
            parameter="path",
            value=duplicate,
        )
    return pl.DataFrame([inputs.history[name].alias(new_name) for name, new_name in renames.items()])


@dataclass
class _ColumnRoles:
    """The roles that are assigned so far. The attributes are those of `ForecastInputs`, empty until inferred."""

    id_cols: list[str]
    time_col: str | None
    target_col: str | None
    known: list[str]
    reserved: dict[str, str]

    @property
    def assigned(self) -> list[str]:
        """The name of each column with a role, once per role. An id column may also be reserved."""
        reserved = set(self.reserved.values()).difference(self.id_cols)
        return list(filter(None, [*self.id_cols, self.time_col, self.target_col, *self.known, *reserved]))


def read_inputs(
    path: Path,
    horizon: int | str | None = None,
    *,
    future: Path | None = None,
    archive: Path | None = None,
    known: Sequence[str] = (),
    reserved: Sequence[str] = (),
    id_col: str | Sequence[str] | None = None,
    time_col: str | None = None,
    target_col: str | None = None,
    wide: bool = False,
    time_format: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    uses_all_columns: bool = False,
    **schema_options: Any,
) -> ForecastInputs:
    """Read the input files of a forecast, and infer the column roles that the arguments omit.

    The parameters from `id_col` to `encoding` are as in `read`.

    Args:
        path: The history file.
        horizon: A number of steps, or a duration. If None, trailing rows with a blank target are not the future.
        future: The file of future covariate values.
        archive: The file of covariate values as they were expected at past cutoffs.
        known: The names of known covariates. Other columns that have future values are added to them.
        reserved: The names of columns with another role, which are never inferred as the time, target or known.
        uses_all_columns: Whether to warn about the invalid cells of columns without a role too.
        **schema_options: The other fields of `InputSchema`.
    """
    schema = InputSchema(**schema_options)
    _validate_arguments(path, future, archive, target_col, wide)
    read_file = partial(read_table, encoding=encoding, decimal=decimal, convert_to_utc=schema.timezone is not None)
    table = read_file(path, sheet=sheet)
    read_file = partial(read_file, defaults=FileOptions(encoding=table.encoding))
    future_table = read_file(future, parameter="future") if future else None
    archive_table = read_file(archive, parameter="archive") if archive else None
    names = [*to_name_list(id_col), target_col, *known, *reserved, schema.weight_col, schema.flag_col]
    layout = reshape_table(
        LayoutState(
            table=table,
            schema=schema,
            time_col=time_col,
            target_col=target_col,
            id_cols=_match_names(table, to_name_list(id_col)),
            assigned=_match_names(table, [*names, schema.holiday_col]),
            wide=wide,
            time_format=time_format,
        )
    )
    table = layout.table

    roles = _ColumnRoles(
        id_cols=_resolve_names(table, "id_col", to_name_list(id_col)),
        time_col=layout.time_col and table.resolve_argument("time_col", layout.time_col),
        target_col=layout.target_col and table.resolve_argument("target_col", layout.target_col),
        known=_resolve_names(table, "known", known),
        reserved=_resolve_reserved_names(table, reserved, schema, wide),
    )
    schema = _rename_schema_columns(schema, roles.reserved)
    _validate_single_role(roles)
    _assign_default_columns(table, roles, wide)
    roles.time_col = roles.time_col or infer_time_column(table, roles.assigned, layout.date_cols)
    times, field_order = table.parse_times(roles.time_col, time_format)
    roles.id_cols = roles.id_cols or _infer_ids(table, times, roles.assigned, wide, schema)
    ids = [table.parse_ids(name) for name in roles.id_cols]

    non_targets = [*roles.assigned, *_get_future_columns(table, future_table)]
    if wide:
        history = unpivot_table(table, [*ids, times], get_unassigned_columns(table, non_targets))
        roles.id_cols.append(WIDE_ID_COL)
        roles.target_col = WIDE_TARGET_COL
    else:
        roles.target_col = roles.target_col or infer_target_column(
            table, non_targets, lambda column: count_blank_horizons(ids, times, column, horizon, schema)
        )
        parsed_columns = [*ids, times, table.parse_numbers(roles.target_col)]
        if schema.holiday_col and schema.holiday_col not in roles.id_cols:  # "NA" is Namibia, not a missing number.
            parsed_columns.append(values.parse_categories(table.cells[schema.holiday_col]))
        history = _parse_remaining_columns(table, parsed_columns)

    schema = replace(schema, id_col=roles.id_cols or None, time_col=roles.time_col, target_col=roles.target_col)
    numeric_names = [name for name in table.cells.columns if name not in history or history[name].dtype.is_numeric()]
    file_options = FileOptions(
        wide=wide,
        sheet=sheet,
        encoding=table.encoding,
        time_format=time_format,
        field_order=field_order or dates.get_field_order(time_format or "") or None,
        decimal=table.find_decimal([name for name in numeric_names if name != roles.time_col][:MAX_DECIMAL_COLUMNS]),
        default_decimal=table.default_decimal,
        layouts=layout.layouts,
    )
    inputs = ForecastInputs(
        history=history,
        schema=schema,
        known=tuple(roles.known),
        reserved_cols=roles.reserved,
        file_options=file_options,
        notes=layout.notes,
    )
    if future_table:
        inputs = attach_future(inputs, table, future_table)
    elif horizon is not None:
        inputs = attach_trailing_rows(inputs, table, horizon)
    if archive_table:
        inputs = attach_archive(inputs, table, archive_table)
    for name in history.columns if uses_all_columns else [*inputs.known, *roles.reserved.values()]:
        if name in table.cells and name not in (*inputs.key_cols, inputs.target_col):
            table.warn_about_unparsed_cells(history[name])
    return inputs


def _match_names(table: Table, names: Sequence[str | None]) -> list[str]:
    """Return the column names of `table` that match any of `names`."""
    return [column_name for name in names if name and (column_name := table.match_column(name))]


def _validate_arguments(
    path: Path, future: Path | None, archive: Path | None, target_col: str | None, wide: bool
) -> None:
    """Raise `ParameterError` if arguments of `read_inputs` conflict."""
    if [path, future, archive].count(STDIN) > 1:
        parameter = "archive" if archive == STDIN else "future"
        raise ParameterError(
            t"Standard input can provide only one table. Pass a file as {Argument(parameter)}.",
            parameter=parameter,
            value=STDIN,
        )
    if wide and target_col:
        raise ParameterError(
            t"{Argument('target_col', target_col)} conflicts with {Argument('wide', True)}, "
            t"which forecasts every numeric column. Omit one of them."
        )


def _find_duplicate(names: list[str]) -> str | None:
    """Return the first of `names` that occurs more than once, or None."""
    return next((name for name in names if names.count(name) > 1), None)


def _validate_single_role(roles: _ColumnRoles) -> None:
    """Raise `ParameterError` if a column has several `roles`."""
    if duplicate := _find_duplicate(roles.assigned):
        raise ParameterError(f"{duplicate!r} has two roles. Name it in one option only.", value=duplicate)


def _resolve_names(table: Table, parameter: str, names: Sequence[str]) -> list[str]:
    """Return the distinct column names that match `names`, which the user passed as `parameter`."""
    return list(dict.fromkeys(table.resolve_argument(parameter, name) for name in names))


def _resolve_reserved_names(table: Table, reserved: Sequence[str], schema: InputSchema, wide: bool) -> dict[str, str]:
    """Map the `reserved` names, and the weight, exclusion and holiday columns of `schema`, to those of `table`."""
    names = [*reserved, *filter(None, [schema.weight_col, schema.flag_col])]
    renames = {name: table.require_column(name, "Correct the option that names it.") for name in names}
    if schema.holiday_col and not (wide and schema.holiday_col == WIDE_ID_COL):  # Unpivoting creates that column.
        hint = t"Add it, or correct the fit's {Argument('holiday_col')}."
        renames[schema.holiday_col] = table.require_column(schema.holiday_col, hint, parameter="holiday_col")
    return renames


def _rename_schema_columns(schema: InputSchema, renames: dict[str, str]) -> InputSchema:
    """Return `schema` with its weight, exclusion and holiday columns renamed by `renames`."""
    exclude = [*schema.excluded_ranges, *([renames[schema.flag_col]] if schema.flag_col else [])]
    return replace(
        schema,
        weight_col=renames.get(schema.weight_col or ""),
        exclude=exclude or None,
        holiday_col=renames.get(schema.holiday_col or "", schema.holiday_col),
    )


def _assign_default_columns(table: Table, roles: _ColumnRoles, wide: bool) -> None:
    """Assign the columns `unique_id`, `y` and `ds` to the `roles` that are empty, unless they have another role."""

    def match_unassigned(name: str) -> str | None:
        column_name = table.match_column(name)
        return None if column_name in roles.assigned else column_name

    roles.id_cols = roles.id_cols or to_name_list(match_unassigned(DEFAULT_ID))
    roles.target_col = roles.target_col or (None if wide else match_unassigned("y"))
    roles.time_col = roles.time_col or match_unassigned("ds")


def _infer_ids(table: Table, times: pl.Series, assigned: list[str], wide: bool, schema: InputSchema) -> list[str]:
    """Return the names of the id columns. If there are none, warn if aggregation would merge categories."""
    series_names = filter(table.is_numeric, table.cells.columns) if wide else ()
    id_cols = infer_id_columns(table, times, [*assigned, *series_names])
    validate_ids_are_not_times(table, times, id_cols)
    if not id_cols and schema.aggregate and (names := find_categorical_columns(table, assigned)):
        emit_warning(
            t"Rows are combined across {format_values(names)}. "
            t"For a series per value, pass the column as {Argument('id_col')}.",
            parameter="id_col",
            value=names[0],
        )
    return id_cols


def _get_future_columns(history_table: Table, future_table: Table | None) -> list[str]:
    """Return the names of the non-empty columns of `future_table`, as `history_table` spells them."""
    if future_table is None:
        return []
    return [
        history_table.match_column(name) or name
        for name in future_table.cells.columns
        if not future_table.is_empty(name)
    ]


def _parse_remaining_columns(table: Table, parsed_columns: list[pl.Series]) -> pl.DataFrame:
    """Return every column of `table` in order: from `parsed_columns`, or else parsed with an inferred dtype."""
    parsed = {column.name: column for column in parsed_columns}
    names = table.cells.columns
    return pl.DataFrame([parsed[name] if name in parsed else table.parse_inferring_dtype(name) for name in names])

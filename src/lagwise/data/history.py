"""Reading the caller's history table into a `Panel`."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from operator import call
from typing import Any

import narwhals as nw
import numpy as np

from lagwise.data import frames, validation
from lagwise.data.arguments import to_list
from lagwise.data.categories import align_category_levels, encode_covariate, recode_categories
from lagwise.data.closed_slots import drop_stray_rows
from lagwise.data.exclusions import apply_exclusions, read_exclusion_columns
from lagwise.data.frames import HISTORY, Column, Frame, Table
from lagwise.data.frequency import infer_time_grid, make_time_grid
from lagwise.data.holidays import HolidayCalendar
from lagwise.data.keys import KeySchema, read_ids
from lagwise.data.omitted_zeros import validate_zeros_recorded
from lagwise.data.panel import Panel
from lagwise.data.records import Records
from lagwise.data.resampling import build_panel
from lagwise.data.roles import ColumnRoles
from lagwise.data.schema import InputSchema
from lagwise.data.time_grid import TimeGrid
from lagwise.exceptions import Argument, DataError, ParameterError
from lagwise.numerics.arrays import Array, find_run_starts
from lagwise.numerics.threads import map_in_threads

DEFAULT_ID = "unique_id"
DEFAULT_SCHEMA = InputSchema()
DEFAULT_ROLES = ColumnRoles()
PARALLEL_ROW_THRESHOLD = 500_000  # With more rows, the columns are converted in parallel threads.


def read_panel(
    frame: Frame,
    schema: InputSchema = DEFAULT_SCHEMA,
    roles: ColumnRoles = DEFAULT_ROLES,
    time_grid: TimeGrid | None = None,
) -> Panel:
    """Validate the history `frame`, and return it as a panel on `time_grid`, or by default on its own grid."""
    table = frames.to_table(frame, HISTORY)
    key_schema, labels, levels, records = read_records(table, schema, roles)
    distinct_timestamps = frames.find_distinct_times(records.times, table)
    is_frequency_inferred = time_grid is None and schema.freq is None
    time_grid = resolve_time_grid(distinct_timestamps, records.times, key_schema.time_dtype, schema, time_grid)
    records, distinct_timestamps = drop_stray_rows(records, distinct_timestamps, time_grid)
    used_columns = {*key_schema.id_cols, schema.time_col, schema.target_col, *roles.columns}
    used_columns |= {name for name in (schema.weight_col, schema.flag_col, schema.holiday_col) if name is not None}
    panel = replace(
        build_panel(records, distinct_timestamps, key_schema, time_grid, labels, schema, keep_empty=bool(roles.static)),
        categories=levels,
        unused_columns=tuple(name for name in table.columns if name not in used_columns),
        group_columns=roles.static,
        holiday_col=schema.holiday_col,
    )
    if schema.missing is None and not schema.fills_zeros:
        validate_zeros_recorded(panel)
    if is_frequency_inferred:
        validation.validate_common_frequency(panel)
    validate_calendar_codes(panel)
    return apply_exclusions(panel, schema)


@dataclass(frozen=True, kw_only=True)
class UpdateTable:
    """The rows of an update in table order, with timestamps, and with the category codes of the model."""

    key_schema: KeySchema
    labels: list[str]
    records: Records


def read_update_table(frame: Frame, schema: InputSchema, roles: ColumnRoles, fitted: Panel) -> UpdateTable:
    """Validate the rows of `frame` against the model's history `fitted`, and return them."""
    table = frames.to_table(frame, HISTORY)
    schema = replace(schema, id_col=fitted.key_schema.id_cols or schema.id_col)
    key_schema, labels, levels, records = read_records(table, schema, roles)
    distinct_timestamps = frames.find_distinct_times(records.times, table)
    resolve_time_grid(
        distinct_timestamps, records.times, key_schema.time_dtype, schema, fitted.time_grid, is_update=True
    )
    records, _ = drop_stray_rows(records, distinct_timestamps, fitted.time_grid)
    levels = align_category_levels(records.covariates, levels, fitted.categories)
    covariates = recode_categories(records.covariates, levels, fitted.categories)
    records = replace(records, covariates=covariates, categories=tuple(fitted.categories))
    return UpdateTable(key_schema=key_schema, labels=labels, records=records)


def validate_calendar_codes(panel: Panel) -> None:
    """Raise `DataError` if the `holiday_col` of `panel` has an unknown code."""
    for code in set(panel.calendar_codes.tolist()) - {""} if panel.holiday_col else ():
        try:
            HolidayCalendar(code).validate_code()
        except ParameterError:
            raise DataError(
                t"{panel.holiday_col!r} has {code!r}, which is not a known country or region. "
                t"{Argument('holiday_col')} requires codes such as 'US' or 'AU-VIC', or blanks.",
                parameter="holiday_col",
                value=code,
            ) from None


def resolve_time_grid(
    distinct_timestamps: Array,
    timestamps: Array,
    dtype: nw.dtypes.DType,
    schema: InputSchema,
    time_grid: TimeGrid | None = None,
    is_update: bool = False,
) -> TimeGrid:
    """Validate a time column, and return its grid.

    Args:
        distinct_timestamps: [n] the sorted, distinct values of `timestamps`.
        timestamps: [rows] timestamps in table order.
        dtype: The type of the time column.
        schema: The reading options. Without `freq`, the frequency is inferred.
        time_grid: A grid that the timestamps must be on. If given, it is the result.
        is_update: Whether the rows are to be merged into a model's history.
    """
    timezone = None if dtype == nw.Date else schema.timezone or frames.get_timezone(dtype)
    has_dates = not dtype.is_numeric()
    allow_misaligned = bool(schema.aggregate)
    infer_closed_slots = not schema.fills_zeros
    # A late row is far from the other rows of an update. Merging compares it with the model's rows instead.
    validation.validate_time_range(distinct_timestamps, timestamps, schema.time_col, has_dates, timezone, not is_update)
    if time_grid is not None:
        validation.validate_grid_alignment(time_grid, distinct_timestamps, has_dates, timezone, allow_misaligned)
        return time_grid
    if schema.freq is None:
        return infer_time_grid(distinct_timestamps, has_dates, timezone, infer_closed_slots)
    return make_time_grid(distinct_timestamps, has_dates, timezone, schema.freq, allow_misaligned, infer_closed_slots)


def resolve_id_columns(schema: InputSchema, columns: Collection[str]) -> tuple[str, ...]:
    """Return the id columns that `schema` names; by default `DEFAULT_ID`, if it is among the table's `columns`."""
    if schema.id_col is None:
        return (DEFAULT_ID,) if DEFAULT_ID in columns else ()
    return tuple(schema.id_col) if isinstance(schema.id_col, list | tuple) else (schema.id_col,)


def read_records(
    table: Table, schema: InputSchema, roles: ColumnRoles
) -> tuple[KeySchema, list[str], dict[str, list[str]], Records]:
    """Return the key schema, the series labels, the levels of each category, and the rows in table order."""
    id_cols = resolve_id_columns(schema, table.columns)
    _validate_distinct_roles(id_cols, schema, roles)
    (times, dtype), y, (series, labels), *encoded_columns = _convert_columns(table, id_cols, schema, roles)
    encoded_covariates = dict(zip(roles.covariates, encoded_columns, strict=True))
    covariates = read_exclusion_columns(table, schema)
    covariates |= {name: values for name, (values, _) in encoded_covariates.items()}
    categories = {name: levels for name, (_, levels) in encoded_covariates.items() if levels is not None}
    key_schema = _make_key_schema(table, id_cols, schema, dtype, series, len(labels))
    static = {
        name: _read_static_column(table, name, parameter, series, labels, key_schema)
        for parameter, names in (
            ("static", roles.static),
            ("bounds", roles.limits),
            ("holiday_col", to_list(schema.holiday_col)),
        )
        for name in names
    }
    records = Records(
        series=series,
        times=key_schema.localize_times(times, series),
        y=y,
        covariates=covariates,
        categories=tuple(categories),
    )
    return replace(key_schema, static=static), labels, categories, records


def _validate_distinct_roles(id_cols: tuple[str, ...], schema: InputSchema, roles: ColumnRoles) -> None:
    """Raise `ParameterError` if a column has two roles. An id column may also be static."""
    names_by_parameter = {
        "id_col": id_cols,
        "time_col": (schema.time_col,),
        "target_col": (schema.target_col,),
        "known": roles.known,
        "past": roles.past,
        "static": tuple(name for name in roles.static if name not in id_cols),
        "bounds": tuple(name for name in roles.limits if name not in id_cols),
    }
    parameter_by_name: dict[str, str] = {}
    for parameter, names in names_by_parameter.items():
        for name in names:
            if name in parameter_by_name:
                raise ParameterError(
                    t"{name!r} has two roles: {Argument(parameter_by_name[name])} and {Argument(parameter)}. "
                    t"Assign it only one.",
                    parameter=parameter,
                    value=name,
                )
            parameter_by_name[name] = parameter


def _convert_columns(table: Table, id_cols: tuple[str, ...], schema: InputSchema, roles: ColumnRoles) -> list[Any]:
    """Return the results of `to_timestamps`, `to_float_array` on the target, `read_ids`, and `encode_covariate`s."""
    time_fix = t"Name the time column with {Argument('time_col')}."
    time_column = frames.get_column(table, schema.time_col, HISTORY, time_fix, "time_col")
    target_fix = t"Name the column to forecast with {Argument('target_col')}."
    target_column = frames.get_column(table, schema.target_col, HISTORY, target_fix, "target_col")
    tasks: list[Callable[[], Any]] = [
        partial(frames.to_timestamps, time_column),
        partial(frames.to_float_array, target_column),
        partial(read_ids, table, id_cols, HISTORY),
    ]
    for name in roles.covariates:
        column = _get_role_column(table, name, "known" if name in roles.known else "past")
        tasks.append(partial(encode_covariate, column))
    return list(map_in_threads(call, tasks) if len(table) > PARALLEL_ROW_THRESHOLD else map(call, tasks))


def _get_role_column(table: Table, name: str, parameter: str) -> Column:
    """Return the column `name`, which the argument of `parameter` lists."""
    return frames.get_column(table, name, HISTORY, t"Add it, or remove it from {Argument(parameter)}.", parameter)


def _make_key_schema(
    table: Table,
    id_cols: tuple[str, ...],
    schema: InputSchema,
    time_dtype: nw.dtypes.DType,
    series: Array,
    series_count: int,
) -> KeySchema:
    """Return the key schema of `table`, without static columns, given its [rows] series indices."""
    if schema.timezone and time_dtype.is_numeric():
        raise ParameterError(
            t"{Argument('timezone')} requires dates, but {schema.time_col!r} is numeric. "
            t"Remove {Argument('timezone')}.",
            value=schema.timezone,
        )
    run_starts = find_run_starts(series)
    representative_rows = np.empty(series_count, np.int64)
    representative_rows[series[run_starts]] = run_starts
    has_local_times = time_dtype == nw.Datetime and not frames.get_timezone(time_dtype) and not schema.utc
    return KeySchema(
        backend=table.implementation,
        ids={name: table.get_column(name) for name in id_cols},
        time_col=schema.time_col,
        target_col=schema.target_col,
        time_dtype=time_dtype,
        local_timezone=schema.timezone if has_local_times else None,
    ).select_series(representative_rows)


def _read_static_column(
    table: Table, name: str, parameter: str, series: Array, labels: list[str], key_schema: KeySchema
) -> Column:
    """Return one value per series of the column `name`, which must be constant within a series apart from nulls.

    `parameter` is the one that lists the column, and `series` holds the [rows] indices into `labels`.
    """
    column = _get_role_column(table, name, parameter)
    codes, levels = frames.encode_column(column)
    has_value = codes >= 0
    representative_rows = np.empty(len(labels), np.int64)
    representative_rows[series] = np.arange(len(series))
    representative_rows[series[has_value]] = np.flatnonzero(has_value)
    expected_codes = codes[representative_rows][series]
    conflict_mask = has_value & (codes != expected_codes)
    if conflict_mask.any():
        row = int(conflict_mask.argmax())
        location = f" for {key_schema.id_name} {labels[series[row]]!r}" if key_schema.ids else ""
        raise DataError(
            t"{name!r} is static, but it is both {levels[codes[row]]!r} and {levels[expected_codes[row]]!r}"
            t"{location}. Use one value per series, or move the column to {Argument('known')}.",
            parameter=parameter,
            value=name,
        )
    return nw.maybe_reset_index(column[representative_rows])

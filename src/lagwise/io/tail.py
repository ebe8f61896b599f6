"""Detect the trailing rows of a history whose target is blank, which can replace a future table."""

import numpy as np
import polars as pl

from lagwise.data import frames
from lagwise.data.frequency import infer_time_grid, make_time_grid
from lagwise.data.schema import InputSchema


def find_horizon_rows(
    ids: list[pl.Series], times: pl.Series, target: pl.Series, horizon: int | str, schema: InputSchema
) -> pl.Series | None:
    """Return the mask of the rows in the horizon, or None unless every series ends with that many null targets.

    Args:
        ids: The id columns, which are empty for a single series.
        times: The time column.
        target: The target column.
        horizon: A number of steps, or a duration.
        schema: Provides `freq`, `timezone` and `aggregate`.
    """
    is_aggregated = schema.freq and schema.aggregate  # A row is then not a step.
    if not target.has_nulls() or not target.count() or is_aggregated:
        return None
    rows = pl.DataFrame({"time": times, "is_observed": target.is_not_null()})
    rows = rows.with_columns(id=pl.struct(ids).rank("dense") if ids else pl.lit(0))
    time = pl.col("time")
    origin = time.filter("is_observed").max()
    if not rows.select((time.max() > origin).over("id").fill_null(False).all()).item():
        return None
    step_count = horizon if isinstance(horizon, int) else _count_steps(horizon, times, rows["is_observed"], schema)
    # A series whose last values are missing uses the panel's origin, if it has enough rows after it.
    rows = rows.with_columns(is_after_panel_origin=time > origin).with_columns(
        is_future=pl.when(pl.col("is_after_panel_origin").sum().over("id") >= step_count)
        .then("is_after_panel_origin")
        .otherwise((time > origin).over("id"))
    )
    if step_count < 1 or not rows.select((pl.col("is_future").sum().over("id") >= step_count).all()).item():
        return None
    return rows.select(pl.col("is_future") & (time.rank("ordinal").over("id", "is_future") <= step_count)).to_series()


def count_blank_horizons(
    ids: list[pl.Series], times: pl.Series, target: pl.Series, horizon: int | str | None, schema: InputSchema
) -> float:
    """Return the length of the trailing nulls of `target` in horizons: 0 if under one, and infinity without `horizon`.

    The parameters are as in `find_horizon_rows`.
    """
    row_mask = find_horizon_rows(ids, times, target, horizon or 1, schema)
    if row_mask is None:
        return 0
    if horizon is None:
        return np.inf
    return 1 + times.filter(times > times.filter(row_mask).max()).n_unique() / times.filter(row_mask).n_unique()


def _count_steps(duration: str, times: pl.Series, is_observed: pl.Series, schema: InputSchema) -> int:
    """Return the number of steps in `duration` after the last observed time. Daylight saving time can change it."""
    timestamps, dtype = frames.to_timestamps(frames.to_table(times.to_frame(), "history").get_column(times.name))
    timezone = frames.get_timezone(dtype)
    timezone = timezone and (schema.timezone or timezone)
    unique_timestamps = np.unique(timestamps)
    is_temporal = not dtype.is_numeric()
    if schema.freq:
        time_grid = make_time_grid(unique_timestamps, is_temporal, timezone, schema.freq, False, True)
    else:
        time_grid = infer_time_grid(unique_timestamps, is_temporal, timezone)
    origin = timestamps[is_observed.to_numpy()].max(keepdims=True)
    period_count = time_grid.count_periods(duration, "horizon")
    _, in_horizon = time_grid.compute_next_timestamps(origin, period_count, is_duration=True)
    return int(in_horizon.sum())

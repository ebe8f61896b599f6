"""`lagwise.decompose`: a history as a trend, seasons and a remainder."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from lagwise.data.arguments import validate_target_name
from lagwise.data.frames import Frame
from lagwise.data.history import read_panel
from lagwise.data.panel import Panel
from lagwise.data.schema import InputSchema
from lagwise.exceptions import Argument, ParameterError
from lagwise.models.common.cohorts import BatchRange, compute_typical_length, make_batch_ranges
from lagwise.models.common.seasons import detect_seasons
from lagwise.numerics.arrays import Array
from lagwise.numerics.smoothing import decompose_series
from lagwise.numerics.threads import map_in_threads


def decompose(
    df: Frame,
    *,
    periods: Iterable[float] | None = None,
    id_col: str | list[str] | None = None,
    time_col: str = "ds",
    target_col: str = "y",
    freq: str | int | None = None,
    timezone: str | None = None,
    utc: bool = False,
    missing: str | None = None,
    aggregate: str | None = None,
    skip: bool = False,
    exclude: Any = None,
    weight_col: str | None = None,
) -> Frame:
    """Split a history into a trend, seasons and a remainder, which sum to the target.

    The smoothers look both ways in time, so the result describes the past and is not a forecast. A gap gets a trend
    and seasons.

    Args:
        df: A long table of history.
        periods: The lengths of the seasons in steps. By default, those that the history has completed twice.
        id_col, time_col, target_col, freq, timezone, utc, missing, aggregate, skip, exclude, weight_col: How to read
            `df`, as in `Forecaster.fit`.

    Returns:
        The keys, the target, `trend`, a column for each season, and `remainder`.

    Example:
        >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
        >>> lagwise.decompose(history).columns
        ['unique_id', 'ds', 'y', 'trend', 'weekly', 'remainder']
    """
    schema = InputSchema(
        id_col=id_col,
        time_col=time_col,
        target_col=target_col,
        freq=freq,
        timezone=timezone,
        utc=utc,
        missing=missing,
        aggregate=aggregate,
        skip=skip,
        weight_col=weight_col,
        exclude=exclude,
    )
    panel = read_panel(df, schema)
    seasons = _resolve_seasons(panel, periods)
    validate_target_name(target_col, ["trend", *seasons, "remainder"])

    def decompose_batch(batch_range: BatchRange) -> tuple[Array, Array, Array]:
        y = batch_range.read_grids(panel, [panel.y])[0].astype(np.float64)
        trend, seasonal = decompose_series(y, list(seasons.values()))
        components = np.array([y, trend, *seasonal, y - trend - sum(seasonal)])
        return panel.to_rows(batch_range.series, batch_range.start, components)

    batches = map_in_threads(decompose_batch, make_batch_ranges(panel, max_length=None))
    series, period, components = panel.concatenate_rows(batches)
    columns = dict(zip([panel.key_schema.target_col, "trend", *seasons, "remainder"], components, strict=True))
    return panel.key_schema.make_keyed_frame(series, panel.time_grid.to_timestamps(period), columns)


def _resolve_seasons(panel: Panel, periods: Iterable[float] | None) -> dict[str, float]:
    """Return the length of each season by name, shortest first."""
    time_grid = panel.time_grid
    length = compute_typical_length(panel)
    if periods is None:
        detected = detect_seasons(panel, length)
        lagged = [time_grid.periods_per_year if item.cause == "yearly" else item.period for item in detected.lagged]
        periods = [period for period in [*lagged, detected.extra_period] if period and 2 * int(period) <= length]
    periods = list(periods) if isinstance(periods, Iterable) else [periods]
    for period in periods:
        if not isinstance(period, Real) or not 2 <= float(period) < length / 2 + 1:
            raise ParameterError(
                t"{Argument('periods')} has {period!r}. Each must be from 2 to half of the {length:,} periods seen.",
                value=period,
            )
    names = {
        round(time_grid.periods_per_year): "yearly",
        time_grid.periods_per_week: "weekly",
        time_grid.periods_per_day: "daily",
    }
    return {names.get(round(period), f"season {period:g}"): period for period in sorted(periods)}

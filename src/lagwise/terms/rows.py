"""The inputs of a term: the calendar, the covariates, and the target's history up to an origin."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lagwise.data.holidays import EPOCH_WEEKDAY
from lagwise.data.time_grid import YEAR_DAYS, TimeGrid, compute_month_starts, to_month_index
from lagwise.data.timezones import DAY
from lagwise.exceptions import Argument, ParameterError
from lagwise.numerics.arrays import Array, set_nan


@dataclass(frozen=True)
class History:
    """The values of series up to a set of origins. No method returns a value after its origin."""

    grid: Array  # [series, time], NaN where missing.
    series: Array  # [origins]: each origin's row of `grid`.
    end: Array  # [origins]: each origin's column of `grid`.

    @classmethod
    def from_windows(cls, windows: Array) -> History:
        """Return the history that has one origin at the end of each row of `windows` [origins, time]."""
        return cls(grid=windows, series=np.arange(len(windows)), end=np.full(len(windows), windows.shape[1] - 1))

    def window(self, length: int, offset: int = 0, copy: bool = True) -> Array:
        """Return the latest values up to each origin.

        Args:
            length: The number of periods.
            offset: The number of periods by which the window ends before the origin.
            copy: If false, the result may be a view of `grid`, and must not be modified.

        Returns:
            [origins, length], oldest first. It is NaN where a value is missing or precedes the history.

        Example:
            >>> from lagwise.terms.rows import History
            >>> History.from_windows(np.array([[1.0, 2.0, 3.0]])).window(3, offset=1)
            array([[nan,  1.,  2.]])
        """
        starts = self.end - offset - length + 1
        min_start = int(starts.min())
        max_start = int(starts.max())
        if min_start == max_start >= 0:
            use_view = not copy and len(self.series) == len(self.grid) and (np.diff(self.series) == 1).all()
            return self.grid[slice(None) if use_view else self.series, min_start : min_start + length]
        grid = self.grid
        if min_start < 0:  # Pad on the left with `length` NaNs.
            stop = max(max_start + length, 0)
            grid = np.full((len(grid), max(max_start, 0) + 2 * length), np.nan, grid.dtype)
            grid[:, length : length + stop] = self.grid[:, :stop]
            starts = np.maximum(starts + length, 0)
        return np.asarray(sliding_window_view(grid, length, axis=1)[self.series, starts])

    def get_lags(self, offsets: Array) -> Array:
        """Return the values [..., origins, n] that are `offsets` [..., origins or 1, n] periods before each origin."""
        # The last axis is short, so it is outermost in memory. NumPy's inner loops then run along the origins.
        offsets = np.moveaxis(np.atleast_2d(offsets), -1, 0)
        origin_indices = self.end + self.series * self.grid.shape[1]
        values = self.grid.take(np.subtract(origin_indices, offsets, order="C"), mode="clip")
        if self.end.min() < offsets.max():
            set_nan(values, self.end < offsets)
        return np.moveaxis(values, 0, -1)

    def get_same_phase(self, step: Array, period: int, cycles: int) -> Array:
        """Return the latest values [steps, origins, cycles] that precede each target by a multiple of `period`.

        `step` [steps, origins or 1] is each target's distance from its origin. The last axis is oldest first.
        """
        if step.ndim == 2 and (step == step[:, :1]).all():
            step = step[:, :1]
        cycle_offsets = period * np.arange(cycles - 1, -1, -1)
        offsets = np.add.outer(cycle_offsets, -step % period)
        return self.get_lags(np.moveaxis(offsets, 0, -1))


@dataclass(frozen=True)
class Rows:
    """The rows of a regression, which `Term.columns` receives. Per-row arrays and columns broadcast to one shape.

    Args:
        time_grid: The time grid that numbers the periods.
        period: Each row's target period.
        step: The distance in periods from the origin to the target period.
        past: The target up to each origin, or None inside a `Decomposition`. Terms read it as `history`.
        grids: Each covariate as [series or 1, time].
        select_cells: Maps such a grid to its values at the rows.
        labels: Each series' id as text.
        decomposed: The level and the effects that a `Decomposition` has fitted, by cause.
        day_period: One period of each row's day, in a smaller array than `period`. None means `period`.

    Example:
        >>> from lagwise.terms import Term
        >>> class Payday(Term):
        ...     def columns(self, rows):
        ...         return {"payday": (rows.weekday == 4) & (rows.day % 14 < 7)}
        >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
        >>> lagwise.Forecaster(1, terms=[Payday()]).fit(history).design().X.columns
        ['intercept', 'payday']
    """

    time_grid: TimeGrid
    period: Array
    step: Array = field(default_factory=lambda: np.ones((1, 1), np.int64))
    past: History | None = None
    grids: Mapping[str, Array] = field(default_factory=dict)
    select_cells: Callable[[Array], Array] = np.asarray
    labels: Array = field(default_factory=lambda: np.array([""]))
    decomposed: Mapping[str, Array] = field(default_factory=dict)
    day_period: Array | None = None

    @property
    def history(self) -> History:
        """The target up to each row's origin."""
        if self.past is None:
            raise ParameterError(
                t"A term that reads the target's history cannot be inside a Decomposition. "
                t"Move it to the top level of {Argument('terms')}.",
                parameter="terms",
            )
        return self.past

    @cached_property
    def day(self) -> Array:
        """The local date on which the period starts, in days since 1970-01-01."""
        return self.time_grid.to_local_starts(self.period if self.day_period is None else self.day_period) // DAY

    @cached_property
    def day_count(self) -> Array | int:
        """The number of dates that the period covers."""
        if self.time_grid.kind in ("months", "half_months"):
            return self.time_grid.to_local_starts(self.period + 1) // DAY - self.day
        return max(self.time_grid.period_length // DAY, 1)

    @cached_property
    def weekday(self) -> Array:
        """The weekday of `day`, from 0 for Monday to 6 for Sunday."""
        return (self.day + EPOCH_WEEKDAY) % 7

    @cached_property
    def _cache(self) -> dict[Hashable, Any]:
        """The values of `get_cached`. It is not a field, so a copy from `dataclasses.replace` starts with none."""
        return {}

    def covariate(self, name: str) -> Array:
        """Return a known covariate's value in each row's target period.

        Args:
            name: The covariate's column. It must be in `known=`, or in the `covariates` of a term.

        Returns:
            An array that broadcasts to the shape of `period`. A text covariate has the index of its level.

        Example:
            >>> from lagwise.terms import Term
            >>> class Frost(Term):
            ...     def columns(self, rows):
            ...         return {"frost": rows.covariate("temperature") < 5}
            >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
            >>> lagwise.Forecaster(1, known=["temperature"], terms=[Frost()]).fit(history).design().X.columns
            ['intercept', 'frost']
        """
        if name not in self.grids:
            message = (
                t"A term reads the column {name!r}, which is not a known covariate. Add it to {Argument('known')}."
            )
            raise ParameterError(message, parameter="known", value=name)
        return self.select_cells(self.grids[name])

    def get_cached[Value](self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Return a value that several terms share, computing it on the first request.

        Args:
            key: Identifies the value among those of these rows.
            compute: Returns the value. It is called only if `key` is not cached.

        Returns:
            The cached value, which must not be modified.

        Example:
            >>> from lagwise.data.time_grid import TimeGrid
            >>> from lagwise.terms import Rows
            >>> rows = Rows(TimeGrid("steps", 1), period=np.arange(3))
            >>> rows.get_cached("squares", lambda: rows.period**2)
            array([0, 1, 4])
        """
        if key not in self._cache:
            self._cache[key] = compute()
        return self._cache[key]

    def compute_cycle_position(self, season: str) -> Array:
        """Return each row's time, measured in cycles of a calendar season.

        Args:
            season: "day", "week", "month" or "year".

        Returns:
            An array that broadcasts to the shape of `period`. Its fractional part is the phase in the season.

        Example:
            >>> from lagwise.data.time_grid import TimeGrid
            >>> from lagwise.terms import Rows
            >>> Rows(TimeGrid("months", 3), period=np.arange(5)).compute_cycle_position("year")
            array([0.  , 0.25, 0.5 , 0.75, 1.  ])
        """
        if season == "day":
            return self.period / self.time_grid.periods_per_day
        if season == "week" and self.time_grid.periods_per_week:
            return self.period / self.time_grid.periods_per_week
        if season == "year" and self.time_grid.has_uneven_periods:
            return self.period / self.time_grid.periods_per_year
        if season == "month":
            local_times = self.day * DAY
            months = to_month_index(local_times)
            month_starts = compute_month_starts(months)
            return (local_times - month_starts) / (compute_month_starts(months + 1) - month_starts)
        if self.time_grid.kind == "months":
            return to_month_index(self.day * DAY) / 12
        return self.day / {"week": 7, "year": YEAR_DAYS}[season]

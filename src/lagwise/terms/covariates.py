"""Terms for covariates whose future values are known. Every column is zero where its covariate is zero."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from lagwise.data.panel import Panel
from lagwise.numerics.arrays import Array
from lagwise.numerics.bases import compute_hinge
from lagwise.numerics.filters import compute_trailing_mean
from lagwise.terms.base import Columns, PresentTerm, Term, validate_field, validate_period_count
from lagwise.terms.rows import Rows

MAX_KNOT_COUNT = 100


@dataclass(frozen=True, repr=False)
class Covariate(Term):
    """A numeric or boolean covariate with a linear effect.

    Args:
        name: The covariate's column. It is treated as known, without `known=`.
        penalty: The ridge penalty of the column. It applies only inside a `Decomposition`.
        lag: The number of periods before the target period at which the covariate is read.
        window: The number of periods to average, ending at that period.

    Example:
        >>> from lagwise.terms import Covariate
        >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
        >>> terms = [Covariate("temperature"), Covariate("wet_hours", lag=1, window=3)]
        >>> lagwise.Forecaster(1, terms=terms).fit(history).design().X.columns
        ['intercept', 'temperature', 'wet_hours mean 3 lag 1']
    """

    name: str
    lag: int = field(default=0, kw_only=True)
    window: int = field(default=1, kw_only=True)

    @property
    def cause(self) -> str:
        return self.name

    @property
    def covariates(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    def lookback(self) -> int:
        return self.lag + self.window - 1

    @property
    def _column_name(self) -> str:
        window_suffix = f" mean {self.window}" if self.window > 1 else ""
        lag_suffix = f" lag {self.lag}" if self.lag else ""
        return self.name + window_suffix + lag_suffix

    def prepare(self, panel: Panel) -> Term:
        validate_period_count(self, "lag", minimum=0)
        validate_period_count(self, "window")
        requirement = f"be a numeric column, but it holds text. Use Category({self.name!r})"
        validate_field(self, "name", self.name not in panel.categories, requirement)
        return self

    def columns(self, rows: Rows) -> Columns:
        return {self._column_name: self._get_values(rows)}

    def _get_values(self, rows: Rows) -> Array:
        """Return the averaged and lagged covariate at `rows`. Terms that need the same values share one array."""

        def compute_values() -> Array:
            grid = rows.grids[self.name]
            if self.window > 1:
                grid = compute_trailing_mean(grid, self.window)
            if self.lag:
                grid = grid.take(np.arange(grid.shape[1]) - self.lag, 1, mode="clip")
            return np.ascontiguousarray(rows.select_cells(grid))

        return rows.get_cached((self.name, self.lag, self.window), compute_values)


@dataclass(frozen=True, repr=False)
class Spline(Covariate):
    """A numeric covariate with a piecewise linear effect: its value, and a hinge column for each knot.

    Args:
        name: The covariate's column. It is treated as known, without `known=`.
        knots: The values at which the slope may change, or a number of evenly spaced quantiles of the history.
        penalty: The ridge penalty of the columns. It applies only inside a `Decomposition`.
        lag: The number of periods before the target period at which the covariate is read.
        window: The number of periods to average, ending at that period.

    Example:
        >>> from lagwise.terms import Spline
        >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
        >>> lagwise.Forecaster(1, terms=[Spline("temperature", knots=[10, 25])]).fit(history).design().X.columns
        ['intercept', 'temperature', 'temperature above 10', 'temperature above 25']
    """

    knots: int | Sequence[float] = 3

    def prepare(self, panel: Panel) -> Term:
        super().prepare(panel)
        if not isinstance(self.knots, int | np.integer):
            return replace(self, knots=tuple(self.knots))
        validate_field(self, "knots", 0 <= self.knots <= MAX_KNOT_COUNT, f"be from 0 to {MAX_KNOT_COUNT}")
        values = panel.covariates[self.name]
        probabilities = np.arange(1, self.knots + 1) / (self.knots + 1)
        knots = np.unique(np.nanquantile(values, probabilities))
        is_interior = (knots > np.nanmin(values)) & (knots < np.nanmax(values))
        return replace(self, knots=tuple(knots[is_interior].tolist()))

    def columns(self, rows: Rows) -> Columns:
        assert not isinstance(self.knots, int)  # `prepare` replaces a count with values.
        values = self._get_values(rows)
        columns = {self._column_name: values}
        for knot in self.knots:
            side = "above" if knot >= 0 else "below"
            columns[f"{self._column_name} {side} {knot:.8g}"] = compute_hinge(values, knot)
        return columns


@dataclass(frozen=True, repr=False)
class Category(PresentTerm):
    """An indicator column for each level of a text covariate except the reference. An unseen level has no effect.

    Args:
        name: The covariate's column. It is treated as known, without `known=`.
        penalty: The ridge penalty of the columns. It applies only inside a `Decomposition`.
        levels: The levels in the history. `prepare` sets it.
        reference: The index in `levels` of the level that has no column.

    Example:
        >>> from lagwise.terms import Category
        >>> history = pl.DataFrame({"ds": range(30), "y": np.arange(30.0), "sky": ["clear", "rain", "snow"] * 10})
        >>> lagwise.Forecaster(1, terms=[Category("sky")]).fit(history).design().X.columns
        ['intercept', 'sky = rain', 'sky = snow']
    """

    name: str
    levels: tuple[str, ...] = field(default=(), repr=False, kw_only=True)
    reference: int = field(default=0, repr=False, kw_only=True)

    @property
    def cause(self) -> str:
        return self.name

    @property
    def covariates(self) -> tuple[str, ...]:
        return (self.name,)

    def prepare(self, panel: Panel) -> Term:
        requirement = f"be a text column, but it holds numbers. Convert it to text, or use Covariate({self.name!r})"
        validate_field(self, "name", self.name in panel.categories, requirement)
        return replace(self, levels=tuple(panel.categories[self.name]))

    def columns(self, rows: Rows) -> Columns:
        codes = rows.covariate(self.name)
        return {
            f"{self.name} = {level}": codes == code for code, level in enumerate(self.levels) if code != self.reference
        }

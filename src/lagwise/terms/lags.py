"""Terms on the target's history, counted back from the origin. All except `Lags` skip missing values."""

from dataclasses import dataclass

import numpy as np

from lagwise.numerics.arrays import Array, nan_mean, nan_median
from lagwise.numerics.filters import compute_exponential_means, compute_mean_positions
from lagwise.terms.base import MAX_LOOKBACK, Columns, Term, is_period_count, validate_field, validate_period_count
from lagwise.terms.rows import Rows

TRUNCATION_SPANS = 4  # An exponential mean is truncated at this many spans, which drops under 0.1% of its weight.


@dataclass(frozen=True, init=False, repr=False)
class Windows(Term):
    """The base class of terms that have one column for each of `sizes`, which are numbers of periods."""

    sizes: tuple[int, ...]

    def __init__(self, *sizes: int, penalty: float = 1.0) -> None:
        flat_sizes = np.ravel(np.array(sizes, object))
        object.__setattr__(self, "sizes", tuple(dict.fromkeys(flat_sizes)))
        object.__setattr__(self, "penalty", penalty)
        is_valid = self.sizes and all(map(is_period_count, self.sizes))
        validate_field(self, "sizes", is_valid, f"be one or more integers from 1 to {MAX_LOOKBACK:,}")

    def _format_arguments(self) -> list[str]:
        return list(map(str, self.sizes))

    @property
    def cause(self) -> str:
        return "recent"

    @property
    def lookback(self) -> int:
        return max(self.sizes)

    def _name_columns(self, prefix: str, values: Array) -> Columns:
        """Return the columns of `values` [..., sizes], each named by `prefix` and its size."""
        return {f"{prefix} {size}": values[..., i] for i, size in enumerate(self.sizes)}


class Lags(Windows):
    """Earlier values of the target, counted back from the origin.

    Args:
        *sizes: The lags, in periods. Lag 1 is the value at the origin, at every step of the horizon.
        penalty: Must be 1. Penalties apply only inside a `Decomposition`, which cannot contain this term.

    Example:
        >>> from lagwise.terms import Lags
        >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
        >>> lagwise.Forecaster(1, terms=[Lags(1, 7)]).fit(history).design().X.columns
        ['intercept', 'lag 1', 'lag 7']
    """

    def columns(self, rows: Rows) -> Columns:
        return self._name_columns("lag", rows.history.get_lags(np.array(self.sizes) - 1))


class RollingMean(Windows):
    """Means of the target over windows that end at the origin. Missing values are skipped.

    Args:
        *sizes: The window lengths, in periods.
        penalty: Must be 1. Penalties apply only inside a `Decomposition`, which cannot contain this term.

    Example:
        >>> from lagwise.terms import RollingMean
        >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
        >>> lagwise.Forecaster(1, terms=[RollingMean(7, 28)]).fit(history).design().X.columns
        ['intercept', 'mean 7', 'mean 28']
    """

    def columns(self, rows: Rows) -> Columns:
        return {f"mean {size}": nan_mean(rows.history.window(size)) for size in self.sizes}


class RollingMedian(Windows):
    """Medians of the target over windows that end at the origin. Missing values are skipped.

    Args:
        *sizes: The window lengths, in periods.
        penalty: Must be 1. Penalties apply only inside a `Decomposition`, which cannot contain this term.

    Example:
        >>> from lagwise.terms import RollingMedian
        >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
        >>> lagwise.Forecaster(1, terms=[RollingMedian(5)]).fit(history).design().X.columns
        ['intercept', 'median 5']
    """

    def columns(self, rows: Rows) -> Columns:
        return {f"median {size}": nan_median(rows.history.window(size)) for size in self.sizes}


class ExponentialMean(Windows):
    """Exponentially weighted means of the target up to the origin. Missing values are skipped.

    Args:
        *sizes: The spans, in periods. The weights have the same mean age as those of a rolling mean of that size.
        penalty: Must be 1. Penalties apply only inside a `Decomposition`, which cannot contain this term.

    Example:
        >>> from lagwise.terms import ExponentialMean
        >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
        >>> lagwise.Forecaster(1, terms=[ExponentialMean(10)]).fit(history).design().X.columns
        ['intercept', 'exponential mean 10']
    """

    @property
    def lookback(self) -> int:
        return TRUNCATION_SPANS * max(self.sizes)

    def columns(self, rows: Rows) -> Columns:
        return self._name_columns("exponential mean", compute_exponential_means(self._get_window(rows), self.sizes))

    def _get_window(self, rows: Rows) -> Array:
        """Return the history [origins, time] up to the truncation point. It may be a view."""
        return rows.history.window(min(self.lookback, rows.history.grid.shape[1]), copy=False)


class Drift(ExponentialMean):
    """The target's recent slope per period, times the step from the origin to the target period.

    Args:
        *sizes: Spans, in periods. Each slope runs from the exponential mean with that span to the one with half the
            smallest span.
        penalty: Must be 1. Penalties apply only inside a `Decomposition`, which cannot contain this term.

    Example:
        >>> from lagwise.terms import Drift
        >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
        >>> lagwise.Forecaster(1, terms=[Drift(28)]).fit(history).design().X.columns
        ['intercept', 'drift 28']
    """

    @property
    def cause(self) -> str:
        return "trend"

    def columns(self, rows: Rows) -> Columns:
        window = self._get_window(rows)
        spans = (max(min(self.sizes) // 2, 1), *self.sizes)
        means = compute_exponential_means(window, spans)
        positions = compute_mean_positions(window, spans)
        distances = positions[:, :1] - positions[:, 1:]
        slopes = (means[:, :1] - means[:, 1:]) / distances.clip(1)
        steps = rows.step.astype(slopes.dtype)
        return {name: slope * steps for name, slope in self._name_columns("drift", slopes).items()}


@dataclass(frozen=True, repr=False)
class SamePhaseMean(Term):
    """The mean of the latest values at the target period's phase in a season, such as the last four Mondays.

    Args:
        period: The length of the season, in periods.
        cycles: The number of seasons, and so of values, to average. Missing values are skipped.
        penalty: Must be 1. Penalties apply only inside a `Decomposition`, which cannot contain this term.

    Example:
        >>> from lagwise.terms import SamePhaseMean
        >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
        >>> lagwise.Forecaster(1, terms=[SamePhaseMean(7, cycles=4)]).fit(history).design().X.columns
        ['intercept', 'same-phase mean 7 × 4']
    """

    period: int
    cycles: int = 4

    def __post_init__(self) -> None:
        validate_period_count(self, "period")
        validate_period_count(self, "cycles")
        validate_field(self, "cycles", is_period_count(self.lookback), f"span at most {MAX_LOOKBACK:,} periods")

    @property
    def cause(self) -> str:
        return "recent"

    @property
    def lookback(self) -> int:
        return self.period * self.cycles

    def columns(self, rows: Rows) -> Columns:
        return {f"same-phase mean {self.period} × {self.cycles}": nan_mean(self._get_values(rows))}

    def _get_values(self, rows: Rows) -> Array:
        """Return the same-phase values [steps, origins, cycles]."""
        return rows.history.get_same_phase(rows.step, self.period, self.cycles)


class SamePhaseMedian(SamePhaseMean):
    """The median of the latest values at the target period's phase in a season, such as the last five Mondays.

    Args:
        period: The length of the season, in periods.
        cycles: The number of seasons, and so of values, to take the median of. Missing values are skipped.
        penalty: Must be 1. Penalties apply only inside a `Decomposition`, which cannot contain this term.

    Example:
        >>> from lagwise.terms import SamePhaseMedian
        >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
        >>> lagwise.Forecaster(1, terms=[SamePhaseMedian(7, cycles=5)]).fit(history).design().X.columns
        ['intercept', 'same-phase median 7 × 5']
    """

    def columns(self, rows: Rows) -> Columns:
        return {f"same-phase median {self.period} × {self.cycles}": nan_median(self._get_values(rows))}

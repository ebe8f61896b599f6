"""The interface of a term, the product of two terms, and the validation that all terms share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import ClassVar

import numpy as np

from lagwise.data.panel import Panel
from lagwise.exceptions import Argument, Message, ModelFileError, ParameterError
from lagwise.numerics.arrays import Array
from lagwise.terms.rows import Rows

type Columns = dict[str, Array]

MAX_LOOKBACK = 300_000  # In periods.


@dataclass(frozen=True, repr=False)
class Term(ABC):
    """The base class of terms. A term is a frozen dataclass that computes a group of columns with one cause.

    A subclass implements `columns`, which serves fitting, forecasting, explaining and updating. It may also override
    `cause`, `prepare` and `lookback`.

    Args:
        penalty: The ridge penalty of the term's columns. It applies only inside a `Decomposition`.

    Example:
        >>> from dataclasses import dataclass
        >>> from lagwise.terms import Term
        >>> @dataclass(frozen=True)
        ... class RecentPeak(Term):
        ...     days: int = 7
        ...
        ...     def columns(self, rows):
        ...         return {"recent peak": np.fmax.reduce(rows.history.window(self.days), axis=1)}
        >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
        >>> lagwise.Forecaster(1, terms=[RecentPeak()]).fit(history).design().X.columns
        ['intercept', 'recent peak']
    """

    penalty: float = field(default=1.0, kw_only=True, repr=False)
    is_top_level: ClassVar[bool] = False  # True if the term cannot be nested in another term.

    def __repr__(self) -> str:
        penalty = [] if self.penalty == 1 else [f"penalty={self.penalty!r}"]
        return f"{type(self).__name__}({', '.join([*self._format_arguments(), *penalty])})"

    def _format_arguments(self) -> list[str]:
        """Return the source text of each constructor argument, except `penalty`."""
        return [f"{item.name}={getattr(self, item.name)!r}" for item in fields(self) if item.repr]

    @property
    def cause(self) -> str:
        """The column of `explain` that receives this term's effect. The default is the class name."""
        return type(self).__name__

    @property
    def covariates(self) -> tuple[str, ...]:
        """The names of the table columns that this term reads. Their future values must be supplied."""
        return ()

    @property
    def lookback(self) -> int:
        """The number of periods of history that the columns need. The default keeps all of the history."""
        return MAX_LOOKBACK

    @abstractmethod
    def columns(self, rows: Rows) -> Columns:
        """Compute this term's columns.

        Args:
            rows: The rows to compute the columns for.

        Returns:
            Arrays that broadcast to the shape of `rows.period`, by name. The names must not depend on `rows`.

        Example:
            >>> from lagwise.data.time_grid import TimeGrid
            >>> from lagwise.terms import Rows, Trend
            >>> Trend().columns(Rows(TimeGrid("steps", 1), period=np.arange(3)))
            {'trend': array([0, 1, 2])}
        """

    def prepare(self, panel: Panel) -> Term:
        """Validate this term against the history, and learn parameters such as knots from it. `fit` calls it once.

        Args:
            panel: The training history.

        Returns:
            The term to fit: this one, or a copy that holds the learned parameters.

        Example:
            >>> from dataclasses import dataclass, replace
            >>> from lagwise.terms import Term
            >>> @dataclass(frozen=True)
            ... class AboveMean(Term):
            ...     mean: float = 0.0
            ...
            ...     def prepare(self, panel):
            ...         return replace(self, mean=float(np.nanmean(panel.y)))
            ...
            ...     def columns(self, rows):
            ...         return {"above mean": rows.history.window(1)[:, 0] > self.mean}
            >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
            >>> model = lagwise.Forecaster(1, terms=[AboveMean()]).fit(history)
            >>> model.design().X["above mean"].n_unique()
            2
        """
        return self

    def get_column_causes(self, names: Sequence[str]) -> list[str]:
        """Return the cause of each of this term's columns.

        Args:
            names: The names of the columns.

        Returns:
            One cause per name. By default, each is `cause`.

        Example:
            >>> from lagwise.terms import Lags
            >>> Lags(1, 7).get_column_causes(["lag 1", "lag 7"])
            ['recent', 'recent']
        """
        return [self.cause] * len(names)

    def get_penalties(self, column_count: int) -> Array:
        """Return the ridge penalty of each of this term's columns.

        Args:
            column_count: The number of columns that this term has.

        Returns:
            The penalties [column_count], in the order of `columns`. By default, each is `penalty`.

        Example:
            >>> from lagwise.terms import Fourier
            >>> Fourier("year", order=2, roughness=2).get_penalties(4)
            array([1., 1., 4., 4.])
        """
        return np.full(column_count, self.penalty)

    def remove_holidays(self) -> Term:
        """Return this term as it would be if no day were a holiday.

        Returns:
            A term with the same column names. The difference between the two terms' effects has the cause "holidays".

        Example:
            >>> from lagwise.data.holidays import HolidayCalendar
            >>> from lagwise.terms import Weekday
            >>> Weekday(country=HolidayCalendar("US")).remove_holidays() == Weekday()
            True
        """
        return self

    def __mul__(self, other: Term) -> Term:
        if not isinstance(other, Term):
            message = f"{self!r} can be multiplied only by another term, not by {other!r}."
            raise ParameterError(message, parameter="terms", value=other)
        return Interaction(first=self, second=other)


@dataclass(frozen=True, repr=False)
class PresentTerm(Term):
    """A term that depends only on the target period, and so needs no history."""

    @property
    def lookback(self) -> int:
        return 0


@dataclass(frozen=True, repr=False)
class Interaction(Term):
    """The product of each column of one term with each column of another. `first * second` constructs it.

    Args:
        first: The first factor.
        second: The second factor.
        penalty: The ridge penalty of the products. It applies only inside a `Decomposition`.

    Example:
        >>> from lagwise.terms import Covariate, Weekday
        >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
        >>> term = Covariate("wet_hours") * Weekday((5, 6), together=True)
        >>> lagwise.Forecaster(1, terms=[term]).fit(history).design().X.columns
        ['intercept', 'wet_hours × Sat+Sun']
    """

    first: Term
    second: Term

    @property
    def cause(self) -> str:
        """The cause of the factor that has a covariate, so that setting that covariate to 0 zeroes its whole cause."""
        return (self.second if self.second.covariates and not self.first.covariates else self.first).cause

    @property
    def covariates(self) -> tuple[str, ...]:
        return self.first.covariates + self.second.covariates

    @property
    def lookback(self) -> int:
        return max(self.first.lookback, self.second.lookback)

    def prepare(self, panel: Panel) -> Term:
        has_top_level_factor = self.first.is_top_level or self.second.is_top_level
        validate_term(self, not has_top_level_factor, "Move the product inside the Decomposition.")
        return replace(self, first=self.first.prepare(panel), second=self.second.prepare(panel))

    def columns(self, rows: Rows) -> Columns:
        second_columns = self.second.columns(rows)
        return {
            f"{first_name} × {second_name}": _multiply_columns(first_column, second_column)
            for first_name, first_column in self.first.columns(rows).items()
            for second_name, second_column in second_columns.items()
        }

    def remove_holidays(self) -> Term:
        return replace(self, first=self.first.remove_holidays(), second=self.second.remove_holidays())


def _multiply_columns(first: Array, second: Array) -> Array:
    """Return `first * second`, in float32 if either factor is: promotion to float64 would only be slower."""
    dtype = np.float32 if np.float32 in (np.result_type(first), np.result_type(second)) else None
    product = np.multiply(np.asarray(first, dtype), np.asarray(second, dtype))
    return np.asarray(product)


def select_columns(columns: Columns, names: Sequence[str]) -> list[Array]:
    """Return the arrays of `columns` in the order of `names`, which a fitted model stores with its coefficients.

    Columns that are not in `names` are omitted.

    Raises:
        ModelFileError: `columns` lacks one of `names`. Its `value` is the first such name.
    """
    try:
        return [columns[name] for name in names]
    except KeyError as error:
        name = error.args[0]
        raise ModelFileError(
            f"The model has a coefficient for the column {name!r}, which is no longer computed. Refit the model, or "
            "load it with the version of lagwise and the custom terms that it was fitted with.",
            value=name,
        ) from None


def validate_term(term: Term, is_valid: object, message: Message) -> None:
    """Raise a `ParameterError` for `terms=`, with `message` as its cause and fix, unless `is_valid` is truthy."""
    if not is_valid:
        raise ParameterError(t"{term!r} is invalid. {message}", parameter="terms", value=term)


def validate_field(term: Term, name: str, is_valid: object, requirement: str) -> None:
    """Raise a `ParameterError` for the field `name` of `term` unless `is_valid` is truthy.

    `requirement` completes the sentence "`name`=value in `term` must ...".
    """
    if not is_valid:
        raise ParameterError(t"{Argument(name, getattr(term, name))} in {term!r} must {requirement}.")


def is_period_count(value: object, minimum: int = 1) -> bool:
    """Return whether `value` is an integer from `minimum` to `MAX_LOOKBACK`."""
    return isinstance(value, int | np.integer) and minimum <= int(value) <= MAX_LOOKBACK


def validate_period_count(term: Term, name: str, minimum: int = 1) -> None:
    """Raise a `ParameterError` unless the field `name` of `term` is an integer from `minimum` to `MAX_LOOKBACK`."""
    is_valid = is_period_count(getattr(term, name), minimum)
    validate_field(term, name, is_valid, f"be an integer from {minimum} to {MAX_LOOKBACK:,}")

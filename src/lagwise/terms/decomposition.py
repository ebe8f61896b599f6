"""The term that fits a regression with a flexible trend to each series separately."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeGuard

from lagwise.data.panel import Panel
from lagwise.terms.base import Columns, PresentTerm, Term, validate_term
from lagwise.terms.calendar import ByTimeOfDay, Fourier
from lagwise.terms.rows import Rows

DEFAULT_FOURIER_ORDER = 10  # For a season that is given as a number.
COLUMN_PREFIX = "decomposed "


@dataclass(frozen=True, init=False, repr=False)
class Decomposition(PresentTerm):
    """Terms that are fitted to each series separately. The columns are each cause's effect, and the remaining level.

    A training row uses only coefficients that were fitted to the data up to its origin, with penalties that
    are tuned on the whole history. A model may have one `Decomposition`, which cannot be nested in another term.

    Args:
        *terms: The terms to fit. They cannot read the target's history. A number is the period of a `Fourier` season.
            With no terms, the calendar's seasons are used.

    Example:
        >>> from lagwise.terms import Covariate, Decomposition
        >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
        >>> term = Decomposition(7, Covariate("temperature", penalty=2))
        >>> lagwise.Forecaster(1, terms=[term]).fit(history).design().X.columns
        ['intercept', 'decomposed level', 'decomposed season 7', 'decomposed temperature']
    """

    terms: tuple[Term, ...]
    is_top_level = True

    def __init__(self, *terms: Term | float) -> None:
        resolved_terms = tuple(
            term if isinstance(term, Term) else Fourier(period=term, order=DEFAULT_FOURIER_ORDER) for term in terms
        )
        object.__setattr__(self, "terms", resolved_terms)

    def _format_arguments(self) -> list[str]:
        return list(map(repr, self.terms))

    @property
    def covariates(self) -> tuple[str, ...]:
        return tuple(name for term in self.terms for name in term.covariates)

    def prepare(self, panel: Panel) -> Term:
        for term in self.terms:
            validate_term(self, not term.is_top_level, "It cannot contain another Decomposition. Merge their terms.")
            # The two sets of harmonics produce duplicate column names, which a `Design` cannot index.
            message = "A Decomposition cannot contain a nested ByTimeOfDay. Use a single one with a higher order."
            validate_term(term, not (_has_daily_harmonics(term) and _has_daily_harmonics(term.term)), message)
        return Decomposition(*(term.prepare(panel) for term in self.terms))

    def columns(self, rows: Rows) -> Columns:
        return {COLUMN_PREFIX + cause: effect for cause, effect in rows.decomposed.items()}

    def get_column_causes(self, names: Sequence[str]) -> list[str]:
        return [name.removeprefix(COLUMN_PREFIX) for name in names]


def _has_daily_harmonics(term: Term) -> TypeGuard[ByTimeOfDay]:
    return isinstance(term, ByTimeOfDay) and term.order != 0

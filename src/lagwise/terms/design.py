"""A design: a sequence of terms, and the names and order of their columns."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from lagwise.numerics.arrays import Array
from lagwise.terms.base import Term
from lagwise.terms.rows import Rows


@dataclass(frozen=True)
class Design:
    """Terms, and the column that each coefficient belongs to."""

    terms: tuple[Term, ...]
    names: tuple[tuple[str, ...], ...]  # Each term's column names, in the order of the coefficients.

    @classmethod
    def from_terms(cls, terms: Collection[Term], rows: Rows) -> Design:
        """Return the design of those `terms` that have at least one column. `rows` is used only to get the names."""
        named_terms = [(term, names) for term in terms if (names := tuple(term.columns(rows)))]
        return cls(terms=tuple(term for term, _ in named_terms), names=tuple(names for _, names in named_terms))

    @cached_property
    def slices(self) -> list[slice]:
        """Each term's slice of the coefficients."""
        offsets = accumulate(map(len, self.names), initial=0)
        return [slice(start, stop) for start, stop in pairwise(offsets)]

    @property
    def column_count(self) -> int:
        """The total number of columns."""
        return sum(map(len, self.names))

    @cached_property
    def penalties(self) -> Array:
        """The ridge penalties [columns]."""
        term_penalties = (term.get_penalties(len(names)) for term, names in zip(self.terms, self.names, strict=True))
        return np.concatenate([np.empty(0), *term_penalties])

    @property
    def causes(self) -> list[str]:
        """The distinct causes of the terms, in order of first occurrence."""
        return list(dict.fromkeys(term.cause for term in self.terms))

    @property
    def lookback(self) -> int:
        """The maximum lookback of the terms, in periods."""
        return max((term.lookback for term in self.terms), default=0)

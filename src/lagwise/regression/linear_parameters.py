"""Validation of `LinearModel`'s arguments, and their conversion to the form that the solvers take."""

from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import check_cv

from lagwise.exceptions import Argument, ParameterError, emit_warning, format_values
from lagwise.numerics.arrays import Array
from lagwise.regression.cross_validation import Split
from lagwise.regression.validation import validate_sample_weight, validate_sigma

# The candidates for `l1_ratio` under each penalty. None selects ridge's scaling of `alpha`.
L1_RATIOS_BY_PENALTY: dict[str, Sequence[float | None]] = {
    "ridge": [None],
    "lasso": [1.0],
    "elastic_net": [1.0, 0.9, 0.5, 0.1],
}


def resolve_penalty(penalty: str | None, alpha: Any, l1_ratio: Any) -> tuple[float | None, Sequence[float | None]]:
    """Return `alpha`, which is None if it must be cross-validated, and the candidates for `l1_ratio`."""
    _validate_penalty(penalty, alpha, l1_ratio)
    if penalty is None or alpha == 0:
        return 0.0, [None]
    l1_ratios = L1_RATIOS_BY_PENALTY[penalty] if l1_ratio is None else [float(l1_ratio)]
    return None if alpha is None else float(alpha), l1_ratios


def resolve_splits(cv: Any, x: Any, y: Array) -> Iterable[Split]:
    """Return the (train, test) row indices for `cv`. A fold count is capped at the row count."""
    if isinstance(cv, Integral):
        fold_count = min(int(cv), len(y))
        if fold_count < 2:
            # scikit-learn's estimator checks match "n_samples=1".
            raise ParameterError(
                t"{Argument('cv', cv)} and n_samples={len(y)} allow fewer than the 2 folds that cross-validation "
                t"requires. Set {Argument('alpha')}."
            )
        cv = fold_count
    return check_cv(cv).split(x, y)


def resolve_weights(row_count: int, sample_weight: ArrayLike | None, sigma: ArrayLike | None) -> Array:
    """Return the weights [row_count]: `sample_weight`, `1 / sigma²`, or ones if both are None."""
    if sigma is None:
        return np.ones(row_count) if sample_weight is None else validate_sample_weight(sample_weight, row_count)
    if sample_weight is not None:
        raise ParameterError(
            t"{Argument('sample_weight')} and {Argument('sigma')} are mutually exclusive. "
            t"Pass only {Argument('sigma')} if the uncertainties are known."
        )
    return validate_sigma(sigma, row_count) ** -2


def _validate_penalty(penalty: str | None, alpha: Any, l1_ratio: Any) -> None:
    """Raise `ParameterError` if an argument is invalid, or if `l1_ratio` does not apply to `penalty`."""
    choices = [None, *L1_RATIOS_BY_PENALTY]
    if penalty not in choices:
        raise ParameterError(t"{Argument('penalty', penalty)} is unknown. Choose from {format_values(choices)}.")
    if alpha is not None and not (isinstance(alpha, Real) and 0 <= float(alpha) < np.inf):
        raise ParameterError(t"{Argument('alpha', alpha)} must be a non-negative number. Omit it to cross-validate.")
    if l1_ratio is not None and not (isinstance(l1_ratio, Real) and 0 <= float(l1_ratio) <= 1):
        raise ParameterError(
            t"{Argument('l1_ratio', l1_ratio)} must be a number from 0 to 1. Omit it to cross-validate."
        )
    if penalty is None and alpha:
        # This is not an error, because scikit-learn's estimator checks set `alpha` on any regressor that has one.
        emit_warning(
            t"{Argument('alpha', alpha)} has no effect without a penalty. "
            t"Set {Argument('penalty')} to one of {format_values(L1_RATIOS_BY_PENALTY)}."
        )
    if penalty != "elastic_net" and l1_ratio is not None:
        raise ParameterError(
            t"{Argument('l1_ratio', l1_ratio)} has no effect with {Argument('penalty', penalty)}. "
            t"Set {Argument('penalty', 'elastic_net')}."
        )

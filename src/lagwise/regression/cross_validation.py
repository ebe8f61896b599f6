"""Selection of a penalty by cross-validation."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from lagwise.exceptions import Argument, DataError
from lagwise.numerics.arrays import Array
from lagwise.numerics.least_squares import compute_r_factor
from lagwise.regression.solvers.bounded import SlopeBounds
from lagwise.regression.solvers.centered import CenteredProblem
from lagwise.regression.solvers.penalty_path import Penalty, iterate_penalty_path
from lagwise.regression.training_data import TrainingData

type Split = tuple[Array, Array]  # The indices of the training rows and of the test rows.

SEARCH_TOLERANCE = 1e-4  # The coordinate descent tolerance of the candidate fits.
ALPHAS_PER_DECADE = 8
MAX_L2_MULTIPLIER = 100  # The largest L2 penalty, as a multiple of the largest squared column norm.

# The smallest alpha of a grid as a fraction of the largest, for columns of equal norms.
L1_ALPHA_RATIO = 1e-4
UNDERDETERMINED_L1_ALPHA_RATIO = 1e-2
L2_ALPHA_RATIO = 1e-10
SPARSE_L2_ALPHA_RATIO = 1e-6

# A sparse path stops after this many consecutive errors that exceed its minimum error by this factor.
EARLY_STOPPING_STEP_COUNT = 4
EARLY_STOPPING_ERROR_RATIO = 1.01


@dataclass(frozen=True)
class Fold:
    """The training rows and the test rows of one split."""

    train: CenteredProblem
    test: CenteredProblem

    def compute_test_error(self, slopes: Array) -> float:
        """Return the weighted sum of squared test residuals of `slopes` [columns], with the training intercept."""
        return self.test.compute_squared_error(slopes, self.train.compute_intercept(slopes))


def make_folds(
    data: TrainingData, splits: Iterable[Split], max_factorized_columns: int
) -> tuple[CenteredProblem, list[Fold]]:
    """Return the problem for all of `data`, and a fold for each split whose training and test rows have weight."""
    splits = [(train, test) for train, test in splits if data.weights[train].any() and data.weights[test].any()]
    if not splits:
        raise DataError(
            t"No fold has a positive weight in both its training rows and its test rows. "
            t"Set {Argument('alpha')}, or change {Argument('cv')}.",
            parameter="cv",
        )
    if not data.requires_iterative_solver(max_factorized_columns) and _is_partition(splits, len(data.y)):
        return _make_partition_folds(data, splits)

    def make_problem(indices: Array) -> CenteredProblem:
        return data.select_rows(indices).make_centered_problem(max_factorized_columns)

    problem = data.make_centered_problem(max_factorized_columns)
    return problem, [Fold(train=make_problem(train), test=make_problem(test)) for train, test in splits]


def select_penalty(
    problem: CenteredProblem,
    folds: Sequence[Fold],
    alpha: float | None,
    l1_ratios: Sequence[float | None],
    bounds: SlopeBounds | None,
) -> tuple[Penalty, float]:
    """Return the penalty with the lowest mean squared test error over `folds`, and that error.

    Args:
        problem: The problem for all the rows, which determines the grid of alphas.
        folds: The folds to evaluate each candidate on.
        alpha: The only candidate for alpha, or None to search a grid.
        l1_ratios: The candidates for `l1_ratio`.
        bounds: The bounds of the slopes, or None.
    """
    errors: dict[Penalty, float] = {}
    with warnings.catch_warnings():
        # An unconverged fit suffices to rank a candidate. The final fit still warns.
        warnings.simplefilter("ignore", ConvergenceWarning)
        for l1_ratio in l1_ratios:
            alphas = _make_alpha_grid(problem, l1_ratio) if alpha is None else np.array([alpha])
            path_errors = _evaluate_path(folds, alphas, l1_ratio, bounds, early_stopping=problem.is_sparse)
            for candidate, error in zip(alphas, path_errors, strict=False):
                errors[Penalty(alpha=float(candidate), l1_ratio=l1_ratio)] = error
    return min(errors.items(), key=lambda item: item[1])


def _evaluate_path(
    folds: Sequence[Fold], alphas: Array, l1_ratio: float | None, bounds: SlopeBounds | None, early_stopping: bool
) -> list[float]:
    """Return the mean squared test error for each of `alphas`, or for a prefix of them with `early_stopping`."""
    total_weight = sum(fold.test.total_weight for fold in folds)
    paths = [iterate_penalty_path(fold.train, alphas, l1_ratio, bounds, SEARCH_TOLERANCE) for fold in folds]
    errors = []
    for slopes_by_fold in zip(*paths, strict=True):
        squared_error = sum(fold.compute_test_error(slopes) for fold, slopes in zip(folds, slopes_by_fold, strict=True))
        errors.append(squared_error / total_weight)
        if early_stopping and min(errors[-EARLY_STOPPING_STEP_COUNT:]) > EARLY_STOPPING_ERROR_RATIO * min(errors):
            break
    return errors


def _make_alpha_grid(problem: CenteredProblem, l1_ratio: float | None) -> Array:
    """Return alphas that descend from shrinking every slope to 0 to barely affecting the smallest column's slope."""
    squared_norms = problem.compute_squared_column_norms()
    if not squared_norms.any():
        return np.ones(1)
    row_count, column_count = problem.x.shape
    squared_norm_ratio = 1.0 if problem.is_sparse else squared_norms[squared_norms > 0].min() / squared_norms.max()
    if l1_ratio:
        gradients = problem.apply_transposed_design(problem.weighted_y)
        max_alpha = np.abs(gradients).max() / (problem.total_weight * l1_ratio) or 1.0
        base_ratio = UNDERDETERMINED_L1_ALPHA_RATIO if row_count < column_count else L1_ALPHA_RATIO
        alpha_ratio = base_ratio * np.sqrt(squared_norm_ratio)
    else:
        max_alpha = MAX_L2_MULTIPLIER * squared_norms.max() / (1.0 if l1_ratio is None else problem.total_weight)
        base_ratio = SPARSE_L2_ALPHA_RATIO if problem.is_sparse else L2_ALPHA_RATIO
        alpha_ratio = base_ratio * squared_norm_ratio
    alpha_count = 1 + round(-np.log10(alpha_ratio) * ALPHAS_PER_DECADE)
    return np.geomspace(max_alpha, max_alpha * alpha_ratio, alpha_count)


def _is_partition(splits: list[Split], row_count: int) -> bool:
    """Return whether every row is in exactly one test set, and each training set is its test set's complement."""

    def is_exact_cover(index_arrays: Sequence[Array]) -> bool:
        counts = np.bincount(np.concatenate(index_arrays), minlength=row_count)
        return bool((counts == 1).all())

    return is_exact_cover([test for _, test in splits]) and all(map(is_exact_cover, splits))


def _make_partition_folds(data: TrainingData, splits: list[Split]) -> tuple[CenteredProblem, list[Fold]]:
    """Return the result of `make_folds` for `splits` that partition the rows, factorizing each row only once.

    The R factor of a training set is computed from those of the other folds' test sets.
    """
    r_factors = [data.select_rows(test).compute_r_factor() for _, test in splits]
    test_weights = [data.weights[test].sum() for _, test in splits]

    def merge_test_sets(indices: Sequence[int]) -> CenteredProblem:
        r_factor = np.vstack([r_factors[index] for index in indices])
        if len(indices) > 1:
            r_factor = compute_r_factor(r_factor[:, :-1], r_factor[:, -1])
        total_weight = sum(test_weights[index] for index in indices)
        return CenteredProblem.from_r_factor(r_factor, total_weight, data.fit_intercept)

    fold_indices = range(len(splits))
    folds = [
        Fold(train=merge_test_sets([other for other in fold_indices if other != index]), test=merge_test_sets([index]))
        for index in fold_indices
    ]
    return merge_test_sets(fold_indices), folds

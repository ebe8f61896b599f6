"""Training of the residual regression, which predicts the target minus the baseline, pooled over series.

Each horizon bucket has its own weights. A second regression, shared by the buckets, lets the meta-features scale them.
Both start from a prior that was learned on simulated series.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from lagwise.models.automatic.baseline import EPSILON
from lagwise.models.automatic.features import FeatureGroup, FeatureMatrices
from lagwise.models.automatic.residual_weights import GatedWeights, ResidualRegression, compute_horizon_bucket
from lagwise.numerics.arrays import Array, compute_pair_products
from lagwise.numerics.cholesky import CholeskyFactors

FOLD_COUNT = 4
PENALTY = 0.03  # As a fraction of a feature's sum of squares.
GATE_PENALTY = 0.1
FOLD_STEP_FACTOR = 1.5  # Leaving out a fold moves the gate coefficients this many Newton steps.
PRIOR_SAMPLE_SIZE = 200  # The prior counts as this many independent values,
GATE_PRIOR_SAMPLE_SIZE = 600  # and as this many in the gate regression.
PAST_COVARIATE_PENALTY_FACTOR = 0.02  # The prior has no information on past covariates, so it shrinks them far less.
BUCKET_DECAY = 2.0  # A bucket also learns from the others, with weight exp(-BUCKET_DECAY × distance).
HUBER_FRACTION = 0.3  # Absolute loss is quadratic within this fraction of the median error.
MIN_FEATURE_SCALE = 0.1  # A feature is penalized as if it were at least this large, or rounding noise would be fitted.
GRAM_ROW_COUNT = 1500  # About this many rows give the gate regression's Hessian; all rows give its gradient.
# These features are gated individually, as well as with their groups.
GATED_FEATURES = (
    "exponential_mean_0",
    "profile_1",
    "adjusted_same_phase_last_0",
    "adjusted_same_phase_mean_1",
    "seasonal_difference_0_0",
)


@dataclass(frozen=True, kw_only=True)
class RegressionProblem:
    """The training rows, sorted by horizon bucket and then by fold."""

    features: FeatureMatrices
    y: Array
    fold: Array
    sample_weight: Array
    effective_sample_size: float
    is_robust: bool  # Whether to minimize absolute error, and not squared error.


def fit_residual_regression(
    problem: RegressionProblem, prior: GatedWeights, bucket_count: int
) -> tuple[ResidualRegression, Array]:
    """Return the fitted regression, and its out-of-fold prediction for each row."""
    features = problem.features
    prior_prediction = prior.predict(features, np.ones((1, len(features.regression)), bool))
    x = np.vstack([features.regression, prior_prediction])
    weights = GatedWeights.make_zero(x, features.meta, bucket_count)
    weights.feature_limits[-1] = np.inf
    regression = ResidualRegression(prior=prior, fitted=weights)
    if not len(problem.y):
        return regression, problem.y
    x = weights.clip_features(x)
    problem = replace(problem, y=problem.y - prior_prediction[0])
    beta, prediction, loss_weight = fit_bucket_regressions(x, problem, bucket_count)
    mixtures = _make_component_mixtures(beta, features)
    fold_mixtures = mixtures[:, :FOLD_COUNT].reshape(-1, *mixtures.shape[2:])
    cells = _find_cells(problem, bucket_count)
    components = np.hstack([mixture @ x[:, cell] for mixture, cell in zip(fold_mixtures, cells, strict=True)])
    component_scale = np.sqrt((components**2).mean(1))
    normalizer = 1 / (component_scale + 0.05 * np.abs(problem.y).mean() + EPSILON)[:, None]
    gate_problem = replace(problem, y=problem.y - prediction)
    gamma, gate_prediction = _fit_gates(
        components * normalizer, weights.compute_gates(features.meta), gate_problem, loss_weight
    )
    weights.coefficients[...] = gamma @ (mixtures[:, FOLD_COUNT] * normalizer)
    weights.coefficients[:, 0] += beta[:, FOLD_COUNT]
    return regression, prior_prediction[0] + prediction + gate_prediction


def _make_component_mixtures(beta: Array, features: FeatureMatrices) -> Array:
    """Return [buckets, folds + 1, components, features]: the linear combinations of features that are gated.

    They are each group's part of the prediction, each of `GATED_FEATURES`, and the prediction of the prior.
    """
    group_masks = np.append(features.groups, 0) == np.unique(features.groups)[:, None]
    indices = [index for index, name in enumerate(features.names.regression) if name in GATED_FEATURES]
    single = np.eye(beta.shape[-1], dtype=np.float32)[[*indices, -1]]
    repeated = np.broadcast_to(single, (*beta.shape[:2], *single.shape))
    return np.concatenate([beta[:, :, None] * group_masks, repeated], 2)


def _find_cells(problem: RegressionProblem, bucket_count: int) -> list[slice]:
    """Return the rows of each combination of bucket and fold."""
    keys = compute_horizon_bucket(problem.features.step) * FOLD_COUNT + problem.fold
    boundaries = np.searchsorted(keys, np.arange(bucket_count * FOLD_COUNT + 1))
    return [slice(*pair) for pair in pairwise(boundaries)]


def _compute_irls_weights(error: Array) -> Array:
    """Return the weights with which squared loss approximates absolute loss."""
    magnitude = np.abs(error)
    threshold = HUBER_FRACTION * np.median(magnitude) + EPSILON
    return 1 / np.maximum(magnitude, threshold)


def _compute_penalty_scales(grams: Array, total_weight: Array) -> Array:
    """Return each feature's sum of squares, shrunk toward the median one, for rows of `total_weight`."""
    diagonal = np.einsum("...ii->...i", grams)
    shrunk = (diagonal + np.median(diagonal, -1, keepdims=True)) / 2
    return np.maximum(shrunk, MIN_FEATURE_SCALE**2 * total_weight) + EPSILON


def fit_bucket_regressions(
    x: Array, problem: RegressionProblem, bucket_count: int, penalty: float = PENALTY
) -> tuple[Array, Array, Array]:
    """Return the coefficients [buckets, folds + 1, features], the out-of-fold predictions and the loss weights."""
    y = problem.y
    cells = _find_cells(problem, bucket_count)
    buckets = np.arange(bucket_count)
    distances = np.abs(buckets[:, None] - buckets)
    bucket_kernel = np.exp(-BUCKET_DECAY * distances)
    loss_weight = 1 / np.abs(y).clip(1) if problem.is_robust else np.ones_like(y)
    penalties = np.full(len(x), penalty + PRIOR_SAMPLE_SIZE / problem.effective_sample_size)
    penalties[np.flatnonzero(problem.features.groups == FeatureGroup.PAST_COVARIATES)] *= PAST_COVARIATE_PENALTY_FACTOR
    row_buckets = compute_horizon_bucket(problem.features.step)
    weighted = np.empty((len(x) + 1, len(y)), np.float32)  # The features, then the target.
    for _ in range(1 + problem.is_robust):
        root_weight = np.sqrt(loss_weight * problem.sample_weight, dtype=np.float32)
        np.multiply(x, root_weight, out=weighted[:-1])
        weighted[-1] = y * root_weight
        cell_grams = np.array([weighted[:, cell] @ weighted[:, cell].T for cell in cells], np.float64)
        fold_grams = np.tensordot(bucket_kernel, cell_grams.reshape(bucket_count, FOLD_COUNT, len(weighted), -1), 1)
        total_grams = fold_grams.sum(1, keepdims=True)
        systems = np.concatenate([total_grams - fold_grams, total_grams], 1)[..., :-1, :]
        total_weight = bucket_kernel @ np.bincount(row_buckets, root_weight**2, bucket_count)
        penalty_scales = _compute_penalty_scales(total_grams[..., :-1, :-1], total_weight[:, None, None])
        np.einsum("...ii->...i", systems[..., :-1])[...] += penalties * penalty_scales
        beta = np.linalg.solve(systems[..., :-1], systems[..., -1:])[..., 0].astype(np.float32)
        fold_beta = beta[:, :FOLD_COUNT].reshape(len(cells), -1)
        prediction = np.concatenate([row @ x[:, cell] for row, cell in zip(fold_beta, cells, strict=True)])
        loss_weight = _compute_irls_weights(y - prediction) if problem.is_robust else loss_weight
    return beta, prediction, loss_weight


def compute_kronecker_gram(components: Array, gates: Array) -> Array:
    """Return the Gram matrix of every product of a gate and a component.

    An entry depends only on an unordered pair of gates and one of components, which reduces the number of sums.
    """
    gate_pairs, gate_indices = compute_pair_products(gates)
    component_pairs, component_indices = compute_pair_products(components)
    sums = gate_pairs @ component_pairs.T
    return (
        sums.take(component_indices, 1).take(gate_indices, 0).swapaxes(1, 2).reshape(len(gates) * len(components), -1)
    )


def _fit_gates(components: Array, gates: Array, problem: RegressionProblem, loss_weight: Array) -> tuple[Array, Array]:
    """Return the coefficients [gates, components] of their products, and the out-of-fold predictions.

    The Gram matrix is the expensive part. One serves the fit, a further step toward absolute loss, and each fold.
    """
    y = problem.y.astype(np.float32, copy=False)
    components = components.astype(np.float32, copy=False)
    sample_weight = problem.sample_weight.astype(np.float32, copy=False)
    loss_weight = loss_weight.astype(np.float32)
    weight = loss_weight * sample_weight
    stride = max(len(y) // GRAM_ROW_COUNT, 1)
    root_weight = np.sqrt(stride * weight[::stride])
    gram = compute_kronecker_gram(components[:, ::stride] * root_weight, gates[:, ::stride].copy())
    penalty_factor = GATE_PENALTY + GATE_PRIOR_SAMPLE_SIZE / problem.effective_sample_size
    penalty = penalty_factor * _compute_penalty_scales(gram, weight.sum())
    factors = CholeskyFactors(gram[None], penalty)
    gamma = factors.solve((gates @ (components * (y * weight)).T).reshape(1, -1)).astype(np.float32)
    initial = np.einsum("gr,gr->r", gamma.reshape(len(gates), -1) @ components, gates)
    # A line search: a full step overshoots if the rows outside the Gram matrix have more curvature than the others.
    curvature = initial**2 @ weight + (penalty * gamma**2).sum() + 1e-30
    step_length = np.float32((y * weight) @ initial / curvature)
    gamma = step_length * gamma
    error = y - step_length * initial
    score = error / np.abs(error).clip(1 / loss_weight.max()) if problem.is_robust else error * loss_weight
    score *= sample_weight
    fold_rows = [np.flatnonzero(problem.fold == fold) for fold in range(FOLD_COUNT)]
    folds = [(components.take(rows, 1), gates.take(rows, 1), rows) for rows in fold_rows]
    gradients = [(fold_gates @ (values * score[rows]).T).ravel() for values, fold_gates, rows in folds]
    steps = factors.solve(np.vstack([*gradients, penalty * gamma])).astype(np.float32)
    steps = steps.reshape(FOLD_COUNT + 1, len(gates), -1)
    gamma = gamma.reshape(len(gates), -1) + step_length * (steps[:FOLD_COUNT].sum(0) - steps[FOLD_COUNT])
    prediction = np.empty_like(y)
    for step, (values, fold_gates, rows) in zip(steps[:FOLD_COUNT], folds, strict=True):
        prediction[rows] = np.einsum("gr,gr->r", (gamma - FOLD_STEP_FACTOR * step_length * step) @ values, fold_gates)
    return gamma, prediction

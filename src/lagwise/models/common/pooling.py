"""Partial pooling of the local regressions: the prior means of the panel and its groups, and the tuned penalties."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from lagwise.models.common.batches import SeriesBatch
from lagwise.models.common.checkpoints import CHECKPOINT_COUNT, CheckpointStatistics
from lagwise.models.common.local_regression import LocalRegression, LocalStructure
from lagwise.numerics.arrays import Array
from lagwise.numerics.gram import NormalEquations

MAX_LOG_PENALTY_STEP = 2.5
GRADIENT_FLOOR = 0.2  # In variances of one value.
MIN_GRADIENT_FLOOR = 1e-4  # Above the rounding error.


@dataclass(frozen=True, kw_only=True)
class Pooling:
    """The prior toward which each series' coefficients are shrunk."""

    prior_means: Array  # [1 + groups, checkpoints, columns]: the panel's, then each group's.
    group_indices: dict[str, int]
    penalty: Array  # [columns]

    def get_prior_means(self, batch: SeriesBatch) -> Array:
        """Return [series or 1, checkpoints, columns]: the prior of each series' narrowest group that has one."""
        if not self.group_indices:
            return self.prior_means
        indices = [max((self.group_indices.get(label, 0) for label in row), default=0) for row in batch.group_labels]
        return self.prior_means[indices]

    def solve_checkpoints(self, statistics: CheckpointStatistics) -> Array:
        """Return a batch's coefficients [series, checkpoints, columns]."""
        regression = statistics.regression
        prior = self.get_prior_means(regression.batch)
        return statistics.cumulative.solve_ridge(self.penalty, prior, regression.structure.column_signs)

    def solve_final(self, regression: LocalRegression) -> Array:
        """Return a batch's coefficients [series, 1, columns] from its whole history."""
        equations = regression.compute_segment_equations([regression.day_count])
        trend_penalty = regression.trend[1]
        knot_count = len(trend_penalty)
        equations.xx[..., :knot_count, :knot_count] += trend_penalty
        arguments = self.penalty, self.get_prior_means(regression.batch)[:, -1:], regression.structure.column_signs
        padded = (np.insert(values, [0] * knot_count, 0, -1) for values in arguments)
        return equations.solve_ridge(*padded)[..., knot_count:]


def fit_pooling(structure: LocalStructure, batches: Sequence[CheckpointStatistics]) -> Pooling:
    """Return the pooled coefficients, and penalties that have been moved toward those that predict best."""
    design = structure.design
    batch_groups = [statistics.regression.batch.group_labels for statistics in batches]

    def pool_members(masks: Iterable[Array]) -> NormalEquations:
        pairs = ((statistics, mask) for statistics, mask in zip(batches, masks, strict=True) if mask.any())
        return reduce(add, (item.cumulative.pool_equations(item.series_weights * mask) for item, mask in pairs))

    group_labels = np.vstack(batch_groups)
    parents = _find_parent_groups(group_labels)
    group_equations = {label: pool_members((rows == label).any(1) for rows in batch_groups) for label in parents}
    panel_equations = pool_members(np.ones(len(rows)) for rows in batch_groups) if len(group_labels) > 1 else None

    def make_pooling(penalty: Array) -> Pooling:
        means = {"": np.zeros((CHECKPOINT_COUNT + 1, design.column_count))}
        if panel_equations:
            means[""] = panel_equations.solve_ridge(penalty)[0]
        for label, parent in parents.items():
            means[label] = group_equations[label].solve_ridge(penalty, means[parent])[0]
        group_indices = {label: index for index, label in enumerate(means) if label}
        return Pooling(prior_means=np.array(list(means.values())), group_indices=group_indices, penalty=penalty)

    initial = make_pooling(design.penalties)
    if not design.terms:
        return initial
    column_gradients = np.vstack(
        [
            statistics.compute_penalty_gradients(initial.penalty, initial.get_prior_means(statistics.regression.batch))
            for statistics in batches
        ]
    )
    gradients = np.add.reduceat(column_gradients, [columns.start for columns in design.slices], axis=1)
    # A term's penalty moves only as far as the checkpoints and the series agree on the direction.
    # A change of the validation error that is far below the variance of one value is no evidence.
    floor = (
        GRADIENT_FLOOR * np.concatenate([statistics.noise_variances for statistics in batches]).mean()
        + MIN_GRADIENT_FLOOR
    )
    agreement = gradients.sum(0) / (np.abs(gradients).sum(0) + floor)
    return make_pooling(initial.penalty * structure.expand_to_columns(np.exp(-MAX_LOG_PENALTY_STEP * agreement)))


def _find_parent_groups(group_labels: Array) -> dict[str, str]:
    """Return the enclosing group ("" for the panel) of each group of several series, with wider groups first."""
    sizes = Counter(group_labels.T.ravel().tolist())
    return {
        label: row[depth - 1] if depth else ""
        for depth in range(group_labels.shape[1])
        for row in group_labels
        if sizes[label := row[depth]] > 1
    }

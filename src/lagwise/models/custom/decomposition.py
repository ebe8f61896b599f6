"""The local regression as a term of a custom model: each series' effects in the target's units."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lagwise.data.panel import Panel
from lagwise.models.common.batches import SeriesBatch
from lagwise.models.common.checkpoints import CheckpointStatistics, find_checkpoint_rows
from lagwise.models.common.cohorts import compute_typical_length
from lagwise.models.common.local_regression import LocalRegression, LocalStructure, subtract_effects
from lagwise.models.common.pooling import fit_pooling
from lagwise.models.common.season_terms import select_season_terms
from lagwise.numerics.arrays import Array, fill_nan, nan_mean
from lagwise.numerics.filters import compute_exponential_means
from lagwise.numerics.threads import map_in_threads
from lagwise.terms.decomposition import Decomposition
from lagwise.terms.design import Design
from lagwise.terms.design_grid import DesignGrid, make_grid_rows
from lagwise.terms.lags import TRUNCATION_SPANS
from lagwise.terms.rows import History

HOLDOUT_FRACTION = 0.75  # Rows before the first checkpoint have no decomposition, so that checkpoint is early.
MIN_LEVEL_SPAN = 8  # In periods. In sub-daily data the span is at least a day.


def _get_level_span(structure: LocalStructure) -> int:
    return max(MIN_LEVEL_SPAN, structure.time_grid.periods_per_day)


def compute_decomposition_lookback(structure: LocalStructure) -> int:
    """Return the number of past periods that the level of a decomposition reads."""
    return TRUNCATION_SPANS * _get_level_span(structure) + structure.design.lookback


@dataclass(frozen=True, kw_only=True)
class BatchDecomposition:
    """A batch's effects under the coefficients of each checkpoint. Grids are [series × checkpoints, time]."""

    level_span: int
    coefficients: Array  # [series, checkpoints, columns]
    checkpoint_lengths: list[int]  # The number of columns that each checkpoint has seen.
    effects: dict[str, Array]
    residual: Array

    @classmethod
    def from_coefficients(
        cls, structure: LocalStructure, z: Array, grid: DesignGrid, coefficients: Array, checkpoint_lengths: list[int]
    ) -> Self:
        """Return the decomposition of `z` [series, time], with effects for the whole of `grid`."""
        effects = grid.compute_effects(coefficients, structure.design.causes)
        effects = {cause: effect.reshape(-1, effect.shape[-1]) for cause, effect in effects.items()}
        return cls(
            level_span=_get_level_span(structure),
            coefficients=coefficients,
            checkpoint_lengths=checkpoint_lengths,
            effects=effects,
            residual=subtract_effects(np.repeat(z, len(checkpoint_lengths), 0), effects.values()),
        )

    def get_components(self, series: Array, origin: Array, target: Array) -> dict[str, Array]:
        """Return the level at each origin and the effects at its targets, as they were known at the origin."""
        rows = find_checkpoint_rows(self.checkpoint_lengths, series, origin)
        window = History(grid=self.residual, series=rows, end=origin).window(TRUNCATION_SPANS * self.level_span)
        level = compute_exponential_means(window, (self.level_span,))[:, 0]
        effects = {cause: effect[rows, target] for cause, effect in self.effects.items()}
        return {"level": np.where(origin + 1 < self.checkpoint_lengths[0], np.nan, level)} | effects


def select_decomposition_structure(
    panel: Panel, term: Decomposition, batch: SeriesBatch, horizon: int
) -> LocalStructure:
    """Return the structure of `term`, with the calendar's seasons if it has no terms. `batch` is any of `panel`."""
    time_grid = panel.time_grid
    day_count = int(compute_typical_length(panel) / time_grid.periods_per_year * 365) if time_grid.has_dates else 0
    rows = make_grid_rows(time_grid, batch.start, batch.z.shape[1], batch.covariates, batch.labels)
    design = Design.from_terms(term.terms or list(select_season_terms(time_grid, day_count, None)), rows)
    return LocalStructure(time_grid=time_grid, horizon=horizon, design=design)


def decompose_batches(structure: LocalStructure, batches: list[SeriesBatch]) -> list[BatchDecomposition]:
    """Return the decomposition of each of `batches`, whose series are pooled."""
    magnitudes = [fill_nan(nan_mean(np.abs(batch.z)))[:, None] + 1e-300 for batch in batches]

    def compute_statistics(index: int) -> CheckpointStatistics:
        scaled = replace(batches[index], z=(batches[index].z / magnitudes[index]).astype(np.float32))
        regression = LocalRegression(structure=structure, batch=scaled)
        return CheckpointStatistics.from_regression(regression, HOLDOUT_FRACTION)

    all_statistics = map_in_threads(compute_statistics, range(len(batches)))
    pooling = fit_pooling(structure, all_statistics)
    return [
        BatchDecomposition.from_coefficients(
            structure,
            batch.z,
            statistics.regression.design_grid,
            pooling.solve_checkpoints(statistics) * magnitude[..., None],
            [day * structure.time_grid.periods_per_day for day in statistics.checkpoint_days],
        )
        for batch, statistics, magnitude in zip(batches, all_statistics, magnitudes, strict=True)
    ]

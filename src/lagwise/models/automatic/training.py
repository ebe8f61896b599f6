"""The passes of an automatic fit. Only sums and the training sample cross from one batch to another."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from operator import call

import numpy as np

from lagwise.data.panel import Panel
from lagwise.models.automatic.adjusted_history import AdjustedHistory
from lagwise.models.automatic.distributions import DISTRIBUTIONS, Distribution
from lagwise.models.automatic.loading import load_batch
from lagwise.models.automatic.parameters import GlobalParameters, ResidualModel
from lagwise.models.automatic.residual_regression import fit_residual_regression
from lagwise.models.automatic.residual_weights import count_horizon_buckets
from lagwise.models.automatic.sampling import SAMPLE_ROW_COUNT, TrainingSample, sample_training_rows
from lagwise.models.automatic.series_selection import (
    compute_sample_ranks,
    compute_sample_series_count,
    find_count_series,
    select_lowest_ranks,
)
from lagwise.models.automatic.series_state import SeriesState
from lagwise.models.automatic.structure import ModelStructure
from lagwise.models.common.batches import SeriesBatch
from lagwise.models.common.checkpoints import CHECKPOINT_COUNT, CheckpointStatistics
from lagwise.models.common.cohorts import BatchRange, group_cohorts
from lagwise.models.common.local_regression import LocalRegression
from lagwise.models.common.pooling import Pooling, fit_pooling
from lagwise.numerics.arrays import Array
from lagwise.numerics.hashing import hash_to_uniform
from lagwise.numerics.threads import map_in_threads

FIT_CELL_COUNT = 1_200_000  # Series × periods × checkpoints in a batch. Smaller batches make threads wait for the GIL.
BATCH_GRAM_SIZE = 8_000_000  # Entries in a batch's Gram matrices.


def split_cohort(structure: ModelStructure, cohort: BatchRange, checkpoint_count: int) -> list[BatchRange]:
    """Return `cohort` in batches that fit in the processor's caches."""
    gram_size = checkpoint_count * (structure.design.column_count + 30) ** 2
    cell_count = cohort.length + 4 * structure.horizon
    return cohort.split_series(min(FIT_CELL_COUNT // checkpoint_count // cell_count, BATCH_GRAM_SIZE // gram_size))


def make_regression(structure: ModelStructure, batch: SeriesBatch) -> LocalRegression:
    """Return the local regression of `batch`, with its own holiday calendar."""
    return LocalRegression(structure=structure.select_calendar(batch.calendar_code), batch=batch)


def fit_batch(structure: ModelStructure, pooling: Pooling, batch: SeriesBatch) -> tuple[AdjustedHistory, Array]:
    """Return a batch's adjusted history and its coefficients [series, 1, columns], without earlier checkpoints."""
    regression = make_regression(structure, batch)
    coefficients = pooling.solve_final(regression)
    return AdjustedHistory.from_regression(structure, regression, coefficients, [regression.day_count]), coefficients


def fit_series_state(panel: Panel, structure: ModelStructure, pooling: Pooling, batch_range: BatchRange) -> SeriesState:
    """Return the state of the series of `batch_range`, given what all series share."""
    return SeriesState.from_history(*fit_batch(structure, pooling, load_batch(panel, batch_range, structure)))


@dataclass(frozen=True, kw_only=True)
class SampleFit:
    """The results of the local regression on the series of the training sample."""

    pooling: Pooling
    information_matrix: Array
    states: list[SeriesState]
    sample: TrainingSample


class Trainer:
    """Fits an automatic model to a panel, which it splits into the batches of the training sample and the others."""

    def __init__(
        self, panel: Panel, structure: ModelStructure, progress: Callable[[int, int], None] | None = None
    ) -> None:
        self.panel = panel
        self.structure = structure
        self.progress = progress
        self.completed_counter = count(1)
        self.is_count = find_count_series(panel, structure)
        series_count = compute_sample_series_count(structure)
        self.is_sampled = select_lowest_ranks(compute_sample_ranks(panel), self.is_count, series_count)
        self.sample_ranges: list[BatchRange] = []
        self.other_ranges: list[BatchRange] = []
        hashes = hash_to_uniform(panel.id_hashes)
        for cohort in group_cohorts(panel).values():
            is_sampled = self.is_sampled[cohort.series]
            sampled = cohort.series[is_sampled]
            # Ordered by hash, so that floating-point sums do not depend on how the ids sort.
            sampled = sampled[hashes[sampled].argsort()]
            self.sample_ranges += split_cohort(structure, replace(cohort, series=sampled), CHECKPOINT_COUNT + 1)
            self.other_ranges += split_cohort(structure, replace(cohort, series=cohort.series[~is_sampled]), 1)

    def fit(self) -> tuple[GlobalParameters, list[SeriesState]]:
        """Fit the shared parameters to the sample, and then each other series in one pass."""
        sample_fit = self.fit_sample(SAMPLE_ROW_COUNT)
        residual_models = {}

        def fit_residual_models() -> None:
            for distribution_type in DISTRIBUTIONS:
                model = _fit_residual_model(self.structure, sample_fit.sample, distribution_type)
                residual_models[distribution_type.name] = model

        # The pooled stages do not depend on the other series, so they are fitted concurrently.
        tasks: list[Callable[[], SeriesState | None]] = [fit_residual_models]
        fit_state = partial(fit_series_state, self.panel, self.structure, sample_fit.pooling)
        tasks += [partial(fit_state, batch_range) for batch_range in self.other_ranges]
        other_states = filter(None, map_in_threads(call, tasks, self._report_progress))
        end_period = int(self.panel.last_periods.max()) + 1
        parameters = GlobalParameters(
            structure=self.structure,
            pooling=sample_fit.pooling,
            feature_names=sample_fit.sample.features.names,
            residual_models=residual_models,
            information_matrix=sample_fit.information_matrix,
            local_end_period=end_period,
        )
        return parameters, [*sample_fit.states, *other_states]

    def fit_sample(self, row_count: int) -> SampleFit:
        """Fit the local regression to the sampled series, and draw about `row_count` rows for each distribution."""
        structure = self.structure
        series_counts = np.bincount(self.is_count[self.is_sampled], minlength=2).clip(1)
        max_row_counts = row_count / series_counts[self.is_count.astype(int)]

        def compute_statistics(batch_range: BatchRange) -> CheckpointStatistics:
            batch = load_batch(self.panel, batch_range, structure)
            return CheckpointStatistics.from_regression(make_regression(structure, batch))

        batches = map_in_threads(compute_statistics, self.sample_ranges, self._report_progress)
        pooling = fit_pooling(structure, batches)
        information_matrix = np.zeros((0, 0))
        if structure.design.terms:
            grams = [statistics.cumulative.xx[:, -1].mean(0, float) for statistics in batches]
            information_matrix = np.average(grams, 0, [len(statistics.series_weights) for statistics in batches])

        def solve_and_sample(statistics: CheckpointStatistics) -> tuple[SeriesState, TrainingSample]:
            regression = statistics.regression
            series = regression.batch.series
            coefficients = pooling.solve_checkpoints(statistics)
            history = AdjustedHistory.from_regression(structure, regression, coefficients, statistics.checkpoint_days)
            sample = sample_training_rows(history, self.panel.id_hashes[series], max_row_counts[series])
            return SeriesState.from_history(history, coefficients), sample

        results = map_in_threads(solve_and_sample, batches, self._report_progress)
        return SampleFit(
            pooling=pooling,
            information_matrix=information_matrix,
            states=[state for state, _ in results],
            sample=TrainingSample.concatenate_rows([sample for _, sample in results]),
        )

    def _report_progress(self) -> None:
        if self.progress:
            self.progress(next(self.completed_counter), 2 * len(self.sample_ranges) + len(self.other_ranges) + 1)


def _fit_residual_model(
    structure: ModelStructure, full_sample: TrainingSample, distribution_type: type[Distribution]
) -> ResidualModel:
    sample = full_sample.select_training_rows(distribution_type.is_count)
    regression, correction = fit_residual_regression(
        sample.make_problem(distribution_type.is_robust),
        distribution_type.make_prior_weights(structure, sample.features),
        count_horizon_buckets(structure.horizon),
    )
    error_model = distribution_type.fit_error_model(structure, sample, correction)
    return ResidualModel(regression=regression, error_model=error_model, row_count=len(sample.y))

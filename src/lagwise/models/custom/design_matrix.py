"""The rows and columns of a custom model's regressions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lagwise.data.panel import Panel
from lagwise.data.time_grid import TimeGrid
from lagwise.exceptions import Argument, DataError, ParameterError, format_values
from lagwise.models.common.batches import SeriesBatch, compute_imputed_mask
from lagwise.models.common.closures import Closures
from lagwise.models.common.cohorts import BatchRange, make_batch_ranges
from lagwise.models.common.local_regression import LocalStructure
from lagwise.models.common.transforms import TargetTransform
from lagwise.models.custom.decomposition import BatchDecomposition, decompose_batches, select_decomposition_structure
from lagwise.models.preprocessing.adjustments import Adjustments
from lagwise.models.preprocessing.returns import detect_signed_series
from lagwise.numerics.arrays import Array, collapse_equal_rows, fill_nan, forward_fill
from lagwise.numerics.hashing import hash_to_uniform
from lagwise.numerics.threads import map_in_threads
from lagwise.terms.base import Term, select_columns
from lagwise.terms.decomposition import Decomposition
from lagwise.terms.rows import History, Rows

MAX_ROW_COUNT = 200_000  # In one step's regression. A larger history is sampled by a hash of the id and the period.


def load_raw_batch(panel: Panel, batch_range: BatchRange) -> SeriesBatch:
    """Return the batch with the target and the covariates in their original units."""
    series = batch_range.series
    y, *grids = batch_range.read_grids(panel, [panel.y, *panel.covariates.values()])
    covariates = dict(zip(panel.covariates, grids, strict=True))
    numeric = {name: grid for name, grid in covariates.items() if name not in panel.categories}
    ones = np.ones(len(y))
    return SeriesBatch(
        series=series,
        labels=panel.label_array[series],
        start=batch_range.start,
        origin=panel.last_periods[series] - batch_range.start,
        z=y.astype(np.float64),
        covariates={
            name: collapse_equal_rows(forward_fill(grid.astype(np.float64)) if name in numeric else fill_nan(grid, -1))
            for name, grid in covariates.items()
        },
        covariate_means={},
        covariate_ranges={},
        transform=TargetTransform(
            magnitude=ones, power=ones, is_signed=detect_signed_series(y), is_count=ones == 0, max_value=ones
        ),
        closures=Closures.make_empty(len(y)),
        adjustments=Adjustments.make_empty(len(y)),
        group_labels=panel.group_labels[series],
        imputed_mask=compute_imputed_mask(y, list(numeric.values())),
    )


@dataclass(frozen=True, kw_only=True)
class TermColumns:
    """The columns of some terms at some origins."""

    names: tuple[str, ...]
    causes: tuple[str, ...]
    values: Array  # [columns, steps, origins]


@dataclass(frozen=True, kw_only=True)
class TermEvaluator:
    """Evaluates a custom model's terms on one batch."""

    time_grid: TimeGrid
    terms: Sequence[Term]
    batch: SeriesBatch
    decomposition: BatchDecomposition | None
    names: tuple[str, ...] | None  # The columns to return, in this order; None for all.

    def compute_columns(self, series: Array, origin: Array, step: Array) -> TermColumns:
        """Return the columns at the `origin` columns of the batch rows `series`, for `step` [steps, origins]."""
        target = origin + step
        rows = Rows(
            time_grid=self.time_grid,
            period=self.batch.start + target,
            step=step,
            past=History(grid=self.batch.z, series=series, end=origin),
            grids=self.batch.covariates,
            select_cells=lambda grid: grid[series % len(grid), target],
            labels=self.batch.labels[series],
            decomposed=self.decomposition.get_components(series, origin, target) if self.decomposition else {},
        )
        columns, causes = self._evaluate_terms(rows)
        names = self.names or tuple(columns)
        matrix = np.empty((len(names), *target.shape))
        for row, name, values in zip(matrix, names, select_columns(columns, names), strict=True):
            try:
                row[...] = values
            except ValueError, TypeError:
                raise ParameterError(
                    f"The column {name!r} must be numbers that broadcast to the shape of rows.period.",
                    parameter="terms",
                    value=name,
                ) from None
        return TermColumns(names=names, causes=tuple(causes[name] for name in names), values=matrix)

    def _evaluate_terms(self, rows: Rows) -> tuple[dict[str, Array], dict[str, str]]:
        """Return the values and the cause of each column, by name."""
        columns: dict[str, Array] = {}
        causes: dict[str, str] = {}
        for term in self.terms:
            result = term.columns(rows)
            if not isinstance(result, dict):
                raise ParameterError(
                    f"{term!r} must return a dict of named arrays from `columns`.", parameter="terms", value=term
                )
            if duplicates := sorted(columns.keys() & result.keys()):
                raise ParameterError(
                    t"{Argument('terms')} produces the columns {format_values(duplicates)} twice. "
                    t"Remove the duplicate terms.",
                    value=duplicates[0],
                )
            columns |= result
            causes |= zip(result, term.get_column_causes(list(result)), strict=True)
        return columns, causes


@dataclass(frozen=True, kw_only=True)
class StepMatrix:
    """The regression of one step, with the series and the target period of each row."""

    names: tuple[str, ...]
    causes: tuple[str, ...]
    x: Array
    y: Array
    series: Array
    period: Array


class TrainingData:
    """A panel under some prepared terms, from which the matrix of each step is built.

    A fitted model passes its `names` and `decomposition_structure`, so that another history gives the same columns.
    """

    def __init__(
        self,
        panel: Panel,
        terms: tuple[Term, ...],
        horizon: int,
        *,
        names: tuple[str, ...] | None = None,
        decomposition_structure: LocalStructure | None = None,
        ranges: list[BatchRange] | None = None,
    ) -> None:
        self.panel = panel
        self.terms = terms
        self.horizon = horizon
        batches = map_in_threads(lambda item: load_raw_batch(panel, item), ranges or make_batch_ranges(panel))
        term = next((term for term in terms if isinstance(term, Decomposition)), None)
        if term and not decomposition_structure:
            decomposition_structure = select_decomposition_structure(panel, term, batches[0], horizon)
        self.decomposition_structure = decomposition_structure
        decompositions: Sequence[BatchDecomposition | None] = (
            decompose_batches(decomposition_structure, batches) if decomposition_structure else [None] * len(batches)
        )
        self.evaluators = [
            TermEvaluator(time_grid=panel.time_grid, terms=terms, batch=batch, decomposition=item, names=names)
            for batch, item in zip(batches, decompositions, strict=True)
        ]
        self._origins = [self._sample_origins(batch) for batch in batches]

    def _sample_origins(self, batch: SeriesBatch) -> tuple[Array, Array]:
        series, origin = np.nonzero(batch.z == batch.z)
        fraction = MAX_ROW_COUNT / len(self.panel.y)
        if fraction >= 1:
            return series, origin
        is_sampled = hash_to_uniform(self.panel.id_hashes[batch.series[series]], batch.start + origin) < fraction
        return series[is_sampled], origin[is_sampled]

    def build_matrix(self, step: int) -> StepMatrix:
        """Return every row whose columns, and whose target `step` periods ahead, are all present."""
        origins = zip(self.evaluators, self._origins, strict=True)
        parts = list(filter(None, (_build_batch_matrix(evaluator, *cells, step) for evaluator, cells in origins)))
        row_count = sum(len(part.y) for part in parts)
        if row_count < 2 or row_count <= len(parts[0].names):
            raise DataError(
                f"Only {row_count} rows of the history have a target {step} periods ahead and a value in every column. "
                "Pass a longer history, or use fewer columns, shorter lags or a shorter horizon.",
                parameter="df",
                value=row_count,
            )
        return StepMatrix(
            names=parts[0].names,
            causes=parts[0].causes,
            x=np.concatenate([part.x for part in parts]),
            y=np.concatenate([part.y for part in parts]),
            series=np.concatenate([part.series for part in parts]),
            period=np.concatenate([part.period for part in parts]),
        )


def _build_batch_matrix(evaluator: TermEvaluator, series: Array, origin: Array, step: int) -> StepMatrix | None:
    batch = evaluator.batch
    has_target = origin + step <= batch.origin[series]
    series = series[has_target]
    origin = origin[has_target]
    if not len(series):
        return None
    columns = evaluator.compute_columns(series, origin, np.full((1, len(series)), step))
    x = columns.values[:, 0]
    if (is_infinite := np.isinf(x).any(1)).any():
        name = columns.names[is_infinite.argmax()]
        raise ParameterError(f"The column {name!r} has infinite values.", parameter="terms", value=name)
    y = batch.z[series, origin + step]
    is_complete = ~np.isnan(x).any(0) & ~np.isnan(y)
    if batch.imputed_mask is not None:
        is_complete &= ~batch.imputed_mask[series, origin + step]
    return StepMatrix(
        names=columns.names,
        causes=columns.causes,
        x=x[:, is_complete].T,
        y=y[is_complete],
        series=batch.series[series[is_complete]],
        period=batch.start + origin[is_complete] + step,
    )

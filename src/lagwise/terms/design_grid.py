"""A design's effects and Gram matrices on a grid of series and whole days.

Rows have the shape [series, slots, days], where a slot is the index of a period within its day. A column that varies
through the day is an amplitude times a daily harmonic. Only the amplitudes are materialized, most of them once per day
and once for all series.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from lagwise.data.time_grid import TimeGrid
from lagwise.numerics.arrays import Array, multiply_stack
from lagwise.numerics.bases import make_fourier_basis
from lagwise.numerics.factored_gram import Groups, compute_shared_gram, expand_slot_products
from lagwise.terms.base import Term, select_columns
from lagwise.terms.calendar import ByTimeOfDay
from lagwise.terms.design import Design
from lagwise.terms.rows import Rows


def reshape_by_slot(grid: Array, periods_per_day: int) -> Array:
    """Return `grid` [series, time] as [series, slots, days]."""
    return grid.reshape(len(grid), -1, periods_per_day).transpose(0, 2, 1)


def make_grid_rows(time_grid: TimeGrid, start: int, length: int, grids: Mapping[str, Array], labels: Array) -> Rows:
    """Return the rows [series, slots, days] for a range of whole days.

    Args:
        time_grid: The time grid of the periods.
        start: The first period. It must start a day.
        length: The number of periods. It must be a whole number of days.
        grids: Each covariate as [series or 1, time], ending at the last period of the range.
        labels: Each series' id as text.
    """
    period = reshape_by_slot(np.arange(start, start + length)[None], time_grid.periods_per_day)
    return Rows(
        time_grid=time_grid,
        period=period,
        grids=grids,
        select_cells=lambda grid: reshape_by_slot(grid[:, -length:], time_grid.periods_per_day),
        labels=labels[:, None, None],
        day_period=period[:, :1],
    )


class _FactoredColumns(NamedTuple):
    """The products of each amplitude with each of the first `function_count` functions of the daily basis."""

    amplitudes: Array  # [series or 1, slots or 1, amplitudes, days]
    function_count: int

    @property
    def is_shared(self) -> bool:
        """Whether the amplitudes are the same in every series and every slot."""
        return self.amplitudes.shape[:2] == (1, 1)


class _Contribution(NamedTuple):
    """One term's part of the effect of `cause`."""

    cause: str
    amplitudes: Array  # [series or 1, slots or 1, amplitudes, days]
    coefficients: Array  # [series, versions, columns]


class DesignGrid:
    """The columns of `design` on `rows` from `make_grid_rows`. Each term's amplitudes are computed on first use."""

    def __init__(self, design: Design, rows: Rows) -> None:
        self.design = design
        self.rows = rows
        _, self.periods_per_day, self.day_count = rows.period.shape
        max_order = max((term.order for term in design.terms if isinstance(term, ByTimeOfDay)), default=0)
        harmonics = make_fourier_basis(np.arange(self.periods_per_day) / self.periods_per_day, max_order)
        self._basis = np.array([np.ones(self.periods_per_day), *harmonics])  # [functions, slots]
        self._amplitude_cache: dict[tuple[Term, tuple[str, ...]], Array] = {}

    def get_amplitudes(self, term: Term, names: tuple[str, ...]) -> Array:
        """Return the float32 amplitudes [series or 1, slots or 1, amplitudes, days] of `term`.

        They are in the order of `names`, the term's entry in `Design.names`. The order in which the term computes its
        columns therefore cannot change a saved model's forecasts.

        Raises:
            ModelFileError: `term` does not compute one of `names`.
        """
        key = (term, names)
        if key not in self._amplitude_cache:
            self._amplitude_cache[key] = self._compute_amplitudes(term, names)
        return self._amplitude_cache[key]

    def _compute_amplitudes(self, term: Term, names: tuple[str, ...]) -> Array:
        # The product with the constant function comes first in each group, and keeps the inner column's name.
        amplitude_term, function_count = _factorize_term(term)
        columns = select_columns(amplitude_term.columns(self.rows), names[::function_count])
        series_count, slot_count, _ = np.broadcast_shapes((1, 1, 1), *{np.shape(column) for column in columns})
        amplitudes = np.empty((series_count, slot_count, len(columns), self.day_count), np.float32)
        for i, column in enumerate(columns):
            amplitudes[:, :, i] = column
        return amplitudes

    def compute_effects(self, coefficients: Array, causes: Collection[str]) -> dict[str, Array]:
        """Return the effect [series, versions, time] of each of `causes` that the design has.

        `coefficients` is [series, versions, columns].
        """
        return self._sum_contributions(self._generate_contributions(coefficients, causes), coefficients.shape[:2])

    def compute_total_effect(self, coefficients: Array, causes: Collection[str]) -> Array:
        """Return the sum [series, versions, time] of the effects that `compute_effects` returns."""
        contributions = [item._replace(cause="total") for item in self._generate_contributions(coefficients, causes)]
        if not contributions:
            return np.zeros((*coefficients.shape[:2], self.periods_per_day * self.day_count), np.float32)
        return self._sum_contributions(contributions, coefficients.shape[:2])["total"]

    def _generate_contributions(self, coefficients: Array, causes: Collection[str]) -> Iterator[_Contribution]:
        """Yield each term's contributions to `causes`. What holidays change in any term has the cause "holidays"."""
        for term, names, columns in zip(self.design.terms, self.design.names, self.design.slices, strict=True):
            baseline_term = term.remove_holidays()
            if term.cause in causes:
                amplitudes = self.get_amplitudes(baseline_term, names)
                yield _Contribution(cause=term.cause, amplitudes=amplitudes, coefficients=coefficients[..., columns])
            if "holidays" in causes and baseline_term != term:
                amplitudes = self.get_amplitudes(term, names) - self.get_amplitudes(baseline_term, names)
                yield _Contribution(cause="holidays", amplitudes=amplitudes, coefficients=coefficients[..., columns])

    def _sum_contributions(self, contributions: Iterable[_Contribution], shape: tuple[int, ...]) -> dict[str, Array]:
        """Return each cause's effect [series, versions, time], where `shape` is (series, versions)."""
        groups: dict[tuple[str, tuple[int, ...]], list[_Contribution]] = defaultdict(list)
        for contribution in contributions:
            groups[contribution.cause, contribution.amplitudes.shape[:2]].append(contribution)
        totals: dict[str, Array] = {}
        for (cause, (series_count, _)), group in groups.items():
            # One product of concatenated amplitudes is faster than many, unless they are larger than the products.
            should_concatenate = series_count == 1 or shape[1] > 1
            for batch in [group] if should_concatenate else [[contribution] for contribution in group]:
                effect = self._compute_batch_effect(batch)
                totals[cause] = np.add(totals[cause], effect, out=effect) if cause in totals else effect
        return {cause: total.transpose(0, 2, 3, 1).reshape(*shape, -1) for cause, total in totals.items()}

    def _compute_batch_effect(self, batch: Sequence[_Contribution]) -> Array:
        """Return the summed effect [series, slots, versions, days] of `batch`, by one matrix product."""
        term_coefficients = [self._compute_slot_coefficients(item) for item in batch]
        slot_coefficients = np.concatenate(term_coefficients, 3, dtype=np.float32)
        amplitudes = _concatenate_amplitudes([item.amplitudes for item in batch])
        return multiply_stack(np.ascontiguousarray(slot_coefficients), amplitudes)

    def _compute_slot_coefficients(self, contribution: _Contribution) -> Array:
        """Return each amplitude's coefficient at each slot, as [series, slots, versions, amplitudes]."""
        series_count, version_count, column_count = contribution.coefficients.shape
        function_count = column_count // contribution.amplitudes.shape[2]
        coefficients = contribution.coefficients.reshape(series_count, version_count, -1, function_count)
        return multiply_stack(coefficients, self._basis[:function_count]).transpose(0, 3, 1, 2)

    def compute_moments(self, weighted_target: Array, trend: Array, boundaries: list[int]) -> Array:
        """Return X'Wy [series, segments, columns], where X is the columns of `trend` followed by the design's.

        Args:
            weighted_target: Wy [series, time], with no NaN.
            trend: The trend's basis [columns, days].
            boundaries: Ascending day indices. Each consecutive pair delimits a segment.
        """
        target = np.ascontiguousarray(reshape_by_slot(weighted_target, self.periods_per_day))
        segments = _make_segments(boundaries)
        groups = groupby(self._get_blocks(trend), lambda block: (block.amplitudes.shape[:2], block.function_count))
        moments = []
        for ((series_count, _), function_count), group in groups:
            group_amplitudes = [block.amplitudes for block in group]
            for amplitudes in [_concatenate_amplitudes(group_amplitudes)] if series_count == 1 else group_amplitudes:
                slot_moments = _compute_slot_moments(amplitudes, target, segments)
                column_moments = multiply_stack(slot_moments.mT, self._basis[:function_count].T)
                moments.append(column_moments.reshape(*slot_moments.shape[:2], -1))
        return np.concatenate(moments, -1)

    def compute_gram(self, cell_weights: Array, day_weights: Array, trend: Array, boundaries: list[int]) -> Array:
        """Return X'WX [series or 1, segments, columns, columns], for the X of `compute_moments`.

        Args:
            cell_weights: A mask or weights [series, time].
            day_weights: [days]. W is its product with `cell_weights`.
            trend: The trend's basis [columns, days].
            boundaries: Ascending day indices. Each consecutive pair delimits a segment.
        """
        blocks = self._get_blocks(trend)
        segments = _make_segments(boundaries)
        distinct_rows, weight_indices = _find_distinct_rows(cell_weights)
        distinct_weights = reshape_by_slot(cell_weights[distinct_rows], self.periods_per_day)
        weights = np.multiply(distinct_weights, day_weights, dtype=np.float32, order="C")
        if len(distinct_rows) == 1 and all(len(block.amplitudes) == 1 for block in blocks):
            weight_indices = weight_indices[:1]  # All series have the same Gram matrix.
        shared_count = next((i for i, block in enumerate(blocks) if not block.is_shared), len(blocks))
        shared_amplitudes = np.concatenate([block.amplitudes for block in blocks[:shared_count]], 2)
        shared_groups = _get_groups(blocks[:shared_count])
        shared_gram = compute_shared_gram(shared_amplitudes[0, 0], self._basis, shared_groups, weights, segments)
        if shared_count == len(blocks):
            return shared_gram[weight_indices]
        root_weights = np.sqrt(weights)[weight_indices, :, None]
        varying_gram, cross_products = self._compute_varying_products(
            blocks[shared_count:], root_weights, shared_amplitudes, shared_groups, segments
        )
        return _assemble_symmetric(shared_gram[weight_indices], cross_products, varying_gram)

    def _compute_varying_products(
        self,
        blocks: Sequence[_FactoredColumns],
        root_weights: Array,
        shared_amplitudes: Array,
        shared_groups: Groups,
        segments: Sequence[slice],
    ) -> tuple[Array, Array]:
        """Return V'WV and V'WS as [series, segments, ...], for the columns V of `blocks` and the shared columns S.

        `root_weights` is the square root of W, as [series, slots, 1, days].
        """
        groups = _get_groups(blocks)
        stops = np.cumsum([block.amplitudes.shape[2] for block in blocks])
        weighted = np.empty((len(root_weights), self.periods_per_day, stops[-1], self.day_count), np.float32)
        for (amplitudes, _), stop in zip(blocks, stops, strict=True):
            np.multiply(amplitudes, root_weights, out=weighted[:, :, stop - amplitudes.shape[2] : stop])

        def multiply_weighted(amplitudes: Array, amplitude_groups: Groups) -> Array:
            slot_products = [multiply_stack(weighted[..., days], amplitudes[..., days].mT) for days in segments]
            return expand_slot_products(np.stack(slot_products, 1), self._basis, groups, amplitude_groups)

        gram = multiply_weighted(weighted, groups)
        weighted *= root_weights  # The shared amplitudes are unweighted, so this factor needs the full weight.
        return gram, multiply_weighted(shared_amplitudes, shared_groups)

    def _get_blocks(self, trend: Array) -> list[_FactoredColumns]:
        """Return the factored columns of `trend` [columns, days], followed by those of each term."""
        blocks = [_FactoredColumns(amplitudes=trend.astype(np.float32)[None, None], function_count=1)]
        for term, names in zip(self.design.terms, self.design.names, strict=True):
            _, function_count = _factorize_term(term)
            blocks.append(_FactoredColumns(amplitudes=self.get_amplitudes(term, names), function_count=function_count))
        return blocks


def _factorize_term(term: Term) -> tuple[Term, int]:
    """Return the term whose columns are the amplitudes of `term`, and the number of daily functions per amplitude."""
    return (term.term, term.function_count) if isinstance(term, ByTimeOfDay) else (term, 1)


def _make_segments(boundaries: Sequence[int]) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(boundaries)]


def _concatenate_amplitudes(amplitudes: Sequence[Array]) -> Array:
    """Concatenate along the amplitude axis, without copying a single array."""
    return np.concatenate(amplitudes, 2) if len(amplitudes) > 1 else amplitudes[0]


def _compute_slot_moments(amplitudes: Array, target: Array, segments: Sequence[slice]) -> Array:
    """Return the sums [series, segments, slots, amplitudes] of `amplitudes` times `target` [series, slots, days]."""
    if amplitudes.shape[:2] == (1, 1):
        return np.stack([multiply_stack(target[..., days], amplitudes[0, 0, :, days].T) for days in segments], 1)
    return np.stack([(amplitudes[..., days] @ target[..., days, None])[..., 0] for days in segments], 1)


def _get_groups(blocks: Sequence[_FactoredColumns]) -> Groups:
    """Return `(amplitude_count, function_count)` for each run of `blocks` with equal `function_count`."""
    runs = groupby(blocks, key=lambda block: block.function_count)
    return [(sum(block.amplitudes.shape[2] for block in run), function_count) for function_count, run in runs]


def _assemble_symmetric(upper_left: Array, lower_left: Array, lower_right: Array) -> Array:
    """Return the float32 stack of symmetric matrices that has these three blocks."""
    split = upper_left.shape[-1]
    size = split + lower_right.shape[-1]
    matrices = np.empty((*lower_right.shape[:-2], size, size), np.float32)
    matrices[..., :split, :split] = upper_left
    matrices[..., split:, split:] = lower_right
    matrices[..., split:, :split] = lower_left
    matrices[..., :split, split:] = lower_left.mT
    return matrices


def _find_distinct_rows(values: Array) -> tuple[Array, Array]:
    """Return the first index of each distinct row of `values`, and each row's index into that result."""
    rows = np.packbits(values, axis=1) if values.dtype == bool else values
    index_by_row: dict[bytes, int] = {}
    inverse = np.array([index_by_row.setdefault(row.tobytes(), len(index_by_row)) for row in rows])
    return np.unique(inverse, return_index=True)[1], inverse

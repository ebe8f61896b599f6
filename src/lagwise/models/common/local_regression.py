"""The local regression: each series' calendar and covariate effects, fitted beside a piecewise-linear trend."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lagwise.data.time_grid import TimeGrid
from lagwise.models.common.batches import SeriesBatch
from lagwise.models.common.encodings import CovariateEncoding
from lagwise.models.common.season_terms import MIN_YEARLY_DAYS
from lagwise.numerics.arrays import Array, fill_nan, nan_mean
from lagwise.numerics.bases import make_hat_basis
from lagwise.numerics.filters import estimate_linear_slope
from lagwise.numerics.gram import NormalEquations
from lagwise.terms.design import Design
from lagwise.terms.design_grid import DesignGrid, make_grid_rows

HALF_LIFE_COUNT = 1.5  # The number of half-lives of the row weights in the length of the history.
# The days between the trend's knots (periods, in coarser data), and the penalty per period on its change between
# them. Sub-daily data can identify a trend that follows the level closely.
TREND_SETTINGS = {"subdaily": (7, 0.01), "daily": (42, 0.1), "daily_with_yearly": (120, 0.1), "coarser": (26, 0.1)}
MAX_KNOT_COUNT = 60


@dataclass(frozen=True, kw_only=True)
class LocalStructure:
    """The specification of the local regression."""

    time_grid: TimeGrid
    horizon: int
    design: Design
    encodings: tuple[CovariateEncoding, ...] = ()  # Of the known covariates.
    signs: tuple[tuple[str, int], ...] = ()  # The covariates whose effect has a fixed sign.

    @property
    def column_signs(self) -> Array:
        """The sign that each coefficient must have, or zero."""
        orientations = {encoding.name: np.sign(encoding.scale) for encoding in self.encodings}
        signs = dict(self.signs)
        return self.expand_to_columns([signs.get(t.cause, 0) * orientations.get(t.cause, 1) for t in self.design.terms])

    @property
    def column_causes(self) -> Array:
        """The cause of each coefficient."""
        return self.expand_to_columns([term.cause for term in self.design.terms]).astype(str)

    @property
    def seasonal_causes(self) -> list[str]:
        """The seasons, which the residual regression may reweight."""
        return [cause for cause in self.design.causes if cause not in self.external_causes]

    @property
    def external_causes(self) -> list[str]:
        """The holidays and covariates. Their effects enter once, and are hidden from the residual regression."""
        return ["holidays", *(encoding.name for encoding in self.encodings)]

    def expand_to_columns(self, term_values: Sequence[object] | Array) -> Array:
        """Return each term's item of `term_values` once for each of its columns."""
        return np.repeat(np.asarray(term_values), [len(names) for names in self.design.names])

    def make_design_grid(self, start: int, length: int, covariates: dict[str, Array], labels: Array) -> DesignGrid:
        """Return the design on `length` periods from `start`, both in whole days."""
        return DesignGrid(self.design, make_grid_rows(self.time_grid, start, length, covariates, labels))


def subtract_effects(values: Array, effects: Iterable[Array]) -> Array:
    """Return `values` [..., time] minus each of `effects`, which may extend past the end of `values`."""
    for effect in effects:
        values = values - effect[..., : values.shape[-1]]
    return values


@dataclass(frozen=True)
class LocalRegression:
    """The regression of each series of a batch. The trend is fitted, but forecasting it is left to later stages."""

    structure: LocalStructure
    batch: SeriesBatch

    @cached_property
    def design_grid(self) -> DesignGrid:
        batch = self.batch
        return self.structure.make_design_grid(batch.start, batch.z.shape[1], batch.covariates, batch.labels)

    @property
    def day_count(self) -> int:
        return self.design_grid.day_count

    @cached_property
    def trend(self) -> tuple[Array, Array]:
        """The trend's basis [knots, days], and its penalty matrix."""
        time_grid = self.structure.time_grid
        if not time_grid.periods_per_week:
            kind = "coarser"
        elif time_grid.periods_per_day > 1:
            kind = "subdaily"
        else:
            kind = "daily_with_yearly" if self.day_count * 7 / time_grid.periods_per_week > MIN_YEARLY_DAYS else "daily"
        spacing, stiffness = TREND_SETTINGS[kind]
        knot_count = min(max(self.day_count // spacing + 1, 2), MAX_KNOT_COUNT, self.day_count)
        identity = np.eye(knot_count)
        differences = np.diff(identity, axis=0)
        penalty = 1e-3 * identity + stiffness * spacing * time_grid.periods_per_day * differences.T @ differences
        return make_hat_basis(np.arange(self.day_count), np.linspace(0, self.day_count - 1, knot_count)), penalty

    @cached_property
    def day_weights(self) -> Array:
        ages = np.arange(self.day_count - 1, -1, -1)
        return (0.5 ** (HALF_LIFE_COUNT * ages / self.day_count)).astype(np.float32)

    @cached_property
    def target(self) -> Array:
        """The centered z. An exact line is removed, or the trend's penalty would move it into the seasons."""
        batch = self.batch
        z = batch.z if batch.imputed_mask is None else np.where(batch.imputed_mask, np.nan, batch.z)
        z = z if batch.holiday_free_mask is None else np.where(batch.holiday_free_mask, np.nan, z)
        if (slope := estimate_linear_slope(z)).any():
            z = z - slope[:, None] * np.arange(z.shape[1], dtype=np.float32)
        return z - fill_nan(nan_mean(z))[:, None]

    @cached_property
    def sample_weights(self) -> Array:
        """[series, time]: whether each value is used or, if rows have weights, its weight."""
        is_present = ~np.isnan(self.target)
        return is_present if self.batch.weights is None else is_present * fill_nan(self.batch.weights)

    @cached_property
    def cell_weights(self) -> Array:
        return np.repeat(self.day_weights, self.design_grid.periods_per_day) * self.sample_weights

    def compute_external_effect(self, coefficients: Array) -> Array:
        """Return the effect [series, versions, time] of the holidays and covariates under `coefficients`."""
        effect = self.design_grid.compute_total_effect(coefficients, self.structure.external_causes)
        if (mask := self.batch.holiday_free_mask) is not None:
            effect -= self.design_grid.compute_total_effect(coefficients, ["holidays"]) * mask[:, None]
        return effect

    def compute_segment_equations(self, end_days: Sequence[int]) -> NormalEquations:
        """Return the equations of each segment of days up to one of `end_days`. The trend's columns are first."""
        boundaries = [0, *end_days]
        xx = self.design_grid.compute_gram(self.sample_weights, self.day_weights, self.trend[0], boundaries)
        xy = self.design_grid.compute_moments(fill_nan(self.target) * self.cell_weights, self.trend[0], boundaries)
        return NormalEquations(xx=xx, xy=xy)

    def accumulate_equations(self, segments: NormalEquations) -> NormalEquations:
        """Return the equations of all days up to each segment's end, without the trend. `segments` is overwritten."""
        for index in range(1, segments.xx.shape[1]):
            segments.xx[:, index] += segments.xx[:, index - 1]
        return NormalEquations(xx=segments.xx, xy=segments.xy.cumsum(1)).eliminate_leading(self.trend[1])

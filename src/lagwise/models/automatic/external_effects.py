"""The future effects of holidays and covariates. Outside a covariate's observed range its effect continues linearly."""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from lagwise.models.automatic.structure import ModelStructure
from lagwise.models.common.batches import SeriesBatch
from lagwise.numerics.arrays import Array, fill_nan

SECANT_FRACTION = 0.5  # The slope outside a range is measured over at most this fraction of it.
SLOPE_UNCERTAINTY = 0.35  # The mean absolute error of an extrapolated effect, as a fraction of it.


@dataclass(frozen=True, kw_only=True)
class ExternalEffects:
    """Effects on z by cause, as [steps, series]."""

    inside: dict[str, Array]  # With each covariate clipped to its observed range.
    outside: dict[str, Array]  # What a line in z adds beyond that range. Only covariates that leave it have a key.

    def compute_extrapolation_error(self, signed_names: Container[str]) -> Array:
        """Return the error of z outside the ranges. `signed_names` add none, so that their effect stays monotonic."""
        squares = (effect**2 * (name not in signed_names) for name, effect in self.outside.items())
        return np.asarray(SLOPE_UNCERTAINTY * np.sqrt(sum(squares)))

    def compute_components(self, other_components: Array, power: Array) -> dict[str, Array]:
        """Return the effects, with an increase outside the range reduced so that it is linear in y, and not in z."""
        components = dict(self.inside)
        base = (1 + power * (other_components + sum(self.inside.values()))).clip(1e-6)
        for cause, effect in self.outside.items():
            linear = base * ((1 + effect.clip(0) / base) ** power - 1) / power
            components[cause] = components[cause] + np.minimum(linear, effect)
        return components


def compute_external_effects(
    structure: ModelStructure, tail: SeriesBatch, coefficients: Array, future: dict[str, Array], columns: Array
) -> ExternalEffects:
    """Return the effects of the holidays and of each covariate.

    Args:
        structure: The model structure.
        tail: The history before the targets.
        coefficients: [series, columns]
        future: The unencoded covariates at the targets, as [series, steps].
        columns: The targets' columns in the grid of `tail`, as [steps, series].
    """
    encoded = {
        encoding.name: encoding.encode_values(future[encoding.name], tail.covariate_means[encoding.name])
        for encoding in structure.encodings
    }
    ranges = {name: limits.T[..., None] for name, limits in tail.covariate_ranges.items()}
    clipped = encoded | {name: encoded[name].clip(*limits) for name, limits in ranges.items()}
    inside = _evaluate_effects(structure, tail, coefficients, clipped, columns, structure.external_causes)
    # The response is reflected through the end of the range, with the distances compressed to fit inside it.
    compressions = {}
    reflected = dict(clipped)
    for name, (low, high) in ranges.items():
        excess = fill_nan(encoded[name] - clipped[name])
        if excess.any():
            compressions[name] = 1 / (1 + np.abs(excess) / (SECANT_FRACTION * (high - low)))
            reflected[name] = clipped[name] - compressions[name] * excess
    mirrored = (
        _evaluate_effects(structure, tail, coefficients, reflected, columns, list(compressions)) if compressions else {}
    )
    outside = {name: (inside[name] - mirrored[name]) / compression.T for name, compression in compressions.items()}
    return ExternalEffects(inside=inside, outside=outside)


def _evaluate_effects(
    structure: ModelStructure,
    tail: SeriesBatch,
    coefficients: Array,
    encoded: dict[str, Array],
    columns: Array,
    causes: list[str],
) -> dict[str, Array]:
    """Return the effect [steps, series] of each of `causes`, given the `encoded` covariates [series, steps]."""
    periods_per_day = structure.time_grid.periods_per_day
    first = int(columns.min()) // periods_per_day * periods_per_day
    end = tail.compute_extended_length(columns, periods_per_day)
    first_input = max(min(first, int(tail.origin.min())) - structure.design.lookback, 0)
    covariates = tail.extend_covariates(encoded, columns, first_input, end)
    design_grid = structure.make_design_grid(tail.start + first, end - first, covariates, tail.labels)
    effects = {name: np.zeros(columns.shape) for name in encoded}
    series = np.arange(len(tail.series))
    for cause, effect in design_grid.compute_effects(coefficients[:, None], causes).items():
        effects[cause] = effect[series, 0, columns - first].astype(np.float64)
    if "holidays" in effects:
        mask = structure.make_holiday_free_mask(tail.adjustments, tail.start + first, end - first)
        effects["holidays"] *= True if mask is None else ~mask[series, columns - first]
    return effects

"""The choices of an automatic model, as text for its summary."""

from collections import Counter

import numpy as np

from lagwise.models.automatic.parameters import GlobalParameters
from lagwise.models.common.batches import SeriesBatch
from lagwise.models.common.encodings import CovariateEncoding
from lagwise.models.common.transforms import LOG_POWER

TRANSFORM_NAMES = {LOG_POWER: "logarithm", 1 / 3: "cube root", 0.5: "square root", 1.0: "none"}


def describe_model(parameters: GlobalParameters, stored: SeriesBatch, holidays: str) -> dict[str, str]:
    """Return the facts of the summary by heading. `stored` has all series, and `holidays` describes the calendar."""
    structure = parameters.structure
    transform = stored.transform
    transform_counts = Counter(
        "sparse counts" if is_count else TRANSFORM_NAMES[power]
        for is_count, power in zip(transform.is_count.tolist(), transform.power.tolist(), strict=True)
    )
    seasons = {cause: cause for cause in structure.seasonal_causes}
    seasons |= {season.cause: f"{season.cause} ({season.period} periods)" for season in structure.seasons}
    log_factors = np.log(parameters.pooling.penalty / structure.design.penalties)
    cause_factors = {cause: log_factors[structure.column_causes == cause] for cause in structure.design.causes}
    terms = (
        f"{cause} ({len(factors)} columns, penalty × {np.exp(factors.mean()):.2g})"
        for cause, factors in cause_factors.items()
    )
    facts = {
        "Seasons": ", ".join(seasons.values()) or "none",
        "Transform": ", ".join(f"{name} ({count:,} series)" for name, count in transform_counts.most_common()),
        "Holidays": holidays,
        "Covariates": "; ".join(map(_describe_encoding, structure.encodings)) or "none",
        "Decomposition": ", ".join(terms) or "none",
        "Lag regression": f"{sum(model.row_count for model in parameters.residual_models.values()):,} training rows",
    }
    event_counts = Counter(stored.adjustments.events.kind.tolist())
    events = ", ".join(f"{count:,} {kind}" for kind, count in event_counts.most_common()) or "none"
    facts["Events"] = events if structure.preprocessing.detect_events else "not detected"
    if len(effects := stored.adjustments.calendar_effects):
        facts["Calendar effects"] = f"{len(effects):,} in {len(set(effects.row.tolist())):,} series"
    if structure.past_covariates:
        facts["Past covariates"] = "; ".join(
            f"{covariate.name} (lags {list(covariate.lags) or 'none found'})" for covariate in structure.past_covariates
        )
    if parameters.pooling.group_indices:
        facts["Groups"] = f"{len(parameters.pooling.group_indices):,} share their effects"
    if closed_count := int(stored.closures.is_ever_closed.sum()):
        facts["Closed periods"] = f"{closed_count:,} series are always zero on some holidays or times of the week"
    return facts


def _describe_encoding(encoding: CovariateEncoding) -> str:
    if encoding.kind == "constant":
        return f"{encoding.name} (never changes, so has no effect)"

    def format_value(value: float) -> str:
        return [*map(repr, encoding.categories), "blank"][int(value)] if encoding.categories else f"{value:g}"

    reference = "each series' mean" if encoding.reference_value is None else format_value(encoding.reference_value)
    closing = f", closed at {' and '.join(map(format_value, encoding.closing_values))}" * bool(encoding.closing_values)
    return f"{encoding.name} ({encoding.kind}, measured from {reference}{closing})"

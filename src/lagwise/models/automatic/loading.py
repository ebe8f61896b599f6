"""From a panel to a batch: closed periods are masked, preprocessing runs, and the values are encoded."""

from dataclasses import replace

import numpy as np

from lagwise.data.panel import Panel
from lagwise.models.automatic.structure import ModelStructure
from lagwise.models.automatic.transform_selection import select_transform
from lagwise.models.common.batches import SeriesBatch, compute_imputed_mask
from lagwise.models.common.closures import Closures, detect_and_mask_closures, merge_holiday_closures
from lagwise.models.common.cohorts import BatchRange
from lagwise.models.common.encodings import CovariateEncoding
from lagwise.models.common.transforms import TargetTransform
from lagwise.models.common.unrecorded_periods import add_unrecorded_closures
from lagwise.models.preprocessing.adjustments import Adjustments
from lagwise.models.preprocessing.stage import Preprocessor
from lagwise.numerics.arrays import Array, collapse_equal_rows, fill_nan, forward_fill, nan_mean, set_nan

NEW_SERIES_MAX_RATIO = 3  # A series without values may reach this multiple of its magnitude before growth is damped.


def _list_periods(batch_range: BatchRange) -> Array:
    return batch_range.start + np.arange(batch_range.length)[None]


def _read_covariates(panel: Panel, batch_range: BatchRange, names: list[str]) -> dict[str, Array]:
    return dict(zip(names, batch_range.read_grids(panel, [panel.covariates[name] for name in names]), strict=True))


def read_preprocessor(
    panel: Panel, batch_range: BatchRange, structure: ModelStructure
) -> tuple[Preprocessor, Closures]:
    """Return the preprocessor of a batch, with NaN in its closed periods, and the recurring closures."""
    structure = structure.select_calendar(panel.get_calendar_code(batch_range.series))
    names = [encoding.name for encoding in structure.encodings]
    y, *grids = batch_range.read_grids(panel, [panel.y, *(panel.covariates[name] for name in names)])
    covariates = dict(zip(names, grids, strict=True))
    if structure.closing_covariates:
        set_nan(y, structure.compute_closed_mask(None, _list_periods(batch_range), covariates))
    closures = detect_and_mask_closures(y, batch_range.start, panel.time_grid, structure.closure_holidays)
    closures = add_unrecorded_closures(closures, panel, batch_range, structure.closure_holidays)
    preprocessor = Preprocessor(
        options=structure.preprocessing,
        grid=structure.make_calendar_grid(batch_range.start, batch_range.length),
        seasonal_periods=structure.seasonal_periods,
        labels=panel.label_array[batch_range.series],
        y=y,
        numbers={name: grid for name, grid in covariates.items() if name not in panel.categories},
        categories={name: grid for name, grid in covariates.items() if name in panel.categories},
        past_numbers=_read_covariates(panel, batch_range, [item.name for item in structure.past_covariates]),
    )
    return preprocessor, closures


def read_closed_mask(panel: Panel, batch_range: BatchRange, structure: ModelStructure, batch: SeriesBatch) -> Array:
    """Return [series, time]: whether each period of `batch_range`, which `batch` was loaded from, is closed."""
    covariates = _read_covariates(panel, batch_range, list(structure.closing_covariates))
    structure = structure.select_calendar(batch.calendar_code)
    return structure.compute_closed_mask(batch.closures, _list_periods(batch_range), covariates)


def load_batch(
    panel: Panel,
    batch_range: BatchRange,
    structure: ModelStructure,
    previous: SeriesBatch | None = None,
    previous_ends: Array | None = None,
) -> SeriesBatch:
    """Return the preprocessed batch.

    Args:
        panel: The history.
        batch_range: The series and the periods.
        structure: The model structure.
        previous: An earlier batch of the same series, whose scales and adjustments are reused.
        previous_ends: The last periods of `previous`, if `panel` has new rows that may reveal events.
    """
    series = batch_range.series
    preprocessor, closures = read_preprocessor(panel, batch_range, structure)
    calendar_code = panel.get_calendar_code(series)
    structure = structure.select_calendar(calendar_code)
    y = preprocessor.y
    if previous:
        holidays = structure.closure_holidays
        closures = merge_holiday_closures(previous.closures, closures, y, batch_range.start, panel.time_grid, holidays)
        adjustments, transform = _continue_preprocessing(preprocessor, previous, previous_ends)
    else:
        adjustments, is_count = preprocessor.detect_adjustments()
        transform = select_transform(y, structure.seasonal_periods, is_count)
        transform.max_value[...] /= adjustments.compute_total_shifts().clip(None, 1)  # It may recover from a drop.
        if panel.group_columns and (is_new := np.isnan(y).all(1)).any():
            transform.magnitude[is_new] = panel.group_magnitudes[series[is_new]]
            transform.max_value[is_new] = NEW_SERIES_MAX_RATIO * transform.magnitude[is_new]
            transform.power[is_new] = 0.5
    grids = preprocessor.numbers | preprocessor.categories | preprocessor.past_numbers
    encodings = [*structure.encodings, *(covariate.encoding for covariate in structure.past_covariates)]
    means = previous.covariate_means if previous else {e.name: _compute_means(e, grids[e.name]) for e in encodings}
    covariates = {item.name: _encode_grid(item, grids[item.name], means[item.name]) for item in encodings}
    number_names = [item.name for item in structure.encodings if item.kind == "number"]
    return SeriesBatch(
        series=series,
        labels=preprocessor.labels,
        start=batch_range.start,
        origin=panel.last_periods[series] - batch_range.start,
        z=transform.transform(y),
        covariates=covariates,
        covariate_means=means,
        covariate_ranges={name: _compute_ranges(name, covariates[name], len(y), previous) for name in number_names},
        transform=transform,
        closures=closures,
        adjustments=adjustments,
        group_labels=panel.group_labels[series],
        calendar_code=calendar_code,
        weights=None if panel.weights is None else batch_range.read_grids(panel, [panel.weights])[0],
        imputed_mask=compute_imputed_mask(y, [grids[name] for name in number_names]),
        holiday_free_mask=structure.make_holiday_free_mask(adjustments, batch_range.start, batch_range.length),
    )


def _continue_preprocessing(
    preprocessor: Preprocessor, previous: SeriesBatch, previous_ends: Array | None
) -> tuple[Adjustments, TargetTransform]:
    """Return the adjustments, and the previous transform at the level after any new shift, which leaves z as it was."""
    transform = previous.transform
    adjustments = previous.adjustments
    if previous_ends is None:
        preprocessor.apply_adjustments(adjustments)
    else:
        adjustments = preprocessor.update_adjustments(
            adjustments, previous_ends, transform.is_count, transform.is_signed
        )
        ratio = adjustments.compute_total_shifts() / previous.adjustments.compute_total_shifts()
        max_value = np.fmax(transform.max_value * ratio.clip(1), np.fmax.reduce(preprocessor.y, 1))
        transform = replace(transform, magnitude=transform.magnitude * ratio, max_value=max_value)
    if not transform.is_signed.all():  # Too few negative values to change the transform, and too small to be events.
        np.maximum(preprocessor.y, 0, out=preprocessor.y, where=~transform.is_signed[:, None])
    return adjustments, transform


def _compute_means(encoding: CovariateEncoding, values: Array) -> Array:
    return nan_mean(values.astype(np.float64)) if encoding.reference_value is None else np.zeros(len(values))


def _compute_ranges(name: str, grid: Array, series_count: int, previous: SeriesBatch | None) -> Array:
    """Return [series, 2]: the range of the covariate `name` in its encoded `grid` and in `previous`.

    It spans at least one unit on each side of the reference, since coefficients are shared with series that do.
    """
    low = np.broadcast_to(grid.min(1, initial=-1), series_count)
    high = np.broadcast_to(grid.max(1, initial=1), series_count)
    if previous:
        low = np.minimum(low, previous.covariate_ranges[name][:, 0])
        high = np.maximum(high, previous.covariate_ranges[name][:, 1])
    return np.column_stack([low, high])


def _encode_grid(encoding: CovariateEncoding, values: Array, means: Array) -> Array:
    """Return the encoded `values` without gaps, as one row if all series have the same."""
    encoded = encoding.encode_values(values if encoding.reference_value is None else collapse_equal_rows(values), means)
    if encoding.kind == "number":
        encoded = forward_fill(encoded)
    return collapse_equal_rows(fill_nan(encoded, -1 if encoding.kind == "category" else 0))

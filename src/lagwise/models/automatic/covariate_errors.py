"""The additional forecast error that comes from covariates being forecasts themselves, as the weather is."""

import numpy as np

from lagwise.data.archive import CovariateArchive
from lagwise.data.panel import Panel
from lagwise.exceptions import DataError
from lagwise.models.automatic.external_effects import compute_external_effects
from lagwise.models.automatic.loading import load_batch
from lagwise.models.automatic.residual_weights import compute_horizon_bucket, count_horizon_buckets
from lagwise.models.automatic.series_state import SeriesState
from lagwise.models.automatic.structure import ModelStructure
from lagwise.models.common.cohorts import BatchRange
from lagwise.numerics.arrays import Array, divide_quietly, fill_nan, forward_fill, set_nan

MAX_CUTOFF_COUNT = 40


def select_archive_cutoffs(panel: Panel, archive: CovariateArchive) -> Array:
    """Return up to `MAX_CUTOFF_COUNT` cutoffs of `archive`, spread evenly over those inside the history."""
    is_inside = (archive.cutoff >= panel.first_periods.min()) & (archive.cutoff < panel.last_periods.max())
    cutoffs: Array = np.unique(archive.cutoff[is_inside])
    if not len(cutoffs):
        raise DataError(
            "No cutoff of the archive lies inside the history, so its errors cannot be measured.", parameter="archive"
        )
    indices = np.linspace(0, len(cutoffs) - 1, MAX_CUTOFF_COUNT).astype(int)
    return cutoffs[np.unique(indices)]


def estimate_covariate_error_scale(
    structure: ModelStructure, state: SeriesState, panel: Panel, archive: CovariateArchive, cutoffs: Array
) -> Array:
    """Return [series, horizon buckets]: the mean absolute change in z from archived in place of observed covariates."""
    series = state.tail.series
    structure = structure.select_calendar(state.tail.calendar_code)
    steps = np.arange(1, structure.horizon + 1)
    bucket_indicators = np.eye(count_horizon_buckets(structure.horizon))[compute_horizon_bucket(steps)]
    batch_range = BatchRange.from_series(panel, series)
    batch = load_batch(panel, batch_range, structure, state.tail)
    grids = dict(zip(panel.covariates, batch_range.read_grids(panel, [*panel.covariates.values()]), strict=True))
    events = batch.adjustments.events
    for name in grids.keys() & set(events.column.tolist()):
        set_nan(grids[name], events.make_mask(events.column == name, batch.start, batch.z.shape))
    grids = {name: fill_nan(forward_fill(grid)) for name, grid in grids.items()}
    error_sums, error_counts = np.zeros((2, len(series), bucket_indicators.shape[1]))
    is_usable = (cutoffs >= batch.start) & (cutoffs + len(steps) < batch.start + batch_range.length)
    for cutoff in cutoffs[is_usable].tolist():
        columns = np.tile(cutoff - batch.start + steps, (len(series), 1))
        observed = {name: np.take_along_axis(grid, columns, 1) for name, grid in grids.items()}
        issued = archive.get_issued_values(cutoff, panel.label_array[series], columns + batch.start)
        is_issued = np.all([values == values for values in issued.values()], 0)
        expected = observed | {name: fill_nan(values, observed[name]) for name, values in issued.items()}
        history = batch.truncate_at(cutoff - batch.start)
        observed_effect, expected_effect = (
            sum(compute_external_effects(structure, history, state.coefficients, values, columns.T).inside.values())
            for values in (observed, expected)
        )
        error_sums += (np.abs(observed_effect - expected_effect).T * is_issued) @ bucket_indicators
        error_counts += is_issued @ bucket_indicators
    return fill_nan(forward_fill(divide_quietly(error_sums, error_counts)))

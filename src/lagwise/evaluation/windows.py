"""The windows of a backtest: a fit that has seen nothing after its cutoff, and the rows that follow."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral

import numpy as np

from lagwise.data.archive import CovariateArchive
from lagwise.data.horizon import ForecastIndex, HorizonSpec
from lagwise.data.panel import Panel, recode_categories
from lagwise.data.schema import InputSchema
from lagwise.exceptions import Argument, DataError, ParameterError, format_remainder
from lagwise.models.config import ModelConfig
from lagwise.models.state import LocalState
from lagwise.models.training import fit_local_state
from lagwise.numerics.arrays import Array, fill_nan, forward_fill

REFIT_GROWTH_FACTOR = 1.25  # By default the shared parameters are refitted once the history has grown by this factor.


def fit_windows(
    config: ModelConfig,
    schema: InputSchema,
    panel: Panel,
    spec: HorizonSpec,
    cutoffs: list[int],
    refit: bool | int | None,
    archive: CovariateArchive | None,
) -> Iterator[tuple[int, Array, LocalState]]:
    """Yield each cutoff, the indices of the series that have started by then, and their fit."""
    if refit is not None and not (isinstance(refit, Integral) and refit >= 0):
        raise ParameterError(
            t"{Argument('refit', refit)} is invalid. Pass True, False, or the number of cutoffs that each fit serves."
        )
    trained: LocalState | None = None
    for window_index, cutoff in enumerate(cutoffs):
        series, history = panel.truncate_at(cutoff)
        has_grown = trained is None or len(history.y) > REFIT_GROWTH_FACTOR * len(trained.panel.y)
        needs_refit = has_grown if refit is None else refit and window_index % refit == 0
        if trained is None or needs_refit:
            state = trained = fit_local_state(config, schema, history, spec.rebind_panel(history))
        else:
            state = trained.apply_to_panel(history.recode_categories(trained.panel.categories))
        if (
            archive
            and ((archive.cutoff >= history.first_periods.min()) & (archive.cutoff + spec.max_step <= cutoff)).any()
        ):
            state = state.add_covariate_errors(archive.recode_categories(panel.categories, state.panel.categories))
        yield cutoff, series, state


def make_window_index(
    panel: Panel, series: Array, spec: HorizonSpec, cutoff: int, archive: CovariateArchive | None
) -> tuple[ForecastIndex, Array]:
    """Return the index of the rows of `series` after `cutoff` that have a value, and the values [series, steps]."""
    cutoff_timestamp = panel.time_grid.to_timestamps(np.array([cutoff]))[0]
    index = spec.make_index_after(np.full(len(series), cutoff_timestamp))
    offsets = index.periods - cutoff
    columns = [panel.y, *(panel.covariates[name] for name in spec.known)]
    y, *grids = panel.to_grids(series, cutoff, int(offsets.max()) + 1, columns)
    y = np.take_along_axis(y, offsets, 1).astype(np.float64)
    np.logical_and(index.row_mask, y == y, out=index.row_mask)
    covariates = {
        name: np.take_along_axis(fill_nan(grid, -1) if name in panel.categories else forward_fill(grid), offsets, 1)
        for name, grid in zip(spec.known, grids, strict=True)
    }
    issued = archive.get_issued_values(cutoff, panel.label_array[series], index.periods) if archive else {}
    for name, values in issued.items():
        if (is_missing := np.isnan(values) & index.row_mask).any():
            row, step = np.argwhere(is_missing)[0]
            key = panel.key_schema.format_key(panel.time_grid, spec.labels[row], index.timestamps[row, step])
            raise DataError(
                t"The archive has no {name!r} for {key}{format_remainder(int(is_missing.sum()))} from a cutoff at or "
                t"before {panel.time_grid.format_timestamp(cutoff_timestamp)}. Add it, or pass "
                t"{Argument('cutoffs')} that the archive covers.",
                parameter="archive",
                value=name,
            )
    index.covariates.update(recode_categories(covariates | issued, panel.categories, spec.categories))
    return replace(index, is_historical=True), y

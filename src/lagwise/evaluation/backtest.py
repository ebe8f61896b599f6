"""Rolling-origin evaluation: forecasts from past cutoffs, scored against the actual values and seasonal naive."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lagwise.data.archive import CovariateArchive
from lagwise.data.arguments import name_quantile_columns, validate_open_interval, validate_target_name
from lagwise.data.frames import Frame
from lagwise.data.panel import Panel
from lagwise.data.schema import InputSchema
from lagwise.evaluation.baselines import SEASONAL_NAIVE, forecast_seasonal_naive, select_naive_period
from lagwise.evaluation.cutoffs import resolve_cutoffs
from lagwise.evaluation.metrics import ScoredRows
from lagwise.evaluation.windows import fit_windows, make_window_index
from lagwise.exceptions import DataError, format_values
from lagwise.models.common.error_quantiles import compute_normal_scores
from lagwise.models.config import ModelConfig
from lagwise.models.preprocessing.sentinels import find_codes, find_sentinels
from lagwise.models.protocols import Progress
from lagwise.numerics.arrays import Array, argsort_integers

DEFAULT_LEVEL = 80.0
MODEL_NAMES = ("yhat", SEASONAL_NAIVE)


@dataclass(frozen=True, kw_only=True)
class BacktestOptions:
    """The arguments of `backtest` that select the windows, which documents them."""

    n_windows: int | None = None
    step: int | str | None = None
    cutoffs: Iterable[Any] | None = None
    gap: int | str | None = None
    refit: bool | int | None = None
    level: Iterable[float] = (DEFAULT_LEVEL,)
    progress: Progress | None = None


@dataclass(frozen=True, repr=False, kw_only=True)
class BacktestResult:
    """The tables of a backtest. Each table of scores has a row for the model, `yhat`, and one for seasonal naive."""

    forecasts: Frame  # The keys, `cutoff`, the target, and each model's forecast and interval bounds.
    scores: Frame
    by_series: Frame
    by_horizon: Frame
    observed: tuple[str, ...]  # The known columns whose observed values were used in place of forecasts of them.
    description: str
    id_cols: tuple[str, ...]
    time_col: str
    target_col: str
    history_fingerprint: int
    horizon: int

    def __repr__(self) -> str:
        return f"{self.description}\n{self.scores}"


def run_backtest(
    config: ModelConfig, schema: InputSchema, panel: Panel, archive: CovariateArchive | None, options: BacktestOptions
) -> BacktestResult:
    """Return the backtest of the model of `config` on `panel`."""
    keys = panel.key_schema
    spec = config.make_horizon_spec(panel, options.gap)
    levels = list(dict.fromkeys(validate_open_interval(options.level, "level", 1, 100, "such as 80"))) or [
        DEFAULT_LEVEL
    ]
    quantile_columns = name_quantile_columns(levels, ())
    headings = [column.replace("yhat", name) for name in MODEL_NAMES for column in ("yhat", *quantile_columns)]
    validate_target_name(keys.target_col, ["cutoff", *headings])
    probabilities = np.array(list(quantile_columns.values()))
    cutoffs = resolve_cutoffs(panel, spec, options.n_windows, options.step, options.cutoffs)

    scored_panel = _mask_sentinels(panel) if config.detect_events else panel
    windows: list[dict[str, Array]] = []
    for cutoff, series, state in fit_windows(config, schema, panel, spec, cutoffs, options.refit, archive):
        index, y = make_window_index(scored_panel, series, state.horizon_spec, cutoff, archive)
        period = select_naive_period(state.panel, spec.max_step)
        naive, error_scale = forecast_seasonal_naive(state.panel, index, period, compute_normal_scores(probabilities))
        rows, steps = np.nonzero(index.row_mask)
        window = {
            "series": series[rows],
            "window": np.full(len(rows), len(windows)),
            "timestamp": index.timestamps[index.row_mask],
            "step": steps + 1 + spec.gap,
            "y": y[index.row_mask],
            "error_scale": error_scale[rows],
            "yhat": np.array(state.predict(index, probabilities))[:, index.row_mask],
            SEASONAL_NAIVE: naive[:, index.row_mask],
        }
        windows.append(window)
        if options.progress:
            options.progress(len(windows), len(cutoffs))
    columns = {name: np.concatenate([window[name] for window in windows], -1) for name in windows[0]}
    if not len(columns["y"]):
        raise DataError(
            "No series has a value in the horizon after any cutoff. Choose other cutoffs.", parameter="cutoffs"
        )
    order = argsort_integers(columns["series"])
    columns = {name: values.take(order, -1) for name, values in columns.items()}

    forecasts = {name: columns[name] for name in MODEL_NAMES}
    scored = ScoredRows(y=columns["y"], forecasts=forecasts, levels=levels, error_scale=columns["error_scale"])
    cutoff_timestamps = panel.time_grid.to_timestamps(np.array(cutoffs))
    table = {
        "cutoff": keys.make_time_column(cutoff_timestamps[columns["window"]]).to_native(),
        keys.target_col: scored.y,
        **dict(zip(headings, (row for values in forecasts.values() for row in values), strict=True)),
    }
    series = columns["series"]
    zeros = np.zeros_like(series)
    scored_series, by_series = scored.compute_scores(series, columns["window"])
    scored_steps, by_horizon = scored.compute_scores(columns["step"], zeros)
    observed = tuple(name for name in spec.known if not archive or name not in archive.values)
    return BacktestResult(
        forecasts=keys.make_keyed_frame(series, columns["timestamp"], table),
        scores=keys.make_frame(scored.compute_scores(zeros, series * len(cutoffs) + columns["window"])[1]),
        by_series=keys.make_frame(by_series, scored_series),
        by_horizon=keys.make_frame({"step": scored_steps, **by_horizon}),
        observed=observed,
        description=_describe_backtest(panel, cutoff_timestamps, period, observed),
        id_cols=keys.id_cols,
        time_col=keys.time_col,
        target_col=keys.target_col,
        history_fingerprint=panel.fingerprint,
        horizon=spec.horizon,
    )


def _mask_sentinels(panel: Panel) -> Panel:
    """Return `panel` with NaN for each code that stands for a missing value, so that no forecast is scored on it."""
    rows = find_sentinels(panel.y, panel.row_offsets, requires_code=True)
    if not len(rows := rows[find_codes(panel.y[rows])]):
        return panel
    y = panel.y.copy()
    y[rows] = np.nan
    return replace(panel, y=y)


def _describe_backtest(panel: Panel, cutoff_timestamps: Array, naive_period: int, observed: tuple[str, ...]) -> str:
    first, last = map(panel.time_grid.format_timestamp, cutoff_timestamps[[0, -1]].tolist())
    count = len(cutoff_timestamps)
    text = f"{count} cutoffs from {first} to {last}" if count > 1 else f"One cutoff, {last}"
    text += "; seasonal naive repeats the last " + (f"{naive_period} periods." if naive_period > 1 else "value.")
    if observed:
        text += f" It used the observed {format_values(observed)}, which a real forecast may not know so well."
    return text

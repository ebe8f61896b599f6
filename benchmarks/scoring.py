"""Losses, coverage and CPU time of one entrant on one task."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from tasks import KEY_COLUMNS, Task, Window, generate_windows
from timing import get_cpu_time

DECILES = np.arange(1, 10) / 10
DECILE_COLUMNS = [f"q{10 * k}" for k in range(1, 10)]
INTERVAL_COLUMNS = {50: ("q25", "q75"), 80: ("q10", "q90"), 95: ("q2.5", "q97.5")}  # (lower, upper), by level.

# (history, future, task) -> the keys, `mean` and DECILE_COLUMNS for each row of `future`.
# The other INTERVAL_COLUMNS are optional.
type Entrant = Callable[[pd.DataFrame, pd.DataFrame, Task], pd.DataFrame]
type Scores = dict[str, float]


def score_task(entrant: Entrant, data: pd.DataFrame, task: Task) -> Scores:
    """Return each metric's mean over series and cutoffs, and the CPU seconds spent in `entrant`."""
    window_metrics = []
    cpu_seconds = 0.0
    for window in generate_windows(data, task):
        start_time = get_cpu_time()
        forecast = entrant(window.history, window.future, task)
        cpu_seconds += get_cpu_time() - start_time
        window_metrics.append(_compute_metrics(forecast, window, task))
    if all(metrics.empty for metrics in window_metrics):
        raise ValueError(
            f"{task.name}: no series has both actual values and more than a season of history. Use later cutoffs."
        )
    return {**pd.concat(window_metrics).mean().dropna().round(5).to_dict(), "cpu": round(cpu_seconds, 3)}


def is_sparse(data: pd.DataFrame) -> bool:
    """Return whether most series are small counts with many zeros, whose integer intervals inherently overcover."""
    features = pd.DataFrame({"is_integer": data.y % 1 == 0, "is_zero": data.y == 0, "y": data.y})[data.y.notna()]
    integer_fraction, zero_fraction, mean = features.groupby(data.unique_id).mean().to_numpy().T
    sparse_mask = (integer_fraction == 1) & ((zero_fraction > 0.3) | ((zero_fraction > 0.05) & (mean < 5)))
    return bool(np.mean(sparse_mask) > 0.5)


def _compute_metrics(forecast: pd.DataFrame, window: Window, task: Task) -> pd.DataFrame:
    """Return one column per metric, and one row per series whose in-sample seasonal naive error is positive."""
    forecast = forecast.astype({"ds": window.actuals.ds.dtype})
    rows = window.actuals.merge(forecast, on=KEY_COLUMNS, how="left", validate="1:1")
    intervals = {level: names for level, names in INTERVAL_COLUMNS.items() if set(names) <= set(rows)}
    required_columns = ["mean", *DECILE_COLUMNS, *(name for names in intervals.values() for name in names)]
    if not np.isfinite(rows[required_columns].to_numpy(float)).all():
        raise ValueError(f"{task.name}: a forecast is missing or not finite")

    errors = rows[["y"]].to_numpy(float) - rows[DECILE_COLUMNS].to_numpy(float)  # [rows, deciles]
    by_row = {
        "sql": 2 * np.maximum(errors * DECILES, errors * (DECILES - 1)).mean(axis=1),
        "mase": (rows.y - rows.q50).abs(),
        "rmsse": (rows.y - rows["mean"]) ** 2,
    }
    for level, (lower_column, upper_column) in intervals.items():
        is_covered = rows.y.between(rows[lower_column], rows[upper_column]).astype(float)
        by_row[f"cover{level}"] = is_covered
        by_row[f"cover{level}_first"] = is_covered.where(rows.step == 1)
        by_row[f"cover{level}_last"] = is_covered.where(rows.step == task.horizon)
    by_series = pd.DataFrame(by_row).groupby(rows.unique_id).mean()

    wide_history = window.history.pivot(index="ds", columns="unique_id", values="y").asfreq(task.freq)
    naive_errors = wide_history.diff(task.season)[by_series.index]
    scale = naive_errors.abs().mean()
    by_series[["sql", "mase"]] = by_series[["sql", "mase"]].div(scale, axis=0)
    by_series["rmsse"] = np.sqrt(by_series.rmsse / (naive_errors**2).mean())
    return by_series[scale > 0]

"""Compare a year of daily updates with refitting, on tasks of the accuracy benchmark.

    python benchmarks/update.py FOLDER vic_elec pjm_hourly rossmann

Each day's rows are passed to `update`. Every eighth day, the updated model and a refitted model are scored.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from timing import print_table

from lagwise import Forecaster

DECILES = np.arange(1, 10) / 10
EVALUATION_INTERVAL_DAYS = 8


def select_holdout(data: pd.DataFrame, task: dict, cutoff: pd.Timestamp) -> pd.DataFrame:
    """Return the rows in the horizon after `cutoff`, for the series that have all of them."""
    end = pd.date_range(cutoff, periods=task["horizon"] + 1, freq=task["freq"])[-1]
    holdout = data[(data["ds"] > cutoff) & (data["ds"] <= end)]
    return holdout[holdout.groupby("unique_id")["y"].transform("size") == task["horizon"]]


def compute_quantile_loss(model: Forecaster, holdout: pd.DataFrame, scale: np.ndarray) -> float:
    """Return the mean pinball loss of `model`'s deciles on `holdout`, with errors divided by `scale` [rows, 1]."""
    deciles = model.predict(holdout, quantiles=DECILES, skip=True).iloc[:, 3:].to_numpy()
    errors = (holdout[["y"]].to_numpy() - deciles) / scale
    return np.maximum(errors * DECILES, errors * (DECILES - 1)).mean()


def compare_update_with_refit(task_directory: Path, task: dict) -> list[object]:
    """Return a table row: the task's name, and the ratios of updating to refitting in quantile loss and CPU time."""
    data = pd.read_parquet(task_directory / "data" / f"{task['name']}.parquet")
    cutoffs = pd.date_range(end=pd.Timestamp(task["cutoffs"][-1]), periods=366, freq="D")

    def fit_model(cutoff: pd.Timestamp) -> Forecaster:
        model = Forecaster(task["horizon"], holidays=task["country"], known=task["covariates"])
        return model.fit(data[data["ds"] <= cutoff])

    updated_model = fit_model(cutoffs[0])
    losses = []
    update_seconds = []
    refit_seconds = []
    for day, cutoff in enumerate(cutoffs[1:], 1):
        new_rows = data[(data["ds"] > cutoffs[day - 1]) & (data["ds"] <= cutoff)]
        start_time = time.process_time()
        updated_model.update(new_rows)
        update_seconds.append(time.process_time() - start_time)
        holdout = select_holdout(data, task, cutoff)
        if day % EVALUATION_INTERVAL_DAYS == 0 and len(holdout):
            start_time = time.process_time()
            refitted_model = fit_model(cutoff)
            refit_seconds.append(time.process_time() - start_time)
            scale = holdout["unique_id"].map(data.groupby("unique_id")["y"].mean()).to_numpy()[:, None]
            losses.append([compute_quantile_loss(model, holdout, scale) for model in (updated_model, refitted_model)])
    loss_ratio = np.divide(*np.mean(losses, 0))
    time_ratio = np.mean(update_seconds) / np.mean(refit_seconds)
    return [f"`{task['name']}`", f"{loss_ratio:.3f}", float(time_ratio)]


if __name__ == "__main__":
    task_directory = Path(sys.argv[1])
    tasks = [task for task in json.loads((task_directory / "tasks.json").read_text()) if task["name"] in sys.argv[2:]]
    rows = (compare_update_with_refit(task_directory, task) for task in tasks)
    print_table(["Task", "Quantile loss", "CPU time"], rows)

"""Rolling-origin tasks: reading them from a directory, and splitting their data into windows."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from pathlib import Path

import pandas as pd
from pandas.tseries.frequencies import to_offset

KEY_COLUMNS = ["unique_id", "ds"]


@dataclass(frozen=True)
class Task:
    """One entry of tasks.json."""

    name: str
    domain: str
    freq: str
    season: int
    horizon: int
    cutoffs: list[str]
    covariates: list[str]
    country: str | None = None
    source: str = ""
    credit: str = ""
    licence: str = ""

    def shift_cutoffs(self, horizon_count: float) -> Task:
        """Return a copy with every cutoff `horizon_count` horizons earlier, rounded to whole periods."""
        offset = round(horizon_count * self.horizon) * to_offset(self.freq)
        return replace(self, cutoffs=[str(pd.Timestamp(cutoff) - offset) for cutoff in self.cutoffs])


@dataclass(frozen=True)
class Window:
    """An entrant receives `history` and `future`. `actuals` has the keys, `y`, and the one-based horizon `step`."""

    history: pd.DataFrame
    future: pd.DataFrame
    actuals: pd.DataFrame


def read_tasks(task_directory: Path) -> list[Task]:
    field_names = {field.name for field in fields(Task)}
    entries = json.loads((task_directory / "tasks.json").read_text(encoding="utf-8"))
    return [Task(**{name: entry[name] for name in field_names & set(entry)}) for entry in entries]


def read_data(task_directory: Path, task: Task) -> pd.DataFrame:
    return pd.read_parquet(task_directory / "data" / f"{task.name}.parquet").sort_values(KEY_COLUMNS)


def generate_windows(data: pd.DataFrame, task: Task) -> Iterator[Window]:
    """Yield a window for each cutoff that has any history."""
    for cutoff in map(pd.Timestamp, task.cutoffs):
        history = data[data.ds <= cutoff].reset_index(drop=True)
        if history.empty:
            continue
        times = pd.date_range(cutoff, periods=task.horizon + 1, freq=task.freq, unit="us")[1:]
        grid = pd.MultiIndex.from_product([history.unique_id.unique(), times], names=KEY_COLUMNS).to_frame(index=False)
        horizon_rows = grid.merge(data, on=KEY_COLUMNS, how="left")
        future = horizon_rows[KEY_COLUMNS].copy()
        for name in task.covariates:  # Covariates are forward-filled through missing rows.
            last_values = horizon_rows.unique_id.map(history.groupby("unique_id")[name].last())
            future[name] = horizon_rows.groupby("unique_id")[name].ffill().fillna(last_values)
        actuals = horizon_rows[[*KEY_COLUMNS, "y"]].assign(step=horizon_rows.groupby("unique_id").cumcount() + 1)
        yield Window(history=history, future=future, actuals=actuals.dropna())

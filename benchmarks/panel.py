"""Time fit and predict on large daily panels: against mlforecast, on one and two cores, and at ten times the size.

Each run is a separate process, whose peak memory includes the input. The runs are interleaved, and the table has the
median of each measurement.
"""

import json
import sys
from collections.abc import Callable
from statistics import median
from typing import NamedTuple

import pandas as pd
from generated import make_sales
from timing import get_peak_memory_gb, measure_seconds, print_table, run_command

REPEAT_COUNT = 5

type Entrant = Callable[[pd.DataFrame, pd.DataFrame, int], pd.DataFrame]  # (history, future, horizon) -> forecast


class RunConfig(NamedTuple):
    library: str = "lagwise"
    series_count: int = 10_000
    day_count: int = 730
    horizon: int = 28
    core_count: int = 2


RUN_CONFIGS = [
    RunConfig(library="mlforecast"),
    RunConfig(),
    RunConfig(core_count=1),
    RunConfig(series_count=30_490, day_count=1941),
    RunConfig(series_count=30_490, day_count=1941, core_count=1),
    RunConfig(series_count=2000),
    RunConfig(series_count=20_000),
    RunConfig(series_count=2000, day_count=7300),
    RunConfig(series_count=2000, horizon=280),
]


# Each factory imports its library eagerly, so that the import is not timed and the other library is not loaded.


def make_lagwise() -> Entrant:
    from lagwise import Forecaster

    def forecast_panel(history: pd.DataFrame, future: pd.DataFrame, horizon: int) -> pd.DataFrame:
        return Forecaster(horizon, known=["promo"]).fit(history).predict(future, level=[80])

    return forecast_panel


def make_mlforecast() -> Entrant:
    from mlforecast import MLForecast
    from mlforecast.lag_transforms import RollingMean
    from mlforecast.target_transforms import LocalStandardScaler
    from sklearn.linear_model import Ridge

    model = MLForecast(
        {"yhat": Ridge()},
        freq="D",
        lags=[*range(1, 8), 14, 21],
        lag_transforms={1: [RollingMean(7), RollingMean(28)]},
        date_features=["dayofweek", "day", "month"],
        target_transforms=[LocalStandardScaler()],
        num_threads=-1,
    )
    return lambda history, future, horizon: model.fit(history, static_features=[]).predict(horizon, X_df=future)


def measure_run(config: RunConfig) -> list[float]:
    """Return the seconds, the peak memory in GB, and the mean absolute error divided by the mean actual value."""
    entrant = {"lagwise": make_lagwise, "mlforecast": make_mlforecast}[config.library]()
    dataset = make_sales(config.series_count, config.day_count, config.horizon)
    history = dataset.history.to_pandas()
    holdout = dataset.holdout.to_pandas()
    del dataset
    forecasts = []
    seconds = measure_seconds(lambda: forecasts.append(entrant(history, holdout.drop(columns="y"), config.horizon)))
    peak_memory_gb = get_peak_memory_gb()
    return [seconds, peak_memory_gb, float((forecasts[0]["yhat"] - holdout["y"]).abs().mean() / holdout["y"].mean())]


def main() -> None:
    results: dict[RunConfig, list[list[float]]] = {config: [] for config in RUN_CONFIGS}
    for config in RUN_CONFIGS * REPEAT_COUNT:
        stdout = run_command(sys.executable, __file__, json.dumps(config), OMP_NUM_THREADS=str(config.core_count))
        results[config].append(json.loads(stdout))
    rows = []
    for config, measurements in results.items():
        seconds, peak_memory_gb, error = map(median, zip(*measurements, strict=True))
        rows.append([config.library, *(f"{count:,}" for count in config[1:]), seconds, peak_memory_gb, f"{error:.3f}"])
    print_table(["Library", "Series", "Days", "Horizon", "Cores", "Seconds", "Peak GB", "Error"], rows)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(measure_run(RunConfig(*json.loads(sys.argv[1]))))
    else:
        main()

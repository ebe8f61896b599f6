"""Time a 12-window backtest on three years of generated hourly load, against 12 separate fits and against Prophet."""

import logging
from collections.abc import Callable

import numpy as np
import pandas as pd
from timing import get_cpu_time, measure_seconds, print_table

from lagwise import Forecaster, backtest

WINDOW_COUNT = 12
HORIZON = 24
CUTOFF_STEP = 168

hour = np.arange(3 * 365 * 24)
rng = np.random.default_rng(0)
temperature_noise = np.convolve(rng.normal(0, 0.5, len(hour)), 0.98 ** np.arange(200))[: len(hour)]
temperature = 14 - 10 * np.cos(hour * 2 * np.pi / 8766) - 4 * np.cos((hour - 3) * np.pi / 12) + temperature_noise
load = 1000 - 150 * np.cos((hour - 2) * np.pi / 12) - 90 * (hour % 168 >= 120) + 1.2 * (temperature - 16) ** 2
table = pd.DataFrame(
    {
        "ds": pd.date_range("2022-01-03", periods=len(hour), freq="h"),
        "y": load + rng.normal(0, 20, len(hour)),
        "temperature": temperature,
    }
)
history_lengths = len(table) - HORIZON - CUTOFF_STEP * np.arange(WINDOW_COUNT)[::-1]  # [windows]
cutoffs = list(table["ds"].iloc[history_lengths - 1])


def make_model() -> Forecaster:
    return Forecaster(HORIZON, known=["temperature"])


def run_backtest() -> pd.DataFrame:
    return backtest(make_model(), table, cutoffs=cutoffs).forecasts


def run_separate_fits() -> pd.DataFrame:
    forecasts = []
    for length in history_lengths:
        actuals = table[length : length + HORIZON]
        forecast = make_model().fit(table[:length]).predict(actuals.drop(columns="y"), level=[80])
        forecasts.append(forecast.assign(y=actuals["y"].to_numpy()))
    return pd.concat(forecasts)


def prepare_prophet() -> Callable[[], pd.DataFrame]:
    """Return a function that runs `cross_validation`. Neither the imports nor the fit that it requires are timed."""
    from prophet import Prophet
    from prophet.diagnostics import cross_validation

    for name in ("cmdstanpy", "prophet"):
        logging.getLogger(name).disabled = True
    model = Prophet().add_regressor("temperature").fit(table)
    return lambda: cross_validation(model, f"{HORIZON} hours", cutoffs=cutoffs, disable_tqdm=True)


def measure_method(name: str, run_method: Callable[[], pd.DataFrame], repeat_count: int) -> list[object]:
    """Return a table row: `name`, the minimum CPU seconds of `repeat_count` runs, and the mean absolute error."""
    forecasts = []
    cpu_seconds = [measure_seconds(lambda: forecasts.append(run_method()), get_cpu_time) for _ in range(repeat_count)]
    return [name, min(cpu_seconds), f"{(forecasts[0]['y'] - forecasts[0]['yhat']).abs().mean():.1f}"]


rows = [
    measure_method("`backtest`", run_backtest, 3),
    measure_method(f"{WINDOW_COUNT} separate fits", run_separate_fits, 3),
    measure_method("Prophet's `cross_validation`", prepare_prophet(), 1),
]
print_table(["Method", "CPU s", "Mean absolute error"], rows)

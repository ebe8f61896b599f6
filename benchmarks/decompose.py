"""Time `lagwise.decompose` against statsmodels' MSTL on two years of hourly data, with each component's RMSE."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.tsa.seasonal import MSTL
from timing import measure_seconds, print_table

from lagwise import decompose

hour = np.arange(2 * 365 * 24)
true_components = {
    "trend": 100 + hour / 1000 + 8 * np.sin(hour / 900),
    "daily": (1 + 0.3 * np.sin(hour / 1400)) * (10 * np.sin(hour * np.pi / 12) + 4 * np.cos(hour * np.pi / 4)),
    "weekly": 8 * ((hour % 168 >= 120) - 2 / 7),
}
y = sum(true_components.values()) + np.random.default_rng(0).normal(0, 2, len(hour))
table = pd.DataFrame({"ds": pd.date_range("2022-01-03", periods=len(hour), freq="h"), "y": y})


def run_mstl() -> dict[str, np.ndarray]:
    result = MSTL(y, periods=(24, 168)).fit()
    return {"trend": result.trend, "daily": result.seasonal[:, 0], "weekly": result.seasonal[:, 1]}


def measure_method(name: str, run_method: Callable[[], Any]) -> list[object]:
    """Return a table row: `name`, the seconds of a second run, and the RMSE of each component."""
    estimates = run_method()
    errors = [np.sqrt(np.mean((estimates[key] - expected) ** 2)) for key, expected in true_components.items()]
    return [name, measure_seconds(run_method), *(f"{error:.3f}" for error in errors)]


rows = [measure_method("`decompose`", lambda: decompose(table)), measure_method("statsmodels' MSTL", run_mstl)]
print_table(["Method", "Seconds", *(f"Error in {component}" for component in true_components)], rows)

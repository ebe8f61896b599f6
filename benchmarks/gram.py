"""Compare the throughput of the local regression's Gram matrices with a large float32 matrix product, on one core.

The operation count is that of computing each series' symmetric X'WX directly: rows × columns × (columns + 1). Series
that share a calendar need fewer operations, so the measured throughput can exceed the peak.
"""

import timeit
from collections.abc import Callable

import numpy as np
import polars as pl
from generated import Dataset, make_covariate_panel, make_minute_load, make_sales
from timing import print_table

from lagwise import Forecaster
from lagwise.data.schema import InputSchema
from lagwise.forecaster import get_config
from lagwise.models.automatic.loading import load_batch
from lagwise.models.automatic.training import split_cohort
from lagwise.models.common.cohorts import group_cohorts
from lagwise.models.common.local_regression import LocalRegression
from lagwise.models.training import infer_structure
from lagwise.numerics.threads import limit_blas_threads


def measure_gflops(function: Callable[[], object], operation_count: float) -> float:
    """Return the GFLOP/s of the fastest of 7 calls to `function`."""
    return operation_count / min(timeit.repeat(function, number=1, repeat=7)) / 1e9


def measure_gram(dataset: Dataset, missing_fraction: float = 0) -> tuple[int, float]:
    """Return the column count and the GFLOP/s of the first batch's Gram matrices, with random rows removed."""
    row_mask = pl.Series(np.random.default_rng(0).random(len(dataset.history)) >= missing_fraction)
    config = get_config(Forecaster(dataset.horizon, known=dataset.covariates))
    panel = config.read_history(dataset.history.filter(row_mask), InputSchema())
    structure = infer_structure(config, panel, dataset.horizon)
    batch_range = split_cohort(structure, next(iter(group_cohorts(panel).values())), 1)[0]
    regression = LocalRegression(structure=structure, batch=load_batch(panel, batch_range, structure))
    arguments = (regression.sample_weights, regression.day_weights, regression.trend[0], [0, regression.day_count])
    column_count = len(regression.trend[0]) + structure.design.column_count
    operation_count = regression.sample_weights.size * column_count * (column_count + 1)
    return column_count, measure_gflops(lambda: regression.design_grid.compute_gram(*arguments), operation_count)


with limit_blas_threads():
    matrix = np.random.default_rng(0).random((2000, 2000), np.float32)
    peak_gflops = measure_gflops(lambda: matrix @ matrix, 2 * 2000**3)
    results = {
        "A product of two 2,000 × 2,000 matrices": (2000, peak_gflops),
        "Daily, with promotions": measure_gram(make_sales(1000, 730)),
        "The same, with 5% of rows absent": measure_gram(make_sales(1000, 730), 0.05),
        "Daily, with 50 covariates": measure_gram(make_covariate_panel()),
        "By the minute, with temperature": measure_gram(make_minute_load()),
    }
rows = [
    [name, f"{column_count:,}", round(gflops), f"{gflops / peak_gflops:.0%}"]
    for name, (column_count, gflops) in results.items()
]
print_table(["Matrices", "Columns", "GFLOP/s", "Of the peak"], rows)

"""Time each operation from pandas, polars and the command line, on four data sets.

Pass the names of data sets or interfaces to time only those. A command's time is that of its whole process, which reads
and writes Parquet. On the command line, `save` and `report` include the fit.
"""

import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from generated import Dataset, make_covariate_panel, make_minute_load, make_ragged_panel, make_short_series
from timing import LAGWISE_EXECUTABLE, measure_seconds, print_table, run_command

import lagwise
from lagwise.regression import LinearModel

DATASET_FACTORIES = {
    "short": make_short_series,
    "minutes": make_minute_load,
    "ragged": make_ragged_panel,
    "covariates": make_covariate_panel,
}
OPERATION_NAMES = ("fit", "predict", "explain", "simulate", "backtest", "report", "save", "load", "update", "regress")
PATH_COUNT = 100
WINDOW_COUNT = 3

type Operations = Iterator[tuple[str, Callable[[], object]]]  # (name, function), in the order in which they must run.


def generate_library_operations(dataset: Dataset, output_directory: Path, use_pandas: bool) -> Operations:
    history = dataset.history.to_pandas() if use_pandas else dataset.history
    holdout = dataset.holdout.to_pandas() if use_pandas else dataset.holdout
    future = holdout[[name for name in holdout.columns if name != "y"]]
    model_path = output_directory / "model.lagwise"
    model = lagwise.Forecaster(dataset.horizon, known=dataset.covariates)
    yield "fit", lambda: model.fit(history)
    yield "predict", lambda: model.predict(future, level=[80])
    yield "explain", lambda: model.explain(future)
    yield "simulate", lambda: model.simulate(future, PATH_COUNT)
    yield "backtest", lambda: lagwise.backtest(model, history, WINDOW_COUNT)
    yield "report", lambda: model.report(output_directory / "report.html", future)
    yield "save", lambda: model.save(model_path)
    yield "load", lambda: lagwise.load(model_path)
    yield "update", lambda: model.update(holdout)
    yield "regress", lambda: LinearModel().fit(history[dataset.covariates], history["y"]).stderr_


def generate_command_operations(dataset: Dataset, output_directory: Path) -> Operations:
    history_path = output_directory / "in.parquet"
    holdout_path = output_directory / "new.parquet"
    model_path = output_directory / "m.lagwise"
    dataset.history.write_parquet(history_path)
    dataset.holdout.write_parquet(holdout_path)
    file_options = ("--future", holdout_path, "-o", output_directory / "out.parquet")
    forecast_arguments = ("forecast", history_path, "--horizon", dataset.horizon, *file_options)
    known_options = [argument for name in dataset.covariates for argument in ("--known", name)]
    x_options = [argument for name in dataset.covariates for argument in ("--x", name)]
    arguments_by_operation = {
        "fit": forecast_arguments,
        "save": (*forecast_arguments, "--save", model_path),
        "predict": ("predict", model_path, *file_options),
        "explain": ("predict", model_path, *file_options, "--explain"),
        "simulate": ("predict", model_path, *file_options, "--paths", PATH_COUNT),
        "backtest": ("backtest", history_path, "--horizon", dataset.horizon, "--windows", WINDOW_COUNT, *known_options),
        "report": (*forecast_arguments, "--report", output_directory / "report.html"),
        "update": ("update", model_path, holdout_path),
        "regress": ("regress", history_path, "--y", "y", *x_options),
    }
    for name, arguments in arguments_by_operation.items():
        yield name, partial(run_command, LAGWISE_EXECUTABLE, *arguments)


INTERFACES = {
    "pandas": partial(generate_library_operations, use_pandas=True),
    "polars": partial(generate_library_operations, use_pandas=False),
    "command": generate_command_operations,
}


def measure_operations(dataset_names: list[str], interface_names: list[str]) -> Iterator[list[object]]:
    """Yield a table row of seconds for each data set and interface."""
    with tempfile.TemporaryDirectory() as directory_name:
        output_directory = Path(directory_name)
        for _, operation in generate_library_operations(make_short_series(), output_directory, use_pandas=True):
            operation()  # A warm-up, so that no import is timed.
        for dataset_name in dataset_names:
            dataset = DATASET_FACTORIES[dataset_name]()
            for interface_name in interface_names:
                operations = INTERFACES[interface_name](dataset, output_directory)
                seconds = {name: measure_seconds(operation) for name, operation in operations}
                yield [dataset_name, interface_name, *(seconds.get(name, "") for name in OPERATION_NAMES)]


def select_names(choices: Iterable[str]) -> list[str]:
    """Return the `choices` that are on the command line, or all of them if none is."""
    return [name for name in choices if name in sys.argv] or list(choices)


if __name__ == "__main__":
    rows = measure_operations(select_names(DATASET_FACTORIES), select_names(INTERFACES))
    print_table(["Table", "From", *OPERATION_NAMES], rows)

"""`lagwise.backtest`."""

from collections.abc import Iterable
from dataclasses import replace
from types import EllipsisType
from typing import Any

from lagwise.data.archive import read_archive
from lagwise.data.arguments import to_list
from lagwise.data.frames import Frame
from lagwise.data.frequency_aliases import parse_freq
from lagwise.data.schema import InputSchema
from lagwise.evaluation.backtest import BacktestOptions, BacktestResult, run_backtest
from lagwise.exceptions import Argument, ParameterError
from lagwise.forecaster import Forecaster, get_config, get_fitted_state
from lagwise.models.protocols import Progress
from lagwise.models.state import LocalState
lazy from lagwise.plotting import plot_backtest


class Backtest(BacktestResult):
    """The result of `backtest`."""

    def plot(self, ids: Iterable[Any] | None = None) -> Any:
        """Plot the forecasts against the actual values, and the error by horizon.

        Args:
            ids: The series to draw. By default the first few.

        Returns:
            A plotly figure.

        Example:
            >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
            >>> figure = lagwise.backtest(lagwise.Forecaster(7), history, n_windows=2).plot(ids=["casual"])
        """
        return plot_backtest(self, ids)


def backtest(
    model: Forecaster,
    df: Frame | None = None,
    n_windows: int | None = None,
    *,
    step: int | str | None = None,
    cutoffs: Iterable[Any] | None = None,
    gap: int | str | None = None,
    refit: bool | int | None = None,
    level: Iterable[float] = (80,),
    archive: Frame | None = None,
    progress: Progress | None = None,
    id_col: str | list[str] | EllipsisType | None = ...,
    time_col: str | EllipsisType = ...,
    target_col: str | EllipsisType = ...,
    freq: str | int | EllipsisType | None = ...,
    timezone: str | EllipsisType | None = ...,
    utc: bool | EllipsisType = ...,
    missing: str | EllipsisType | None = ...,
    aggregate: str | EllipsisType | None = ...,
    skip: bool | EllipsisType = ...,
    exclude: Any = ...,
    weight_col: str | EllipsisType | None = ...,
    holiday_col: str | EllipsisType | None = ...,
) -> Backtest:
    """Forecast from past cutoffs, each with no later data, and score the forecasts. `model` is not changed.

    Args:
        model: A forecaster, fitted or not.
        df: The history. By default, that of a fitted model.
        n_windows: The number of cutoffs, the last as late as possible.
        step: The periods or the duration between cutoffs. By default the horizon.
        cutoffs: The last period that each forecast may see, in place of `n_windows` and `step`.
        gap: The periods between a cutoff and the first scored period. By default the model's.
        refit: True refits the shared parameters at each cutoff, a number at that interval, and False only at the
            first. Each series' own effects and level are always refitted.
        level: The intervals to score, in percent.
        archive: The known columns as they were expected at each `cutoff`. Without `df`, by default a fitted model's.
        progress: Called with the number of completed windows and their total.
        id_col, time_col, target_col, freq, timezone, utc, missing, aggregate, skip, exclude, weight_col, holiday_col:
            How to read `df`, as in `Forecaster.fit`. By default, as a fitted model read its history.

    Returns:
        The forecasts and the tables of scores, for the model (`yhat`) and for seasonal naive.

    Example:
        >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
        >>> lagwise.backtest(lagwise.Forecaster(7), history, n_windows=2).scores["model"].to_list()
        ['yhat', 'seasonal_naive']
    """
    if not isinstance(model, Forecaster):
        raise ParameterError(
            t"{Argument('model')} must be a Forecaster, not a {type(model).__name__}. Call backtest(model, history).",
            value=model,
        )
    schema_arguments = {
        "id_col": id_col,
        "time_col": time_col,
        "target_col": target_col,
        "freq": freq,
        "timezone": timezone,
        "utc": utc,
        "missing": missing,
        "aggregate": aggregate,
        "skip": skip,
        "exclude": exclude,
        "weight_col": weight_col,
        "holiday_col": holiday_col,
    }
    overrides: dict[str, Any] = {name: value for name, value in schema_arguments.items() if value is not ...}
    config = get_config(model)
    if df is None:
        state = get_fitted_state(model).get_local_state()
        _validate_schema_arguments(state, overrides)
        schema = state.schema
        panel = state.panel
        covariate_archive = state.archive
    else:
        schema = replace(get_fitted_state(model).schema if model.is_fitted else InputSchema(), **overrides)
        panel = config.read_history(df, schema)
        covariate_archive = None
    if archive is not None:
        covariate_archive = read_archive(archive, panel, config.roles.known)
    options = BacktestOptions(
        n_windows=n_windows, step=step, cutoffs=cutoffs, gap=gap, refit=refit, level=level, progress=progress
    )
    return Backtest(**vars(run_backtest(config, schema, panel, covariate_archive, options)))


def _validate_schema_arguments(state: LocalState, arguments: dict[str, Any]) -> None:
    """Raise `ParameterError` if one of `arguments` contradicts how `state` read its history. The rows are not kept."""
    time_grid = state.panel.time_grid
    for name, value in arguments.items():
        fitted_value = getattr(state.schema, name)
        if name == "id_col" and value is not None:
            is_equal = tuple(to_list(value)) == state.panel.key_schema.id_cols
        elif name == "freq" and fitted_value is None and value is not None:
            is_equal = (
                value == time_grid.period_length if isinstance(value, int) else str(parse_freq(value)) == str(time_grid)
            )
        else:
            is_equal = value == fitted_value
        if not is_equal:
            raise ParameterError(
                t"{Argument(name, value)} differs from the fit's {Argument(name, fitted_value)}. "
                t"Remove it, or pass the history as df so that it is read again."
            )

"""The public forecaster. Its methods document their arguments, and delegate the work to the lower packages.

The examples use `history`, the daily rides of two series: `lagwise.read("examples/bikes.csv", target_col="rides")`.
"""

from collections.abc import Iterable, Mapping
from copy import copy, deepcopy
from dataclasses import fields, is_dataclass
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Any, Literal, Self

from lagwise.analysis.summary import ModelSummary, summarize_fit
from lagwise.data.arguments import name_quantile_columns, to_list
from lagwise.data.frames import Frame
from lagwise.data.history import read_update_table
from lagwise.data.schema import InputSchema
from lagwise.distributed.sources import fit_table
from lagwise.exceptions import Argument, NotFittedError, ParameterError, format_values
from lagwise.models.bounds import Bound
from lagwise.models.config import ModelConfig
from lagwise.models.protocols import Progress
from lagwise.models.state import FittedState, ForecastRequest, ForecastResult
from lagwise.terms.base import Term
lazy from lagwise.analysis import inspection
lazy from lagwise.analysis.anomalies import find_anomalies
lazy from lagwise.analysis.events import tabulate_events
lazy from lagwise.evaluation.backtest import BacktestResult
lazy from lagwise.planning.simulation import simulate_paths
lazy from lagwise.planning.totals import compute_totals
lazy from lagwise.plotting import ModelPlots
lazy from lagwise.report import write_report
lazy from lagwise.serialization.model_file import write_model

_UPDATE_LOCK = Lock()  # Two threads that update at once must not both start from the same state.


class Forecaster:
    """Forecasts one series or many, with intervals and exact causes.

    Args:
        horizon: How far ahead to forecast, as a number of periods or a duration such as "36h".
        holidays: A country or region such as "US" or "AU-VIC", a table of events, or a list of those.
        known: Columns whose future values will be supplied, such as a promotion flag or a price.
        past: Columns of which only the history is known, such as a leading indicator.
        static: Columns that group the series, widest first. A series borrows its group's seasons and effects.
        gap: The periods, or a duration, between the last value and the first forecast.
        bounds: By column: (None, 0) or (0, None) fixes the sign of a known column's effect, and a pair for the
            target limits it, by numbers or by the names of columns that hold each series' own limits.
        detect_events: Whether the automatic model finds outliers, faults and changes of level. See `get_events`.
        keep: Where it must find none: a time, a first and last time, a list of those, or rows of `get_events`.
        terms: Terms from `lagwise.terms`, for a custom model in place of the automatic one.
        solver: For `terms`: "ols" (the default), "ridge", "lasso", "elastic_net" or a linear estimator.

    Example:
        >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
        >>> lagwise.Forecaster(horizon=14, holidays="US").fit(history).predict().shape
        (28, 3)
    """

    def __init__(
        self,
        horizon: int | str,
        *,
        holidays: str | Frame | list[str | Frame] | None = None,
        known: Iterable[str] = (),
        past: Iterable[str] = (),
        static: Iterable[str] = (),
        gap: int | str = 0,
        bounds: Mapping[str, tuple[Bound, Bound]] | None = None,
        detect_events: bool = True,
        keep: Any = None,
        terms: Iterable[Term] | None = None,
        solver: Any = None,
    ) -> None:
        self._config = ModelConfig.from_arguments(
            {
                "horizon": horizon,
                "holidays": holidays,
                "known": known,
                "past": past,
                "static": static,
                "gap": gap,
                "bounds": bounds,
                "detect_events": detect_events,
                "keep": keep,
                "terms": terms,
                "solver": solver,
            }
        )
        self._state: FittedState | None = None
        self.skipped: dict[str, str] = {}  # The series that the latest call left out, with the reasons.

    @property
    def horizon(self) -> int | str:
        return self._config.horizon

    @property
    def holidays(self) -> str | Frame | tuple[str | Frame, ...] | None:
        return self._config.holidays

    @property
    def known(self) -> tuple[str, ...]:
        """The columns that a future table must have, including those that `terms` reads."""
        return self._config.roles.known

    @property
    def past(self) -> tuple[str, ...]:
        return self._config.past

    @property
    def static(self) -> tuple[str, ...]:
        return self._config.static

    @property
    def gap(self) -> int | str:
        return self._config.gap

    @property
    def bounds(self) -> Mapping[str, tuple[Bound, Bound]] | None:
        return copy(self._config.bounds)

    @property
    def detect_events(self) -> bool:
        return self._config.detect_events

    @property
    def keep(self) -> Any:
        keep = self._config.keep
        return list(keep) if isinstance(keep, list) else keep

    @property
    def terms(self) -> tuple[Term, ...] | None:
        return self._config.terms

    @property
    def solver(self) -> Any:
        return self._config.solver

    @property
    def is_fitted(self) -> bool:
        return self._state is not None

    @property
    def plot(self) -> ModelPlots:
        """Figures: `plot.forecast()`, `plot.causes()`, `plot.seasons()` and `plot.responses()`."""
        return ModelPlots(get_fitted_state(self))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments, as scikit-learn's estimators do.

        Args:
            deep: Whether to add the parameters of an estimator in `solver`, as `solver__<name>`.

        Returns:
            The arguments by name.

        Example:
            >>> lagwise.Forecaster(7, known=["price"]).get_params()["known"]
            ('price',)
        """
        parameters = {field.name: getattr(self._config, field.name) for field in fields(ModelConfig)}
        parameters["bounds"] = self.bounds
        parameters["keep"] = self.keep
        if deep and hasattr(self.solver, "get_params"):
            parameters |= {f"solver__{name}": value for name, value in self.solver.get_params().items()}
        return parameters

    def set_params(self, **params: Any) -> Self:
        """Change constructor arguments, and discard any fit. If one is invalid, the model is not changed.

        Args:
            params: New values for names that `get_params` returns.

        Returns:
            This model.

        Example:
            >>> lagwise.Forecaster(28, holidays="US").set_params(horizon=7)
            Forecaster(horizon=7, holidays='US')
        """
        if not params:
            return self
        arguments = self.get_params(deep=False)
        arguments |= {name: value for name, value in params.items() if name in arguments}
        valid_names = type(self)(**arguments).get_params()
        if unknown := [name for name in params if name not in valid_names]:
            raise ParameterError(
                t"{Argument(unknown[0], params[unknown[0]])} is not a parameter of Forecaster. "
                t"Its parameters are {format_values(valid_names, 30)}."
            )
        if nested := {name.removeprefix("solver__"): params[name] for name in params if name not in arguments}:
            arguments["solver"] = deepcopy(arguments["solver"]).set_params(**nested)
        self._config = ModelConfig.from_arguments(arguments)
        self._state = None
        self.skipped = {}
        return self

    def __sklearn_clone__(self) -> Self:
        return type(self)(**deepcopy(self.get_params(deep=False)))

    def fit(
        self,
        df: Frame,
        *,
        id_col: str | list[str] | None = None,
        time_col: str = "ds",
        target_col: str = "y",
        freq: str | int | None = None,
        timezone: str | None = None,
        utc: bool = False,
        missing: str | None = None,
        aggregate: str | None = None,
        skip: bool = False,
        exclude: Any = None,
        weight_col: str | None = None,
        holiday_col: str | None = None,
        archive: Frame | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Fit the model to a long pandas, polars or Spark table of history.

        Args:
            df: One row for each series and period. Rows may be in any order, and periods may be absent.
            id_col: The column or columns that identify a series. By default "unique_id", if the table has it.
            time_col: The column of dates, times or step numbers.
            target_col: The column to forecast.
            freq: The length of a period, such as "15min", "1d" or "1mo". By default it is inferred.
            timezone: The time zone that the seasons follow. Times without a zone are local to it.
            utc: Whether times without a zone are in UTC instead.
            missing: What an absent row is: "zero", or a "gap". By default a gap, unless rows are summed.
            aggregate: "sum" or "mean", to combine the rows that fall in one period.
            skip: Whether to leave out the series that cannot be forecast, and list them in `skipped`.
            exclude: Rows to leave out of the fit: a flag column's name, a first and last time, or a list of those.
            weight_col: A column of row weights. A weight of zero excludes the row.
            holiday_col: A column of each series' country or region, whose holidays it has besides `holidays`.
            archive: The known columns as they were expected at each past `cutoff`. Their errors widen the intervals.
            progress: Called with the completed and the total amount of work during the fit.

        Returns:
            This model. If the fit fails, the model is not changed.

        Example:
            >>> rides = pl.read_csv("examples/bikes.csv", try_parse_dates=True)
            >>> lagwise.Forecaster(7).fit(rides, id_col="riders", time_col="date", target_col="rides").is_fitted
            True
        """
        schema = InputSchema(
            id_col=id_col,
            time_col=time_col,
            target_col=target_col,
            freq=freq,
            timezone=timezone,
            utc=utc,
            missing=missing,
            aggregate=aggregate,
            skip=skip,
            weight_col=weight_col,
            exclude=exclude,
            holiday_col=holiday_col,
        )
        return self._set_state(fit_table(self._config, df, schema, archive, progress))

    def make_future_frame(self, *, horizon: int | str | None = None) -> Frame:
        """Return the keys that `predict` expects in a future table. Add the known columns to it.

        Args:
            horizon: As in `predict`.

        Returns:
            The id and time columns, with a row for each series and period of the horizon.

        Example:
            >>> model = lagwise.Forecaster(7, known=["temperature"]).fit(history)
            >>> model.predict(model.make_future_frame().with_columns(temperature=15.0)).shape
            (14, 3)
        """
        return get_fitted_state(self).make_future_frame(horizon)

    def predict(
        self,
        future: Frame | None = None,
        *,
        horizon: int | str | None = None,
        level: Iterable[float] = (),
        quantiles: Iterable[float] = (),
        skip: bool = False,
    ) -> Frame:
        """Forecast the mean, and any intervals and quantiles.

        Args:
            future: The rows to forecast, with the known columns. It is not needed if there are none.
            horizon: A number of periods or a duration, up to the fitted horizon, which is the default.
            level: Central intervals, in percent. 80 adds `yhat-lo-80` and `yhat-hi-80`.
            quantiles: Probabilities between 0 and 1. 0.9 adds `yhat-q-90`.
            skip: Whether to leave out the series that are discontinued or missing from `future`, and list them in
                `skipped`.

        Returns:
            The keys, the mean `yhat`, and a column for each interval bound and quantile.

        Example:
            >>> lagwise.Forecaster(14).fit(history).predict(horizon=7, level=[80]).columns
            ['unique_id', 'ds', 'yhat', 'yhat-lo-80', 'yhat-hi-80']
        """
        request = ForecastRequest(future=future, horizon=horizon, skip=skip)
        return self._record_result(
            get_fitted_state(self).predict_frame(request, name_quantile_columns(level, quantiles))
        )

    def explain(self, future: Frame | None = None, *, horizon: int | str | None = None, skip: bool = False) -> Frame:
        """Split each forecast into causes, which are in the target's units and sum to `yhat`.

        Args:
            future, horizon, skip: As in `predict`.

        Returns:
            The keys, `yhat`, and a column for each cause.

        Example:
            >>> "holidays" in lagwise.Forecaster(7, holidays="US").fit(history).explain().columns
            True
        """
        request = ForecastRequest(future=future, horizon=horizon, skip=skip)
        return self._record_result(get_fitted_state(self).explain_frame(request))

    def simulate(
        self,
        future: Frame | None = None,
        n_paths: int = 500,
        seed: int = 0,
        *,
        horizon: int | str | None = None,
        skip: bool = False,
    ) -> Frame:
        """Draw sample paths, whose errors are correlated over time and series as past errors were.

        Args:
            future, horizon, skip: As in `predict`.
            n_paths: The number of paths.
            seed: The seed of the random draws.

        Returns:
            The keys, and the columns `path-1`, `path-2`, ...

        Example:
            >>> lagwise.Forecaster(7).fit(history).simulate(n_paths=2).columns
            ['unique_id', 'ds', 'path-1', 'path-2']
        """
        request = ForecastRequest(future=future, horizon=horizon, skip=skip)
        return self._record_result(simulate_paths(get_fitted_state(self), request, n_paths, seed))

    def totals(
        self,
        future: Frame | None = None,
        *,
        horizon: int | str | None = None,
        by: Iterable[str] | None = None,
        over: int | str | None = None,
        peak: bool = False,
        level: Iterable[float] = (80,),
        quantiles: Iterable[float] = (),
        n_paths: int = 1000,
        seed: int = 0,
        skip: bool = False,
    ) -> Frame:
        """Forecast sums over time and series, with intervals from sample paths.

        Args:
            future, horizon, level, quantiles, skip: As in `predict`.
            by: The columns whose groups are summed; `[]` for all series together. By default, each series alone.
            over: A number of periods, or "1d", "1w" or "1mo" on the calendar. By default the whole horizon.
            peak: Whether to forecast the highest period in place of the sum.
            n_paths, seed: As in `simulate`.

        Returns:
            The group columns, the time of each total's first period, `periods`, `yhat`, and the interval bounds.

        Example:
            >>> lagwise.Forecaster(14).fit(history).totals(by=[], over=7)["periods"].to_list()
            [7, 7]
        """
        (result,) = compute_totals(
            get_fitted_state(self),
            ForecastRequest(future=future, horizon=horizon, skip=skip),
            by=None if by is None else to_list(by),
            durations=[over],
            peak=peak,
            quantile_columns=name_quantile_columns(level, quantiles),
            n_paths=n_paths,
            seed=seed,
        )
        return self._record_result(result)

    def history(self) -> Frame:
        """Return the history as the model read it.

        Returns:
            The keys, the target and the covariates.

        Example:
            >>> lagwise.Forecaster(7).fit(history).history().columns
            ['unique_id', 'ds', 'y']
        """
        return inspection.get_history(get_fitted_state(self))

    def fitted(self, *, level: Iterable[float] = (), ids: Iterable[Any] | None = None, since: Any = None) -> Frame:
        """Forecast each past period from the periods before it.

        Args:
            level: Central intervals, in percent.
            ids: The series. By default all.
            since: The first time. By default the start of the history.

        Returns:
            The keys, the target, its one-step forecast `yhat`, and the interval bounds.

        Example:
            >>> lagwise.Forecaster(7).fit(history).fitted(ids=["casual"]).columns
            ['unique_id', 'ds', 'y', 'yhat']
        """
        return inspection.compute_one_step_frame(get_fitted_state(self), level, ids, since)

    def anomalies(self, *, level: float = 95, ids: Iterable[Any] | None = None, since: Any = None) -> Frame:
        """Find the past values that are far outside their one-step interval, in a stuck run, or in an event.

        Args:
            level: The interval, in percent.
            ids, since: As in `fitted`.

        Returns:
            The columns of `fitted` for those values, and their `kind`: "high", "low" or "stuck".

        Example:
            >>> lagwise.Forecaster(7).fit(history).anomalies().columns[-1]
            'kind'
        """
        return find_anomalies(get_fitted_state(self), level, ids, since)

    def get_events(self) -> Frame:
        """List the outliers, faults and changes of level that the fit or an update found, and what it did about each.

        Returns:
            The ids, `kind`, the first and last time in `start` and `end`, the level over the expected one in `size`,
            the `column` that has the event, and the `action` taken.

        Example:
            >>> faulty = history.with_columns(pl.when(pl.row_index() == 100).then(-9999).otherwise("y").alias("y"))
            >>> "sentinel" in lagwise.Forecaster(7).fit(faulty).get_events()["kind"]
            True
        """
        return tabulate_events(get_fitted_state(self))

    def apply(self, df: Frame) -> Self:
        """Return a copy that forecasts the series of another history, with this model's shared parameters.

        Args:
            df: A table with the columns and the frequency of the fitted history.

        Returns:
            The copy. This model is not changed.

        Example:
            >>> casual, registered = history.partition_by("unique_id")
            >>> lagwise.Forecaster(7).fit(registered).apply(casual).predict()["unique_id"][0]
            'casual'
        """
        state = get_fitted_state(self).get_local_state()
        panel = self._config.read_aligned_history(df, state.schema, state.panel)
        return copy(self)._set_state(state.apply_to_panel(panel))

    def update(self, df: Frame, *, mode: Literal["add", "replace"] | None = None, complete: bool = False) -> Self:
        """Add new rows, new series and revisions of the last week, without a refit. Resent rows change nothing.

        Args:
            df: A table with the columns of the fitted history. Series that it does not have are not changed.
            mode: For a model that aggregates rows: "add" adds them to those that it has, and "replace" replaces each
                period that they fall in. By default a row replaces one of the same time, and is otherwise added.
            complete: Whether the series that `df` does not have were zero, in a model that fills in zeros.

        Returns:
            This model. If the update fails, the model is not changed.

        Example:
            >>> is_new = pl.col("ds") == pl.col("ds").max()
            >>> model = lagwise.Forecaster(7).fit(history.remove(is_new)).update(history.filter(is_new))
            >>> model.history()["ds"].max() == history["ds"].max()
            True
        """
        with _UPDATE_LOCK:
            state = get_fitted_state(self).get_local_state()
            table = read_update_table(df, state.schema, self._config.roles, state.panel)
            self._state = state.append_rows(table, mode, complete)
        return self

    def save(self, path: str | PathLike[str]) -> None:
        """Write what forecasting and updating need, for `lagwise.load`. The write is atomic.

        Args:
            path: The file to write.

        Example:
            >>> lagwise.Forecaster(7).fit(history).save("bikes.lagwise")
        """
        write_model(self._config, get_fitted_state(self), Path(path))

    def only(self, ids: Iterable[Any]) -> Self:
        """Return a copy that forecasts only some of the series.

        Args:
            ids: The series to keep.

        Returns:
            The copy. This model is not changed.

        Example:
            >>> lagwise.Forecaster(7).fit(history).only(["casual"]).predict().shape
            (7, 3)
        """
        return copy(self)._set_state(get_fitted_state(self).get_local_state().select_ids(ids))

    def design(self, step: int = 1) -> inspection.DesignMatrix:
        """Return the regression problem of a custom model.

        Args:
            step: The number of periods ahead that the regression forecasts.

        Returns:
            The named matrix `X` and the target `y`.

        Example:
            >>> from lagwise.terms import Lags
            >>> lagwise.Forecaster(7, terms=[Lags(1, 7)]).fit(history).design().X.columns
            ['intercept', 'lag 1', 'lag 7']
        """
        return inspection.build_design_matrix(get_fitted_state(self), step)

    def coefficients(self, step: int = 1, *, level: float = 95, ids: Iterable[Any] | None = None) -> Frame:
        """Return estimates, with standard errors and intervals that allow for autocorrelated errors.

        A custom model gives the coefficients of one step. The automatic model gives each series' calendar and
        covariate effects, in the target's units at the series' mean level.

        Args:
            step: For a custom model, the number of periods ahead.
            level: The confidence level, in percent.
            ids: For the automatic model, the series. By default all.

        Returns:
            `cause`, `term`, `estimate`, `stderr`, `lower` and `upper`. The automatic model adds the ids, `percent`
            and `elasticity`.

        Example:
            >>> lagwise.Forecaster(7).fit(history).coefficients(ids=["casual"])["term"][0]
            'Mon'
        """
        return inspection.compute_coefficients(get_fitted_state(self), step, level, ids).frame

    def summary(self) -> ModelSummary:
        """Describe what the fit inferred and chose.

        Returns:
            A printable summary, with its `facts` by heading and the `unused` columns.

        Example:
            >>> lagwise.Forecaster(7).fit(history).summary().facts["Frequency"]
            '1 day'
        """
        return summarize_fit(self._config, get_fitted_state(self))

    def report(
        self,
        path: str | PathLike[str],
        future: Frame | None = None,
        *,
        backtest: BacktestResult | Literal[False] | None = None,
        title: str | None = None,
    ) -> None:
        """Write the forecast, its causes and a backtest as one HTML file that works offline.

        Args:
            path: The file to write, ending in .html.
            future: As in `predict`.
            backtest: A backtest of this model, or False for none. By default one is run on the model's history.
            title: The heading of the page. By default it names the target.

        Example:
            >>> lagwise.Forecaster(7).fit(history).report("report.html", backtest=False, title="Bike rentals")
        """
        self.skipped = write_report(self._config, get_fitted_state(self), Path(path), future, backtest, title)

    def _set_state(self, state: FittedState) -> Self:
        self._state = state
        self.skipped = dict(state.skipped)
        return self

    def _record_result(self, result: ForecastResult) -> Frame:
        self.skipped = result.skipped
        return result.frame

    def _repr_html_(self) -> str | None:
        return self.summary()._repr_html_() if self.is_fitted else None

    def __repr__(self) -> str:
        defaults = Forecaster.__init__.__kwdefaults__ or {}
        arguments = ", ".join(
            f"{name}={_format_argument(name, value)}"
            for name, value in self.get_params(deep=False).items()
            if name not in defaults or type(value) is not type(defaults[name]) or value != defaults[name]
        )
        return f"{type(self).__name__}({arguments})" + (f"\n{self.summary()}" if self.is_fitted else "")


def _format_argument(name: str, value: Any) -> str:
    """Return the `repr` of `value`, with each table in it abbreviated."""
    if name == "holidays" and isinstance(value, tuple):
        return f"[{', '.join(_format_argument(name, item) for item in value)}]"
    if name == "holidays" and not isinstance(value, str):
        return "<event table>"
    return "<table>" if name == "keep" and (hasattr(value, "columns") or is_dataclass(value)) else repr(value)


# The other modules of the facade, and the command line, use these functions in place of the private attributes.


def get_config(model: Forecaster) -> ModelConfig:
    """Return the configuration of `model`."""
    return model._config


def get_fitted_state(model: Forecaster) -> FittedState:
    """Return the fit of `model`, or raise `NotFittedError`."""
    if model._state is None:
        raise NotFittedError("This forecaster has not been fitted. Call fit(history) first.")
    return model._state


def make_fitted_forecaster(config: ModelConfig, state: FittedState) -> Forecaster:
    """Return the forecaster that has `config` and `state`, which are not validated again."""
    model = Forecaster(config.horizon)
    model._config = config
    return model._set_state(state)

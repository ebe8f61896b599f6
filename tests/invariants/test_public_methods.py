"""Invariant 8: every method works on every kind of panel, or raises `LagwiseError`."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import (
    QUANTILES,
    TERM_CASES,
    RecentMaximum,
    Scenario,
    SeriesSpec,
    draw_scenarios,
    make_forecaster_strategy,
    make_settings,
)

from lagwise import Forecaster, LagwiseError, backtest, load
from lagwise.terms import Covariate, Lags

pytestmark = pytest.mark.filterwarnings("ignore::lagwise.LagwiseWarning")


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """The arguments of the calls."""

    scenario: Scenario
    history: pd.DataFrame | pl.DataFrame
    future: pd.DataFrame | pl.DataFrame | None
    new_rows: pd.DataFrame | pl.DataFrame
    ids: list[str]
    directory: Path


def save_and_load(model, inputs):
    path = inputs.directory / "model.lagwise"
    model.save(path)
    return load(path, terms=[RecentMaximum])


def predict_after_update(model, inputs):
    keys = model.update(inputs.new_rows).make_future_frame()
    if isinstance(keys, pl.DataFrame):
        future = pl.from_pandas(inputs.scenario.add_known_columns(keys.to_pandas()))
    else:
        future = inputs.scenario.add_known_columns(keys)
    return model.predict(future, quantiles=QUANTILES)


# By member of `Forecaster`. The last two change the model, so the order matters.
CALLS = {
    "get_params": lambda model, inputs: (model.get_params(), repr(model), model._repr_html_()),
    "make_future_frame": lambda model, inputs: model.make_future_frame(horizon=1),
    "predict": lambda model, inputs: model.predict(inputs.future, level=[80], quantiles=QUANTILES),
    "explain": lambda model, inputs: model.explain(inputs.future),
    "simulate": lambda model, inputs: model.simulate(inputs.future, n_paths=5),
    "totals": lambda model, inputs: model.totals(inputs.future, over=2, peak=True, n_paths=20),
    "totals.by": lambda model, inputs: model.totals(inputs.future, by=model.static, n_paths=20),
    "history": lambda model, inputs: model.history(),
    "fitted": lambda model, inputs: model.fitted(level=[80]),
    "anomalies": lambda model, inputs: model.anomalies(ids=inputs.ids),
    "get_events": lambda model, inputs: model.get_events(),
    "coefficients": lambda model, inputs: model.coefficients(),
    "design": lambda model, inputs: model.design(model.horizon),
    "summary": lambda model, inputs: str(model.summary()),
    "backtest": lambda model, inputs: repr(backtest(model, n_windows=1)),
    "only": lambda model, inputs: model.only(inputs.ids).fitted(),
    "apply": lambda model, inputs: model.apply(inputs.new_rows).summary(),
    "save": save_and_load,
    "update": lambda model, inputs: predict_after_update(model, inputs),
    "set_params": lambda model, inputs: model.set_params(horizon=1),
}
PRESENTATION_CALLS = {
    "report": lambda model, inputs: model.report(inputs.directory / "report.html", inputs.future),
    "plot.forecast": lambda model, inputs: model.plot.forecast(inputs.future),
    "plot.causes": lambda model, inputs: model.plot.causes(inputs.future),
    "plot.seasons": lambda model, inputs: model.plot.seasons(),
    "plot.responses": lambda model, inputs: model.plot.responses(inputs.future),
    "backtest.plot": lambda model, inputs: backtest(model, n_windows=1).plot(),
}
# The calls that need something of the panel or the model. Every other call must succeed.
CONDITIONAL_CALLS = {"totals.by", "design", "backtest", "plot.seasons", "plot.responses", "backtest.plot"}
LIBRARIES = st.sampled_from(["pandas", "polars"])
ORDINARY_SCENARIOS = {
    "automatic": Scenario(series=(SeriesSpec(), SeriesSpec()), known=("price",)),
    "custom": Scenario(series=(SeriesSpec(), SeriesSpec()), terms=(Lags(1), Covariate("price"))),
}


def run_calls(calls, scenario, library):
    """Fit `scenario`, run `calls` in order, and return each `LagwiseError` by call name."""
    history = scenario.make_history()
    model = scenario.fit_model(history)
    future = scenario.make_future(model)
    last_rows = history.drop_duplicates("unique_id", keep="last").drop(columns="ds")
    new_rows = model.make_future_frame().merge(last_rows)
    ids = [history["unique_id"].iloc[-1]]
    tables = {"history": history, "future": future, "new_rows": new_rows}
    if library == "polars":
        tables = {name: None if table is None else pl.from_pandas(table) for name, table in tables.items()}
        model = scenario.fit_model(tables["history"])
    errors = {}
    with TemporaryDirectory() as directory:
        inputs = Inputs(scenario=scenario, ids=ids, directory=Path(directory), **tables)
        for name, call in calls.items():
            try:
                call(model, inputs)
            except LagwiseError as error:
                errors[name] = error
    return errors


def assert_calls_succeed(calls, scenario, library):
    errors = run_calls(calls, scenario, library)
    assert not {name: error for name, error in errors.items() if name not in CONDITIONAL_CALLS}


def test_calls_cover_public_methods():
    method_names = {name for name, member in vars(Forecaster).items() if callable(member) and name[0] != "_"}
    assert method_names | {"plot"} <= {"fit", *(name.partition(".")[0] for name in CALLS | PRESENTATION_CALLS)}


@pytest.mark.parametrize(("model_kind", "expected_errors"), [("automatic", {"design"}), ("custom", set())])
def test_methods_succeed_on_ordinary_panel(model_kind, expected_errors):
    assert set(run_calls(CALLS, ORDINARY_SCENARIOS[model_kind], "pandas")) == expected_errors


@make_settings(8)
@given(scenario=make_forecaster_strategy(), library=LIBRARIES)
def test_methods_succeed_or_raise_lagwise_error(scenario, library):
    assert_calls_succeed(CALLS, scenario, library)


@pytest.mark.parametrize("term_name", TERM_CASES)
@make_settings(2)
@given(data=st.data())
def test_term_methods_succeed_or_raise_lagwise_error(term_name, data):
    assert_calls_succeed(CALLS, data.draw(draw_scenarios(term_name)), "pandas")


@pytest.mark.parametrize("term_name", TERM_CASES)
@make_settings(2)
@given(data=st.data())
def test_term_fit_on_any_panel_succeeds_or_raises_lagwise_error(term_name, data):
    """Unlike in the other tests, the history may be too short for the term, or have a frequency that it rejects."""
    scenario = data.draw(draw_scenarios("automatic"))
    term = data.draw(st.sampled_from(TERM_CASES[term_name].instances))
    scenario = replace(scenario, terms=(term,), holidays=None, known=(), past=(), static=())
    with suppress(LagwiseError):
        model = scenario.make_model().fit(scenario.make_history(), missing="gap")
        model.predict(scenario.make_future(model), quantiles=QUANTILES)


@pytest.mark.parametrize("call_name", PRESENTATION_CALLS)
@make_settings(2)
@given(scenario=make_forecaster_strategy(), library=LIBRARIES)
def test_report_and_plots_succeed_or_raise_lagwise_error(call_name, scenario, library):
    assert_calls_succeed({call_name: PRESENTATION_CALLS[call_name]}, scenario, library)

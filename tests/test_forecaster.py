"""The public interface of `Forecaster`: parameters, cloning, copying, the future frame and `horizon`."""

import copy
import inspect
import pickle
from importlib.metadata import version

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge
from synthetic import KEYS, add_regions, assert_forecasts_close, make_promoted_sales, make_sales, split_horizon

import lagwise
from lagwise import DataError, Forecaster, NotFittedError, ParameterError, terms
from lagwise.terms import Covariate, Decomposition, Lags, SamePhaseMean

HORIZON = 7
TABLE = add_regions(make_promoted_sales(3, 207)).assign(visits=lambda df: np.sin(df.index))
HISTORY, FUTURE, _ = split_horizon(TABLE, HORIZON)
FUTURE = FUTURE[[*KEYS, "promo"]]
EVENTS = pd.DataFrame({"holiday": "fair", "ds": pd.to_datetime(["2021-02-10", "2021-05-04", "2021-07-25"])})

DEFAULT_PARAMETERS = {
    "holidays": None,
    "known": (),
    "past": (),
    "static": (),
    "gap": 0,
    "bounds": None,
    "detect_events": True,
    "keep": None,
    "terms": None,
    "solver": None,
}
AUTOMATIC_OPTIONS = {
    "holidays": "US",
    "known": ["promo"],
    "past": ["visits"],
    "static": ["region"],
    "bounds": {"promo": (0, None), "y": (None, 400)},
}
CUSTOM_TERMS = (SamePhaseMean(7), Covariate("promo"))
MODEL_OPTIONS = {
    "automatic": {},
    "automatic with covariates": AUTOMATIC_OPTIONS,
    "custom": {"terms": [SamePhaseMean(7), Lags(1)]},
    "custom with covariates": {"terms": [Lags(1), Decomposition(7, Covariate("promo"))]},
}
CLONE_OPTIONS = MODEL_OPTIONS | {
    "pandas events": {"holidays": EVENTS},
    "polars events": {"holidays": pl.from_pandas(EVENTS)},
    "named solver": {"terms": CUSTOM_TERMS, "solver": "ridge"},
    "estimator": {"terms": CUSTOM_TERMS, "solver": Ridge(alpha=3.0)},
}


def get_future(model):
    """Return the future table that `model` requires, or None if it has no known columns."""
    return FUTURE if model.known else None


def predict_with_intervals(model):
    return model.predict(get_future(model), level=[80])


def select_first_steps(frame, step_count):
    return frame.groupby("unique_id").head(step_count).reset_index(drop=True)


@pytest.fixture(scope="module", params=MODEL_OPTIONS.values(), ids=MODEL_OPTIONS)
def fitted_model(request):
    """Return a fitted model of each kind. Tests must not modify it."""
    return Forecaster(HORIZON, **request.param).fit(HISTORY)


def test_version_equals_distribution_version():
    assert lagwise.__version__ == version("lagwise")


# Parameters


def test_get_params_returns_every_constructor_parameter():
    parameters = Forecaster(HORIZON).get_params()
    assert parameters == {"horizon": HORIZON, **DEFAULT_PARAMETERS}
    assert list(parameters) == list(inspect.signature(Forecaster).parameters)


def test_get_params_equals_properties_and_is_unchanged_by_fit():
    model = Forecaster("1w", gap="1d", **AUTOMATIC_OPTIONS)
    columns = {"known": ("promo",), "past": ("visits",), "static": ("region",)}
    expected = DEFAULT_PARAMETERS | AUTOMATIC_OPTIONS | columns | {"horizon": "1w", "gap": "1d"}
    assert model.get_params() == expected
    assert model.fit(HISTORY).get_params() == expected
    assert {name: getattr(model, name) for name in expected} == expected


def test_get_params_omits_known_columns_that_only_terms_name():
    model = Forecaster(HORIZON, terms=CUSTOM_TERMS)
    assert model.known == ("promo",)
    assert model.get_params()["known"] == ()
    assert model.set_params(terms=[Lags(1)]).known == ()


def test_get_params_includes_estimator_parameters_only_if_deep():
    model = Forecaster(HORIZON, terms=CUSTOM_TERMS, solver=Ridge(alpha=3.0))
    shallow = model.get_params(deep=False)
    assert set(shallow) == {"horizon", *DEFAULT_PARAMETERS}
    nested = {f"solver__{name}": value for name, value in Ridge(alpha=3.0).get_params().items()}
    assert model.get_params() == shallow | nested


def test_parameters_do_not_alias_mutable_arguments():
    known = ["promo"]
    bounds = {"y": (0, 400)}
    model = Forecaster(HORIZON, known=known, bounds=bounds)
    known.clear()
    bounds.clear()
    model.bounds.clear()
    model.get_params()["bounds"].clear()
    assert model.known == ("promo",)
    assert model.bounds == {"y": (0, 400)}


@pytest.mark.parametrize("name", ["past", "static"])
@pytest.mark.parametrize(("columns", "expected"), [((), ()), ("region", ("region",)), (["b", "a"], ("b", "a"))])
def test_column_property_is_read_only_tuple(name, columns, expected):
    model = Forecaster(HORIZON, **{name: columns})
    assert getattr(model, name) == expected
    with pytest.raises(AttributeError):
        setattr(model, name, ("other",))


def test_set_params_changes_only_named_parameters():
    model = Forecaster(28, holidays="US")
    assert model.set_params(horizon=HORIZON, known=["promo"]) is model
    expected = Forecaster(HORIZON, holidays="US", known=["promo"])
    assert model.get_params() == expected.get_params()
    assert_forecasts_close(model.fit(HISTORY).predict(FUTURE), expected.fit(HISTORY).predict(FUTURE), rtol=0)


def test_set_params_validates_parameters_together():
    model = Forecaster(HORIZON, holidays="US").set_params(terms=CUSTOM_TERMS, solver="ridge", holidays=None)
    assert model.get_params() == Forecaster(HORIZON, terms=CUSTOM_TERMS, solver="ridge").get_params()


def test_set_params_discards_fit_and_skipped_series():
    with pytest.warns(lagwise.LagwiseWarning):
        model = Forecaster(HORIZON).fit(HISTORY.assign(y=HISTORY["y"].mask(HISTORY["unique_id"] == "s01")), skip=True)
    assert list(model.skipped) == ["s01"]
    model.set_params(horizon=3)
    assert not model.is_fitted
    assert model.skipped == {}
    with pytest.raises(NotFittedError):
        model.predict()


def test_set_params_without_arguments_keeps_fit():
    assert Forecaster(HORIZON).fit(HISTORY).set_params().is_fitted


@pytest.mark.parametrize(
    ("changes", "parameter", "value"),
    [
        ({"horizon": 0}, "horizon", 0),
        ({"horizn": 3}, "horizn", 3),
        ({"holidays": "XX"}, "holidays", "XX"),
        ({"solver": "ridge"}, "solver", "ridge"),
        ({"solver__alpha": 2.0}, "solver__alpha", 2.0),
        ({"terms": CUSTOM_TERMS}, "holidays", "US"),
        ({"bounds": {"y": (5, 1)}}, "bounds", "y"),
    ],
    ids=str,
)
def test_set_params_is_atomic_on_invalid_input(changes, parameter, value):
    model = Forecaster(HORIZON, holidays="US").fit(HISTORY)
    expected_parameters = model.get_params()
    expected_forecast = model.predict()
    with pytest.raises(ParameterError) as error:
        model.set_params(gap=1, **changes)
    assert (error.value.parameter, error.value.value) == (parameter, value)
    assert model.get_params() == expected_parameters
    assert_forecasts_close(model.predict(), expected_forecast, rtol=0)


def test_set_params_sets_solver_parameter_on_copy_of_estimator():
    estimator = Ridge(alpha=1.0)
    model = Forecaster(HORIZON, terms=CUSTOM_TERMS, solver=estimator).fit(HISTORY).set_params(solver__alpha=1e4)
    assert not model.is_fitted
    assert model.get_params()["solver__alpha"] == 1e4
    assert estimator.alpha == 1.0
    expected = Forecaster(HORIZON, terms=CUSTOM_TERMS, solver=Ridge(alpha=1e4)).fit(HISTORY)
    assert_forecasts_close(model.fit(HISTORY).predict(FUTURE), expected.predict(FUTURE), rtol=0)


def test_set_params_applies_solver_parameter_to_new_solver():
    model = Forecaster(HORIZON, terms=CUSTOM_TERMS).set_params(solver__alpha=5.0, solver=Ridge())
    assert model.solver.alpha == 5.0


def test_set_params_is_atomic_on_unknown_solver_parameter():
    model = Forecaster(HORIZON, terms=CUSTOM_TERMS, solver=Ridge(alpha=1.0)).fit(HISTORY)
    with pytest.raises(ParameterError) as error:
        model.set_params(solver__alpha=5.0, solver__beta=2)
    assert (error.value.parameter, error.value.value) == ("solver__beta", 2)
    assert model.solver.alpha == 1.0
    assert model.is_fitted


# Cloning and copying


@pytest.mark.parametrize("options", CLONE_OPTIONS.values(), ids=CLONE_OPTIONS)
def test_clone_is_unfitted_and_refits_to_same_forecast(options):
    model = Forecaster(HORIZON, **options).fit(HISTORY)
    cloned = clone(model)
    assert not cloned.is_fitted
    assert_forecasts_close(predict_with_intervals(cloned.fit(HISTORY)), predict_with_intervals(model), rtol=0)


def test_clone_copies_estimator_and_event_table():
    custom = Forecaster(HORIZON, terms=CUSTOM_TERMS, solver=Ridge(alpha=3.0))
    cloned = clone(custom)
    assert cloned.terms == CUSTOM_TERMS
    assert cloned.solver is not custom.solver
    assert cloned.solver.get_params() == custom.solver.get_params()
    cloned_events = clone(Forecaster(HORIZON, holidays=EVENTS)).holidays
    assert cloned_events is not EVENTS
    pd.testing.assert_frame_equal(cloned_events, EVENTS)


@pytest.mark.parametrize("name", [name for name in CLONE_OPTIONS if name != "estimator"])
def test_clone_of_loaded_model_refits_to_same_forecast(name, tmp_path):
    model = Forecaster(HORIZON, **CLONE_OPTIONS[name]).fit(HISTORY)
    model.save(tmp_path / "model.lagwise")
    cloned = clone(lagwise.load(tmp_path / "model.lagwise"))
    assert not cloned.is_fitted
    assert_forecasts_close(predict_with_intervals(cloned.fit(HISTORY)), predict_with_intervals(model), rtol=0)


def test_clone_of_loaded_model_requires_replacement_of_unsaved_estimator(tmp_path):
    model = Forecaster(HORIZON, **CLONE_OPTIONS["estimator"]).fit(HISTORY)
    model.save(tmp_path / "model.lagwise")
    loaded = lagwise.load(tmp_path / "model.lagwise")
    with pytest.raises(ParameterError) as error:
        clone(loaded).fit(HISTORY)
    assert error.value.parameter == "solver"
    cloned = clone(loaded.set_params(solver=model.solver))
    assert_forecasts_close(predict_with_intervals(cloned.fit(HISTORY)), predict_with_intervals(model), rtol=0)


@pytest.mark.parametrize("options", CLONE_OPTIONS.values(), ids=CLONE_OPTIONS)
@pytest.mark.parametrize(
    "copy_model", [lambda model: pickle.loads(pickle.dumps(model)), copy.deepcopy], ids=["pickle", "deepcopy"]
)
def test_copy_of_fitted_model_is_equal_and_independent(copy_model, options):
    model = Forecaster(HORIZON, **options).fit(HISTORY)
    future = get_future(model)
    expected = predict_with_intervals(model)
    expected_paths = model.simulate(future, n_paths=3)  # This fills the caches, which are then copied too.
    copied = copy_model(model)
    pd.testing.assert_frame_equal(predict_with_intervals(copied), expected, check_exact=True)
    pd.testing.assert_frame_equal(copied.explain(future), model.explain(future), check_exact=True)
    pd.testing.assert_frame_equal(copied.simulate(future, n_paths=3), expected_paths, check_exact=True)
    assert copied.update(TABLE.groupby("unique_id").tail(HORIZON)).history()["ds"].max() == TABLE["ds"].max()
    pd.testing.assert_frame_equal(predict_with_intervals(model), expected, check_exact=True)


def test_pickle_keeps_frame_library(as_frame):
    model = Forecaster(HORIZON).fit(as_frame(HISTORY))
    assert pickle.loads(pickle.dumps(model)).predict().equals(model.predict())


# repr


def evaluate_repr(model):
    namespace = {name: getattr(terms, name) for name in terms.__all__}
    return eval(repr(model), namespace | {"Forecaster": Forecaster, "Ridge": Ridge})


def test_repr_omits_default_parameters():
    assert repr(Forecaster(7, known=[], gap=0)) == "Forecaster(horizon=7)"
    assert repr(Forecaster("36h", known=["promo"], gap=2)) == "Forecaster(horizon='36h', known=('promo',), gap=2)"


@pytest.mark.parametrize(
    "options",
    [{}, {"gap": "1d"}, AUTOMATIC_OPTIONS, {"terms": []}, CLONE_OPTIONS["named solver"], CLONE_OPTIONS["estimator"]],
    ids=["default", "gap", "automatic", "no terms", "named solver", "estimator"],
)
def test_repr_evaluates_to_equal_parameters(options):
    model = Forecaster(HORIZON, **options)
    actual = evaluate_repr(model).get_params()
    expected = model.get_params()
    assert repr(actual.pop("solver")) == repr(expected.pop("solver"))  # Estimators are compared by identity.
    assert actual == expected


REPR_TERMS = {
    "Lags": terms.Lags(1, 7),
    "RollingMean": terms.RollingMean(28),
    "RollingMedian": terms.RollingMedian(5),
    "ExponentialMean": terms.ExponentialMean(10),
    "Drift": terms.Drift(14),
    "SamePhaseMedian": terms.SamePhaseMedian(7, 3),
    "Fourier": terms.Fourier("year", 6),
    "Weekday": terms.Weekday((5, 6), together=True),
    "Trend": terms.Trend(2),
    "Holidays": terms.Holidays("US", (-1, 1)),
    "Spline": terms.Spline("price", 5),
    "Category": terms.Category("sky"),
    "ByTimeOfDay": terms.ByTimeOfDay(terms.Weekday(), 2),
    "product": terms.Covariate("promo") * terms.Fourier(7, 1),
    "Decomposition": terms.Decomposition(7, terms.Covariate("promo")),
    "penalty": terms.Decomposition(terms.Covariate("promo", penalty=2)),
}


@pytest.mark.parametrize("term", REPR_TERMS.values(), ids=REPR_TERMS)
def test_repr_evaluates_to_equal_terms(term):
    model = Forecaster(HORIZON, terms=[term])
    assert evaluate_repr(model).get_params() == model.get_params()


def test_repr_abbreviates_event_table(as_frame):
    assert repr(Forecaster(7, holidays=as_frame(EVENTS))) == "Forecaster(horizon=7, holidays=<event table>)"


def test_repr_of_fitted_model_appends_summary(fitted_model):
    unfitted = clone(fitted_model)
    assert repr(fitted_model) == f"{unfitted!r}\n{fitted_model.summary()}"
    assert unfitted._repr_html_() is None


# The future frame, and horizon=


def test_make_future_frame_returns_keys_in_library_of_history(as_frame):
    keys = Forecaster(HORIZON, known=["promo"]).fit(as_frame(HISTORY)).make_future_frame()
    assert keys.equals(as_frame(FUTURE[KEYS]))
    assert type(keys) is type(as_frame(FUTURE))


@pytest.mark.parametrize(("horizon", "step_count"), [(None, HORIZON), (3, 3), ("2d", 2)])
def test_make_future_frame_gives_keys_that_predict_expects(fitted_model, horizon, step_count):
    keys = fitted_model.make_future_frame(horizon=horizon)
    pd.testing.assert_frame_equal(keys, select_first_steps(FUTURE[KEYS], step_count))
    future = keys.assign(**dict.fromkeys(fitted_model.known, 1))
    pd.testing.assert_frame_equal(fitted_model.predict(future, horizon=horizon)[KEYS], keys)


def test_make_future_frame_uses_fitted_names_and_starts_after_gap():
    df = make_sales(2, 50).rename(columns={"unique_id": "store", "ds": "date"})
    keys = Forecaster(2, gap=3).fit(df, id_col="store", time_col="date").make_future_frame()
    assert list(keys.columns) == ["store", "date"]
    assert keys["store"].tolist() == ["s00", "s00", "s01", "s01"]
    assert (keys["date"] - df["date"].max()).dt.days.tolist() == [4, 5, 4, 5]


def test_make_future_frame_advances_after_update():
    model = Forecaster(HORIZON).fit(HISTORY).update(TABLE.groupby("unique_id").tail(HORIZON))
    expected = FUTURE[KEYS].assign(ds=FUTURE["ds"] + pd.Timedelta(days=HORIZON))
    pd.testing.assert_frame_equal(model.make_future_frame(), expected)


@pytest.mark.parametrize(("horizon", "step_count"), [(1, 1), (3, 3), ("3d", 3), (HORIZON, HORIZON), ("1w", HORIZON)])
@pytest.mark.parametrize(
    ("method", "arguments"),
    [("predict", {"level": [80], "quantiles": [0.99]}), ("explain", {})],
    ids=["predict", "explain"],
)
def test_horizon_selects_first_steps_of_full_result(fitted_model, method, arguments, horizon, step_count):
    compute_result = getattr(fitted_model, method)
    tables = [FUTURE, select_first_steps(FUTURE, step_count)] if fitted_model.known else [None]
    expected = select_first_steps(compute_result(tables[0], **arguments), step_count)
    for table in tables:
        # The automatic model computes in float32, where the order of a sum depends on the shape of the arrays.
        pd.testing.assert_frame_equal(
            compute_result(table, horizon=horizon, **arguments), expected, rtol=1e-6, atol=1e-4
        )


def test_simulate_with_horizon_samples_first_steps_of_forecast(fitted_model):
    future = get_future(fitted_model)
    expected = select_first_steps(fitted_model.predict(future, quantiles=[0.9]), 3)
    simulation = fitted_model.simulate(future, n_paths=4000, horizon=3)
    paths = simulation.drop(columns=KEYS)
    pd.testing.assert_frame_equal(simulation[KEYS], expected[KEYS])
    np.testing.assert_allclose(paths.mean(axis=1), expected["yhat"], rtol=0.005)
    np.testing.assert_allclose(np.quantile(paths, 0.9, axis=1), expected["yhat-q-90"], rtol=0.005)


def test_totals_with_horizon_sums_first_steps(fitted_model):
    future = get_future(fitted_model)
    totals = fitted_model.totals(future, horizon=3, n_paths=501)
    assert totals["periods"].tolist() == [3, 3, 3]
    forecast = select_first_steps(fitted_model.predict(future), 3)
    np.testing.assert_allclose(totals["yhat"], forecast.groupby("unique_id")["yhat"].sum(), rtol=1e-6)
    path_sums = fitted_model.simulate(future, n_paths=501, horizon=3).drop(columns="ds").groupby("unique_id").sum()
    np.testing.assert_allclose(totals["yhat-hi-80"], np.quantile(path_sums, 0.9, axis=1), rtol=1e-5)
    assert fitted_model.totals(future, horizon=5, by=[], over=3)["periods"].tolist() == [3, 2]


@pytest.mark.parametrize("horizon", [0, 2.5, HORIZON + 1, "2w"])
def test_horizon_rejects_invalid_or_longer_value(fitted_model, horizon):
    future = get_future(fitted_model)
    for method in (fitted_model.predict, fitted_model.explain, fitted_model.simulate, fitted_model.totals):
        with pytest.raises(ParameterError) as error:
            method(future, horizon=horizon)
        assert (error.value.parameter, error.value.value) == ("horizon", horizon)
    with pytest.raises(ParameterError) as error:
        fitted_model.make_future_frame(horizon=horizon)
    assert (error.value.parameter, error.value.value) == ("horizon", horizon)


def test_horizon_requires_known_values_for_its_steps():
    model = Forecaster(HORIZON, known=["promo"]).fit(HISTORY)
    with pytest.raises(DataError) as error:
        model.predict(select_first_steps(FUTURE, 2), horizon=3)
    assert error.value.parameter == "future"


# Unfitted models


@pytest.mark.parametrize(
    "method",
    [
        *("anomalies", "coefficients", "design", "explain", "fitted", "history"),
        *("make_future_frame", "predict", "simulate", "summary", "totals"),
    ],
)
def test_method_raises_not_fitted_error(method):
    with pytest.raises(NotFittedError):
        getattr(Forecaster(HORIZON), method)()


@pytest.mark.parametrize(
    ("method", "argument"),
    [("apply", HISTORY), ("update", HISTORY), ("only", ["s00"])],
    ids=["apply", "update", "only"],
)
def test_method_with_argument_raises_not_fitted_error(method, argument):
    with pytest.raises(NotFittedError):
        getattr(Forecaster(HORIZON), method)(argument)


def test_save_raises_not_fitted_error_and_writes_no_file(tmp_path):
    with pytest.raises(NotFittedError):
        Forecaster(HORIZON).save(tmp_path / "model.lagwise")
    assert not list(tmp_path.iterdir())


def test_backtest_without_history_raises_not_fitted_error():
    with pytest.raises(NotFittedError):
        lagwise.backtest(Forecaster(HORIZON))


def test_failed_fit_leaves_model_unfitted():
    model = Forecaster(HORIZON, known=["price"])
    with pytest.raises(DataError):
        model.fit(HISTORY)
    assert not model.is_fitted


# State across calls


def test_update_after_apply_adds_rows_again():
    df = make_sales(2, 120)
    is_new = df["ds"] > df["ds"].max() - pd.Timedelta(days=3)
    model = Forecaster(7).fit(df[~is_new]).update(df[is_new]).apply(df[~is_new]).update(df[is_new])
    assert model.history()["ds"].max() == df["ds"].max()


def test_update_replaces_limit_of_its_series_only():
    df = make_sales(2, 120).assign(capacity=1e6)
    is_new = (df["ds"] == df["ds"].max()) & (df["unique_id"] == "s01")
    model = Forecaster(7, bounds={"y": (None, "capacity")}).fit(df[~is_new])
    maxima = model.update(df[is_new].assign(capacity=2.0)).predict().groupby("unique_id")["yhat"].max()
    assert maxima["s01"] == 2.0
    assert maxima["s00"] > 10


def test_constructor_rejects_negative_gap():
    with pytest.raises(lagwise.ParameterError) as caught:
        Forecaster(7, gap=-3)
    assert caught.value.parameter == "gap"


@pytest.mark.parametrize("arguments", [{"id_col": "unique_id"}, {"freq": "1d"}], ids=["id_col", "freq"])
def test_backtest_of_fitted_model_accepts_inferred_schema_arguments(arguments):
    model = Forecaster(7).fit(make_sales(2, 120))
    assert lagwise.backtest(model, n_windows=1, **arguments).scores.equals(lagwise.backtest(model, n_windows=1).scores)


def test_load_rejects_term_instance(tmp_path):
    Forecaster(7).fit(make_sales(1, 60)).save(tmp_path / "model.lagwise")
    with pytest.raises(lagwise.ParameterError) as caught:
        lagwise.load(tmp_path / "model.lagwise", terms=[terms.Lags(1)])
    assert caught.value.parameter == "terms"

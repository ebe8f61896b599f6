"""Hypothesis strategies for panels and models, and the assertions that the property tests share.

A strategy draws a `Scenario`: a small description from which the history and the model are built. A failure therefore
prints a value that can be pasted into `@example`.

The examples are the same in every run. With `LAGWISE_EXPLORE=15`, each test runs 15 times as many, from random seeds.
"""

import os
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, reject, settings
from hypothesis import strategies as st
from synthetic import KEYS, get_forecast_matrix

from lagwise import Forecaster, backtest, terms
from lagwise.exceptions import DataError, LagwiseError, ParameterError

EXPLORATION_FACTOR = int(os.environ.get("LAGWISE_EXPLORE", "0"))
HORIZON = 6
QUANTILES = [0.025, 0.1, 0.5, 0.9, 0.975]


def make_settings(example_count):
    """Return the settings of a property test that has `example_count` examples in a normal run."""
    return settings(
        max_examples=example_count * max(EXPLORATION_FACTOR, 1),
        derandomize=not EXPLORATION_FACTOR,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],  # It depends on the load of the machine.
    )


@dataclass(frozen=True, kw_only=True)
class Frequency:
    freq: str | int  # The argument of `fit`.
    season_length: int
    max_length: int  # Enough for the yearly season in daily and coarser data.


# By pandas alias, or by the distance between step numbers.
FREQUENCIES = {
    "D": Frequency(freq="1d", season_length=7, max_length=800),
    "h": Frequency(freq="1h", season_length=24, max_length=600),
    "15min": Frequency(freq="15min", season_length=96, max_length=900),
    "B": Frequency(freq="B", season_length=5, max_length=400),
    "W-SUN": Frequency(freq="W-SUN", season_length=52, max_length=220),
    "W-MON": Frequency(freq="W-MON", season_length=52, max_length=220),
    "MS": Frequency(freq="MS", season_length=12, max_length=120),
    "ME": Frequency(freq="ME", season_length=12, max_length=120),
    "QS": Frequency(freq="QS", season_length=4, max_length=100),
    "YS": Frequency(freq="YS", season_length=1, max_length=70),
    1: Frequency(freq=1, season_length=9, max_length=300),
    5: Frequency(freq=5, season_length=9, max_length=300),
}
SUBDAILY_FREQUENCIES = ("h", "15min")
WEEKDAY_FREQUENCIES = ("D", "B", *SUBDAILY_FREQUENCIES)
DATE_FREQUENCIES = tuple(name for name in FREQUENCIES if isinstance(name, str))
ZONED_FREQUENCIES = tuple(name for name in DATE_FREQUENCIES if name != "YS")  # 1 January 1906 has no midnight in India.
TIMEZONES = (None, "Europe/Berlin", "America/New_York", "Asia/Kolkata", "UTC")
# An ordinary day; days that put a clock change in the horizon or the history; a holiday; a leap day.
END_DATES = ("2023-06-14", "2023-03-26", "2023-10-29", "2023-11-07", "2023-12-24", "2024-02-29")
SCALES = (1.0, 1e-9, 1e12, 1e-20, 1e20)
WIDE_PANEL_SERIES_COUNT = 18  # Above the 16 series on which seasons are searched and penalties are tuned.
MAX_WIDE_PANEL_LENGTH = 60  # For speed.

# Each maps a random generator, and a positive signal [time] near 100 that has a season, effects and noise, to a target.
CONTINUOUS_KINDS = {
    "seasonal": lambda rng, signal: signal,
    "trending": lambda rng, signal: signal * np.linspace(1, 3, len(signal)),
    "random_walk": lambda rng, signal: signal * np.exp(rng.normal(0, 0.03, len(signal)).cumsum()),
    "signed": lambda rng, signal: signal - 100,
    "negative": lambda rng, signal: -signal,
    "intermittent": lambda rng, signal: signal * (rng.random(len(signal)) < 0.4),
    "closed": lambda rng, signal: signal * (np.arange(len(signal)) % 7 != 6),
    "level_shift": lambda rng, signal: signal * np.where(np.arange(len(signal)) < rng.integers(len(signal)), 1, 5),
    "spike": lambda rng, signal: signal * np.where(np.arange(len(signal)) == rng.integers(len(signal)), 1e6, 1),
    "heavy_tailed": lambda rng, signal: np.exp(rng.normal(0, 3, len(signal))),
    "linear": lambda rng, signal: 10.5 + 0.3 * np.arange(len(signal)),
    "constant": lambda rng, signal: np.full(len(signal), 7.3),
    "zero": lambda rng, signal: np.zeros(len(signal)),
}
COUNT_KINDS = {
    "sparse_counts": lambda rng, signal: rng.poisson(signal / 250),
    "dense_counts": lambda rng, signal: rng.poisson(signal / 10),
}
SERIES_KINDS = CONTINUOUS_KINDS | COUNT_KINDS

# Each maps a random generator and a row count to a column.
COVARIATES = {
    "price": lambda rng, row_count: rng.uniform(2, 3, row_count),
    "promo": lambda rng, row_count: (rng.random(row_count) < 0.25).astype(int),
    "weather": lambda rng, row_count: rng.choice(["sun", "rain", "fog"], row_count),
    "visits": lambda rng, row_count: rng.normal(50, 10, row_count),
}
KNOWN_COLUMNS = ("price", "promo", "weather")


@dataclass(frozen=True)
class RecentMaximum(terms.Term):
    """A user-defined term, which stands for the public classes `Term` and `Rows`."""

    def columns(self, rows: terms.Rows):
        return {"recent maximum": np.fmax.reduce(rows.history.window(3), axis=1)}


@dataclass(frozen=True, kw_only=True)
class TermCase:
    instances: tuple[terms.Term, ...]
    frequencies: tuple[str | int, ...] = tuple(FREQUENCIES)  # Those that the instances accept.


# By the name in `lagwise.terms.__all__`.
TERM_CASES = {
    "Lags": TermCase(instances=(terms.Lags(1, 7), terms.Lags(2))),
    "RollingMean": TermCase(instances=(terms.RollingMean(3, 14), terms.RollingMean(200))),
    "RollingMedian": TermCase(instances=(terms.RollingMedian(5), terms.RollingMedian(2, 12))),
    "ExponentialMean": TermCase(instances=(terms.ExponentialMean(10), terms.ExponentialMean(2, 50))),
    "SamePhaseMean": TermCase(instances=(terms.SamePhaseMean(7), terms.SamePhaseMean(2, cycles=1))),
    "SamePhaseMedian": TermCase(instances=(terms.SamePhaseMedian(7, cycles=3), terms.SamePhaseMedian(4))),
    "Drift": TermCase(instances=(terms.Drift(8), terms.Drift(4, 28))),
    "Intercept": TermCase(instances=(terms.Intercept(),)),
    "Trend": TermCase(instances=(terms.Trend(2), terms.Trend())),
    "Fourier": TermCase(instances=(terms.Fourier(7), terms.Fourier(4, order=2), terms.Fourier(30.5, order=1))),
    "Weekday": TermCase(
        instances=(terms.Weekday(), terms.Weekday((5, 6), together=True)), frequencies=WEEKDAY_FREQUENCIES
    ),
    "Holidays": TermCase(
        instances=(terms.Holidays("US"), terms.Holidays("DE", offsets=(-1, 0))), frequencies=DATE_FREQUENCIES
    ),
    "Covariate": TermCase(
        instances=(terms.Covariate("price", lag=1, window=3), terms.Covariate("price"), terms.Covariate("promo"))
    ),
    "Spline": TermCase(instances=(terms.Spline("price"), terms.Spline("price", knots=(2.5,), lag=2))),
    "Category": TermCase(instances=(terms.Category("weather"),)),
    "ByTimeOfDay": TermCase(
        instances=(terms.ByTimeOfDay(terms.Covariate("price"), order=1), terms.ByTimeOfDay(terms.Lags(1), order=1)),
        frequencies=SUBDAILY_FREQUENCIES,
    ),
    "Interaction": TermCase(
        instances=(terms.Covariate("promo") * terms.Lags(1), terms.Category("weather") * terms.Trend())
    ),
    "Decomposition": TermCase(instances=(terms.Decomposition(7, terms.Covariate("price")), terms.Decomposition())),
    "Term": TermCase(instances=(RecentMaximum(),)),
}
TERM_ALIASES = {"Rows": "Term"}  # `Rows` is not a term, but the argument of `Term.columns`.
MIN_CUSTOM_LENGTH = 70  # Of a custom model's first series, so that the regression has more rows than columns.


@cache
def make_time_index(frequency, end_date, timezone, period_count):
    """Return `period_count` times that end by `end_date`, or step numbers."""
    if isinstance(frequency, int):
        return pd.Index(frequency * np.arange(1000 - period_count, 1000))
    end = pd.tseries.frequencies.to_offset(frequency).rollback(pd.Timestamp(end_date))
    return pd.date_range(end=end, periods=period_count, freq=frequency, tz=timezone)


@dataclass(frozen=True, kw_only=True)
class SeriesSpec:
    kind: str = "seasonal"
    length: int = 100  # In periods, including the gaps.
    end_offset: int = 0  # The number of periods between its last row and the end of the panel.
    gap_fraction: float = 0.0
    scale: float = 1.0  # It does not apply to counts.


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """A history, and the arguments of a model of it."""

    series: tuple[SeriesSpec, ...] = (SeriesSpec(),)
    frequency: str | int = "D"
    timezone: str | None = None
    end_date: str = END_DATES[0]
    has_blank_rows: bool = False  # A gap is a row with a blank target, instead of an absent row.
    seed: int = 0
    horizon: int = HORIZON
    gap: int = 0
    holidays: str | None = None
    known: tuple[str, ...] = ()
    past: tuple[str, ...] = ()
    static: tuple[str, ...] = ()
    terms: tuple[terms.Term, ...] | None = None
    solver: str | None = None

    @cached_property
    def known_columns(self):
        """The columns of `known`, and those that `terms` reads."""
        return self.make_model().known

    @property
    def fit_arguments(self):
        """The arguments for reading the history. The frequency is inferred if one series shows it beyond doubt."""
        is_inferable = all(spec.length >= 30 and not spec.gap_fraction for spec in self.series)
        return {"freq": None if is_inferable else FREQUENCIES[self.frequency].freq, "missing": "gap"}

    def make_model(self):
        """Return the unfitted model."""
        columns = {"known": self.known, "past": self.past, "static": self.static}
        options = {"gap": self.gap, "holidays": self.holidays, "terms": self.terms, "solver": self.solver}
        return Forecaster(self.horizon, **columns, **options)

    def fit_model(self, history):
        """Return the model fitted to `history`. Discard the example if the refusal is documented."""
        try:
            return self.make_model().fit(history, **self.fit_arguments)
        except LagwiseError as error:
            if self._is_documented_refusal(error):
                reject()
            raise

    def run_backtest(self, history, cutoffs, refit=None):
        """Return the backtest of `history`. Discard the example as in `fit_model`, or if it has no row to score."""
        freq = FREQUENCIES[self.frequency].freq
        try:
            return backtest(self.make_model(), history, cutoffs=cutoffs, refit=refit, freq=freq, missing="gap")
        except LagwiseError as error:
            if self._is_documented_refusal(error) or (isinstance(error, DataError) and error.parameter == "cutoffs"):
                reject()
            raise

    def _is_documented_refusal(self, error):
        """Return whether `error` reports a few isolated times, too few rows for `terms`, or duplicate columns."""
        if isinstance(error, ParameterError):  # Several terms may have a column in common. `value` is its name.
            return len(self.terms or ()) > 1 and error.parameter == "terms" and isinstance(error.value, str)
        if self.terms and error.parameter == "df" and isinstance(error.value, int):  # `value` is the row count.
            return True
        return "far from all the other times" in str(error)  # No attribute distinguishes this error.

    def make_times(self, period_count):
        """Return the last `period_count` times of the panel."""
        return make_time_index(self.frequency, self.end_date, self.timezone, period_count)

    def make_history(self):
        """Return the history as a pandas frame. No series' rows depend on the series after it."""
        return pd.concat(map(self._make_series, range(len(self.series))), ignore_index=True)

    def _make_series(self, index):
        spec = self.series[index]
        rng = np.random.default_rng([self.seed, index])
        covariates = {name: make_column(rng, spec.length) for name, make_column in COVARIATES.items()}
        season = np.sin(2 * np.pi * np.arange(spec.length) / FREQUENCIES[self.frequency].season_length)
        signal = 100 * (1 + 0.3 * season) * rng.lognormal(0, 0.03, spec.length)
        effects = {
            "price": 2.5 / covariates["price"],
            "promo": 1 + 0.2 * covariates["promo"],
            "weather": 1 - 0.1 * (covariates["weather"] == "rain"),
        }
        for name in self.known_columns:
            signal *= effects[name]
        y = SERIES_KINDS[spec.kind](rng, signal) * (1.0 if spec.kind in COUNT_KINDS else spec.scale)
        is_gap = rng.random(spec.length) < spec.gap_fraction
        is_gap[[0, -1]] = False
        columns = {
            "unique_id": str(2 + 8 * index),  # "10" sorts before "2" as text, and after it as an integer.
            "ds": self.make_times(spec.length + spec.end_offset)[: spec.length],
            "y": np.where(is_gap, np.nan, y),
            **{name: covariates[name] for name in (*self.known_columns, *self.past)},
            **dict.fromkeys(self.static, f"group {index % 2}"),
        }
        frame = pd.DataFrame(columns)
        return frame if self.has_blank_rows else frame[~is_gap]

    def make_future(self, model):
        """Return the future table of a `model` that is fitted to a pandas frame, or None if it needs none."""
        return self.add_known_columns(model.make_future_frame()) if model.known else None

    def add_known_columns(self, keys):
        """Return the pandas frame `keys` with values of the known columns."""
        rng = np.random.default_rng(self.seed)
        return keys.assign(**{name: COVARIATES[name](rng, len(keys)) for name in self.known_columns})

    def add_series(self, spec):
        """Return this scenario with one more series."""
        return replace(self, series=(*self.series, spec))


def make_length_strategy(frequency, min_length):
    """Return a strategy for series lengths, which covers the shortest ones and the longest."""
    max_length = FREQUENCIES[frequency].max_length
    ranges = [(max_length // 2, max_length), (1, max_length), (1, 20), (1, 3)]
    return st.one_of(st.integers(max(low, min_length), high) for low, high in ranges if high >= min_length)


@cache
def make_series_strategy(frequency, min_length=1, kinds=tuple(SERIES_KINDS), scales=SCALES):
    """Return a strategy for one series."""
    return st.builds(
        SeriesSpec,
        kind=st.sampled_from(kinds),
        length=make_length_strategy(frequency, min_length),
        end_offset=st.sampled_from([0, 0, 1, 3, 40]),
        gap_fraction=st.sampled_from([0.0, 0.0, 0.1, 0.4]),
        scale=st.sampled_from(scales),
    )


@st.composite
def draw_base_scenarios(draw, frequencies, min_length, kinds, scales, min_series_count):
    """Draw a scenario without covariates or terms. Its first series has at least `min_length` periods."""
    frequency = draw(st.sampled_from(frequencies))
    if not draw(st.booleans()):
        scales = (draw(st.sampled_from(scales)),)
    first = draw(make_series_strategy(frequency, min_length, kinds, scales))
    other_specs = make_series_strategy(frequency, 1, kinds, scales)
    others = draw(st.lists(other_specs, min_size=min_series_count - 1, max_size=3))
    first = replace(first, end_offset=0)
    if draw(st.integers(0, 9)) == 9:
        others += [replace(first, length=min(first.length, MAX_WIDE_PANEL_LENGTH))] * WIDE_PANEL_SERIES_COUNT
    return Scenario(
        series=(first, *others),
        frequency=frequency,
        timezone=draw(st.sampled_from(TIMEZONES)) if frequency in ZONED_FREQUENCIES else None,
        end_date=draw(st.sampled_from(END_DATES)),
        has_blank_rows=draw(st.booleans()),
        seed=draw(st.integers(0, 999)),
        horizon=draw(st.sampled_from([HORIZON, 1, 2, 13, 30])),
        gap=draw(st.sampled_from([0, 0, 0, 2])),
        static=draw(st.sampled_from([(), ("group",)])),
    )


@st.composite
def draw_scenarios(draw, model_kind, *, min_length=1, kinds=tuple(SERIES_KINDS), scales=SCALES, min_series_count=1):
    """Draw a scenario whose `model_kind` is "automatic", "custom" for several terms, or a key of `TERM_CASES`."""
    frequencies = TERM_CASES[model_kind].frequencies if model_kind in TERM_CASES else tuple(FREQUENCIES)
    min_length = min_length if model_kind == "automatic" else max(min_length, MIN_CUSTOM_LENGTH)
    scenario = draw(draw_base_scenarios(frequencies, min_length, kinds, scales, min_series_count))
    if model_kind == "automatic":
        return replace(
            scenario,
            holidays=draw(st.sampled_from([None, "US", "DE"])) if scenario.frequency in DATE_FREQUENCIES else None,
            known=tuple(name for name in KNOWN_COLUMNS if draw(st.booleans())),
            past=draw(st.sampled_from([(), ("visits",)])),
        )
    names = [model_kind]
    solver = None
    if model_kind == "custom":
        valid_names = [name for name, case in TERM_CASES.items() if scenario.frequency in case.frequencies]
        names = draw(st.lists(st.sampled_from(valid_names), min_size=2, max_size=4, unique=True))
        solver = draw(st.sampled_from([None, None, None, None, None, "ridge", "lasso", "elastic_net"]))
    instances = tuple(draw(st.sampled_from(TERM_CASES[name].instances)) for name in names)
    horizon = min(scenario.horizon, 2) if solver else scenario.horizon  # Cross-validating each step is slow.
    return replace(scenario, terms=instances, solver=solver, horizon=horizon, static=())


def make_forecaster_strategy(**options):
    """Return a strategy for automatic models and, less often, custom ones. `options` go to `draw_scenarios`."""
    model_kinds = st.sampled_from(["automatic", "automatic", "automatic", "custom"])
    return model_kinds.flatmap(lambda model_kind: draw_scenarios(model_kind, **options))


NOISE = np.random.default_rng(0).normal(size=200)
EXTREME_TARGETS = {
    "heavy_tailed": np.exp(6 * NOISE),
    "huge": 1e12 * (10 + NOISE),
    "tiny": 1e-9 * (10 + NOISE),
    "spike": np.where(np.arange(200) == 197, 1e9, 10 + NOISE),
    "negative": -50 + 20 * NOISE,
    "constant": np.full(200, 7.0),
    "zero": np.zeros(200),
    "one_row": np.array([5.5]),
    "three_rows": np.array([5.5, 9.1, 2.3]),
}


def predict_quantiles(history):
    """Return the forecast of an automatic model with default arguments."""
    return Forecaster(HORIZON).fit(history).predict(quantiles=QUANTILES)


def assert_valid_forecast(forecast, series_count, horizon=HORIZON):
    """Assert that `forecast` has `horizon` rows for each series, finite values and ordered quantiles."""
    values = get_forecast_matrix(forecast)
    assert len(values) == series_count * horizon
    assert np.isfinite(values).all()
    assert (np.diff(forecast.filter(like="yhat-q-").to_numpy(), axis=1) >= 0).all()


def assert_causes_sum_to_yhat(causes):
    """Assert that the causes of an ordinary panel sum to `yhat`."""
    total = causes.drop(columns=[*KEYS, "yhat"]).to_numpy().sum(axis=1)
    np.testing.assert_allclose(total, causes["yhat"], rtol=1e-6, atol=1e-9, equal_nan=False)


def assert_close_by_series(actual, expected, history, tolerance, *, is_pooled=False):
    """Assert that two forecasts with the same row order differ by at most `tolerance` times each series' magnitude.

    The magnitude is the larger of the mean absolute target in `history` and the largest absolute expected value. An
    absolute tolerance for the whole panel would let a huge series hide any error in a tiny one. If `is_pooled`, as in a
    custom model, the magnitude is the panel's largest, since the rounding error of the shared intercept has that scale.
    """
    actual_values = get_forecast_matrix(actual)
    expected_values = get_forecast_matrix(expected)
    assert actual_values.shape == expected_values.shape
    assert np.isfinite(expected_values).all()
    ids = expected["unique_id"].to_numpy()
    history_magnitude = history["y"].abs().groupby(history["unique_id"]).mean()[ids].to_numpy()
    forecast_magnitude = pd.Series(np.abs(expected_values).max(axis=1)).groupby(ids).transform("max").to_numpy()
    magnitude = np.maximum(history_magnitude, forecast_magnitude)[:, None]
    magnitude = magnitude.max() if is_pooled else magnitude
    error = np.abs(actual_values - expected_values) / np.where(magnitude > 0, magnitude, 1)
    assert error.max() <= tolerance, f"Series {ids[error.max(axis=1).argmax()]!r} differs by {error.max():.2g}."

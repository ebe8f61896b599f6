"""The forecasters to compare.

Each factory imports its libraries eagerly, so that imports are not timed and only the selected entrants need to be
installed. A lazy import would be resolved inside the timed call.
"""

import logging
import warnings
from collections.abc import Callable
from statistics import NormalDist

import numpy as np
import pandas as pd
from scoring import DECILE_COLUMNS, DECILES, INTERVAL_COLUMNS, Entrant
from tasks import KEY_COLUMNS, Task

DECILE_Z_SCORES = np.array([NormalDist().inv_cdf(decile) for decile in DECILES])
DECILE_LEVELS = [20, 40, 60, 80]  # The central intervals whose bounds are the deciles.

type MeanAndDeciles = tuple[np.ndarray, np.ndarray]  # [horizon] and [horizon, deciles]
type SeriesForecaster = Callable[[pd.DataFrame, pd.DataFrame, Task], MeanAndDeciles]  # (history, future, task)


def make_lagwise() -> Entrant:
    """Return lagwise with its defaults, given only the horizon, the country and the known covariates."""
    from lagwise import Forecaster

    bound_columns = [name for names in INTERVAL_COLUMNS.values() for name in names]
    percents = sorted({float(name[1:]) for name in DECILE_COLUMNS + bound_columns})
    column_names = {"yhat": "mean"} | {f"yhat-q-{percent:g}": f"q{percent:g}" for percent in percents}

    def forecast_panel(history: pd.DataFrame, future: pd.DataFrame, task: Task) -> pd.DataFrame:
        model = Forecaster(horizon=task.horizon, holidays=task.country, known=task.covariates).fit(history)
        return model.predict(future, quantiles=[percent / 100 for percent in percents]).rename(columns=column_names)

    return forecast_panel


def make_seasonal_naive() -> Entrant:
    """Return a forecaster that repeats the last season, with normal quantiles that widen with each repetition."""

    def forecast_series(history: pd.DataFrame, future: pd.DataFrame, task: Task) -> MeanAndDeciles:
        y = history.y.to_numpy()
        season = task.season
        steps = np.arange(len(future))
        mean = np.resize(y[-season:], len(future))
        variance = np.mean((y[season:] - y[:-season]) ** 2) if len(y) > season else 0.0
        scale = np.sqrt(variance * (steps // season + 1))
        return mean, mean[:, None] + scale[:, None] * DECILE_Z_SCORES

    return _make_per_series_entrant(forecast_series)


def make_prophet() -> Entrant:
    """Return Prophet with its defaults, the covariates as regressors, and the country's holidays."""
    from prophet import Prophet

    for name in ("cmdstanpy", "prophet"):
        logging.getLogger(name).disabled = True

    def forecast_series(history: pd.DataFrame, future: pd.DataFrame, task: Task) -> MeanAndDeciles:
        model = Prophet()
        for name in task.covariates:
            model.add_regressor(name)
        if task.country:
            model.add_country_holidays(task.country.split("-")[0])
        samples = model.fit(history).predictive_samples(future)["yhat"]
        return samples.mean(axis=1), np.quantile(samples, DECILES, axis=1).T

    return _make_per_series_entrant(forecast_series, fill_gaps=False)


def make_statsmodels() -> Entrant:
    """Return a standard AutoReg model on lags, a trend, Fourier terms and the covariates."""
    from statsmodels.tsa.ar_model import AutoReg
    from statsmodels.tsa.deterministic import DeterministicProcess, Fourier

    def forecast_series(history: pd.DataFrame, future: pd.DataFrame, task: Task) -> MeanAndDeciles:
        row_count = len(history)
        horizon = len(future)
        seasons = [season for season in _get_season_lengths(task) if 2 * season <= row_count]
        fourier_terms = [Fourier(season, min(6, (season - 1) // 2)) for season in seasons]
        process = DeterministicProcess(pd.RangeIndex(row_count), constant=True, order=1, additional_terms=fourier_terms)
        covariates = [name for name in task.covariates if history[name].std() > 0]
        history_exog = np.column_stack([process.in_sample(), history[covariates]])
        future_exog = np.column_stack([process.out_of_sample(horizon), future[covariates]])
        lags = sorted({1, 2, *(lag for season in seasons if 4 * season <= row_count for lag in (season, season + 1))})
        result = AutoReg(history.y.to_numpy(), lags, trend="n", exog=history_exog).fit()
        prediction = result.get_prediction(row_count, row_count + horizon - 1, exog_oos=future_exog)
        mean = prediction.predicted_mean
        return mean, mean[:, None] + prediction.se_mean[:, None] * DECILE_Z_SCORES

    return _make_per_series_entrant(forecast_series)


def make_statsforecast() -> Entrant:
    """Return MSTL for sub-daily and weekly data, and AutoETS otherwise. Neither accepts covariates."""
    from statsforecast.models import MSTL, AutoETS

    def forecast_series(history: pd.DataFrame, future: pd.DataFrame, task: Task) -> MeanAndDeciles:
        y = history.y.to_numpy()
        seasons = [season for season in _get_season_lengths(task) if 2 * season < len(y)] or [1]
        model = MSTL(seasons) if max(seasons) > 24 else AutoETS(season_length=seasons[0])
        forecast = model.forecast(y, len(future), level=DECILE_LEVELS)
        keys = [*(f"lo-{level}" for level in DECILE_LEVELS[::-1]), "mean", *(f"hi-{level}" for level in DECILE_LEVELS)]
        return forecast["mean"], np.column_stack([forecast[key] for key in keys])

    return _make_per_series_entrant(forecast_series)


def make_flair() -> Entrant:
    """Return FLAIR, a ridge regression method, with the covariates."""
    from flaircast import forecast

    def forecast_series(history: pd.DataFrame, future: pd.DataFrame, task: Task) -> MeanAndDeciles:
        names = task.covariates
        exog = {"X_hist": history[names].to_numpy(float), "X_future": future[names].to_numpy(float)} if names else {}
        freq = {"5min": "5T"}.get(task.freq, task.freq.split("-")[0])
        samples = forecast(history.y.to_numpy(), len(future), freq, seed=0, **exog)
        return samples.mean(axis=0), np.quantile(samples, DECILES, axis=0).T

    return _make_per_series_entrant(forecast_series)


def make_mlforecast_lightgbm() -> Entrant:
    from lightgbm import LGBMRegressor

    return _make_mlforecast(lambda: LGBMRegressor(n_estimators=300, learning_rate=0.05, n_jobs=1, verbose=-1))


def make_mlforecast_ridge() -> Entrant:
    from sklearn.linear_model import Ridge

    return _make_mlforecast(Ridge)


def make_chronos2(cross_learning: bool = False) -> Entrant:
    """Return Chronos-2, a pretrained transformer, with the covariates. Its training data may include some tasks."""
    import torch
    from chronos import Chronos2Pipeline

    torch.set_num_threads(1)
    pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")

    def forecast_panel(history: pd.DataFrame, future: pd.DataFrame, task: Task) -> pd.DataFrame:
        forecast = pipeline.predict_df(
            _insert_missing_rows(history, future, task, fill_target=False),
            future if task.covariates else None,
            id_column="unique_id",
            timestamp_column="ds",
            target="y",
            batch_size=100 if cross_learning else 32,
            cross_learning=cross_learning,
            prediction_length=task.horizon,
            quantile_levels=DECILES.tolist(),
        )
        forecast = forecast.rename(columns=dict(zip(map(str, DECILES.tolist()), DECILE_COLUMNS, strict=True)))
        return forecast.assign(mean=forecast[DECILE_COLUMNS].mean(axis=1))

    return _add_zero_clipping(forecast_panel)


def make_chronos2_cross() -> Entrant:
    """Return Chronos-2 with cross-learning between the series of a panel."""
    return make_chronos2(cross_learning=True)


def _make_mlforecast(make_estimator: Callable[[], object]) -> Entrant:
    """Return a pooled recursive model on lags, rolling means, date features and covariates.

    Its quantiles are normal around the point forecast. Their scale is each series' RMSE in two holdout windows.
    """
    from mlforecast import MLForecast
    from mlforecast.lag_transforms import RollingMean
    from mlforecast.target_transforms import LocalStandardScaler

    def forecast_mean(history: pd.DataFrame, future: pd.DataFrame, task: Task) -> pd.DataFrame:
        min_length = history.groupby("unique_id").size().min()
        seasons = [season for season in _get_season_lengths(task) if 1 < season < min_length / 2] or [2]
        lags = {
            *range(1, min(seasons[0], 12) + 1),
            *(k * season for season in seasons for k in (1, 2, 3) if k * season < min_length / 2),
        }
        date_features = {"M": ["month"], "Q": ["quarter"], "Y": [], "W": ["month"], "D": ["dayofweek", "day", "month"]}
        model = MLForecast(
            {"mean": make_estimator()},
            freq=task.freq,
            lags=sorted(lags),
            lag_transforms={1: [RollingMean(k * season, min_samples=1) for season in seasons for k in (1, 4)]},
            date_features=date_features.get(task.freq[0], ["hour", "dayofweek", "month"]),
            target_transforms=[LocalStandardScaler()],
        )
        model.fit(history, static_features=[])
        return model.predict(task.horizon, X_df=future if task.covariates else None)

    def forecast_panel(history: pd.DataFrame, future: pd.DataFrame, task: Task) -> pd.DataFrame:
        history = _insert_missing_rows(history, future, task)
        index_from_end = history.groupby("unique_id").cumcount(ascending=False)
        series_length = history.groupby("unique_id").y.transform("size")
        squared_errors = []
        for offset in (task.horizon, 2 * task.horizon):
            eligible_mask = series_length - offset >= 6
            holdout = history[eligible_mask & index_from_end.between(offset - task.horizon, offset - 1)]
            if len(holdout):
                training = history[eligible_mask & (index_from_end >= offset)]
                rows = forecast_mean(training, holdout.drop(columns="y"), task).merge(holdout, on=KEY_COLUMNS)
                squared_errors.append((rows.y - rows["mean"]).pow(2).set_axis(rows.unique_id))
        rmse = np.sqrt(pd.concat(squared_errors).groupby(level=0).mean())
        scale = rmse.combine_first(history.groupby("unique_id").y.std())
        forecast = forecast_mean(history, future, task)
        row_scale = forecast.unique_id.map(scale).to_numpy()[:, None]
        forecast[DECILE_COLUMNS] = forecast[["mean"]].to_numpy() + row_scale * DECILE_Z_SCORES
        return forecast

    return _add_zero_clipping(forecast_panel)


def _get_season_lengths(task: Task) -> list[int]:
    """Return the task's season length if it exceeds 1. Sub-daily data also gets the length of a week."""
    season = task.season
    return [season, 7 * season] if task.freq.endswith(("h", "min")) else [season] * (season > 1)


def _insert_missing_rows(
    history: pd.DataFrame, future: pd.DataFrame, task: Task, fill_target: bool = True
) -> pd.DataFrame:
    """Return `history` on a regular time grid, for the entrants that require one.

    Covariates are forward-filled. If `fill_target`, `y` is copied from an earlier season, or else interpolated.
    """
    timestamps = pd.date_range(history.ds.min(), future.ds.min(), freq=task.freq, unit="us")[:-1]
    series_times = history.groupby("unique_id").ds
    if (series_times.size() == len(timestamps) - timestamps.searchsorted(series_times.min())).all():
        return history
    filled_series = []
    for label, series in history.groupby("unique_id"):
        time_index = timestamps[timestamps >= series.ds.min()].rename("ds")
        series = series.set_index("ds").reindex(time_index).assign(unique_id=label)
        if fill_target:
            phase = np.arange(len(series)) % max(_get_season_lengths(task), default=1)
            series["y"] = series.y.groupby(phase).ffill().interpolate()
        series[task.covariates] = series[task.covariates].ffill()
        filled_series.append(series.reset_index())
    return pd.concat(filled_series, ignore_index=True)


def _make_per_series_entrant(forecast_series: SeriesForecaster, fill_gaps: bool = True) -> Entrant:
    """Return an entrant that calls `forecast_series` for each series, on a regular time grid if `fill_gaps`."""

    def forecast_panel(history: pd.DataFrame, future: pd.DataFrame, task: Task) -> pd.DataFrame:
        history = _insert_missing_rows(history, future, task) if fill_gaps else history
        history_by_label = dict(iter(history.groupby("unique_id")))
        results = [
            forecast_series(history_by_label[label], series_future, task)
            for label, series_future in future.groupby("unique_id", sort=False)
        ]
        forecast = future[KEY_COLUMNS].assign(mean=np.concatenate([mean for mean, _ in results]))
        forecast[DECILE_COLUMNS] = np.concatenate([deciles for _, deciles in results])
        return forecast

    return _add_zero_clipping(forecast_panel)


def _add_zero_clipping(entrant: Entrant) -> Entrant:
    """Return `entrant` with warnings suppressed, and its forecasts clipped at 0 if the history is never negative."""

    def forecast_panel(history: pd.DataFrame, future: pd.DataFrame, task: Task) -> pd.DataFrame:
        with warnings.catch_warnings(action="ignore"):
            forecast = entrant(history, future, task)
        if history.y.min() >= 0:
            forecast[["mean", *DECILE_COLUMNS]] = forecast[["mean", *DECILE_COLUMNS]].clip(lower=0)
        return forecast

    return forecast_panel


# The keys are the names on the command line and in recorded/.
ENTRANT_FACTORIES: dict[str, Callable[[], Entrant]] = {
    "lagwise": make_lagwise,
    "seasonal_naive": make_seasonal_naive,
    "prophet": make_prophet,
    "statsmodels": make_statsmodels,
    "statsforecast": make_statsforecast,
    "flair": make_flair,
    "mlforecast_lightgbm": make_mlforecast_lightgbm,
    "mlforecast_ridge": make_mlforecast_ridge,
    "chronos2": make_chronos2,
    "chronos2_cross": make_chronos2_cross,
}

"""Seeded synthetic data sets of several shapes, for the speed benchmarks."""

from dataclasses import dataclass

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Dataset:
    history: pl.DataFrame
    holdout: pl.DataFrame  # The horizon's rows, including the target.
    horizon: int

    @classmethod
    def from_table(cls, table: pl.DataFrame, horizon: int) -> Dataset:
        """Split `table` so that its last `horizon` timestamps are the holdout."""
        is_holdout = pl.col("ds").is_in(table["ds"].unique().top_k(horizon).implode())
        return cls(history=table.filter(~is_holdout), holdout=table.filter(is_holdout), horizon=horizon)

    @property
    def covariates(self) -> list[str]:
        return [name for name in self.history.columns if name not in ("unique_id", "ds", "y")]


def make_sales(series_count: int, day_count: int, horizon: int = 28, first_id: int = 0) -> Dataset:
    """Return daily series with log-normal levels, a weekly season and promotions. `first_id` is also the seed."""
    rng = np.random.default_rng(first_id)
    steps = np.arange(day_count + horizon)
    promo = (rng.random((series_count, len(steps)), dtype="f4") < 0.1).astype("i1")
    y = 1 + 0.1 * rng.standard_normal(promo.shape, dtype="f4")
    y *= rng.lognormal(4, 1, (series_count, 1))
    y *= 1 + 0.3 * np.sin(steps * 2 * np.pi / 7)
    y *= 1 + np.float32(0.4) * promo
    times = np.datetime64("2005-01-01", "us") + steps.astype("m8[D]")
    keys = {"unique_id": np.repeat(np.arange(series_count) + first_id, len(steps)), "ds": np.tile(times, series_count)}
    return Dataset.from_table(pl.DataFrame(keys | {"y": y.round().ravel(), "promo": promo.ravel()}), horizon)


def make_short_series() -> Dataset:
    """Return one series of 120 days."""
    return make_sales(1, 120, 14)


def make_minute_load() -> Dataset:
    """Return five years of load at a frequency of one minute, with temperature, and a horizon of one day."""
    rng = np.random.default_rng(0)
    day = np.arange((5 * 365 + 1) * 1440) / 1440
    temperature_noise = np.interp(day, np.arange(2000), rng.normal(0, 3, 2000))
    temperature = 14 - 10 * np.cos(day * 2 * np.pi / 365) - 4 * np.cos(day * 2 * np.pi) + temperature_noise
    y = 1000 - 150 * np.cos(day * 2 * np.pi - 1) - 90 * (day % 7 >= 5) + 1.2 * (temperature - 16) ** 2
    times = np.datetime64("2018-01-01", "us") + np.arange(len(day)).astype("m8[m]")
    table = pl.DataFrame({"ds": times, "y": y + rng.normal(0, 20, len(y)), "temperature": temperature})
    return Dataset.from_table(table, 1440)


def make_ragged_panel() -> Dataset:
    """Return 100,000 series with string ids and 10 to 90 days of history. Some are sparse counts."""
    rng = np.random.default_rng(1)
    sales = make_sales(100_000, 90, 7)
    table = pl.concat([sales.history, sales.holdout]).sort("unique_id", "ds")
    row_mask = np.arange(97) >= rng.integers(0, 81, (100_000, 1))
    table = table.with_columns(
        unique_id=pl.format("item-{}", pl.col("unique_id").hash(0) % 10**12), y=rng.poisson(table["y"].to_numpy() / 10)
    )
    return Dataset.from_table(table.filter(row_mask.ravel()), 7)


def make_covariate_panel() -> Dataset:
    """Return 100 series of 1,000 days, with 50 numeric known covariates."""
    rng = np.random.default_rng(2)
    sales = make_sales(100, 1000)
    table = pl.concat([sales.history, sales.holdout]).sort("unique_id", "ds").drop("promo")
    x = rng.standard_normal((50, len(table))).round(3)
    covariates = {f"x{index}": values for index, values in enumerate(x)}
    return Dataset.from_table(table.with_columns(y=pl.col("y") * np.exp(0.05 * x[:10].sum(0)), **covariates), 28)

"""Fit the prior of the residual regression and the error model to simulated series, and write it into the package.

Run it whenever the features change: `scripts/run python scripts/learn_prior.py`. It takes under a minute, and uses no
real data.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from simulated import simulate_series

from lagwise import Forecaster
from lagwise.data.history import read_panel
from lagwise.forecaster import get_config
from lagwise.models.automatic.distributions import ContinuousDistribution
from lagwise.models.automatic.error_model import fit_gamma_regression
from lagwise.models.automatic.features import FeatureNames
from lagwise.models.automatic.residual_regression import fit_bucket_regressions
from lagwise.models.automatic.residual_weights import GatedWeights, count_horizon_buckets
from lagwise.models.automatic.sampling import TrainingSample
from lagwise.models.automatic.training import Trainer
from lagwise.models.training import infer_structure


@dataclass(frozen=True, kw_only=True)
class Family:
    """The simulation settings for one seasonal period."""

    unit: str  # Of the time step.
    horizon: int
    lengths: tuple[int, ...]
    trend_probability: float


OUTPUT_PATH = Path(__file__).parents[1] / "src" / "lagwise" / "models" / "automatic" / "prior.npz"
FAMILIES = {
    1: Family(unit="y", horizon=16, lengths=(10, 16, 24, 40, 60, 100), trend_probability=0.7),
    4: Family(unit="q", horizon=16, lengths=(12, 24, 50, 70, 100, 140), trend_probability=0.7),
    7: Family(unit="d", horizon=64, lengths=(24, 50, 100, 200, 380, 700), trend_probability=0.2),
    12: Family(unit="mo", horizon=32, lengths=(24, 40, 72, 100, 140, 240), trend_probability=0.55),
    24: Family(unit="h", horizon=64, lengths=(120, 240, 400, 700, 1000), trend_probability=0.05),
    52: Family(unit="w", horizon=32, lengths=(80, 110, 150, 200, 300, 500), trend_probability=0.35),
}
SERIES_COUNT = 500
ROW_COUNT = 50_000
PENALTY = 0.1
# The simulation has no calendar, second season or typical noise level, so features that contain these get no prior.
UNSIMULATED_SUBSTRINGS = (
    *("adjusted_", "seasonal_effect", "_hour_", "log_volatility", "is_weekend", "day_type"),
    *("same_phase_last_1", "same_phase_mean_1", "seasonal_difference_1", "seasonal_difference_magnitude_1"),
)


def sample_panel(rng: np.random.Generator, period: int, length: int) -> TrainingSample:
    """Return the training rows of one simulated panel."""
    family = FAMILIES[period]
    times = pl.select(pl.datetime(1980, 1, 7).dt.offset_by(pl.format("{}" + family.unit, pl.int_range(length))))
    table = {
        "unique_id": np.repeat(np.arange(SERIES_COUNT), length),
        "ds": np.tile(times.to_series().to_numpy(), SERIES_COUNT),
        "y": simulate_series(rng, SERIES_COUNT, length, period, family.trend_probability).ravel(),
    }
    panel = read_panel(pl.DataFrame(table))
    structure = infer_structure(get_config(Forecaster(family.horizon)), panel, family.horizon)
    return Trainer(panel, structure).fit_sample(ROW_COUNT).sample.select_training_rows(is_count=False)


def sample_family(period: int) -> TrainingSample:
    """Return training rows from simulated panels of each length, with the features that all of them have."""
    rng = np.random.default_rng(period)
    samples = [sample_panel(rng, period, length) for length in FAMILIES[period].lengths * 2]
    shared_names = {
        kind: tuple(
            name
            for name in names
            if all(name in getattr(sample.features.names, kind) for sample in samples)
            and not any(substring in name for substring in UNSIMULATED_SUBSTRINGS)
        )
        for kind, names in vars(samples[0].features.names).items()
    }

    def select_shared_features(sample: TrainingSample) -> TrainingSample:
        features = sample.features
        indices = {kind: list(map(getattr(features.names, kind).index, names)) for kind, names in shared_names.items()}
        matrices = {kind: getattr(features, kind)[rows] for kind, rows in indices.items()}
        groups = features.groups[indices["regression"]]
        return replace(
            sample, features=replace(features, names=FeatureNames(**shared_names), groups=groups, **matrices)
        )

    return TrainingSample.concatenate_rows(list(map(select_shared_features, samples))).select_training_rows(False)


def fit_family_prior(period: int) -> dict[str, np.ndarray]:
    """Return the arrays of one family. There are enough rows to cross every feature with every meta-feature."""
    sample = sample_family(period)
    features = sample.features
    bucket_count = count_horizon_buckets(int(features.step.max()))
    weights = GatedWeights.make_zero(features.regression, features.meta, bucket_count)
    design = weights.compute_gates(features.meta)[:, None] * weights.clip_features(features.regression)
    problem = sample.make_problem(is_robust=True)
    beta, prediction, _ = fit_bucket_regressions(design.reshape(-1, len(sample.y)), problem, bucket_count, PENALTY)
    weights.coefficients[...] = beta[:, -1].reshape(weights.coefficients.shape)
    error = np.abs(sample.y - prediction)
    error_features = ContinuousDistribution.make_error_features(features.scale, prediction, sample.magnitude)
    scale_coefficients = np.zeros(1 + len(error_features))
    for _ in range(2):
        scale_coefficients = fit_gamma_regression(
            error_features, error, np.ones(len(error)), scale_coefficients, problem.effective_sample_size
        )
    print(f"Family {period}: {len(error):,} rows, {error.mean() / np.abs(sample.y).mean():.3f} of the baseline's error")
    names = {f"{kind}_names": np.array(items) for kind, items in vars(features.names).items()}
    arrays = vars(weights) | names | {"scale_coefficients": scale_coefficients}
    return {f"{period}/{key}": values for key, values in arrays.items()}


if __name__ == "__main__":
    prior = {key: values for period in FAMILIES for key, values in fit_family_prior(period).items()}
    np.savez_compressed(OUTPUT_PATH, **prior)

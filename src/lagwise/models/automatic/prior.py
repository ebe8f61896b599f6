"""The prior of the residual regression and the error model. `scripts/learn_prior.py` fits it to simulated series."""

from functools import cache
from importlib.resources import files

import numpy as np

from lagwise.models.automatic.features import FeatureNames
from lagwise.models.automatic.residual_weights import GatedWeights
from lagwise.models.automatic.structure import ModelStructure
from lagwise.numerics.arrays import Array


def select_prior_family(structure: ModelStructure) -> int:
    """Return the family of simulated series that is most similar to the data of `structure`.

    A family is identified by its shortest season: 1 has none, and 24 represents all sub-daily data.
    """
    if not structure.seasons:
        return 1
    if structure.time_grid.periods_per_day > 1:
        return 24
    return min((4, 7, 12, 52), key=lambda period: abs(np.log(period / structure.seasonal_periods[0])))


@cache
def load_prior_array(family: int, key: str) -> Array:
    """Return the array `key` of `family`."""
    with (files("lagwise.models.automatic") / "prior.npz").open("rb") as stream:
        return np.load(stream)[f"{family}/{key}"]


def _align_features(values: Array, family: int, names_key: str, names: tuple[str, ...]) -> Array:
    """Return `values`, whose last axis follows the stored `names_key`, in the order of `names`.

    A feature that the simulation lacks, such as a covariate's, gets zero.
    """
    indices = {name: index for index, name in enumerate(load_prior_array(family, names_key).tolist())}
    zeros = np.zeros_like(values[..., :1])
    return np.concatenate([values, zeros], -1)[..., [indices.get(name, -1) for name in names]]


def load_prior_weights(structure: ModelStructure, names: FeatureNames) -> GatedWeights:
    """Return the prior of the residual regression for the features in `names`."""
    family = select_prior_family(structure)

    def load_aligned(key: str, names_key: str, feature_names: tuple[str, ...]) -> Array:
        return _align_features(load_prior_array(family, key), family, names_key, feature_names)

    by_feature = load_aligned("coefficients", "regression_names", names.regression).swapaxes(1, 2)
    by_meta_feature = _align_features(by_feature[..., 1:], family, "meta_names", names.meta)
    return GatedWeights(
        coefficients=np.concatenate([by_feature[..., :1], by_meta_feature], -1).swapaxes(1, 2).copy(),
        feature_limits=load_aligned("feature_limits", "regression_names", names.regression),
        meta_mean=load_aligned("meta_mean", "meta_names", names.meta),
        meta_inverse_std=load_aligned("meta_inverse_std", "meta_names", names.meta),
    )


def load_prior_scale_coefficients(structure: ModelStructure, names: FeatureNames) -> Array:
    """Return the prior of the error model: the intercept, the scale features, and the size of the correction."""
    family = select_prior_family(structure)
    values = load_prior_array(family, "scale_coefficients")
    return np.r_[values[0], _align_features(values[1:-1], family, "scale_names", names.scale), values[-1]]

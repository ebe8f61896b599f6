"""The parameters that all series of an automatic model share."""

from dataclasses import dataclass

from lagwise.models.automatic.error_model import ErrorModel
from lagwise.models.automatic.features import FeatureNames
from lagwise.models.automatic.residual_weights import ResidualRegression
from lagwise.models.automatic.structure import ModelStructure
from lagwise.models.common.pooling import Pooling
from lagwise.numerics.arrays import Array


@dataclass(frozen=True, kw_only=True)
class ResidualModel:
    """The pooled stages for the series of one distribution."""

    regression: ResidualRegression
    error_model: ErrorModel
    row_count: int  # Of its training sample.


@dataclass(frozen=True, kw_only=True)
class GlobalParameters:
    """The part of an automatic model whose size does not depend on the number of series."""

    structure: ModelStructure
    pooling: Pooling
    feature_names: FeatureNames  # Of the weights in `residual_models`.
    residual_models: dict[str, ResidualModel]  # By the name of the distribution.
    information_matrix: Array  # [columns, columns]: the mean Gram matrix of a series' local regression.
    local_end_period: int  # The first period that `information_matrix` does not include.

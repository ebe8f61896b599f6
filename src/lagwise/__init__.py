"""Fast, explainable forecasts of retail demand, energy load and traffic by linear regression."""

from lagwise.exceptions import (
    DataError,
    FileError,
    LagwiseError,
    LagwiseWarning,
    LimitError,
    ModelFileError,
    NotFittedError,
    ParameterError,
    UnsupportedOperationError,
)
from lagwise.version import __version__
lazy from lagwise.analysis.decomposition import decompose

# Lazy imports keep NumPy and scikit-learn out of programs that do not use them, such as `lagwise --help`.
lazy from lagwise.backtesting import backtest
lazy from lagwise.forecaster import Forecaster
lazy from lagwise.io import read
lazy from lagwise.persistence import load, updating
lazy from lagwise.regression.line import best_fit_line

__all__ = [
    "DataError",
    "FileError",
    "Forecaster",
    "LagwiseError",
    "LagwiseWarning",
    "LimitError",
    "ModelFileError",
    "NotFittedError",
    "ParameterError",
    "UnsupportedOperationError",
    "__version__",
    "backtest",
    "best_fit_line",
    "decompose",
    "load",
    "read",
    "updating",
]

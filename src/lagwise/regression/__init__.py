"""A least-squares toolbox whose estimators follow scikit-learn's protocol."""

# Lazy imports keep scikit-learn out of programs that use only `best_fit_line`.
lazy from lagwise.regression.bayesian import BayesianRegression
lazy from lagwise.regression.features import (
    FourierFeatures,
    PolynomialFeatures,
    RadialBasisFeatures,
    RandomFeatures,
    SplineFeatures,
)
lazy from lagwise.regression.kalman import KalmanRegression
lazy from lagwise.regression.line import best_fit_line
lazy from lagwise.regression.linear import LinearModel

__all__ = [
    "BayesianRegression",
    "FourierFeatures",
    "KalmanRegression",
    "LinearModel",
    "PolynomialFeatures",
    "RadialBasisFeatures",
    "RandomFeatures",
    "SplineFeatures",
    "best_fit_line",
]

"""The base class of the Bayesian and Kalman regressions."""

from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit
from sklearn.base import BaseEstimator, RegressorMixin

from lagwise.data.arguments import compute_upper_quantile
from lagwise.numerics.arrays import Array
from lagwise.regression.export import TorchExportMixin
from lagwise.regression.inputs import validate_features


class GaussianRegressor(TorchExportMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A linear regressor that predicts from a Gaussian posterior of its coefficients."""

    covariance_: Array  # [1 + columns, 1 + columns], with the intercept first.
    noise_std_: float

    @property
    def stderr_(self) -> Array:
        """The posterior standard deviations [columns] of `coef_`."""
        return np.sqrt(self.covariance_.diagonal()[1:])

    @property
    def intercept_stderr_(self) -> float:
        """The posterior standard deviation of `intercept_`."""
        return float(np.sqrt(self.covariance_[0, 0]))

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return the mean of a new response at each row.

        Args:
            X: [rows, columns], with the columns that were passed to `fit`.
            return_std: Whether to also return the standard deviation of a new response, which includes the noise.

        Returns:
            The means [rows], or with `return_std` a tuple of the means and the standard deviations [rows].

        Example:
            >>> from lagwise.regression import BayesianRegression
            >>> model = BayesianRegression(prior_std=1, noise_std=1).fit([[0], [1], [2]], [1, 3, 4])
            >>> mean, std = model.predict([[3]], return_std=True)
            >>> mean.round(2), std.round(2)
            (array([4.67]), array([1.63]))
        """
        x = validate_features(self, X)
        mean = x @ self.coef_ + self.intercept_
        if not return_std:
            return mean
        design = np.column_stack([np.ones(len(x)), x])
        variance_of_mean = np.einsum("ij,ij->i", design @ self._get_prediction_covariance(), design)
        return mean, np.sqrt(np.maximum(variance_of_mean, 0) + self.noise_std_**2)

    def predict_interval(self, X: Any, level: float = 95) -> tuple[Array, Array]:
        """Return the prediction interval of a new response at each row.

        Args:
            X: [rows, columns], with the columns that were passed to `fit`.
            level: The coverage of the interval, in percent.

        Returns:
            The lower and the upper limits, each [rows].

        Example:
            >>> from lagwise.regression import BayesianRegression
            >>> model = BayesianRegression(prior_std=1, noise_std=1).fit([[0], [1], [2]], [1, 3, 4])
            >>> lower, upper = model.predict_interval([[1]], level=90)
            >>> lower.round(2), upper.round(2)
            (array([0.77]), array([4.57]))
        """
        probability = compute_upper_quantile(level)
        mean, std = self.predict(X, return_std=True)
        degrees_of_freedom = self._get_noise_degrees_of_freedom()
        critical_value = ndtri(probability) if degrees_of_freedom is None else stdtrit(degrees_of_freedom, probability)
        half_width = std * critical_value
        return mean - half_width, mean + half_width

    def _get_prediction_covariance(self) -> Array:
        """Return the covariance of the coefficients at a new row, in the shape of `covariance_`."""
        return self.covariance_

    def _get_noise_degrees_of_freedom(self) -> int | None:
        """Return the degrees of freedom of `noise_std_`, or None if it is treated as known."""
        return None

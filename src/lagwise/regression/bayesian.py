"""Linear regression with a Gaussian prior on the coefficients."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from lagwise.exceptions import DataError
from lagwise.numerics.arrays import Array
from lagwise.regression.gaussian import GaussianRegressor
from lagwise.regression.inputs import validate_training_data
from lagwise.regression.parameters import validate_positive, validate_scales
from lagwise.regression.solvers.posterior import Posterior, compute_posterior
from lagwise.regression.solvers.scaling import replace_zero_scales


class BayesianRegression(GaussianRegressor):
    """Linear regression with a zero-mean Gaussian prior on the coefficients and a flat prior on the intercept.

    Args:
        prior_std: The prior's standard deviation in the units of the coefficients: one number, or one per column.
            None selects the value that maximizes the evidence, which is the same for all standardized columns.
        noise_std: The noise's standard deviation. None selects the value that maximizes the evidence.
        fit_intercept: Whether to fit an intercept.

    Example:
        >>> from lagwise.regression import BayesianRegression
        >>> model = BayesianRegression(prior_std=1, noise_std=1).fit([[0], [1], [2]], [1, 3, 4])
        >>> model.coef_.round(2), model.stderr_.round(2)
        (array([1.]), array([0.58]))
    """

    def __init__(
        self, prior_std: ArrayLike | None = None, *, noise_std: float | None = None, fit_intercept: bool = True
    ) -> None:
        self.prior_std = prior_std
        self.noise_std = noise_std
        self.fit_intercept = fit_intercept

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Compute the posterior of the coefficients.

        Args:
            X: [rows, columns], as an array or a data frame.
            y: [rows], the response.

        Returns:
            The fitted model.

        Example:
            >>> from lagwise.regression import BayesianRegression
            >>> BayesianRegression().fit([[0], [1], [2], [3]], [1.1, 2.9, 5.1, 6.9]).coef_.round(1)
            array([2.])
        """
        x, response = validate_training_data(self, X, y)
        row_count, column_count = x.shape
        degrees_of_freedom = row_count - bool(self.fit_intercept)
        if not degrees_of_freedom:
            # scikit-learn's estimator checks match "1 sample".
            raise DataError("X has 1 sample, which determines only the intercept. Pass at least 2 rows.", parameter="X")
        noise_std = None if self.noise_std is None else validate_positive("noise_std", self.noise_std)
        x_mean = x.mean(0) if self.fit_intercept else np.zeros(column_count)
        y_mean = response.mean() if self.fit_intercept else 0.0
        # A constant column is set to exactly 0, because its mean can have rounding error.
        centered = np.where((np.ptp(x, axis=0) == 0) & self.fit_intercept, 0, x - x_mean)
        scales = self._compute_column_scales(centered)
        scaled_prior_std = None if self.prior_std is None else 1.0
        posterior = compute_posterior(
            centered * scales, response - y_mean, degrees_of_freedom, scaled_prior_std, noise_std
        )
        self._set_posterior(posterior, scales, x_mean, y_mean, row_count)
        return self

    def _compute_column_scales(self, centered: Array) -> Array:
        """Return the multipliers [columns] of the `centered` columns that make the prior isotropic."""
        if self.prior_std is not None:
            return validate_scales("prior_std", self.prior_std, centered.shape[1], "column")
        column_stds = np.sqrt(np.mean(centered**2, axis=0))
        return 1 / replace_zero_scales(column_stds)

    def _set_posterior(self, posterior: Posterior, scales: Array, x_mean: Array, y_mean: float, row_count: int) -> None:
        """Set the fitted attributes from the `posterior` for the centered columns multiplied by `scales`."""
        self.coef_ = posterior.mean * scales
        self.intercept_ = float(y_mean - x_mean @ self.coef_)
        self.prior_std_ = posterior.prior_std * scales
        self.noise_std_ = posterior.noise_std
        self.log_evidence_ = posterior.log_evidence
        # [1 + columns, columns]: the derivatives of the intercept and `coef_` by the scaled coefficients.
        jacobian = np.vstack([-x_mean * scales, np.diag(scales)])
        self.covariance_ = jacobian @ posterior.covariance @ jacobian.T
        if self.fit_intercept:
            self.covariance_[0, 0] += posterior.noise_std**2 / row_count
            self.log_evidence_ -= float(np.log(row_count)) / 2

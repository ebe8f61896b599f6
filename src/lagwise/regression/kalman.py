"""Online linear regression with coefficients that follow a random walk."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from lagwise.numerics.arrays import Array
from lagwise.numerics.least_squares import solve_least_squares
from lagwise.regression.gaussian import GaussianRegressor
from lagwise.regression.inputs import validate_training_data
from lagwise.regression.parameters import validate_positive, validate_scales
from lagwise.regression.solvers.information_filter import update_state, update_state_with_path


class KalmanRegression(GaussianRegressor):
    """A Kalman filter whose state is the coefficients. Rows are in time order, and `coef_` is the latest estimate.

    Args:
        drift: The standard deviation of a coefficient's random step per row, as a multiple of the noise's: one number,
            or one per coefficient with the intercept first. With 0, this is recursive least squares.
        noise_std: The noise's standard deviation. None estimates it from the residuals.
        fit_intercept: Whether to fit an intercept.
        keep_path: Whether to store in `path_` the coefficients after each row of the latest call, intercept first.

    Example:
        >>> from lagwise.regression import KalmanRegression
        >>> model = KalmanRegression(keep_path=True).fit([[0], [1], [2]], [1, 3, 4])
        >>> model.path_.round(2).tolist()
        [[nan, nan], [1.0, 2.0], [1.17, 1.5]]
    """

    def __init__(
        self,
        drift: ArrayLike = 0.0,
        *,
        noise_std: float | None = None,
        fit_intercept: bool = True,
        keep_path: bool = False,
    ) -> None:
        self.drift = drift
        self.noise_std = noise_std
        self.fit_intercept = fit_intercept
        self.keep_path = keep_path

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Reset the filter, and process the rows in order.

        Args:
            X: [rows, columns], as an array or a data frame.
            y: [rows], the response.

        Returns:
            The fitted model.

        Example:
            >>> from lagwise.regression import KalmanRegression
            >>> KalmanRegression().fit([[0], [1], [2]], [1, 3, 4]).coef_.round(2)
            array([1.5])
        """
        return self._process_rows(X, y, reset=True)

    def partial_fit(self, X: Any, y: ArrayLike) -> Self:
        """Process the rows that follow those already processed.

        Args:
            X: [rows, columns], with the columns of any earlier call.
            y: [rows], the response.

        Returns:
            The updated model.

        Example:
            >>> from lagwise.regression import KalmanRegression
            >>> model = KalmanRegression().fit([[0], [1]], [1, 3])
            >>> model.partial_fit([[2]], [4]).coef_.round(2)
            array([1.5])
        """
        return self._process_rows(X, y, reset=not hasattr(self, "state_"))

    def _process_rows(self, X: Any, y: ArrayLike, reset: bool) -> Self:
        """Update `state_` and the estimates with the rows. `reset` discards the earlier rows first."""
        x, response = validate_training_data(self, X, y, reset=reset)
        intercept_count = int(self.fit_intercept)
        coefficient_count = intercept_count + x.shape[1]
        item_name = "coefficient, with any intercept first"
        drift = validate_scales("drift", self.drift, coefficient_count, item_name, allow_zero=True)
        noise_std = None if self.noise_std is None else validate_positive("noise_std", self.noise_std)
        if reset:
            self.state_: Array = np.zeros((coefficient_count + 1, coefficient_count + 1))
            self.n_samples_seen_ = 0

        rows = np.column_stack([np.ones((len(x), intercept_count)), x, response])
        if self.keep_path:
            self.state_, self.path_ = update_state_with_path(self.state_, rows, drift)
        else:
            self.state_ = update_state(self.state_, rows, drift)
        self.n_samples_seen_ += len(rows)
        self._set_estimates(drift, noise_std)
        return self

    def _set_estimates(self, drift: Array, noise_std: float | None) -> None:
        """Set the coefficients and their covariance from `state_`. A `noise_std` of None is estimated."""
        intercept_count = int(self.fit_intercept)
        r_factor = self.state_[:, :-1]
        target = self.state_[:, -1]
        solution = solve_least_squares(r_factor, target, free=intercept_count)
        if noise_std is None:
            degrees_of_freedom = self.n_samples_seen_ - solution.rank
            residual_norm = float(np.linalg.norm(target - r_factor @ solution.coefficients))
            noise_std = residual_norm / degrees_of_freedom**0.5 if degrees_of_freedom > 0 else np.nan
        self.rank_ = solution.rank
        self.noise_std_ = float(noise_std)
        self.intercept_ = float(solution.coefficients[0]) if intercept_count else 0.0
        self.coef_ = solution.coefficients[intercept_count:]
        intercept_padding = (1 - intercept_count, 0)  # Without an intercept, its entries are exactly 0.
        self.covariance_ = np.pad(solution.covariance * self.noise_std_**2, intercept_padding)
        self.step_std_ = np.pad(drift * self.noise_std_, intercept_padding)

    def _get_prediction_covariance(self) -> Array:
        """Return `covariance_` after one more step of drift."""
        return self.covariance_ + np.diag(self.step_std_**2)

    def _get_noise_degrees_of_freedom(self) -> int | None:
        """Return the residual degrees of freedom, or None if `noise_std` is given."""
        return self.n_samples_seen_ - self.rank_ if self.noise_std is None else None

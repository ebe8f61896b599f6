"""Least squares with weights, bounds and penalties, and its inferential statistics."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from lagwise.data.arguments import compute_upper_quantile
from lagwise.exceptions import Argument, UnsupportedOperationError, emit_warning, format_values
from lagwise.numerics.arrays import Array
from lagwise.numerics.least_squares import BLOCK_ROWS, to_dense
from lagwise.regression.export import TorchExportMixin
from lagwise.regression.fitting import LinearFit, fit_least_squares, fit_regularized
from lagwise.regression.inputs import validate_features, validate_training_data
from lagwise.regression.linear_parameters import resolve_penalty, resolve_splits, resolve_weights
from lagwise.regression.linear_summary import LinearModelSummary, format_summary
from lagwise.regression.parameters import parse_bounds
from lagwise.regression.training_data import TrainingData


class LinearModel(TorchExportMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Ordinary, weighted, bounded or penalized least squares, on dense or sparse input.

    Args:
        penalty: None, "ridge", "lasso" or "elastic_net". The intercept is never penalized.
        alpha: The penalty's strength, as in scikit-learn's `Ridge`, `Lasso` and `ElasticNet`. None cross-validates it.
        l1_ratio: The L1 fraction of the elastic net's penalty. None cross-validates it.
        bounds: `(lower, upper)`, each None, a number or one number per column; or `{column: (lower, upper)}`.
        fit_intercept: Whether to fit an intercept, which is never bounded.
        cv: A number of consecutive folds, a scikit-learn splitter, or a list of (train, test) row indices.

    Example:
        >>> from lagwise.regression import LinearModel
        >>> model = LinearModel(bounds={"x0": (0, 1)}).fit([[0], [1], [2]], [1, 3, 4])
        >>> model.coef_
        array([1.])
    """

    def __init__(
        self,
        penalty: str | None = None,
        *,
        alpha: float | None = None,
        l1_ratio: float | None = None,
        bounds: Any = None,
        fit_intercept: bool = True,
        cv: Any = 5,
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.bounds = bounds
        self.fit_intercept = fit_intercept
        self.cv = cv

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, sigma: ArrayLike | None = None) -> Self:
        """Fit the coefficients, and compute their standard errors and the goodness-of-fit statistics.

        Args:
            X: [rows, columns], as an array, a data frame or a sparse matrix.
            y: [rows], the response.
            sample_weight: The relative precision of each row. The noise is estimated, and a weight of 0 excludes a row.
            sigma: The known standard deviation of each row, or one for all rows. Not valid with `sample_weight`.

        Returns:
            The fitted model.

        Example:
            >>> from lagwise.regression import LinearModel
            >>> model = LinearModel().fit([[0], [1], [2]], [1, 3, 4], sigma=1.0)
            >>> model.coef_.round(2), model.stderr_.round(2)
            (array([1.5]), array([0.71]))
        """
        alpha, l1_ratios = resolve_penalty(self.penalty, self.alpha, self.l1_ratio)
        x, response = validate_training_data(self, X, y, accept_sparse=True)
        weights = resolve_weights(len(response), sample_weight, sigma)
        data = TrainingData(x=x, y=response, weights=weights, fit_intercept=bool(self.fit_intercept))
        bounds = None if self.bounds is None else parse_bounds(self.bounds, self._get_column_names())
        if alpha == 0 and bounds is None:
            fit = fit_least_squares(data)
        else:
            splits = resolve_splits(self.cv, x, response) if alpha is None or len(l1_ratios) > 1 else None
            fit = fit_regularized(data, alpha, l1_ratios, bounds, splits)
        self._set_coefficients(fit)
        self._set_fit_statistics(data, is_noise_known=sigma is not None)
        self._set_standard_errors()
        if self.aliased_:
            emit_warning(
                t"These columns are linear combinations of earlier columns or the intercept: "
                t"{format_values(self.aliased_)}. The coefficients are the minimum-norm solution. "
                t"Remove those columns, or set {Argument('penalty')}.",
                parameter="X",
                value=self.aliased_[0],
            )
        return self

    def predict(self, X: Any) -> Array:
        """Return the predicted mean response.

        Args:
            X: [rows, columns], with the columns that were passed to `fit`.

        Returns:
            The predictions [rows].

        Example:
            >>> from lagwise.regression import LinearModel
            >>> LinearModel().fit([[0], [1], [2]], [1, 3, 4]).predict([[3]]).round(2)
            array([5.67])
        """
        return validate_features(self, X, accept_sparse=True) @ self.coef_ + self.intercept_

    def predict_interval(
        self, X: Any, level: float = 95, *, sample_weight: ArrayLike | None = None, sigma: ArrayLike | None = None
    ) -> tuple[Array, Array]:
        """Return the prediction interval of a new observation at each row.

        Without `sample_weight` or `sigma`, a new row has the mean noise variance of the training rows.

        Args:
            X: [rows, columns], with the columns that were passed to `fit`.
            level: The coverage of the interval, in percent.
            sample_weight: The relative precision of each new row.
            sigma: The known standard deviation of each new row. Not valid with `sample_weight`.

        Returns:
            The lower and the upper limits, each [rows].

        Example:
            >>> from lagwise.regression import LinearModel
            >>> model = LinearModel().fit([[0], [1], [2]], [1, 3, 4], sigma=1.0)
            >>> lower, upper = model.predict_interval([[1]], level=90)
            >>> lower.round(2), upper.round(2)
            (array([0.77]), array([4.57]))
        """
        check_is_fitted(self)
        if np.isnan(self.noise_std_):
            raise UnsupportedOperationError(
                t"The fit to {self.n_samples_:,} rows has no residual degrees of freedom, so the noise cannot be "
                t"estimated. Add rows, increase the penalty, or pass {Argument('sigma')} to fit.",
                parameter="sigma",
            )
        x = validate_features(self, X, accept_sparse=True)
        noise_variance = self._compute_noise_variance(x.shape[0], sample_weight, sigma)
        critical_value = self._compute_critical_value(level)
        half_width = critical_value * np.sqrt(noise_variance + self.noise_std_**2 * self._compute_leverage(x))
        mean = x @ self.coef_ + self.intercept_
        return mean - half_width, mean + half_width

    def summary(self, level: float = 95) -> LinearModelSummary:
        """Return the coefficient table and the goodness-of-fit statistics as text.

        Args:
            level: The coverage of the coefficients' confidence intervals, in percent.

        Returns:
            A string that a REPL or a notebook displays without quotes.

        Example:
            >>> from lagwise.regression import LinearModel
            >>> summary = LinearModel().fit([[0], [1], [2]], [1, 3, 4]).summary(level=80)
            >>> summary.splitlines()[2].split()
            ['term', 'estimate', 'stderr', 'lo-80', 'hi-80', 'p']
        """
        check_is_fitted(self)
        critical_value = self._compute_critical_value(level)
        return format_summary(self, self._get_column_names(), level, critical_value, self._noise_degrees_of_freedom)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _get_column_names(self) -> list[str]:
        """Return the names of the training columns, which are x0, x1, ... for an array."""
        if hasattr(self, "feature_names_in_"):
            return list(self.feature_names_in_)
        return [f"x{index}" for index in range(self.n_features_in_)]

    def _set_coefficients(self, fit: LinearFit) -> None:
        """Store `fit`, and set the coefficients, the penalty and the aliased columns from it."""
        self._fit = fit
        self.coef_ = fit.slopes
        self.intercept_ = fit.intercept
        self.cv_error_ = fit.cv_error
        self.alpha_ = fit.penalty.alpha if fit.penalty else 0.0
        self.l1_ratio_ = fit.penalty.l1_ratio if fit.penalty else None
        column_names = self._get_column_names() if fit.aliased_indices else []
        self.aliased_ = [column_names[index] for index in fit.aliased_indices]

    def _set_fit_statistics(self, data: TrainingData, is_noise_known: bool) -> None:
        """Set the noise, the likelihood and the other goodness-of-fit statistics. Rows of weight 0 are excluded."""
        positive_weights = data.weights[data.weights > 0]
        row_count = len(positive_weights)
        total_weight = positive_weights.sum()
        rss = data.weights @ (data.y - data.x @ self.coef_ - self.intercept_) ** 2
        y_mean = data.fit_intercept * (data.weights @ data.y) / total_weight
        total_sum_of_squares = data.weights @ (data.y - y_mean) ** 2

        self.n_samples_ = row_count
        self.df_model_ = float(self._fit.degrees_of_freedom)
        self.df_resid_ = float(max(row_count - self._fit.degrees_of_freedom, 0))
        self.rss_ = float(rss)
        self.r2_ = float(1 - rss / total_sum_of_squares) if total_sum_of_squares else np.nan
        estimated_noise_std = float(np.sqrt(rss / self.df_resid_)) if self.df_resid_ else np.nan
        self.noise_std_ = 1.0 if is_noise_known else estimated_noise_std
        self.log_likelihood_ = _compute_log_likelihood(rss, positive_weights, is_noise_known)
        self.aic_ = 2 * (self.df_model_ - self.log_likelihood_)
        self._noise_degrees_of_freedom = np.inf if is_noise_known else self.df_resid_
        self._mean_inverse_weight = float(np.mean(1 / positive_weights))
        self._leverage_at_mean = data.fit_intercept / total_weight

    def _set_standard_errors(self) -> None:
        """Set the standard errors, which are NaN where the fit does not define them."""
        covariance = self._fit.covariance
        variances = np.nan if covariance is None else covariance.diagonal()
        self.stderr_ = np.where(self._fit.has_stderr, self.noise_std_ * np.sqrt(variances), np.nan)
        self.intercept_stderr_ = np.nan
        if covariance is not None and not self.l1_ratio_:
            leverage_at_zero = self._compute_leverage(np.zeros((1, len(self.coef_))))[0]
            self.intercept_stderr_ = self.noise_std_ * float(np.sqrt(leverage_at_zero))

    def _compute_noise_variance(
        self, row_count: int, sample_weight: ArrayLike | None, sigma: ArrayLike | None
    ) -> Array | float:
        """Return the noise variance of new rows: [row_count], or a scalar without `sample_weight` or `sigma`."""
        if sample_weight is None and sigma is None:
            return self._mean_inverse_weight * self.noise_std_**2
        with np.errstate(divide="ignore"):
            inverse_weights = 1 / resolve_weights(row_count, sample_weight, sigma)
        return inverse_weights if sigma is not None else inverse_weights * self.noise_std_**2

    def _compute_leverage(self, x: Any) -> Array:
        """Return the variance [rows] of the fitted values at `x` [rows, columns], for unit noise."""
        leverage = np.full(x.shape[0], self._leverage_at_mean)
        if self._fit.covariance is not None:
            for start in range(0, len(leverage), BLOCK_ROWS):
                rows = slice(start, start + BLOCK_ROWS)
                centered = to_dense(x[rows]) - self._fit.x_mean
                leverage[rows] += ((centered @ self._fit.covariance) * centered).sum(axis=1).clip(0)
        return leverage

    def _compute_critical_value(self, level: float) -> float:
        """Return the Student's t quantile for a central interval of `level` percent."""
        return float(special.stdtrit(self._noise_degrees_of_freedom, compute_upper_quantile(level)))


def _compute_log_likelihood(rss: float, weights: Array, is_noise_known: bool) -> float:
    """Return the Gaussian log-likelihood of rows with positive `weights`. Unknown noise takes its ML estimate."""
    row_count = len(weights)
    with np.errstate(divide="ignore"):
        residual_term = rss if is_noise_known else row_count * (np.log(rss / row_count) + 1)
    return float(np.log(weights).sum() - row_count * np.log(2 * np.pi) - residual_term) / 2

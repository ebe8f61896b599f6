"""Feature maps: basis expansions that let a linear model fit a nonlinear function."""

import math
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn import preprocessing
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.kernel_approximation import RBFSampler

from lagwise.data.arguments import validate_integer
from lagwise.exceptions import Argument, LimitError
from lagwise.numerics.arrays import Array
from lagwise.numerics.bases import make_fourier_basis
from lagwise.regression.inputs import validate_features
from lagwise.regression.parameters import validate_positive

MAX_POLYNOMIAL_FEATURES = 10_000
MAX_POLYNOMIAL_VALUES = 500_000_000  # Rows times features: 4 GB.


class _FeatureMap(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A transformer that validates its input. A subclass implements `_fit_array` and `_transform_array`."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the map to the columns of `X`.

        Args:
            X: [rows, columns], as an array or a data frame.
            y: Ignored. Pipelines pass it.

        Returns:
            The fitted map.

        Example:
            >>> from lagwise.regression import FourierFeatures
            >>> FourierFeatures().fit([[0], [5]]).period_
            array([10.])
        """
        self._fit_array(validate_features(self, X, reset=True))
        return self

    def transform(self, X: Any) -> Array:
        """Return the features of each row.

        Args:
            X: [rows, columns], with the columns that were passed to `fit`.

        Returns:
            The features, as [rows, features].

        Example:
            >>> from lagwise.regression import PolynomialFeatures
            >>> PolynomialFeatures(degree=3).fit([[1]]).transform([[2]])
            array([[2., 4., 8.]])
        """
        return self._transform_array(validate_features(self, X))

    def _fit_array(self, x: Array) -> None:
        """Set the fitted attributes from the validated `x` [rows, columns]."""
        raise NotImplementedError

    def _transform_array(self, x: Array) -> Array:
        """Return the features [rows, features] of the validated `x` [rows, columns]."""
        raise NotImplementedError

    def _get_input_names(self, input_features: Any) -> Array:
        """Return the names [columns] of the input columns, after validating any `input_features` against them."""
        return OneToOneFeatureMixin.get_feature_names_out(self, input_features)


class _DelegatingFeatureMap(_FeatureMap):
    """A wrapper of `map_`, a scikit-learn transformer without the constant column that would alias an intercept."""

    map_: Any

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the output columns.

        Args:
            input_features: The names of the input columns. None uses those from `fit`, or x0, x1, ... for an array.

        Returns:
            The names [features].

        Example:
            >>> from lagwise.regression import PolynomialFeatures
            >>> PolynomialFeatures().fit([[1]]).get_feature_names_out(["price"]).tolist()
            ['price', 'price^2']
        """
        input_names = self._get_input_names(input_features)
        return self.map_.get_feature_names_out(input_names)

    def _transform_array(self, x: Array) -> Array:
        return self.map_.transform(x)


class PolynomialFeatures(_DelegatingFeatureMap):
    """The powers and products of the columns, without a constant column.

    Args:
        degree: The maximum total degree of a feature.
        interaction_only: Whether to exclude the features that contain a column more than once.

    Example:
        >>> from lagwise.regression import PolynomialFeatures
        >>> PolynomialFeatures(degree=2).fit_transform([[2, 3]])
        array([[2., 3., 4., 6., 9.]])
    """

    def __init__(self, degree: int = 2, *, interaction_only: bool = False) -> None:
        self.degree = degree
        self.interaction_only = interaction_only

    def _fit_array(self, x: Array) -> None:
        degree = validate_integer("degree", self.degree, 1)
        _validate_expansion_size(len(x), x.shape[1], degree, self.interaction_only)
        self.map_ = preprocessing.PolynomialFeatures(
            degree, interaction_only=self.interaction_only, include_bias=False
        ).fit(x)


def _validate_expansion_size(row_count: int, column_count: int, degree: int, interaction_only: bool) -> None:
    """Raise `LimitError` if the polynomial expansion of `column_count` columns to `degree` is too large."""
    max_feature_count = min(MAX_POLYNOMIAL_FEATURES, MAX_POLYNOMIAL_VALUES // row_count)
    feature_count = column_count
    for power in range(2, (min(degree, column_count) if interaction_only else degree) + 1):
        feature_count += math.comb(column_count if interaction_only else column_count + power - 1, power)
        if feature_count > max_feature_count:
            raise LimitError(
                t"{Argument('degree', degree)} expands {column_count:,} columns to more than {max_feature_count:,} "
                t"features, the limit for {row_count:,} rows. Reduce the degree or the number of columns."
            )


class SplineFeatures(_DelegatingFeatureMap):
    """B-splines of each column on evenly spaced knots, with linear extrapolation beyond the training range.

    Args:
        n_knots: The number of knots per column, at least 2.
        degree: The polynomial degree of the splines.

    Example:
        >>> from lagwise.regression import SplineFeatures
        >>> SplineFeatures(n_knots=3, degree=1).fit([[0], [4]]).transform([[1]])
        array([[0.5, 0.5]])
    """

    def __init__(self, n_knots: int = 5, *, degree: int = 3) -> None:
        self.n_knots = n_knots
        self.degree = degree

    def _fit_array(self, x: Array) -> None:
        knot_count = validate_integer("n_knots", self.n_knots, 2)
        degree = validate_integer("degree", self.degree, 1)
        self.map_ = preprocessing.SplineTransformer(knot_count, degree, extrapolation="linear", include_bias=False).fit(
            x
        )


class FourierFeatures(_FeatureMap):
    """The sines and cosines of each column.

    Args:
        period: The period of the first harmonic. None uses twice the range of each column, so that the fitted function
            can differ at the two ends of the range.
        order: The number of harmonics.

    Example:
        >>> from lagwise.regression import FourierFeatures
        >>> FourierFeatures(period=12, order=1).fit_transform([[1]]).round(2)
        array([[0.5 , 0.87]])
    """

    def __init__(self, period: float | None = None, *, order: int = 3) -> None:
        self.period = period
        self.order = order

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the output columns.

        Args:
            input_features: The names of the input columns. None uses those from `fit`, or x0, x1, ... for an array.

        Returns:
            The names [features].

        Example:
            >>> from lagwise.regression import FourierFeatures
            >>> FourierFeatures(order=1).fit([[1]]).get_feature_names_out(["hour"]).tolist()
            ['hour_sin1', 'hour_cos1']
        """
        suffixes = [f"{function}{harmonic}" for harmonic in range(1, self.order + 1) for function in ("sin", "cos")]
        input_names = self._get_input_names(input_features)
        return np.array([f"{name}_{suffix}" for name in input_names for suffix in suffixes], object)

    def _fit_array(self, x: Array) -> None:
        validate_integer("order", self.order, 1)
        if self.period is None:
            ranges = np.ptp(x, axis=0)
            self.period_ = np.where(ranges > 0, 2 * ranges, 1)
        else:
            self.period_ = np.full(x.shape[1], validate_positive("period", self.period))

    def _transform_array(self, x: Array) -> Array:
        return np.stack(make_fourier_basis(x / self.period_, self.order), axis=-1).reshape(len(x), -1)


class RadialBasisFeatures(ClassNamePrefixFeaturesOutMixin, _FeatureMap):  # type: ignore[misc]
    """Gaussian radial basis functions at the k-means centers of the standardized rows.

    Args:
        n_centers: The number of centers. It is capped at the number of distinct rows.
        width: The width of each function, in standard deviations of the input. None uses twice the median distance
            from a center to its nearest neighbor.
        random_state: The seed of k-means, as in scikit-learn.

    Example:
        >>> from lagwise.regression import RadialBasisFeatures
        >>> RadialBasisFeatures(n_centers=4).fit_transform(np.arange(20.0)[:, None]).shape
        (20, 4)
    """

    def __init__(self, n_centers: int = 10, *, width: float | None = None, random_state: Any = 0) -> None:
        self.n_centers = n_centers
        self.width = width
        self.random_state = random_state

    def _fit_array(self, x: Array) -> None:
        self.scaler_ = _fit_scaler(x)
        standardized = self.scaler_.transform(x)
        distinct_row_count = len(np.unique(standardized, axis=0))
        center_count = min(validate_integer("n_centers", self.n_centers, 1), distinct_row_count)
        self._n_features_out = center_count
        self.centers_ = KMeans(center_count, random_state=self.random_state).fit(standardized).cluster_centers_
        if self.width is None:
            self.width_ = 2 * _compute_median_spacing(self.centers_)
        else:
            self.width_ = validate_positive("width", self.width)

    def _transform_array(self, x: Array) -> Array:
        squared_distances = cdist(self.scaler_.transform(x), self.centers_, "sqeuclidean")
        return np.exp(-squared_distances / (2 * self.width_**2))


class RandomFeatures(ClassNamePrefixFeaturesOutMixin, _FeatureMap):  # type: ignore[misc]
    """Random Fourier features of the standardized rows. Ridge on them approximates a Gaussian kernel regression.

    Args:
        n_components: The number of features.
        width: The width of the kernel, in standard deviations of the input. None uses `sqrt(columns / 2)`.
        random_state: The seed of the frequencies and the phases, as in scikit-learn.

    Example:
        >>> from lagwise.regression import RandomFeatures
        >>> RandomFeatures(n_components=50).fit_transform(np.arange(20.0)[:, None]).shape
        (20, 50)
    """

    def __init__(self, n_components: int = 100, *, width: float | None = None, random_state: Any = 0) -> None:
        self.n_components = n_components
        self.width = width
        self.random_state = random_state

    def _fit_array(self, x: Array) -> None:
        component_count = validate_integer("n_components", self.n_components, 1)
        self._n_features_out = component_count
        self.width_ = float(np.sqrt(x.shape[1] / 2)) if self.width is None else validate_positive("width", self.width)
        self.scaler_ = _fit_scaler(x)
        gamma = 0.5 / self.width_**2
        self.map_ = RBFSampler(gamma=gamma, n_components=component_count, random_state=self.random_state).fit(x)

    def _transform_array(self, x: Array) -> Array:
        return self.map_.transform(self.scaler_.transform(x))


def _fit_scaler(x: Array) -> Any:
    """Return a `StandardScaler` fitted to `x`. It outputs arrays, whatever scikit-learn's `transform_output` is."""
    return preprocessing.StandardScaler().set_output(transform="default").fit(x)


def _compute_median_spacing(centers: Array) -> float:
    """Return the median nearest-neighbor distance of `centers` [centers, columns], or 1 for a single center."""
    if len(centers) == 1:
        return 1.0
    sorted_distances = np.sort(cdist(centers, centers))
    return float(np.median(sorted_distances[:, 1]))

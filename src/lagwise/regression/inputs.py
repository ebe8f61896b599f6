"""The inputs of an estimator: scikit-learn's conversions, with errors that name the row."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from lagwise.exceptions import DataError, ParameterError
from lagwise.numerics.arrays import Array
from lagwise.regression.validation import convert_to_floats, validate_finite, validate_vector


def validate_features(estimator: Any, X: Any, *, reset: bool = False, accept_sparse: bool = False) -> Any:
    """Return `X` as a [rows, columns] array of finite floats.

    Args:
        estimator: The estimator that receives `X`.
        X: An array, a data frame or a sparse matrix.
        reset: If True, record the columns of `X` on `estimator`. If False, require the recorded columns.
        accept_sparse: Whether to accept a sparse matrix, which is returned as a CSR array.
    """
    if not reset:
        check_is_fitted(estimator)
    try:
        x = validate_data(
            estimator, X, reset=reset, accept_sparse=accept_sparse and "csr", dtype=np.float64, ensure_all_finite=False
        )
    except ValueError as error:
        if "convert" in str(error):
            # scikit-learn's message names neither the column nor the row of a non-numeric value.
            for column_name in getattr(X, "columns", ()):
                convert_to_floats(X[column_name], "X", column_name)
        raise DataError(str(error), parameter="X") from error
    validate_finite(x, "X", getattr(estimator, "feature_names_in_", None))
    return sparse.csr_array(x) if sparse.issparse(x) else x


def validate_training_data(
    estimator: Any, X: Any, y: Any, *, reset: bool = True, accept_sparse: bool = False
) -> tuple[Any, Array]:
    """Return `X` [rows, columns] as `validate_features` does, and `y` as a vector [rows] of finite floats."""
    if y is None:
        # scikit-learn's estimator checks match this wording.
        raise ParameterError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None.", parameter="y"
        )
    x = validate_features(estimator, X, reset=reset, accept_sparse=accept_sparse)
    response = np.asarray(y)
    if response.shape[1:] == (1,):
        response = column_or_1d(response, warn=True)
    return x, validate_vector(response, "y", x.shape[0])

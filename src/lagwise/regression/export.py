"""Export of a fitted model to a neural network library."""

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted


class TorchExportMixin:
    """Adds `to_torch` to an estimator that predicts `X @ coef_ + intercept_`."""

    coef_: NDArray[np.float64]
    intercept_: float

    def to_torch(self) -> dict[str, NDArray[np.float32]]:
        """Return the parameters of the equivalent `torch.nn.Linear(n_features, 1)`.

        Returns:
            The `weight` [1, n_features] and the `bias` [1], as float32 NumPy arrays.

        Example:
            >>> from lagwise.regression import LinearModel
            >>> LinearModel().fit([[0], [1], [2]], [1, 3, 5]).to_torch()
            {'weight': array([[2.]], dtype=float32), 'bias': array([1.], dtype=float32)}
        """
        check_is_fitted(self)
        return {"weight": np.array([self.coef_], np.float32), "bias": np.array([self.intercept_], np.float32)}

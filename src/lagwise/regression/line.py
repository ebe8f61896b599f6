"""The best-fit line or polynomial through points with uncertainties."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lagwise.data.arguments import validate_integer
from lagwise.exceptions import Argument, DataError, LimitError, ParameterError, emit_warning
from lagwise.numerics.arrays import Array
from lagwise.regression.parameters import parse_bounds
from lagwise.regression.solvers.polynomial import PolynomialProblem, make_design_matrix
from lagwise.regression.validation import validate_rows, validate_sigma, validate_vector
lazy from lagwise.regression.plot import make_fit_figure  # plotly is slow to import.

CURVE_POINT_COUNT = 400  # The number of points at which a plot evaluates the fitted curve.
MAX_DEGREE = 1_000
MAX_POWER_EXPONENT = 140  # The decimal exponent of a power of x. A variance contains its square, and must be finite.
_SIGMA_ALTERNATIVES = (
    t"{Argument('sigma', 'poisson')} for counts, {Argument('sigma', None)} for equal uncertainties, "
    t"or an array of uncertainties"
)


@dataclass(frozen=True, eq=False, repr=False)
class LineFit:
    """The result of `best_fit_line`.

    Coefficients are in descending order of power, as in `numpy.polyval`: for a line, the slope and then the intercept.
    """

    coefficients: Array  # [degree + 1]
    errors: Array  # [degree + 1]: the standard errors. NaN for a coefficient at a bound.
    covariance: Array  # [degree + 1, degree + 1]
    chi_square: float
    degrees_of_freedom: int
    design_matrix: Array  # [points, degree + 1]. For a line, the columns are x / sigma and 1 / sigma.
    predictor: Array  # [points]
    response: Array  # [points]
    sigma: Array | None  # [points], or None if the uncertainties are estimated from the residuals.
    labels: tuple[str, str]  # The names of the predictor and the response.

    @property
    def slope(self) -> float:
        """The coefficient of x, or 0 for degree 0."""
        return float(self.coefficients[-2]) if len(self.coefficients) > 1 else 0.0

    @property
    def slope_error(self) -> float:
        """The standard error of `slope`, or NaN for degree 0."""
        return float(self.errors[-2]) if len(self.errors) > 1 else np.nan

    @property
    def intercept(self) -> float:
        """The constant coefficient."""
        return float(self.coefficients[-1])

    @property
    def intercept_error(self) -> float:
        """The standard error of `intercept`."""
        return float(self.errors[-1])

    @property
    def reduced_chi_square(self) -> float:
        """The chi-square per degree of freedom, or NaN if there are no degrees of freedom."""
        return self.chi_square / self.degrees_of_freedom if self.degrees_of_freedom else np.nan

    @property
    def residuals(self) -> Array:
        """The response minus the fitted values [points]."""
        return self.response - self.predict(self.predictor)

    def predict(self, predictor: ArrayLike) -> Array:
        """Return the values of the fitted polynomial.

        Args:
            predictor: The x values, of any shape.

        Returns:
            The fitted values, in the shape of `predictor`.

        Example:
            >>> lagwise.best_fit_line([0, 1, 2], [1, 3, 5]).predict([3, 4]).round(2)
            array([7., 9.])
        """
        return np.polyval(self.coefficients, np.asarray(predictor, dtype=np.float64))

    def plot(self) -> Any:
        """Plot the points with error bars, the fitted curve and the residuals.

        Returns:
            A plotly figure.

        Example:
            >>> figure = lagwise.best_fit_line([0, 1, 2], [1, 3, 4]).plot()
            >>> [trace.name for trace in figure.data]
            ['data', 'fit', 'residual']
        """
        grid = np.linspace(self.predictor.min(), self.predictor.max(), CURVE_POINT_COUNT)
        sigma = np.full(len(self.response), self.reduced_chi_square**0.5) if self.sigma is None else self.sigma
        curve = (grid, self.predict(grid))
        return make_fit_figure(self.predictor, self.response, self.residuals, sigma, curve, *self.labels)

    def __repr__(self) -> str:
        names = _make_term_names(self.labels[0], len(self.coefficients) - 1)
        width = max(map(len, [*names, "term"]))
        rows = zip(names, self.coefficients, self.errors, strict=True)
        statistic_name = "Sum of squared residuals" if self.sigma is None else "Chi-square"
        return "\n".join(
            [
                f"{'term':<{width}} {'estimate':>15} {'std error':>11}",
                *(f"{name:<{width}} {value:>15.8g} {error:>11.4g}" for name, value, error in rows),
                f"{statistic_name} {self.chi_square:.6g} on {self.degrees_of_freedom:,} degrees of freedom",
            ]
        )


def best_fit_line(
    predictor: ArrayLike, response: ArrayLike, sigma: ArrayLike | None = "sqrt", degree: int = 1, bounds: Any = None
) -> LineFit:
    """Fit a line or a polynomial by least squares, after dividing each point's row by its uncertainty.

    Args:
        predictor: [points], the x values.
        response: [points], the y values.
        sigma: The uncertainties: "sqrt" for the square root of the response; "poisson" for the square root of the
            fitted value, which accepts zeros and is unbiased for small counts; a number or an array [points]; or None
            for equal uncertainties that are estimated from the residuals.
        degree: The degree of the polynomial.
        bounds: SciPy's `(lower, upper)`, each one number or one per coefficient in descending order of power; or a
            mapping such as `{"slope": (0, None)}`. Equal bounds fix a coefficient.

    Returns:
        The coefficients, their standard errors and the goodness of fit.

    Example:
        >>> line = lagwise.best_fit_line([0, 1, 2], [1, 3, 4], sigma=None)
        >>> print(f"{line.slope:.2f} ± {line.slope_error:.2f}")
        1.50 ± 0.29
    """
    x = validate_vector(predictor, "predictor")
    y = validate_vector(response, "response", len(x), "predictor")
    degree = validate_integer("degree", degree, 0)
    if degree > MAX_DEGREE:
        raise LimitError(t"{Argument('degree', degree)} exceeds the limit of {MAX_DEGREE:,}. Reduce the degree.")
    labels = (_get_label(predictor, default="x"), _get_label(response, default="y"))
    lower, upper = _parse_term_bounds(bounds, _make_term_names(labels[0], degree))
    problem = PolynomialProblem(x=x, y=y, lower=lower, upper=upper)
    _validate_degree(problem, degree)
    return _fit_polynomial(problem, degree, _resolve_sigma(problem, sigma), labels)


def _fit_polynomial(problem: PolynomialProblem, degree: int, sigma: Array | None, labels: tuple[str, str]) -> LineFit:
    """Return the fit for the uncertainties `sigma` [points], or for equal, estimated ones if `sigma` is None."""
    row_scales = np.ones(len(problem.y)) if sigma is None else sigma
    solution = problem.solve_weighted(row_scales)
    if solution.aliased:
        raise DataError(
            t"{Argument('degree', degree)} makes the powers of the predictor collinear. "
            t"Subtract the predictor's mean from it, or reduce the degree."
        )
    residuals = problem.y - np.polyval(solution.coefficients, problem.x)
    chi_square = float(np.sum((residuals / row_scales) ** 2))
    degrees_of_freedom = len(problem.x) - solution.rank
    covariance = solution.covariance
    if sigma is None:
        covariance = covariance * (chi_square / degrees_of_freedom if degrees_of_freedom else np.nan)
    return LineFit(
        coefficients=solution.coefficients,
        errors=np.where(solution.covariance.diagonal() > 0, np.sqrt(covariance.diagonal()), np.nan),
        covariance=covariance,
        chi_square=chi_square,
        degrees_of_freedom=degrees_of_freedom,
        design_matrix=make_design_matrix(problem.x, degree, row_scales)[0],
        predictor=problem.x,
        response=problem.y,
        sigma=sigma,
        labels=labels,
    )


def _get_label(values: object, default: str) -> str:
    """Return the name of `values` if it is a named series, or else `default`."""
    name = getattr(values, "name", None)
    return name if isinstance(name, str) and name else default


def _make_term_names(predictor_name: str, degree: int) -> list[str]:
    """Return the names of the coefficients, in descending order of power."""
    special_names = {0: "intercept", 1: predictor_name}
    return [special_names.get(power, f"{predictor_name}^{power}") for power in range(degree, -1, -1)]


def _parse_term_bounds(bounds: Any, names: list[str]) -> tuple[Array, Array]:
    """Return the lower and the upper bounds, each [degree + 1]. The key "slope" is an alias of the linear term."""
    if isinstance(bounds, Mapping) and len(names) > 1:
        bounds = {names[-2] if key == "slope" else key: pair for key, pair in bounds.items()}
    return parse_bounds(bounds, names) or (np.full(len(names), -np.inf), np.full(len(names), np.inf))


def _validate_degree(problem: PolynomialProblem, degree: int) -> None:
    """Raise `DataError` if the predictor has too few distinct values for `degree`, or its powers are out of range."""
    required_count = max(1, int(np.sum(problem.lower < problem.upper)))
    distinct_count = len(np.unique(problem.x))
    if distinct_count < required_count:
        raise DataError(
            t"{Argument('degree', degree)} requires {required_count} distinct values of the predictor, but it has "
            t"{distinct_count}. Add points, or reduce the degree."
        )
    max_magnitude = np.abs(problem.x).max() or 1
    if degree * abs(np.log10(max_magnitude)) > MAX_POWER_EXPONENT:
        raise DataError(
            t"The powers of the predictor are out of floating-point range at {Argument('degree', degree)}. "
            t"Rescale the predictor to be closer to 1.",
            parameter="predictor",
            value=float(max_magnitude),
        )


def _resolve_sigma(problem: PolynomialProblem, sigma: ArrayLike | None) -> Array | None:
    """Return the uncertainties [points] that `sigma` specifies, or None if it is None."""
    y = problem.y
    if sigma is None:
        return None
    if not isinstance(sigma, str):
        return validate_sigma(sigma, len(y), reference_parameter="predictor")
    if sigma == "sqrt":
        fix = t"{Argument('sigma', 'sqrt')} requires positive responses. Use {_SIGMA_ALTERNATIVES}."
        validate_rows(y <= 0, y, "response", fix)
        return np.sqrt(y)
    if sigma != "poisson":
        raise ParameterError(
            t"{Argument('sigma', sigma)} is unknown. Use {Argument('sigma', 'sqrt')}, {_SIGMA_ALTERNATIVES}."
        )
    fix = t"Counts cannot be negative. Use {Argument('sigma', None)}, or an array of uncertainties."
    validate_rows(y < 0, y, "response", fix)
    poisson_sigma, has_converged = problem.estimate_poisson_sigma()
    if not has_converged:
        emit_warning(t"The Poisson weights did not converge. Reduce {Argument('degree')}.", parameter="degree")
    return poisson_sigma

"""The text of `LinearModel.summary()`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from lagwise.exceptions import format_values
from lagwise.numerics.arrays import Array

MAX_DISPLAYED_COEFFICIENTS = 60


class LinearModelSummary(str):
    """A string that a REPL or a notebook displays without quotes."""

    def __repr__(self) -> str:
        return str(self)


def format_summary(
    model: Any, column_names: Sequence[str], level: float, critical_value: float, degrees_of_freedom: float
) -> LinearModelSummary:
    """Return the summary of a fitted `model`.

    Args:
        model: The model to describe.
        column_names: The names of its columns.
        level: The coverage of the confidence intervals, in percent.
        critical_value: The half-width of those intervals, in standard errors.
        degrees_of_freedom: The degrees of freedom of the noise estimate, or infinity if the noise is known.
    """
    indices = _select_displayed_columns(model.coef_)
    terms = [("intercept", model.intercept_, model.intercept_stderr_)] if model.fit_intercept else []
    terms += [(column_names[index], model.coef_[index], model.stderr_[index]) for index in indices]
    table = [["term", "estimate", "stderr", f"lo-{level:g}", f"hi-{level:g}", "p"]]
    for name, estimate, stderr in terms:
        has_p_value = stderr > 0 and not model.alpha_
        p_value = 2 * special.stdtr(degrees_of_freedom, -abs(estimate) / stderr) if has_p_value else np.nan
        values = [estimate, stderr, estimate - critical_value * stderr, estimate + critical_value * stderr]
        table.append([name, *map(_format_number, values), _format_number(p_value, digits=2)])

    lines = [_format_title(model), "", *_format_table(table)]
    if len(indices) < len(column_names):
        nonzero_count = np.count_nonzero(model.coef_)
        lines.append(f"The {len(indices)} largest of {nonzero_count:,} non-zero coefficients are shown.")
    lines += ["", _format_fit_statistics(model, is_noise_known=bool(np.isinf(degrees_of_freedom)))]
    if model.aliased_:
        lines.append(f"Aliased, so the minimum-norm answer is shown: {format_values(model.aliased_)}")
    return LinearModelSummary("\n".join(lines))


def _select_displayed_columns(slopes: Array) -> Array:
    """Return the sorted indices of all `slopes`, or of the largest non-zero ones if there are too many."""
    descending_order = np.argsort(-np.abs(slopes), kind="stable")
    indices = np.sort(descending_order[:MAX_DISPLAYED_COEFFICIENTS])
    return indices[slopes[indices] != 0] if len(indices) < len(slopes) else indices


def _format_title(model: Any) -> str:
    """Return the line that gives the row count, the bounds and the penalty."""
    title = f"Least squares on {model.n_samples_:,} rows"
    if model.bounds is not None:
        title += ", with bounds"
    if model.alpha_:
        title += f", {model.penalty} penalty with alpha {model.alpha_:.4g}"
        title += f" and l1_ratio {model.l1_ratio_:g}" if model.penalty == "elastic_net" else ""
        title += " (cross-validated)" if model.cv_error_ is not None else ""
    return title


def _format_table(table: list[list[str]]) -> list[str]:
    """Return a line for each row of `table`, with the first column left-aligned and the others right-aligned."""
    name_width, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    return ["  ".join([name.ljust(name_width), *map(str.rjust, cells, widths, strict=True)]) for name, *cells in table]


def _format_fit_statistics(model: Any, is_noise_known: bool) -> str:
    """Return the line that gives the noise or the chi-square, R², the log-likelihood and the AIC."""
    noise = (
        f"chi-square {_format_number(model.rss_)}" if is_noise_known else f"noise {_format_number(model.noise_std_)}"
    )
    return (
        f"{noise} on {model.df_resid_:,.7g} degrees of freedom, R² {_format_number(model.r2_, digits=4)}, "
        f"log-likelihood {model.log_likelihood_:,.2f}, AIC {model.aic_:,.2f}"
    )


def _format_number(value: float, digits: int = 6) -> str:
    """Return `value` with `digits` significant digits and no negative zero, or "-" for NaN."""
    return "-" if np.isnan(value) else f"{value:z.{digits}g}"

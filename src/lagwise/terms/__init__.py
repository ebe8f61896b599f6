"""The terms that define the columns of a model."""

from lagwise.terms.base import Interaction, Term
from lagwise.terms.calendar import ByTimeOfDay, Fourier, Intercept, Trend, Weekday
from lagwise.terms.covariates import Category, Covariate, Spline
from lagwise.terms.decomposition import Decomposition
from lagwise.terms.holidays import Holidays
from lagwise.terms.lags import Drift, ExponentialMean, Lags, RollingMean, RollingMedian, SamePhaseMean, SamePhaseMedian
from lagwise.terms.rows import Rows

__all__ = [
    "ByTimeOfDay",
    "Category",
    "Covariate",
    "Decomposition",
    "Drift",
    "ExponentialMean",
    "Fourier",
    "Holidays",
    "Interaction",
    "Intercept",
    "Lags",
    "RollingMean",
    "RollingMedian",
    "Rows",
    "SamePhaseMean",
    "SamePhaseMedian",
    "Spline",
    "Term",
    "Trend",
    "Weekday",
]

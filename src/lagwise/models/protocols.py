"""The interface of a fitted model."""

from collections.abc import Callable
from typing import Any, Protocol, Self

from lagwise.data.archive import CovariateArchive
from lagwise.data.horizon import ForecastIndex
from lagwise.data.panel import Panel
from lagwise.models.common.changes import SeriesChanges
from lagwise.models.common.cohorts import BatchRange
from lagwise.models.preprocessing.events import EventSet
from lagwise.numerics.arrays import Array

type Progress = Callable[[int, int], None]  # Called with the completed and the total amount of work.


class ForecastModel(Protocol):
    """What the automatic and the custom model both do. A `panel` is the model's own history unless noted."""

    @property
    def retained_length(self) -> int:
        """The number of periods of each series that an update needs."""

    @property
    def optional_causes(self) -> tuple[str, ...]:
        """The causes that `explain` returns only if some series has them."""

    def get_events(self) -> EventSet:
        """Return the events that preprocessing found. Their rows are the panel's series."""

    def predict(self, index: ForecastIndex, probabilities: Array) -> list[Array]:
        """Return the mean, then the quantile at each of `probabilities`, as [series, steps]."""

    def explain(self, index: ForecastIndex) -> dict[str, Array]:
        """Return `yhat` and each cause, as [series, steps]."""

    def compute_persistent_fractions(self, index: ForecastIndex) -> Array:
        """Return [series, steps]: the fraction of the variance that one draw decides for a whole path."""

    def predict_one_step(self, panel: Panel, batch_range: BatchRange, probabilities: Array, first_period: int) -> Array:
        """Return [1 + probabilities, series, time]: each period's mean and quantiles, from the periods before it.

        Periods before `first_period` may be NaN.
        """

    def compute_error_paths(self, panel: Panel, ranges: list[BatchRange], origin_periods: Array) -> list[Array]:
        """Return, for each of `ranges`, the standardized errors [origins, steps, series] from `origin_periods`."""

    def compute_coefficients(
        self, panel: Panel, step: int, normal_score: float, series_mask: Array
    ) -> tuple[Array | None, dict[str, Any]]:
        """Return the series of each row of the coefficient table (None if all series share them), and its columns."""

    def build_design_matrix(self, panel: Panel, step: int) -> tuple[dict[str, Array], Array]:
        """Return the named columns and the target of the regression for `step`."""

    def describe_choices(self, holidays: str) -> dict[str, str]:
        """Return the model's facts for the summary, by heading. `holidays` is the text for its holidays."""

    def validate_feature_names(self) -> None:
        """Raise `ModelFileError` if a loaded weight belongs to a feature that this release does not compute."""

    def select_series(self, series: Array) -> Self:
        """Return a model with the same forecasts for the sorted `series` only."""

    def apply_to_panel(self, panel: Panel) -> Self:
        """Return a model with the same shared parameters, for the series of another `panel`."""

    def update_series(self, panel: Panel, changes: SeriesChanges) -> Self:
        """Return the model at the end of an updated `panel`, with the same forecasts for its unchanged series."""

    def add_covariate_errors(self, panel: Panel, archive: CovariateArchive) -> Self:
        """Return the model with its intervals widened by the errors of the covariate forecasts in `archive`."""

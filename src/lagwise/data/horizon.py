"""The fitted horizon: which steps a model forecasts, and which rows it expects in a future table."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np

from lagwise.data.arguments import to_list, validate_horizon
from lagwise.data.forecast_index import ForecastIndex
from lagwise.data.frames import Frame, format_label
from lagwise.data.future import FutureTable
from lagwise.data.keys import KeySchema
from lagwise.data.panel import Panel
from lagwise.data.time_grid import TimeGrid
from lagwise.data.timezones import DAY
from lagwise.exceptions import Argument, LimitError, ParameterError, emit_warning, format_values
from lagwise.numerics.arrays import Array

__all__ = ["MAX_FORECAST_ROWS", "ForecastIndex", "HorizonSpec"]

MAX_FORECAST_ROWS = 50_000_000  # Series times steps.
MAX_YEARS_AFTER_EPOCH = 8000
JULIAN_YEAR_DAYS = 365.25
MAX_LISTED_SKIPPED_SERIES = 50


@dataclass(frozen=True)
class HorizonSpec:
    """The horizon of a fitted model, and what it expects of a future table.

    Attributes:
        key_schema: The history's keys.
        time_grid: The history's grid.
        labels: The history's series.
        origin_timestamps: [series] the timestamp of each series' last value.
        end_timestamp: The latest timestamp in the history, with or without a target value.
        horizon: The length of the horizon in periods.
        is_duration: Whether the horizon was passed as a duration, so that its number of steps can vary.
        known: The covariates that a future table must have.
        categories: The levels of each categorical covariate.
        gap: The number of periods between the origin and the horizon.
        ignored_columns: The columns that have a role in the history, but none in a future table.
        complete_categories: The categorical covariates that were never null, so that a future null is a missing value.
        max_start_delay: The number of periods by which a future table may start late, because the history often has
            no rows for that long.
    """

    key_schema: KeySchema
    time_grid: TimeGrid
    labels: list[str]
    origin_timestamps: Array
    end_timestamp: int
    horizon: int
    is_duration: bool
    known: tuple[str, ...]
    categories: dict[str, list[str]]
    gap: int = 0
    ignored_columns: tuple[str, ...] = ()
    complete_categories: tuple[str, ...] = ()
    max_start_delay: int = 0

    def __post_init__(self) -> None:
        if len(self.labels) * self.horizon > MAX_FORECAST_ROWS:
            raise LimitError(
                t"{len(self.labels):,} series by {self.horizon:,} steps exceeds the limit of {MAX_FORECAST_ROWS:,} "
                t"forecast rows. Reduce {Argument('horizon')}, or fit subsets of the series separately.",
                parameter="horizon",
                value=self.horizon,
            )
        if self.time_grid.has_dates:
            end_year = self.end_timestamp / DAY / JULIAN_YEAR_DAYS + self.max_step / self.time_grid.periods_per_year
            if end_year > MAX_YEARS_AFTER_EPOCH:
                raise LimitError(
                    t"{self.horizon:,} periods of {self.time_grid} extend past the year "
                    t"{1970 + MAX_YEARS_AFTER_EPOCH}. Reduce {Argument('horizon')}.",
                    parameter="horizon",
                    value=self.horizon,
                )

    @property
    def max_step(self) -> int:
        """The number of periods from the origin to the last step."""
        return self.gap + self.horizon

    def rebind_panel(self, panel: Panel) -> HorizonSpec:
        """Return the same horizon for the series and the origins of `panel`."""
        return replace(
            self,
            key_schema=panel.key_schema,
            labels=panel.labels,
            origin_timestamps=panel.origin_timestamps,
            end_timestamp=panel.end_timestamp,
            categories=panel.categories,
            complete_categories=panel.select_complete_covariates(self.complete_categories),
        )

    def resolve_index(
        self, future: Frame | None, skip: bool = False, horizon: int | str | None = None
    ) -> ForecastIndex:
        """Return the steps to forecast, with their covariates.

        Args:
            future: A future table, or None if the model has no known columns.
            skip: Whether to skip the series that are discontinued, unknown or incomplete in `future`. Without it, a
                discontinued series causes a warning, and the others an error.
            horizon: A period count or a duration that limits the result to the start of the fitted horizon. `future`
                then requires only those rows.

        Raises:
            ParameterError: `horizon` is invalid, or includes a step outside the fitted horizon.
            DataError: `future` lacks a required row or value, or has a row between two steps.
        """
        if isinstance(future, Integral):
            raise ParameterError(
                t"{future} is not a future table. To set the number of periods, pass "
                t"{Argument('horizon', int(future))}.",
                parameter="future",
                value=future,
            )
        horizon = self._normalize_horizon(horizon)
        if future is None:
            index = self._make_default_index(skip, horizon)
        else:
            table = FutureTable.from_frame(future, self.key_schema, self.time_grid, self.labels, skip)
            index = self._match_future_table(table, horizon)
        _warn_skipped_series(index.skipped)
        return index

    def make_future_frame(self, horizon: int | str | None = None) -> Frame:
        """Return the keys that `resolve_index` expects for `horizon`, as a frame of the caller's library.

        It has the id columns and the time column, sorted by both. Each series continues from its own last value.
        """
        return self.make_index_after(self.origin_timestamps, horizon).to_frame(self.key_schema, {})

    def make_index_after(self, origins: Array, horizon: int | str | None = None) -> ForecastIndex:
        """Return the index, without covariates, that follows the [series] timestamps `origins` and the gap.

        `horizon` limits it as in `resolve_index`.
        """
        horizon = self._normalize_horizon(horizon)
        distinct_origins, origin_indices = np.unique(origins, return_inverse=True)
        gap_ends = self._compute_gap_ends(distinct_origins)
        timestamps, row_mask = self._compute_steps(gap_ends, self.horizon, self.is_duration)
        if horizon is not None:
            timestamps, row_mask = self._compute_limited_steps(gap_ends, timestamps, horizon)
        return ForecastIndex(
            timestamps=timestamps[origin_indices],
            periods=self.time_grid.to_periods(timestamps)[origin_indices],
            row_mask=row_mask[origin_indices],
        )

    def count_spanned_periods(self) -> int:
        """Return the maximum number of periods from an origin to its last step, including closed and skipped ones."""
        origins = np.unique(self.origin_timestamps)
        return int((self.make_index_after(origins).periods - self.time_grid.to_periods(origins)[:, None]).max())

    def make_series_mask(self, ids: Iterable[object] | None) -> Array:
        """Return a [series] mask of the series in `ids`, which may be a single id. None selects all series."""
        if ids is None:
            return np.ones(len(self.labels), bool)
        selected_labels = set(map(format_label, to_list(ids)))
        if unknown_labels := sorted(selected_labels.difference(self.labels)):
            raise ParameterError(
                f"The history has no series {format_values(unknown_labels)}. It has {format_values(self.labels)}.",
                parameter="ids",
                value=unknown_labels[0],
            )
        return np.array([label in selected_labels for label in self.labels])

    def _normalize_horizon(self, horizon: int | str | None) -> int | str | None:
        """Return the validated `horizon`, or None if it is None or the same as the fitted horizon."""
        if horizon is None:
            return None
        horizon = validate_horizon(horizon)
        is_fitted = self._count_periods(horizon) == self.horizon and isinstance(horizon, str) == self.is_duration
        return None if is_fitted else horizon

    def _count_periods(self, horizon: int | str) -> int:
        """Return the validated `horizon` as a number of periods."""
        return self.time_grid.count_periods(horizon, "horizon") if isinstance(horizon, str) else horizon

    def _compute_gap_ends(self, origins: Array) -> Array:
        """Return the last timestamp in the gap after each of the [n] `origins`; the origin if there is none."""
        if not self.gap:
            return origins
        timestamps, mask = self.time_grid.compute_next_timestamps(origins, self.gap, self.is_duration)
        return np.where(mask, timestamps, origins[:, None]).max(1)

    def _compute_steps(self, gap_ends: Array, period_count: int, is_duration: bool) -> tuple[Array, Array]:
        """Return the [n, steps] timestamps and row mask after the [n] `gap_ends`. Padding repeats the first step."""
        timestamps, row_mask = self.time_grid.compute_next_timestamps(gap_ends, period_count, is_duration)
        if not row_mask.any(1).all():
            time = self.time_grid.format_timestamp(gap_ends[row_mask.any(1).argmin()])
            raise ParameterError(
                t"No period is open in the horizon after {time}. Increase {Argument('horizon')}.",
                parameter="horizon",
                value=period_count,
            )
        return np.where(row_mask, timestamps, timestamps[:, :1]), row_mask

    def _compute_limited_steps(
        self, gap_ends: Array, fitted_timestamps: Array, horizon: int | str
    ) -> tuple[Array, Array]:
        """Return the result of `_compute_steps` for `horizon`, which must be within the [n, steps] `fitted_timestamps`.

        The steps are compared, not the period counts: across a DST transition, 24 steps and "1d" differ by an hour.
        """
        period_count = self._count_periods(horizon)
        start_periods = self.time_grid.to_periods(gap_ends)[:, None]
        fitted_span = (self.time_grid.to_periods(fitted_timestamps) - start_periods).max()
        # The first test bounds the size of the arrays.
        if period_count <= max(self.horizon, fitted_span, fitted_timestamps.shape[1]):
            timestamps, row_mask = self._compute_steps(gap_ends, period_count, isinstance(horizon, str))
            if self.is_duration:
                is_fitted = self.time_grid.to_periods(timestamps) <= start_periods + self.horizon
            else:
                is_fitted = timestamps <= fitted_timestamps[:, -1:]
            if is_fitted.all():
                return timestamps, row_mask
        last_time = self.time_grid.format_timestamp(fitted_timestamps.max())
        raise ParameterError(
            t"{Argument('horizon', horizon)} is longer than the fitted horizon of {self.horizon:,} periods, which "
            t"ends at {last_time}. Reduce it, or fit a model with a longer horizon."
        )

    def _make_default_index(self, skip: bool, horizon: int | str | None) -> ForecastIndex:
        """Return the index for a forecast without a future table, in which each series follows its own origin."""
        if self.known:
            raise ParameterError(
                t"The future values of {format_values(self.known)} are required. Pass them as {Argument('future')}, a "
                t"table with one row per series and period of the horizon.",
                parameter="future",
            )
        fitted_index = self.make_index_after(self.origin_timestamps)
        index = fitted_index if horizon is None else self.make_index_after(self.origin_timestamps, horizon)
        # The fitted horizon decides this, so that `horizon` does not change which series are forecast.
        is_discontinued = fitted_index.timestamps.max(1) <= self.origin_timestamps.max()
        if skip:
            index.skip_series(is_discontinued, self.labels, "discontinued")
        elif is_discontinued.any():
            labels = [self.labels[series] for series in np.flatnonzero(is_discontinued)]
            emit_warning(
                t"{self.key_schema.id_name} {format_values(labels)} ended at least one horizon before the other "
                t"series. Each is forecast from its own last value; {Argument('skip', True)} omits them.",
                parameter="skip",
                value=labels[0],
            )
        return index

    def _match_future_table(self, table: FutureTable, horizon: int | str | None) -> ForecastIndex:
        """Return the index whose keys are validated against `table`, and whose covariates are read from it."""
        origins = self._infer_origins(table, horizon)
        index = self.make_index_after(origins, horizon)
        rows = self._match_naive_dst_rows(table, origins, horizon)
        if rows is None:
            rows = table.match_rows(index)
        else:
            timestamps = table.timestamps[rows]
            periods = self.time_grid.to_periods(timestamps)
            index = ForecastIndex(timestamps=timestamps, periods=periods, row_mask=np.ones(rows.shape, bool))
        index.skipped.update(dict.fromkeys(table.unknown_labels, "not in the history"))
        table.read_covariates(index, rows, self.known, self.categories, self.complete_categories)
        table.validate_unused_columns(rows, self.known + self.ignored_columns)
        return index

    def _infer_origins(self, table: FutureTable, horizon: int | str | None) -> Array:
        """Return the [series] origins of the forecast for `table`.

        A series follows the first of these after which the table has its whole horizon: its own last value, the panel's
        last value, the history's last row, and the period before its first later row in the table. The last must be
        within the history's time range, or at most `max_start_delay` periods after it.
        """
        origins = self.origin_timestamps
        is_resolved = table.find_covered_series(self.make_index_after(origins, horizon))
        if is_resolved.all():
            return origins
        first_timestamps = table.find_first_timestamps(origins)
        origins = np.where(is_resolved, origins, self._guess_origins(first_timestamps))
        candidates = [np.full_like(origins, origin) for origin in (self.origin_timestamps.max(), self.end_timestamp)]
        end_period = self.time_grid.to_periods(np.array([self.end_timestamp]))
        if not self.gap:
            periods = self.time_grid.to_periods(np.maximum(first_timestamps, self.origin_timestamps)) - 1
            late_origins = np.maximum(self.time_grid.to_timestamps(periods), self.origin_timestamps)
            candidates.append(np.where(periods <= end_period + self.max_start_delay, late_origins, self.end_timestamp))
        for candidate in candidates:
            is_covered = ~is_resolved & table.find_covered_series(self.make_index_after(candidate, horizon))
            origins[is_covered] = candidate[is_covered]
            is_resolved |= is_covered
        if (delay := int((self.time_grid.to_periods(origins) - end_period).max())) > 0:
            emit_warning(
                f"The future table skips {delay} period{'s' * (delay > 1)} after the history's last row, "
                f"{self.time_grid.format_timestamp(self.end_timestamp)}. The horizon starts at the table's first row.",
                parameter="future",
                value=delay,
            )
        return origins

    def _guess_origins(self, first_timestamps: Array) -> Array:
        """Return the [series] origins that an incomplete table implies, given its [series] `first_timestamps`."""
        latest_origin = self.origin_timestamps.max()
        follows_latest = first_timestamps > latest_origin
        follows_end = first_timestamps > self.end_timestamp
        if self.gap:  # A table may include rows in the gap, so it is compared with the first step after the gap.
            first_step = self.make_index_after(np.array([latest_origin])).timestamps[0, 0]
            follows_latest &= first_timestamps >= first_step
            follows_end &= first_timestamps > first_step
        return np.select([follows_end, follows_latest], [self.end_timestamp, latest_origin], self.origin_timestamps)

    def _match_naive_dst_rows(self, table: FutureTable, origins: Array, horizon: int | str | None) -> Array | None:
        """Return the result of `FutureTable.match_naive_dst_rows`, limited to `horizon`; None if that is incomplete."""
        if self.gap:
            return None
        period_count = self.horizon if horizon is None else self._count_periods(horizon)
        rows = table.match_naive_dst_rows(origins, period_count, self.horizon)
        if rows is None or horizon is None:
            return rows
        steps = self.time_grid.to_periods(table.timestamps[rows[0]]) - self.time_grid.to_periods(origins[:1])
        if isinstance(horizon, int) and len(steps) >= horizon:
            return rows[:, :horizon]
        return rows[:, steps <= period_count] if steps[0] <= period_count <= steps[-1] else None


def _warn_skipped_series(skipped: dict[str, str]) -> None:
    """Issue one warning per distinct reason in `skipped`, which maps labels to reasons."""
    for reason in dict.fromkeys(skipped.values()):
        labels = [label for label, label_reason in skipped.items() if label_reason == reason]
        emit_warning(
            f"Skipped {len(labels):,} series ({reason}): {format_values(labels, MAX_LISTED_SKIPPED_SERIES)}.",
            parameter="skip",
            value=labels[0],
        )

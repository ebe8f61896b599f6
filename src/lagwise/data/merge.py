"""Merging the rows of an update into a model's recent history, with the result that one table of all rows gives."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lagwise.data.exclusions import FLAG_KEY, WEIGHT_KEY, find_excluded_rows
from lagwise.data.history import UpdateTable
from lagwise.data.id_merging import merge_ids
from lagwise.data.keys import find_keys
from lagwise.data.panel import Panel
from lagwise.data.records import Records
from lagwise.data.resampling import aggregate_by_period, deduplicate_rows
from lagwise.data.schema import InputSchema
from lagwise.data.source_rows import (
    NO_PERIOD,
    UpdateMode,
    combine_source_rows,
    find_last_value_periods,
    get_revision_length,
    needs_source_rows,
    resolve_repeated_hour,
    select_revisable_rows,
)
from lagwise.exceptions import Argument, DataError, ParameterError, emit_warning, format_remainder, format_values
from lagwise.numerics.arrays import Array, concatenate_ranges, fill_nan

# New rows may start this many periods after the last one, or twice the retained row count if that is larger.
MAX_UPDATE_GAP = 1000
UNCHANGED_TOLERANCE = 1e-6  # A value within this relative difference of the stored one is not a revision.
BLANK_KEY = "\0blank"  # Among the covariates: 1 where a period has no value, as opposed to an excluded one.


@dataclass(frozen=True, kw_only=True)
class MergeOptions:
    """The arguments of `Forecaster.update`, and the number of periods of each series that the model retains."""

    mode: UpdateMode
    complete: bool
    retained_length: int

    def __post_init__(self) -> None:
        if self.mode not in (None, "add", "replace"):
            raise ParameterError(t"{Argument('mode', self.mode)} is invalid. Pass 'add' or 'replace'.")


@dataclass(frozen=True, kw_only=True)
class MergeResult:
    """The merged history."""

    panel: Panel
    old_indices: Array  # The index in `panel` of each series of the model.
    is_changed: Array  # [series]: whether its rows or static values differ. No forecast depends on the source rows.


def merge_update(old: Panel, table: UpdateTable, schema: InputSchema, options: MergeOptions) -> MergeResult:
    """Return the model's recent history `old` with the rows of `table`, which was read with `schema`."""
    if options.mode == "add" and schema.aggregate is None:
        raise ParameterError(
            t"{Argument('mode', 'add')} requires a model that was fitted with {Argument('aggregate')}. Remove it."
        )
    ids = merge_ids(old, table.key_schema, table.labels)
    key_schema = ids.key_schema
    old_indices = ids.old_indices
    merger = _Merger(
        old=replace(old, key_schema=key_schema, labels=ids.labels),
        old_rows=_to_records(old, old_indices),
        old_source_rows=old.source_rows and old.source_rows.renumber_series(old_indices),
        schema=schema,
        options=options,
    )
    panel, changed_series = merger.merge_rows(
        table.records.renumber_series(ids.new_indices), old.origin_timestamps, old_indices
    )
    is_changed = ids.is_changed.copy()
    is_changed[changed_series] = True
    has_rows = np.diff(panel.row_offsets) > 0
    if not has_rows.all():
        empty_labels = panel.label_array[~has_rows]
        if not has_rows[old_indices].all():
            message = f"The update would leave {key_schema.id_name} {format_values(empty_labels)} without any value."
            raise DataError(message, parameter="df", value=empty_labels[0])
        message = f"{key_schema.target_col!r} has no values for {key_schema.id_name} {format_values(empty_labels)}."
        emit_warning(f"{message} Skipped.", parameter="df", value=empty_labels[0])
        panel = panel.select_series(np.flatnonzero(has_rows))
    return MergeResult(panel=panel, old_indices=has_rows.cumsum()[old_indices] - 1, is_changed=is_changed[has_rows])


def _to_records(panel: Panel, series_indices: Array) -> Records:
    """Return the rows of `panel`, renumbered by the [series] `series_indices`, with the weights as a covariate."""
    weights = np.ones(len(panel.y), np.float32) if panel.weights is None else panel.weights
    return Records(
        series=np.repeat(series_indices, panel.row_counts),
        times=panel.period,
        y=panel.y,
        covariates=panel.covariates | {WEIGHT_KEY: weights},
    ).sort_by_key()


@dataclass(frozen=True, kw_only=True)
class _Merger:
    """All rows and [series] arrays are numbered by the merged series."""

    old: Panel  # With the merged keys and labels. Its rows are in `old_rows`.
    old_rows: Records
    old_source_rows: Records | None
    schema: InputSchema
    options: MergeOptions

    @cached_property
    def _old_ranges(self) -> Array:
        """[2, series]: the first and the last stored period; `NO_PERIOD` for a new series."""
        offsets = self.old_rows.series.searchsorted(np.arange(len(self.old.labels) + 1))
        periods = self.old_rows.times.take([offsets[:-1], offsets[1:] - 1], mode="clip").astype(np.int64)
        return np.where(np.diff(offsets) > 0, periods, NO_PERIOD)

    def _format_key(self, series: int, timestamp: int) -> str:
        return self.old.key_schema.format_key(self.old.time_grid, self.old.labels[series], timestamp)

    def merge_rows(self, new: Records, old_origins: Array, old_indices: Array) -> tuple[Panel, Array]:
        """Return the panel, in which a series may have no rows, and the series whose rows `new` has changed."""
        time_grid = self.old.time_grid
        sorted_rows = new.sort_by_key()
        if not self.schema.aggregate:
            sorted_rows = deduplicate_rows(sorted_rows, new, self.old.key_schema, time_grid, self.old.labels)
        new = self._drop_unretained_rows(sorted_rows)
        source_rows = new
        if self.old_source_rows:
            if (timezone := self.old.key_schema.local_timezone) and self.options.mode != "replace":
                new = resolve_repeated_hour(self.old_source_rows, new, timezone)
            source_rows = combine_source_rows(self.old_source_rows, new, time_grid, self.options.mode, self._format_key)
        rows = self._resample_rows(new, source_rows)
        rows = rows[self._find_changed_rows(rows)]
        self._validate_revisions(rows)
        merged = Records.concatenate_rows([self._add_blank_flags(self.old_rows), rows]).sort_by_key().select_last_rows()
        merged = merged[merged.covariates[BLANK_KEY] == 0]
        if self.old.group_columns:
            merged = merged.add_placeholder_rows(self._add_blank_flags(self._apply_exclusions(new)))
        covariates = {name: merged.covariates[name] for name in self.old.covariates}
        weights = merged.covariates[WEIGHT_KEY]
        row_offsets = merged.series.searchsorted(np.arange(len(self.old.labels) + 1))
        last_periods = merged.times[row_offsets[1:] - 1]
        source_periods = time_grid.to_periods(source_rows.times)
        origins = time_grid.to_timestamps(last_periods)
        end_timestamp = int(time_grid.to_timestamps(source_periods).max(initial=self.old.end_timestamp))
        if time_grid.timezone and not self.schema.aggregate:  # A period in a repeated hour has two instants.
            for series, timestamps in (
                (old_indices, old_origins),
                (new.series, np.where(np.isnan(new.y), 0, new.times)),
            ):
                is_last = time_grid.to_periods(timestamps) == last_periods[series]
                np.maximum.at(origins, series[is_last], timestamps[is_last])
            end_timestamp = int(new.times.max(initial=end_timestamp))
        panel = replace(
            self.old,
            row_offsets=row_offsets,
            period=merged.times,
            y=merged.y,
            covariates=covariates,
            weights=None if (weights == 1).all() else weights,
            origin_timestamps=origins,
            end_timestamp=end_timestamp,
            source_rows=select_revisable_rows(source_rows, source_periods, time_grid, len(origins))
            if needs_source_rows(self.schema, time_grid)
            else None,
        )
        return panel, rows.series

    def _drop_unretained_rows(self, rows: Records) -> Records:
        """Return `rows` without those before the retained rows, if they come with those, as in a full export."""
        first_periods, last_periods = self._old_ranges
        periods = self.old.time_grid.to_periods(rows.times)
        first_retained = np.minimum(last_periods - self.options.retained_length + 1, first_periods)
        is_dropped = periods < first_retained[rows.series]
        if is_dropped.any():
            is_stored = ~is_dropped & (periods <= last_periods[rows.series])
            is_dropped &= np.isin(rows.series, rows.series[is_stored])
        if is_dropped.any():
            emit_warning(
                f"Rows that are older than those that the model keeps are ignored ({int(is_dropped.sum()):,}). "
                "To change them, fit again.",
                parameter="df",
            )
        if self.schema.aggregate and len(periods):
            # A rolling export starts within a period, whose other rows the model no longer has.
            first = periods.min()
            is_expired = first <= last_periods - get_revision_length(self.old.time_grid)
            if (periods[periods <= last_periods[rows.series]] > first).any():
                is_dropped |= (periods == first) & is_expired[rows.series]
        return rows[~is_dropped]

    def _resample_rows(self, new: Records, source_rows: Records) -> Records:
        """Return a row for each period that `new` affects, computed from all of its `source_rows`."""
        time_grid = self.old.time_grid
        is_updated = np.full(len(self.old.labels), self.options.complete)
        is_updated[new.series] = True
        own_rows = source_rows[is_updated[source_rows.series]]
        if not len(own_rows.y):
            return self._add_blank_flags(self.old_rows[:0])
        # The other series' rows show how much of a period the rows usually cover.
        timestamps = np.unique(np.r_[own_rows.times, source_rows.times[source_rows.times < own_rows.times.max()]])
        is_earlier = time_grid.to_periods(timestamps) < time_grid.to_periods(timestamps[-1:])
        timestamps = timestamps[is_earlier | np.isin(timestamps, own_rows.times)]
        rows = aggregate_by_period(own_rows, timestamps, time_grid, self.schema, is_continuation=True)
        is_touched = np.isin(rows.make_keys(rows.times), new.make_keys(time_grid.to_periods(new.times)))
        rows = rows[is_touched | (rows.times > self._old_ranges[1, rows.series])]
        self._validate_gaps(rows[~np.isnan(rows.y)])
        if self.schema.fills_zeros:
            rows = (
                Records.concatenate_rows([self._make_zero_rows(rows, is_updated), rows])
                .sort_by_key()
                .select_last_rows()
            )
        is_blank = np.isnan(rows.y)
        return self._add_blank_flags(self._apply_exclusions(rows), is_blank)

    def _make_zero_rows(self, rows: Records, is_updated: Array) -> Records:
        """Return zeros for the series of `is_updated`, from their first value to the last of `rows`, unless stored."""
        values = rows[~np.isnan(rows.y)]
        old_first_periods, old_last_periods = self._old_ranges
        is_old = old_last_periods > NO_PERIOD
        end = int(values.times.max(initial=old_last_periods.max() if self.options.complete else NO_PERIOD)) + 1
        first_periods = np.full(len(is_old), -NO_PERIOD)
        np.minimum.at(first_periods, values.series, values.times)
        if (stale_series := np.flatnonzero(~is_updated & is_old & (old_last_periods + 1 < end))).size:
            labels = self.old.label_array[stale_series]
            emit_warning(
                t"{self.old.key_schema.id_name} {format_values(labels)} had no rows in the update, and did not "
                t"advance. If a series without rows had a target of zero, pass {Argument('complete', True)}.",
                parameter="complete",
                value=labels[0],
            )
        starts = np.r_[first_periods, old_last_periods + 1]
        stops = np.r_[np.where(is_old, old_first_periods, end), np.where(is_old & is_updated, end, NO_PERIOD)]
        counts = np.maximum(stops, starts) - starts
        periods = concatenate_ranges(starts, counts)
        zero_rows = replace(
            rows,
            series=np.tile(np.arange(len(is_old)), 2).repeat(counts),
            times=periods,
            y=np.zeros(len(periods), rows.y.dtype),
            covariates={name: np.full(len(periods), np.nan, column.dtype) for name, column in rows.covariates.items()},
        )
        return zero_rows[self.old.time_grid.is_existing(periods)]

    def _apply_exclusions(self, rows: Records) -> Records:
        """Return `rows`, whose times are periods, with NaN targets where excluded, and weights on the model's scale."""
        covariates = dict(rows.covariates)
        weights = covariates.pop(WEIGHT_KEY, None)
        flags = covariates.pop(FLAG_KEY, None)
        is_excluded = find_excluded_rows(rows.times, weights, flags, self.schema, self.old.time_grid)
        scale = self.old.weight_scale
        if weights is None or scale is None:  # A model from before format 5 does not know the scale of its weights.
            covariates[WEIGHT_KEY] = np.ones(len(rows.y), np.float32)
        else:
            covariates[WEIGHT_KEY] = (fill_nan(weights, 1) / scale).astype(np.float32)
        return replace(rows, y=np.where(is_excluded, np.nan, rows.y), covariates=covariates)

    def _add_blank_flags(self, rows: Records, is_blank: Array | bool = False) -> Records:
        flags = np.broadcast_to(is_blank, len(rows.y)).astype(np.float32)
        return replace(rows, covariates=rows.covariates | {BLANK_KEY: flags})

    def _find_changed_rows(self, rows: Records) -> Array:
        """Return whether each of `rows` adds, changes or removes a stored row."""
        old_rows = self.old_rows
        matches, is_stored = find_keys(old_rows.make_keys(old_rows.times), rows.make_keys(rows.times))
        pairs = [
            (old_rows.y, rows.y),
            *((old_rows.covariates[name], rows.covariates[name]) for name in self.old.covariates),
        ]
        if self.old.weight_scale is not None:  # The weight of an excluded row is irrelevant.
            weights = np.where(~np.isnan(rows.y), rows.covariates[WEIGHT_KEY], old_rows.covariates[WEIGHT_KEY][matches])
            pairs.append((old_rows.covariates[WEIGHT_KEY], weights))
        is_equal = is_stored.copy()
        for old_values, values in pairs:
            is_equal &= np.isclose(old_values[matches], values, rtol=UNCHANGED_TOLERANCE, atol=0, equal_nan=True)
        return np.where(rows.covariates[BLANK_KEY] > 0, is_stored, ~is_equal)

    def _make_row_error(self, rows: Records, row: int, problem: str) -> DataError:
        """Return an error whose message is the key of `row`, whose time is a period, followed by `problem`."""
        time_grid = self.old.time_grid
        timestamp = time_grid.to_timestamps(rows.times[[row]])[0]
        message = f"The row for {self._format_key(rows.series[row], timestamp)}{problem}"
        return DataError(message, parameter="df", value=time_grid.format_timestamp(timestamp))

    def _validate_revisions(self, changed_rows: Records) -> None:
        """Raise `DataError` if one of `changed_rows` is before the revision window of its series."""
        time_grid = self.old.time_grid
        last_periods = self._old_ranges[1]
        if source_rows := self.old_source_rows:  # Zeros that only stand for absent rows do not close the window.
            periods = find_last_value_periods(source_rows, time_grid.to_periods(source_rows.times), len(last_periods))
            last_periods = np.where(periods > NO_PERIOD, np.minimum(periods, last_periods), last_periods)
        revision_length = get_revision_length(time_grid)
        is_expired = changed_rows.times <= last_periods[changed_rows.series] - revision_length
        if is_expired.any():
            raise self._make_row_error(
                changed_rows,
                int(is_expired.argmax()),
                f"{format_remainder(int(is_expired.sum()))} is too old to add or revise: only a series' last "
                f"{revision_length} periods can change. Remove the row, or fit again.",
            )

    def _validate_gaps(self, rows: Records) -> None:
        """Raise `DataError` if one of the sorted `rows` is implausibly long after the earlier ones."""
        if not len(rows.y):
            return
        last_periods = self._old_ranges[1]
        row_counts = np.bincount(rows.series)
        distance = int(rows.times.max() - last_periods.max())
        if distance > max(MAX_UPDATE_GAP, 2 * int(np.bincount(self.old_rows.series).max())) + row_counts.max():
            problem = f" is {distance:,} periods after the model's last. Correct that time."
            raise self._make_row_error(rows, int(rows.times.argmax()), problem)
        is_first = np.diff(rows.series, prepend=-1) > 0
        series_last_periods = last_periods[rows.series]
        preceding = np.where(
            is_first,
            np.where(series_last_periods > NO_PERIOD, series_last_periods, last_periods.max()),
            np.roll(rows.times, 1),
        )
        gaps = rows.times - np.maximum(preceding, series_last_periods)
        remaining_counts = row_counts.cumsum()[rows.series] - np.arange(len(gaps))
        revision_length = get_revision_length(self.old.time_grid)
        is_isolated = (gaps > max(self.options.retained_length // 2, revision_length)) & (
            remaining_counts < revision_length
        )
        if self.schema.fills_zeros:  # A slow series may have no row for any time, but the panel as a whole has some.
            is_isolated &= rows.times - last_periods.max() > max(self.options.retained_length // 2, revision_length)
        if is_isolated.any():
            row = int(is_isolated.argmax())
            raise self._make_row_error(
                rows,
                row,
                f" is {gaps[row]:,} periods after the preceding row. Correct that time; or, if the series has resumed, "
                f"pass at least {revision_length} of its rows together.",
            )

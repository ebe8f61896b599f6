"""Conversion of the values of `--keep` to the `keep` argument of `Forecaster`."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from lagwise.cli.options.groups import OptionValues
from lagwise.cli.options.parsers import RANGE_SEPARATOR, is_table_path
from lagwise.exceptions import Argument, ParameterError, emit_warning, format_values
from lagwise.io import ForecastInputs
from lagwise.io.dataset import collect_frame
from lagwise.io.event_tables import RANGE_COLUMNS, is_valid_time, read_kept_ranges

_TYPED_IDS = "\0ids"  # A temporary column. No id column has this name.


def make_keep_argument(
    texts: Sequence[str], inputs: ForecastInputs, file_options: OptionValues, histories: Sequence[pl.LazyFrame]
) -> pl.DataFrame | list[tuple[str, str]] | None:
    """Return a table of ranges if any of them is limited to a series, and otherwise a list, or None if it is empty.

    Args:
        texts: The values of `--keep`: times, time ranges and paths.
        inputs: Provides the names of the id columns and the type of the times.
        file_options: The keyword arguments of `read_kept_ranges`.
        histories: The tables whose series a range may name.
    """
    tables = [
        read_kept_ranges(inputs, Path(text), **file_options) if is_table_path(text) else _parse_range(text, inputs)
        for text in texts
    ]
    if not tables:
        return None
    ranges = pl.concat(tables, how="diagonal")
    if not any(column.count() for column in ranges.drop(RANGE_COLUMNS)):
        return ranges.select(RANGE_COLUMNS).rows() or None
    id_tables = [history.select(inputs.id_cols).unique() for history in histories]
    return _assign_series(ranges, collect_frame(pl.concat(id_tables, how="vertical_relaxed").unique()))


def _parse_range(text: str, inputs: ForecastInputs) -> pl.DataFrame:
    """Return `text`, which is a time or `FROM..TO`, as a row of `RANGE_COLUMNS`."""
    endpoints = text.split(RANGE_SEPARATOR)
    if len(endpoints) > 2 or not all(is_valid_time(endpoint, inputs.has_dates) for endpoint in endpoints):
        example = "2024-03-01..2024-03-31" if inputs.has_dates else "10..20"
        raise ParameterError(
            t"{Argument('keep', text)} is invalid. Expected a time, a range such as {example}, or a file such as "
            t"events.csv."
        )
    return pl.DataFrame([(endpoints[0], endpoints[-1])], schema=RANGE_COLUMNS, orient="row")


def _assign_series(ranges: pl.DataFrame, series_ids: pl.DataFrame) -> pl.DataFrame:
    """Return `ranges`, whose ids are text, with the typed `series_ids`. A range for all series has nulls."""
    id_cols = series_ids.columns
    series_ids = series_ids.sort(id_cols)
    text_ids = series_ids.cast(pl.String).with_columns(series_ids.to_struct(_TYPED_IDS))
    is_shared = pl.col(id_cols[0]).is_null()
    named_ranges = ranges.remove(is_shared)
    if unknown_ids := named_ranges.join(text_ids, id_cols, how="anti").select(id_cols).unique().sort(id_cols).rows():
        labels = [" / ".join(row) for row in unknown_ids]
        emit_warning(
            t"{Argument('keep')} names {format_values(labels)}, which the history lacks. Those ranges are ignored.",
            parameter="keep",
            value=labels[0],
        )
    matched_ranges = named_ranges.join(text_ids, id_cols, maintain_order="left").drop(id_cols).unnest(_TYPED_IDS)
    return pl.concat([matched_ranges, ranges.filter(is_shared).select(RANGE_COLUMNS)], how="diagonal")

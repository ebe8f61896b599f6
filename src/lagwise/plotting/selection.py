"""Selection of the series to plot, and of their rows in a pandas or polars table."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from lagwise.data.arguments import to_list
from lagwise.data.frames import Table, format_label
from lagwise.data.keys import read_ids
from lagwise.exceptions import Argument, LimitError, ParameterError, format_values

DEFAULT_SERIES_COUNT = 4
MAX_SERIES_COUNT = 50


def select_labels(all_labels: list[str], ids: Iterable[Any] | None) -> list[str]:
    """Return the distinct labels of `ids`, or the first DEFAULT_SERIES_COUNT of `all_labels` if `ids` is None."""
    if ids is None:
        return all_labels[:DEFAULT_SERIES_COUNT]
    labels = list(dict.fromkeys(map(format_label, to_list(ids))))
    if not 1 <= len(labels) <= MAX_SERIES_COUNT:
        error_type = LimitError if labels else ParameterError
        raise error_type(
            t"{Argument('ids')} has {len(labels):,} series. A figure requires from 1 to {MAX_SERIES_COUNT}.",
            value=labels,
        )
    if unknown_labels := sorted(set(labels).difference(all_labels)):
        raise ParameterError(
            t"{Argument('ids')} has the unknown series {format_values(unknown_labels)}. "
            t"Select from {format_values(all_labels)}.",
            value=unknown_labels[0],
        )
    return labels


def format_title(title: str, selected_count: int, total_count: int) -> str:
    """Return `title`, followed by both series counts if only some series are selected."""
    return title if selected_count == total_count else f"{title} ({selected_count} of {total_count:,} series)"


def select_series_rows(table: Table, id_cols: tuple[str, ...], label: str) -> Table:
    """Return the rows of the series `label`, or all rows if `table` does not have the columns `id_cols`."""
    if not id_cols or not set(id_cols) <= set(table.columns):
        return table
    series_indices, labels = read_ids(table, id_cols, "table")
    series_index = labels.index(label) if label in labels else -1
    return table[np.flatnonzero(series_indices == series_index)]

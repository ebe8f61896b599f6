"""Matching the series of an update with those of a model."""

from dataclasses import dataclass, replace

import numpy as np

from lagwise.data import frames
from lagwise.data.frames import Column
from lagwise.data.keys import KeySchema
from lagwise.data.panel import Panel
from lagwise.exceptions import DataError
from lagwise.numerics.arrays import Array


@dataclass(frozen=True, kw_only=True)
class MergedIds:
    """The series of a model and of an update together."""

    key_schema: KeySchema
    labels: list[str]
    old_indices: Array  # The merged index of each series of the model.
    new_indices: Array  # The merged index of each series of the update.
    is_changed: Array  # [merged series]: whether it is new, or has a new static value.


def merge_ids(old: Panel, new_keys: KeySchema, new_labels: list[str]) -> MergedIds:
    """Return the series of `old` and `new_keys`. A static value of `new_keys` that is not null replaces the old one."""
    _validate_ids(old, new_keys, new_labels)
    index_by_label = {label: index for index, label in enumerate(old.labels)}
    added_series = np.array([index for index, label in enumerate(new_labels) if label not in index_by_label], np.int64)
    key_schema = old.key_schema
    labels = old.labels
    merged_indices = np.arange(len(old.labels))
    if len(added_series):
        added = new_keys.select_series(added_series)
        ids = _append_columns(key_schema, key_schema.ids, added.ids)
        key_schema = replace(key_schema, ids=ids, static=_append_columns(key_schema, key_schema.static, added.static))
        merged_indices, labels = key_schema.encode_ids(frames.HISTORY)
        key_schema = key_schema.select_series(np.argsort(merged_indices))
        index_by_label |= {new_labels[series]: index for index, series in enumerate(added_series, len(old.labels))}
    new_indices = merged_indices[[index_by_label[label] for label in new_labels]]
    old_indices = merged_indices[: len(old.labels)]
    is_changed = np.ones(len(labels), bool)
    is_changed[old_indices] = False
    for name in key_schema.static:
        column, changed_series = _revise_static_column(key_schema, name, new_keys, new_indices)
        key_schema = replace(key_schema, static=key_schema.static | {name: column})
        is_changed[changed_series] = True
    return MergedIds(
        key_schema=key_schema, labels=labels, old_indices=old_indices, new_indices=new_indices, is_changed=is_changed
    )


def _append_columns(key_schema: KeySchema, columns: dict[str, Column], added: dict[str, Column]) -> dict[str, Column]:
    return {
        name: frames.concatenate_columns(column, added[name], key_schema.backend) for name, column in columns.items()
    }


def _revise_static_column(
    key_schema: KeySchema, name: str, new_keys: KeySchema, new_indices: Array
) -> tuple[Column, Array]:
    """Return the static column `name` with the values of `new_keys`, and the series in which they differ."""
    column = key_schema.static[name]
    new_column = new_keys.static[name]
    old_texts, new_texts = (np.array(list(map(frames.format_label, item.to_list()))) for item in (column, new_column))
    changed = np.flatnonzero((old_texts[new_indices] != new_texts) & ~new_column.is_null().to_numpy())
    if not len(changed):
        return column, changed
    indices = np.arange(len(column))
    indices[new_indices[changed]] = len(column) + changed
    appended = replace(key_schema, ids={}, static=_append_columns(key_schema, {name: column}, new_keys.static))
    return appended.select_series(indices).static[name], new_indices[changed]


def _validate_ids(old: Panel, new_keys: KeySchema, new_labels: list[str]) -> None:
    """Raise `DataError` if the ids of `new_keys` are incompatible with those of `old`."""
    if new_keys.id_cols != old.key_schema.id_cols:
        raise DataError(
            "The model has one series without an id, but the new rows have an id column. Remove that column.",
            parameter="df",
            value=new_keys.id_name,
        )
    for name, old_ids in old.key_schema.ids.items():
        new_ids = new_keys.ids[name]
        has_other_dtype = old_ids.dtype.is_integer() and not new_ids.dtype.is_integer()
        if has_other_dtype and set(map(type, new_ids.to_list())) != {int} and not set(new_labels) <= set(old.labels):
            message = f"{name!r} holds integers in the model. Use integer ids for new series too."
            raise DataError(message, parameter="df", value=name)

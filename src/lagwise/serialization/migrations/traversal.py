"""Traversal of a manifest."""

from collections.abc import Iterator
from typing import Any

type Entry = dict[str, Any]


def walk_entries(value: Any) -> Iterator[Entry]:
    """Yield each JSON object in `value` that has fields, children first. The caller may change it in place."""
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            if isinstance(item, list | dict):
                yield from walk_entries(item)
        if isinstance(value, dict) and isinstance(value.get("fields"), dict):
            yield value

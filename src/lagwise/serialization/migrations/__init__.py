"""Migrations from each older format version to the next.

A migration changes the manifest and the list of arrays in place. It describes its two versions in its own terms, and
does not call the model code, whose later changes must not affect it.
"""

from typing import Any

from lagwise.numerics.arrays import Array
lazy from lagwise.serialization.migrations import format_1, format_2, format_3, format_4

FORMAT_VERSION = 5


def migrate_manifest(manifest: dict[str, Any], arrays: list[Array]) -> None:
    """Bring `manifest` and `arrays` to `FORMAT_VERSION`."""
    if manifest["version"] < FORMAT_VERSION:
        for module in (format_1, format_2, format_3, format_4)[manifest["version"] - 1 :]:
            module.migrate_file(manifest, arrays)
            manifest["version"] += 1

"""The record of how a history file was read, which the other files of the same model are read by."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """The conventions of a history file. For another file they are defaults, which its own content can override.

    Attributes:
        wide: Whether each numeric column was a series.
        sheet: The sheet name that the user passed.
        encoding: The text encoding, if it was passed or detected.
        time_format: The time format that the user passed.
        field_order: The order of the date fields, such as "dmY".
        decimal: The decimal mark, if it was passed or the numbers determined it.
        default_decimal: The decimal mark that the file format implied.
        layouts: The parameters of each layout rule that applied, by the rule's name.
    """

    wide: bool = False
    sheet: str | None = None
    encoding: str | None = None
    time_format: str | None = None
    field_order: str | None = None
    decimal: str | None = None
    default_decimal: str | None = None
    layouts: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Return the options in `values`, the `file_options` of a saved model. Unknown keys are ignored."""
        return cls(**{option.name: values[option.name] for option in fields(cls) if option.name in values})

"""The frames that are read from files for a forecaster, and the role of each column."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import polars as pl

from lagwise.data.schema import InputSchema
from lagwise.exceptions import format_values
from lagwise.io.options import FileOptions

# The id and target columns that unpivoting a wide table creates.
WIDE_ID_COL = "series"
WIDE_TARGET_COL = "value"


@dataclass(frozen=True)
class ForecastInputs:
    """The input frames of a forecast, with column names as in the history file.

    Attributes:
        history: The history, in long format.
        schema: The roles of the history's columns, and the other options of `Forecaster.fit` that describe it.
        known: The names of the known covariates.
        future: The future values of the known covariates.
        archive: The values of the known covariates as they were expected at past cutoffs.
        reserved: For each column with another role, its name in `history` by the name that the user passed.
        file_options: How the history file was read.
        notes: A sentence per layout rule that reshaped it.
    """

    history: pl.DataFrame
    schema: InputSchema
    known: tuple[str, ...] = ()
    future: pl.DataFrame | None = None
    archive: pl.DataFrame | None = None
    reserved_cols: dict[str, str] = field(default_factory=dict)
    file_options: FileOptions = field(default_factory=FileOptions)
    notes: tuple[str, ...] = ()

    @property
    def fit_arguments(self) -> dict[str, Any]:
        """The keyword arguments of `Forecaster.fit` that describe the history."""
        return asdict(self.schema)

    @property
    def id_cols(self) -> list[str]:
        return to_name_list(self.schema.id_col)

    @property
    def time_col(self) -> str:
        return self.schema.time_col

    @property
    def target_col(self) -> str:
        return self.schema.target_col

    @property
    def has_dates(self) -> bool:
        """Whether the history's times are not step numbers."""
        return self.time_col not in self.history or not self.history[self.time_col].dtype.is_numeric()

    @property
    def key_cols(self) -> list[str]:
        """The names of the id columns and the time column."""
        return [*self.id_cols, self.time_col]

    def format_summary(self) -> str:
        """Return the layout and the column roles, so that the user can notice an incorrect inference."""
        id_cols = self.id_cols
        series = f"{self.history.n_unique(id_cols):,} series in {format_values(id_cols)}" if id_cols else "one series"
        known = f" Known: {format_values(self.known, max_count=20)}." if self.known else ""
        return "\n".join([*self.notes, f"Forecasting {self.target_col!r} by {self.time_col!r} for {series}.{known}"])


def to_name_list(names: str | Sequence[str] | None) -> list[str]:
    """Convert None, one column name or a sequence of names to a list."""
    return [names] if isinstance(names, str) else list(names or ())

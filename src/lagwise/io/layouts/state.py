"""The input and the result of a layout rule."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import polars as pl

from lagwise.data.schema import InputSchema
from lagwise.io.roles import MAX_ID_COLUMNS, find_date_columns, get_unassigned_columns, is_categorical
from lagwise.io.table import Table


@dataclass(frozen=True, kw_only=True)
class LayoutState:
    """A table, and what is known about its columns.

    Attributes:
        table: The table, as reshaped so far.
        schema: Provides `freq`, `aggregate`, `timezone` and `utc`.
        time_col: The time column that the user passed or a rule created. It may join several columns with "+".
        target_col: The target column that the user passed or a rule created.
        id_cols: The id columns that the user passed.
        assigned: The columns with any other role than the time. No rule consumes them.
        wide: Whether each numeric column is a series.
        time_format: The time format that the user passed.
        layouts: The parameters of each rule that has applied, as plain values.
        notes: A sentence for the user per rule that has applied.
    """

    table: Table
    schema: InputSchema
    time_col: str | None = None
    target_col: str | None = None
    id_cols: list[str] = field(default_factory=list)
    assigned: list[str] = field(default_factory=list)
    wide: bool = False
    time_format: str | None = None
    layouts: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def unassigned(self) -> list[str]:
        """The names of the columns that a rule may consume."""
        return get_unassigned_columns(self.table, self.assigned)

    @property
    def time_parts(self) -> list[str]:
        """The names that `time_col` joins with "+". It is empty if `time_col` is None or names one column."""
        if not self.time_col or "+" not in self.time_col or self.table.match_column(self.time_col):
            return []
        return self.time_col.split("+")

    @cached_property
    def date_cols(self) -> list[str]:
        """The time column that was named, or else each column of dates."""
        if self.time_col:
            return list(filter(None, [self.table.match_column((self.time_parts or [self.time_col])[0])]))
        if (name := self.table.match_column("ds")) in self.unassigned:
            return [str(name)]
        return find_date_columns(self.table, self.assigned, self.time_format)

    @property
    def date_col(self) -> str | None:
        """The only item of `date_cols`, or None."""
        return self.date_cols[0] if len(self.date_cols) == 1 else None

    def get_saved(self, rule_name: str) -> dict[str, Any]:
        """Return the parameters with which a rule applied to the history. A few rows cannot determine them."""
        return self.table.defaults.layouts.get(rule_name, {})

    def has_repeated_dates(self, date_col: str, ignored: list[str]) -> bool:
        """Return whether a series has several rows for a value of `date_col`. The `ignored` columns are not ids."""
        id_cols = self.id_cols or [
            name for name in self.unassigned if name not in (date_col, *ignored) and is_categorical(self.table, name)
        ]
        return self.table.cells.n_unique([date_col, *id_cols[:MAX_ID_COLUMNS]]) < self.table.cells.height

    def replace_columns(self, names: list[str], column: pl.Series) -> Self:
        """Return the state with `column` in the position of the first of `names`, and without the others."""
        cells = self.table.cells.drop(names[1:]).rename({names[0]: column.name}).with_columns(column)
        return replace(self, table=replace(self.table, cells=cells))

    def record_rule(self, rule_name: str, note: str, **parameters: Any) -> Self:
        """Return the state with the `parameters` and the `note` of a rule that has applied."""
        return replace(self, layouts=self.layouts | {rule_name: parameters}, notes=(*self.notes, note))

    def make_unique_name(self, name: str) -> str:
        """Return `name`, with a number if the table has such a column."""
        names = [name, *(f"{name} {number}" for number in range(2, self.table.cells.width + 2))]
        return next(name for name in names if not self.table.match_column(name))

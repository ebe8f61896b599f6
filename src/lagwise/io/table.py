"""The table in a file, which parses each column according to its role and reports the row of an invalid cell."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from lagwise.data.validation import validate_time_range
from lagwise.exceptions import (
    Argument,
    DataError,
    LagwiseError,
    Message,
    ParameterError,
    emit_warning,
    format_remainder,
    format_values,
)
from lagwise.io import dates, values
from lagwise.io.formats import format_source, read_cell_grid
from lagwise.io.header import extract_table, normalize_column_name
from lagwise.io.options import FileOptions
from lagwise.io.write import unescape_formulas

SERIAL_DATE_RANGE = (32_874, 54_789)  # The years 1990 to 2050, as spreadsheet serial dates.

# A column with more than this fraction of numbers or dates has that type, and its other cells are invalid.
TYPE_INFERENCE_THRESHOLD = 0.5

# In a numeric covariate, text in at most this fraction of the cells marks missing values. More makes it categorical.
MAX_MARKER_FRACTION = 0.1

MAX_LISTED_COLUMNS = 20  # The number of column names that a message lists.
MAX_QUOTED_CELL_LENGTH = 100


@dataclass(frozen=True)
class Table:
    """The data rows of a file. Cells from text files stay unparsed, because parsing depends on the column's role.

    Attributes:
        source: The name of the file, for messages.
        cells: The columns as stored, named after the header.
        row_numbers: The 1-based number of each row, as a spreadsheet shows it.
        is_typed: Whether the file format stores dtypes.
        decimal: The decimal mark that the user passed, or None to infer it.
        default_decimal: The decimal mark that the file format implies, or None if it implies none.
        convert_to_utc: Whether to apply UTC offsets, which is done only if the user passed a time zone.
        parameter: The parameter through which the user passed the file, for errors.
        encoding: The encoding that the text was converted from, if any.
        field_order: The field order of the dates, if a layout rule has parsed them.
        defaults: How the history was read, if this is another file. It resolves what the cells leave ambiguous.
    """

    source: str
    cells: pl.DataFrame
    row_numbers: pl.Series
    is_typed: bool
    decimal: str | None = None
    default_decimal: str | None = "."
    convert_to_utc: bool = False
    parameter: str = "path"
    encoding: str | None = None
    field_order: str | None = None
    defaults: FileOptions = field(default_factory=FileOptions)

    @cached_property
    def samples(self) -> dict[str, pl.Series]:
        """A sample of each column's non-null cells, by column name."""
        return {column.name: values.sample_cells(column) for column in self.cells}

    def match_column(self, name: str) -> str | None:
        """Return the one column name that equals `name`, ignoring whitespace, underscores and case; or None."""
        if name in self.samples:
            return name
        matches = [
            column_name
            for column_name in self.samples
            if normalize_column_name(column_name) == normalize_column_name(name)
        ]
        return matches[0] if len(matches) == 1 else None

    def require_column(
        self, name: str, hint: Message = "Add it, or correct the header.", *, parameter: str | None = None
    ) -> str:
        """Return the column name that matches `name`, or raise a `DataError` for `parameter` that ends with `hint`."""
        if (column_name := self.match_column(name)) is None:
            raise DataError(
                t"{self.source} has no column {name!r}. Its columns are {self.format_column_names()}. {hint}",
                parameter=parameter or self.parameter,
                value=name,
            )
        return column_name

    def resolve_argument(self, parameter: str, name: str) -> str:
        """Return the column name that matches `name`, which the user passed as `parameter`."""
        return self.require_column(name, t"Correct {Argument(parameter)}.", parameter=parameter)

    def format_column_names(self) -> str:
        """Return the column names, for a message."""
        return format_values(self.cells.columns, MAX_LISTED_COLUMNS)

    def is_numeric(self, name: str) -> bool:
        """Return whether most distinct values of column `name` are numbers."""
        return values.compute_numeric_fraction(self.samples[name]) > TYPE_INFERENCE_THRESHOLD

    def is_temporal(self, name: str) -> bool:
        """Return whether most cells of column `name` are dates or datetimes."""
        sample = self.samples[name]
        if sample.dtype != pl.String:
            return sample.dtype in (pl.Date, pl.Datetime)
        if sample.cast(pl.Float64, strict=False).count() >= TYPE_INFERENCE_THRESHOLD * len(sample):
            return False
        return dates.match_dates(sample).sum() > TYPE_INFERENCE_THRESHOLD * len(sample)

    def is_empty(self, name: str) -> bool:
        """Return whether every cell of column `name` is missing."""
        # The sample usually decides, which avoids normalizing the whole column.
        return not any(values.normalize_missing(cells).count() for cells in (self.samples[name], self.cells[name]))

    def parse_inferring_dtype(self, name: str) -> pl.Series:
        """Return column `name` in its stored dtype, or as the first of numbers, booleans and categories that fits."""
        cells = self.cells[name]
        if self.is_typed:
            return values.parse_categories(cells)
        sample = values.normalize_missing(self.samples[name])
        if self.is_numeric(name) or not sample.count():
            numbers = self.parse_numbers_or_null(name)
            unparsed_cells = cells.filter(self.get_unparsed_mask(name, numbers))
            # Among many distinct numbers, a few words are markers however often they occur.
            if len(unparsed_cells) <= MAX_MARKER_FRACTION * len(cells) * bool(numbers.count()) or (
                unparsed_cells.n_unique() <= MAX_MARKER_FRACTION * numbers.n_unique()
            ):
                return numbers
        if values.parse_booleans(sample).count() == sample.count():
            booleans = values.parse_booleans(cells)
            if not self.get_unparsed_mask(name, booleans).any():
                return booleans
        return values.parse_categories(cells)

    def parse_numbers_or_null(self, name: str) -> pl.Series:
        """Parse column `name` as numbers, with null for any other cell."""
        return values.parse_numbers(self.cells[name], self._infer_decimal(name))

    def warn_about_unparsed_cells(self, column: pl.Series) -> None:
        """Warn if the mostly numeric `column`, a result of `parse_inferring_dtype`, has other text in the file."""
        name = column.name
        if self.cells[name].dtype != pl.String or column.dtype == pl.Boolean or not self.is_numeric(name):
            return
        if column.dtype == pl.String:
            cells = self.cells[name]
            numbers = values.parse_numbers(cells).cast(pl.Float64).fill_null(values.parse_numbers(cells, ","))
            consequence = "The column is therefore read as categories, not as numbers."
        else:
            numbers = self.parse_numbers_or_null(name) if len(column) != self.cells.height else column
            consequence = "The column is numeric, so such text is read as a missing value."
        if (is_unparsed := self.get_unparsed_mask(name, numbers)).any():
            description, cell = self.describe_first_cell(name, is_unparsed)
            emit_warning(f"{description} {consequence}", parameter="known", value=cell)

    def get_unparsed_mask(self, name: str, parsed: pl.Series) -> pl.Series:
        """Return the mask of the cells of column `name` that are not missing, but are null in `parsed`."""
        cells = self.cells[name]
        if parsed.null_count() == cells.null_count():
            return pl.repeat(False, len(cells), eager=True)
        return values.normalize_missing(cells).is_not_null() & parsed.is_null()

    def parse_ids(self, name: str) -> pl.Series:
        """Return column `name` as series ids. Raise `DataError` if one is blank."""
        ids = self.cells[name]
        if ids.dtype.is_nested() or ids.dtype == pl.Binary:
            raise self.make_dtype_error(name, "It cannot be an id column.")
        if not self.is_typed:
            unique_cells = ids.unique()
            unique_ids = values.parse_ids(unescape_formulas(unique_cells))
            _warn_about_similar_ids(name, unique_ids)
            if unique_ids.cast(pl.String).equals(unique_cells):
                ids = ids.cast(unique_ids.dtype)
            else:
                ids = ids.replace_strict(unique_cells, unique_ids)
        is_blank = (ids == "").fill_null(True) if ids.dtype == pl.String else ids.is_null()
        self.validate_cells(name, is_blank, "Give every row an id.")
        return ids

    def parse_times(self, name: str, time_format: str | None = None) -> tuple[pl.Series, str | None]:
        """Parse column `name` as dates, datetimes or integer steps. Raise `DataError` if a cell is invalid.

        Args:
            name: The column name.
            time_format: A strptime format, a key of `dates.NUMERIC_FORMATS`, "steps", or None to infer the format.

        Returns:
            The times, and the field order of the dates if it was inferred.
        """
        times = self.cells[name]
        field_order = self.field_order
        hint = t"Write every time in one format, such as 2024-03-31 14:30, or pass {Argument('time_format')}."
        if times.dtype in (pl.Date, pl.Datetime):
            pass
        elif times.dtype not in (pl.String, pl.Categorical) and not times.dtype.is_numeric():
            raise self.make_dtype_error(name, hint)
        elif not time_format and (default_times := self._parse_with_default_format(name)) is not None:
            times = default_times
        elif time_format and time_format != "steps":
            times = dates.parse_with_format(times, time_format)
            hint = t"It does not match {Argument('time_format', time_format)}."
        elif self.is_numeric(name) and not self._has_compact_dates(name):
            times = self._parse_steps(name, is_explicit=bool(time_format))
        else:
            text = times.cast(pl.String)
            preferred_order = self.defaults.field_order
            times, field_order = dates.parse_inferring_format(text, self.source, preferred_order, self.convert_to_utc)
        self.validate_cells(name, times.is_null(), hint, parameter="time_format")
        return times, field_order

    def _parse_with_default_format(self, name: str) -> pl.Series | None:
        """Parse column `name` with the history's time format. Return None unless that fits every cell."""
        if self.defaults.time_format in (None, "steps"):
            return None
        times = dates.parse_with_format(self.cells[name], str(self.defaults.time_format))
        return None if times.has_nulls() else times

    def _has_compact_dates(self, name: str) -> bool:
        """Return whether every sampled cell of column `name` has the form 20240331."""
        return self.samples[name].cast(pl.String).str.contains(r"^(19|20)\d{6}$").all()

    def _parse_steps(self, name: str, is_explicit: bool) -> pl.Series:
        """Parse column `name` as integer steps. `is_explicit` is whether the user passed `time_format="steps"`."""
        numbers = values.parse_numbers(self.cells[name])
        if not is_explicit and numbers.is_between(*SERIAL_DATE_RANGE).all():
            example = numbers.drop_nulls()[0]
            raise DataError(
                t"{name!r} in {self.source} has numbers such as {example}. For spreadsheet serial dates, pass "
                t"{Argument('time_format', 'excel')}. For period numbers, pass {Argument('time_format', 'steps')}.",
                parameter="time_format",
                value=example,
            )
        steps = numbers.cast(pl.Int64, strict=False)
        steps = steps.set((steps != numbers).fill_null(False), None)
        if not steps.has_nulls():
            _validate_steps(name, steps)
        return steps

    def parse_numbers(self, name: str) -> pl.Series:
        """Parse column `name` as finite numbers or nulls, with booleans as 0 and 1. Raise `DataError` otherwise."""
        cells = self.cells[name]
        if not (cells.dtype.is_numeric() or cells.dtype in (pl.String, pl.Boolean, pl.Null)):
            raise self.make_dtype_error(name, "It must be numeric.")
        numbers = self.parse_numbers_or_null(name)
        if cells.dtype == pl.String and numbers.null_count() > cells.null_count():
            numbers = numbers.fill_null(values.parse_booleans(cells).cast(numbers.dtype))
        is_invalid = self.get_unparsed_mask(name, numbers) | numbers.is_infinite().fill_null(False)
        self.validate_cells(
            name, is_invalid, "Write a number such as 1234.5, or leave the cell blank if the value is missing."
        )
        return numbers

    @cached_property
    def _decimal_point_score(self) -> int:
        """The sum of `values.score_decimal_point` over the numeric columns."""
        return sum(values.score_decimal_point(cells) for name, cells in self.samples.items() if self.is_numeric(name))

    def find_decimal(self, names: list[str]) -> str | None:
        """Return the decimal mark that the user passed or that the columns `names` determine, or None."""
        if self.decimal:
            return self.decimal
        samples = [self.samples[name] for name in names if self.cells[name].dtype == pl.String]
        score = sum(map(values.score_decimal_point, samples))
        if not score and any(sample.str.contains("[.,]").any() for sample in samples):
            score = self._decimal_point_score
        return None if not score else "." if score > 0 else ","

    def _infer_decimal(self, name: str) -> str:
        """Return the decimal mark of column `name`, from its own cells or else from the rest of the file."""
        cells = self.cells[name]
        if self.decimal or cells.dtype != pl.String:
            return self.decimal or "."
        score = values.score_decimal_point(self.samples[name])
        if not score:
            has_mark = cells.str.contains("[.,]").fill_null(False)
            if not has_mark.any():
                return "."
            marked_cells = cells.filter(has_mark)
            score = values.score_decimal_point(marked_cells)
            if not score:
                return self._disambiguate_decimal(name, has_mark) if values.parse_numbers(marked_cells).count() else "."
        return "." if score > 0 else ","

    def _disambiguate_decimal(self, name: str, has_mark: pl.Series) -> str:
        """Return the decimal mark of the other columns, the history or the format, for the ambiguous column `name`."""
        if self._decimal_point_score < 0:
            return ","
        history_decimal = None if self._decimal_point_score else self.defaults.decimal
        # A history with semicolons and decimal commas does not decide for a comma-separated file.
        if history_decimal and self.default_decimal in (None, history_decimal, self.defaults.default_decimal):
            return history_decimal
        has_conflict = history_decimal or values.has_inconsistent_trailing_zeros(self.cells[name])
        if self.default_decimal and not has_conflict:
            return self.default_decimal
        if not self._decimal_point_score:
            hint = (
                t"The mark could be a decimal or a thousands separator. "
                t"Pass {Argument('decimal', '.')} or {Argument('decimal', ',')}."
            )
            self.validate_cells(name, has_mark, hint, parameter="decimal")
        return "."

    def describe_first_cell(self, name: str, row_mask: pl.Series) -> tuple[str, Any]:
        """Return a sentence that locates the first cell of column `name` in `row_mask`, and that cell's value."""
        indices = row_mask.arg_true()
        cell = self.cells[name][indices[0]]
        quoted_cell = "blank" if cell in (None, "") else repr(cell)[:MAX_QUOTED_CELL_LENGTH]
        location = f"row {self.row_numbers[indices[0]]} of {self.source}{format_remainder(len(indices))}"
        return f"{name!r} is {quoted_cell} on {location}.", cell

    def validate_cells(self, name: str, is_invalid: pl.Series, hint: Message, *, parameter: str | None = None) -> None:
        """Raise `DataError` if any cell of column `name` is in the mask `is_invalid`.

        The message locates the first such cell and ends with `hint`. `parameter` defaults to that of the file.
        """
        if is_invalid.any():
            description, cell = self.describe_first_cell(name, is_invalid)
            raise DataError(t"{description} {hint}", parameter=parameter or self.parameter, value=cell)

    def make_dtype_error(self, name: str, hint: Message) -> DataError:
        """Return the error for a column `name` whose stored dtype does not suit its role."""
        dtype = self.cells[name].dtype.base_type()
        return DataError(t"{name!r} in {self.source} has dtype {dtype}. {hint}", parameter=self.parameter, value=name)


def read_table(
    path: Path,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    convert_to_utc: bool = False,
    parameter: str = "path",
    allow_empty: bool = False,
    defaults: FileOptions | None = None,
) -> Table:
    """Read the file at `path`, and extract its table.

    `sheet`, `encoding` and `decimal` are as in `lagwise.read`. `convert_to_utc`, `parameter` and `defaults` are as in
    `Table`. With `allow_empty`, a file without data rows gives a table without rows, and perhaps without columns.
    """
    if decimal not in (None, ".", ","):
        raise ParameterError(t"{Argument('decimal', decimal)} is invalid. Pass '.' or ','.")
    source = format_source(path)
    defaults = defaults or FileOptions()
    try:
        grid = read_cell_grid(path, sheet, encoding, defaults)
        if grid.has_names:
            cells = grid.cells
            row_numbers = pl.int_range(1, cells.height + 1, eager=True)
        else:
            cells, row_numbers = extract_table(grid.cells, source)
    except LagwiseError as error:
        error.parameter = error.parameter or parameter  # The format readers do not know which argument the file is.
        raise
    if cells.is_empty() and not allow_empty:
        raise DataError(
            f"{source} has no rows. It requires a header and a row for each time.", parameter=parameter, value=source
        )
    return Table(
        source=source,
        cells=cells,
        row_numbers=row_numbers,
        is_typed=grid.is_typed,
        decimal=decimal,
        default_decimal=grid.default_decimal,
        convert_to_utc=convert_to_utc,
        parameter=parameter,
        encoding=grid.encoding,
        defaults=defaults,
    )


def _warn_about_similar_ids(name: str, ids: pl.Series) -> None:
    """Warn if `ids` of column `name` differ only in letter case, Unicode form or a trailing period."""
    if ids.dtype != pl.String:
        return
    ids = ids.drop_nulls().unique().sort()
    normalized_ids = ids.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
    if len(similar_ids := ids.filter(normalized_ids.is_duplicated())):
        emit_warning(
            f"{name!r} has nearly identical ids: {format_values(similar_ids)}. Each is a separate series.",
            parameter="id_col",
            value=similar_ids[0],
        )


def _validate_steps(name: str, steps: pl.Series) -> None:
    """Raise `DataError` if the integer `steps` of column `name` have outliers or look like encoded dates."""
    try:
        validate_time_range(steps.unique().sort().to_numpy(), steps.to_numpy(), name, False, None)
    except LagwiseError as error:
        time_formats = format_values(["%Y%m", "%G%V", *dates.NUMERIC_FORMATS])
        raise DataError(
            t"{error} To parse numbers as dates, pass {Argument('time_format')} with one of {time_formats}.",
            parameter="time_format",
            value=name,
        ) from None

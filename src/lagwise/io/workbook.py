"""Read a sheet of an Excel or OpenDocument workbook as text cells."""

import polars as pl
lazy import fastexcel

from lagwise.exceptions import Argument, FileError, ParameterError, emit_warning, format_values


def parse_workbook(data: bytes, source: str, sheet: str | None, default_sheet: str | None = None) -> pl.DataFrame:
    """Return every row of one sheet, including titles and the header, as String columns.

    Args:
        data: The content of the workbook file.
        source: The name of the file, for messages.
        sheet: The case-insensitive name of the sheet, or None for the first visible sheet that contains a table.
        default_sheet: The sheet to read if `sheet` is None and the workbook has it.
    """
    try:
        workbook = fastexcel.read_excel(data)
        if sheet is None and default_sheet and default_sheet.casefold() in map(str.casefold, workbook.sheet_names):
            sheet = default_sheet
        names = _match_sheet_names(workbook.sheet_names, sheet, source)
        sheets = {name: workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in names}
        text_cells = {name: sheets[name].to_polars() for name in names}
        table_names = [name for name in names if sheets[name].visible == "visible" and _is_table(text_cells[name])]
        selected_name = (table_names or names)[0]
        float_cells = workbook.load_sheet(selected_name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    except fastexcel.FastExcelError as error:
        reason = str(error).partition("\n")[0]
        raise FileError(f"Cannot read {source}: {reason}. Save it as an Excel workbook.", value=source) from error
    if len(table_names) > 1:
        emit_warning(
            t"Reading sheet {selected_name!r} of {source}. "
            t"To read {format_values(table_names[1:])} instead, pass {Argument('sheet')}.",
            parameter="sheet",
            value=selected_name,
        )
    column_pairs = zip(text_cells[selected_name], float_cells, strict=True)
    return pl.DataFrame([_restore_cell_values(text, floats) for text, floats in column_pairs])


def pad_decimals(text: pl.Series) -> pl.Series:
    """Give a fourth decimal to numbers such as 1.234, so that the point is not parsed as a thousands separator."""
    return text.str.replace(r"^(-?\d+\.\d{3})$", "${1}0")


def _match_sheet_names(sheet_names: list[str], sheet: str | None, source: str) -> list[str]:
    """Return the `sheet_names` that equal `sheet` ignoring case, or all of them if `sheet` is None."""
    matches = [name for name in sheet_names if sheet is None or name.casefold() == sheet.casefold()]
    if not matches:
        raise ParameterError(
            t"{Argument('sheet', sheet)} is not a sheet of {source}. Its sheets are {format_values(sheet_names)}."
        )
    return matches


def _is_table(cells: pl.DataFrame) -> bool:
    """Return whether at least two columns of `cells` have several numbers, which a cover or notes sheet does not."""
    return sum(column.str.contains(r"^\W*\d").sum() > 1 for column in cells) > 1


def _restore_cell_values(text: pl.Series, floats: pl.Series) -> pl.Series:
    """Undo the changes that loading a column as `text` makes, using the same column loaded as `floats`.

    Loading as text rounds numbers, adds a date to a time of day, and adds midnight to a date.
    """
    is_rounded = (text.cast(pl.Float64, strict=False) != floats).fill_null(False)
    text = floats.cast(pl.String).zip_with(is_rounded, text).alias(text.name)
    text = pad_decimals(text)
    text = text.str.replace(r"^(1899-12-3[01]|1904-01-01) ", "")
    has_time_of_day = text.str.contains(r"^\d{4}-\d\d-\d\d \d") & ~text.str.ends_with(" 00:00:00")
    return text if has_time_of_day.any() else text.str.strip_suffix(" 00:00:00")

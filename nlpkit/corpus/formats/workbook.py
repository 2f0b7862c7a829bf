"""A workbook's data sheet as rows of text."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import date, time, timedelta
from functools import reduce
from typing import TYPE_CHECKING

from nlpkit.corpus.cells import ErrorCell, NumberCell, TypedCell
from nlpkit.corpus.formats.delimited import Row
from nlpkit.corpus.lines import InputFile, format_value, open_binary
from nlpkit.errors import NlpkitError

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")

# calamine allocates the whole rectangle around a sheet's values, at 32 bytes per cell.
_MAX_SPARSE_AREA = 1_000_000
_MAX_AREA_PER_VALUE = 50
_CELL_WITH_VALUE = re.compile(
    rb'<(?:\w+:)?c\s[^<>]*?\br="([A-Z]{1,3})(\d{1,7})"[^<>]*(?<!/)>(?!\s*</)'
)
_OUTLIER_HINT = "Delete its row and column, or copy the table to a new workbook."


def read_sheet(
    file: InputFile, sheet_name: str | None, min_column_count: int
) -> tuple[Iterator[Row], list[str]]:
    """Return the rows of the sheet `sheet_name`, or of the only data sheet, and notices.

    A data sheet is visible and has a row with at least `min_column_count` filled cells.
    """
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    with open_binary(file.path) as stream:
        content = stream.read()
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        hidden = [s.name for s in book.sheets_metadata if s.visible != SheetVisibleEnum.Visible]
        visible = [name for name in book.sheet_names if name not in hidden]
        names = visible if sheet_name is None else list({sheet_name} & {*book.sheet_names})
        _validate_sheet_areas(content, names, file.name)
        sheets = {name: rows for name in names if (rows := _read_rows(book, name))}
    except (CalamineError, zipfile.BadZipFile, zlib.error, KeyError, SyntaxError) as error:
        cause = "not a workbook that can be opened. Save it as CSV or as unencrypted .xlsx."
        if "Cell limit" in str(error):
            cause = f"an outlier cell is far outside the table. {_OUTLIER_HINT}"
        raise NlpkitError(f"{file.name}: {cause}") from None
    candidates = [
        name
        for name, rows in sheets.items()
        if any(sum(bool(cell.strip()) for cell in row) >= min_column_count for _, row in rows)
    ] or list(sheets)
    if len(candidates) == 1:
        notices = [f"sheet {format_value(candidates[0])}"]
        if sheet_name is None:
            narrow = [name for name in sheets if name not in candidates]
            notices += [f"hidden sheet {format_value(name)} skipped" for name in hidden]
            notices += [f"one-column sheet {format_value(name)} skipped" for name in narrow]
        return iter(sheets[candidates[0]]), notices
    if candidates:
        cause = "more than one sheet contains data"
    elif sheet_name is None:
        cause = "every visible sheet is empty"
    else:
        cause = f"the sheet {format_value(sheet_name)} is {'empty' if names else 'missing'}"
    choices = ", ".join(format_value(n) + " (hidden)" * (n in hidden) for n in book.sheet_names)
    raise NlpkitError(f"{file.name}: {cause}. Select with --sheet from: {choices}")


def _read_rows(book: CalamineWorkbook, sheet_name: str) -> list[Row]:
    """Return rows numbered as in the spreadsheet, without trailing blank rows and columns."""
    sheet = book.get_sheet_by_name(sheet_name, load_merged_cells=False)
    if not sheet.height:
        return []
    rows = []
    for values in sheet.to_python(skip_empty_area=False, preserve_errors=True):
        cells = [] if values.count("") == len(values) else list(map(_format_cell, values))
        while cells and not cells[-1].strip():
            cells.pop()
        rows.append(cells)
    while rows and not rows[-1]:
        rows.pop()
    column_count = max(map(len, rows), default=0)
    return list(enumerate((row and row + [""] * (column_count - len(row)) for row in rows), 1))


def _format_cell(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return NumberCell(repr(value).removesuffix(".0"))  # a workbook stores the label 1 as 1.0
    if isinstance(value, bool | date | time | timedelta):
        text = value.isoformat() if isinstance(value, date | time) else str(value)
        cell = TypedCell(text.upper() if isinstance(value, bool) else text)
        cell.value = value
        return cell
    from python_calamine import CellError

    return ErrorCell(value.value) if isinstance(value, CellError) else str(value)


def _validate_sheet_areas(content: bytes, sheet_names: list[str], file_name: str) -> None:
    """Reject an .xlsx sheet with an outlier cell before calamine allocates its range."""
    for sheet_name, xml in _iter_sheet_xml(content, sheet_names):
        cells = [(column.decode(), int(row)) for column, row in _CELL_WITH_VALUE.findall(xml)]
        if not cells:
            continue
        column_numbers = {name: _parse_column_name(name) for name in {name for name, _ in cells}}
        bottom = max(cells, key=lambda cell: cell[1])
        right = max(cells, key=lambda cell: column_numbers[cell[0]])
        row_count, column_count = bottom[1], column_numbers[right[0]]
        if row_count * column_count > max(_MAX_SPARSE_AREA, _MAX_AREA_PER_VALUE * len(cells)):
            row_sparsity = row_count / len({row for _, row in cells})
            column, row = bottom if row_sparsity > column_count / len(column_numbers) else right
            cause = f"cell {column}{row} of {format_value(sheet_name)} is far outside the table"
            raise NlpkitError(f"{file_name}: {cause}. {_OUTLIER_HINT}")


def _iter_sheet_xml(content: bytes, sheet_names: list[str]) -> Iterator[tuple[str, bytes]]:
    """Yield the name and XML of each named sheet, if `content` is an .xlsx file."""
    from xml.etree.ElementTree import fromstring

    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
        if "xl/workbook.xml" not in members:
            return
        relationships = fromstring(archive.read(members["xl/_rels/workbook.xml.rels"]))
        targets = {element.get("Id"): element.get("Target", "") for element in relationships}
        for sheet in fromstring(archive.read(members["xl/workbook.xml"])).iterfind(".//{*}sheet"):
            attributes = {key.rpartition("}")[2]: value for key, value in sheet.items()}
            if attributes["name"] in sheet_names:
                target = targets[attributes["id"]].lower().removeprefix("/").removeprefix("xl/")
                yield attributes["name"], archive.read(members[f"xl/{target}"])


def _parse_column_name(name: str) -> int:
    """Return a column's number: A is 1 and AA is 27."""
    return reduce(lambda number, letter: number * 26 + ord(letter) - ord("A") + 1, name, 0)

"""Output of records as an .xlsx workbook, in constant memory."""

import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from xlsxwriter import Workbook
from xlsxwriter.exceptions import XlsxFileError

from nlpkit.corpus.lines import format_value
from nlpkit.errors import NlpkitError
from nlpkit.records.fields import Record, format_cell, get_typed_value

_DATE_FORMATS = {
    datetime: "yyyy-mm-dd hh:mm:ss",
    date: "yyyy-mm-dd",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}
_MAX_INTEGER = 10**15  # Excel keeps 15 digits, so a longer ID is stored as a string
_ERROR_CAUSES = {  # by the status that XlsxWriter returns
    -1: "a sheet has at most 1,048,576 rows and 16,384 columns",
    -2: "a cell has at most 32,767 characters",
}


def encode_workbook(
    records: Iterable[Record], field_names: Sequence[str], header: Sequence[str] | None
) -> Iterator[bytes]:
    """Yield a workbook with one sheet. A string is never stored as a formula, number or link."""
    rows = chain([header] if header else [], (map(record.get, field_names) for record in records))
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "records.xlsx")
        book = Workbook(path, {"constant_memory": True, "tmpdir": directory, "use_zip64": True})
        sheet = book.add_worksheet()
        formats = {kind: book.add_format({"num_format": f}) for kind, f in _DATE_FORMATS.items()}
        for row_index, values in enumerate(rows):
            for column_index, (name, value) in enumerate(zip(field_names, values, strict=True)):
                if status := _write_cell(sheet, (row_index, column_index), name, value, formats):
                    raise NlpkitError(
                        f"row {row_index + 1:,}, column {format_value(name)} does not fit in a "
                        f"workbook: {_ERROR_CAUSES[status]}. Write .csv or .jsonl instead."
                    )
        try:
            book.close()
        except XlsxFileError as error:
            raise NlpkitError(f"cannot write the workbook: {error}") from None
        with path.open("rb") as file:
            yield from iter(partial(file.read, 1 << 20), b"")


def _write_cell(
    sheet: Any, position: tuple[int, int], name: str, value: Any, formats: dict[type, Any]
) -> Any:
    value = get_typed_value(value) if isinstance(value, str) else value
    if isinstance(value, bool):
        return sheet.write_boolean(*position, value)
    if type(value) in formats:
        return sheet.write_datetime(*position, value, formats[type(value)])
    if isinstance(value, int | float | Decimal):
        limit = _MAX_INTEGER if isinstance(value, int) else sys.float_info.max
        if -limit < value < limit:
            return sheet.write_number(*position, float(value))
    text = format_cell(value, name)
    return sheet.write_string(*position, text) if text else 0

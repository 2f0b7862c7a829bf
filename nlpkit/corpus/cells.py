"""Cell values: locale-aware numbers (1,234.5 or 1.234,5 or 1 234,5), and formula escaping."""

import math
import re
import unicodedata
from collections.abc import Sequence

from nlpkit.corpus.lines import format_value
from nlpkit.errors import NlpkitError

_TOTAL_NAME = re.compile(r"(?i)\s*(?:(?:grand |sub)?totals?|sum|合计|总计)\W*")
# `convert` marks a table with escaped cells by quoting only the first name of its header. Other
# CSV parsers see no difference, and an apostrophe in any other file remains part of the text.
ESCAPED_TABLE_HEADER = re.compile(r'"(?:text|source)"[,\t](?:labels?|value|target)')


class NumberCell(str):
    """A workbook's numeric cell, formatted by `repr`. No decimal mark option applies to it."""


class TypedCell(str):
    """A workbook's Boolean, date, time or duration cell. `value` is the Python object."""

    value: object


class ErrorCell(str):
    """A workbook cell with an error value, such as #N/A."""


def _compile_pattern(mark: str, group_mark: str) -> re.Pattern[str]:
    integer = rf"\d+|[1-9]\d{{0,2}}(?:[{group_mark} '’]\d{{3}})+"
    return re.compile(rf"[+-]?(?:(?:{integer})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?")


_PATTERNS = {"point": _compile_pattern(".", ","), "comma": _compile_pattern(",", ".")}
_TO_PYTHON = {"point": str.maketrans("", "", ", '’"), "comma": str.maketrans(",", ".", ". '’")}


def _parse_number(cell: str, decimal: str) -> float | None:
    if isinstance(cell, NumberCell):
        return _to_float(cell)
    text = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
    if debit := re.fullmatch(r"\((.+)\)|(.+)-", text):  # accounting notation for negatives
        text = f"-{debit[1] or debit[2]}"
    if not _PATTERNS[decimal].fullmatch(text):
        return None
    return _to_float(text.translate(_TO_PYTHON[decimal]))


def is_numeric(cell: str) -> bool:
    return len(cell) < 60 and any(_parse_number(cell, decimal) is not None for decimal in _PATTERNS)


def parse_numbers(
    cells: Sequence[object], locations: list[str], decimal: str | None, implied_mark: str | None
) -> list[float]:
    """Parse a column, all with one decimal mark. `locations` has one entry per cell.

    `implied_mark` resolves an ambiguous column only if every cell contains it: 987 next to 1.234
    suggests a thousands separator.
    """
    candidates = {
        mark: [_parse_number(c, mark) if isinstance(c, str) else _to_float(c) for c in cells]
        for mark in ([decimal] if decimal else _PATTERNS)
    }
    best = min(candidates.values(), key=lambda numbers: numbers.count(None))
    if None in best:
        cell = cells[index := best.index(None)]
        cause = f"{format_value(cell)} is not a number"
        if cell is None or not str(cell).strip():
            cause = "the value is empty"
        elif isinstance(cell, str) and is_numeric(cell):
            cause = f"{format_value(cell)} has a different decimal mark than the other values"
        raise NlpkitError(f"{locations[index]}: {cause}. Correct it, or remove the row.")
    point, comma = candidates.get("point", best), candidates.get("comma", best)
    if point != comma and None not in point and None not in comma:
        if not implied_mark or any(implied_mark not in str(cell) for cell in cells):
            i = next(i for i in range(len(cells)) if point[i] != comma[i])
            cause = f"{format_value(cells[i])} may mean {point[i]:g} or {comma[i]:g}"
            raise NlpkitError(f"{locations[i]}: {cause}. Set --decimal point or --decimal comma.")
        best = point if implied_mark == "." else comma
    return [number for number in best if number is not None]


def is_total_name(cell: object) -> bool:
    return isinstance(cell, str) and bool(_TOTAL_NAME.fullmatch(cell))


def _to_float(value: object) -> float | None:
    try:
        number = float(value)  # type: ignore[arg-type]
    except TypeError, ValueError, OverflowError:
        return None
    return number if math.isfinite(number) else None


def is_formula(cell: str) -> bool:
    """Return whether a spreadsheet may evaluate `cell`. A signed number is not a formula."""
    has_prefix = cell.lstrip().startswith(("=", "+", "-", "@"))
    return (has_prefix and not is_numeric(cell.rstrip("%"))) or cell.startswith(("\t", "\r"))


def escape_formula(cell: str) -> str:
    """Prefix an apostrophe to a formula, and to text that looks like an escaped formula."""
    return f"'{cell}" if is_formula(cell.lstrip("'")) else cell


def unescape_formula(cell: str) -> str:
    """Invert `escape_formula`."""
    return cell[1:] if cell.startswith("'") and is_formula(cell.lstrip("'")) else cell

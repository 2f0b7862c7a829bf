"""Escaping of CSV cells that a spreadsheet would evaluate."""

import re

# Excel parses a cell that starts with "+", "-" or "@" as a formula too. Phone numbers, handles and
# list items start that way, so such a cell is escaped only if it has the syntax of one.
_PREFIX = re.compile(r"\s*([=+\-@])")
_ACTIVE_SYNTAX = re.compile(
    r"""
      [A-Za-z][\d.]{0,9}\(                      # a function call
    | [-+*/^&=<>@(,;]\s*[A-Za-z_][\w.]*\s+\((?![A-Za-z\s,.!?']{1,99}\))  # not a remark in words
    | [\w'\]]!\$?[A-Za-z]{1,3}\$?\d             # a reference to another sheet or workbook
    """,
    re.VERBOSE,
)
_LITERAL = re.compile(
    r"""
      @\w+                                                          # a handle
    | \+(?=(?:\D*\d){7})[\d\s()./-]+(?:(?:x|ext\.?\s?)\d+)?         # a phone number
    | [+-][\d.,]+[eE][+-]?\d+
    """,
    re.VERBOSE,
)
_DDE_ITEM = re.compile(r"![\w'$]")  # as in +cmd|' /C calc'!A0
_CELL_REFERENCE = re.compile(r"(?<!\w)\$?[A-Za-z]{1,3}\$?\d+\b")
_STRING = re.compile(r'"[^"]*"')
_OPERATION = re.compile(r'[\d")%]\s*[-+*/^&=<>]')


def escape_formula(cell: str) -> str:
    """Prefix an apostrophe to a formula, so that a spreadsheet shows it as text."""
    prefix = _PREFIX.match(cell)
    return f"'{cell}" if prefix and (prefix[1] == "=" or _is_formula(cell.strip())) else cell


def _is_formula(cell: str) -> bool:
    is_dde_link = _DDE_ITEM.search(cell.partition("|")[2])
    if is_dde_link or _ACTIVE_SYNTAX.search(cell):
        return True
    if _LITERAL.fullmatch(cell):
        return False
    expression, reference_count = _CELL_REFERENCE.subn("0", _STRING.sub('""', cell))
    has_words = any(map(str.isalpha, expression))
    return not has_words and bool(reference_count or _OPERATION.search(expression))

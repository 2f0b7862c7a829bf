"""CSV and TSV: delimiter detection, quoting detection and row parsing."""

import _csv
import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from nlpkit.corpus.cells import ESCAPED_TABLE_HEADER, unescape_formula
from nlpkit.corpus.columns import FieldSpec, count_named_fields
from nlpkit.corpus.lines import InputFile
from nlpkit.errors import NlpkitError
from nlpkit.limits import MAX_DOCUMENT_CHARACTERS

Row = tuple[int, list[str]]  # the first line number, and the cells: none for a blank line

DELIMITER_NAMES = {"\t": "tab", ";": "semicolon", ",": "comma"}  # least frequent in prose first
MAX_TITLE_ROWS = 30  # the number of rows that are searched for a header
_EXCEL_HINT = re.compile(r'"?sep=([^"])"?[,;\t]*', re.IGNORECASE)
# A delimiter is punctuation if a space follows it, or if it is a comma inside a number.
_CELL_BOUNDARIES = {",": r"(?<!\d),(?! )|,(?![\d ])", ";": ";(?! )", "\t": "\t"}


def get_modal_length(rows: Iterable[list[str]]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda length: (counts[length], length), default=0)


class DelimiterGuess(NamedTuple):
    delimiter: str
    consistency: float  # the fraction of rows with the expected cell count; 0 if not a table
    is_ambiguous: bool = False  # whether another delimiter has the same score


def detect_delimiter(file: InputFile, fields: Sequence[FieldSpec]) -> DelimiterGuess:
    """Select the delimiter that yields a header for `fields`, or else rows of equal length."""
    lines = file.read_head(200)
    if lines and (hint := _EXCEL_HINT.fullmatch(lines[0])):
        return DelimiterGuess(hint[1], 1.0)

    def score_delimiter(delimiter: str) -> tuple[int, bool, bool, float]:
        rows = [line.split("\t") for line in lines] if delimiter == "\t" else []
        if delimiter != "\t":
            with suppress(csv.Error):  # read_rows reports it, with the line number
                rows.extend(
                    _create_csv_reader(
                        (line + "\n" for line in lines), delimiter, skipinitialspace=True
                    )
                )
        if not rows:
            return 0, False, False, 0.0
        header = max(rows[:MAX_TITLE_ROWS], key=lambda row: count_named_fields(fields, row))
        name_count = count_named_fields(fields, header)
        column_count = len(header) if name_count else get_modal_length(rows)
        consistency = sum(len(row) == column_count for row in rows) / len(rows)
        is_table = column_count > 1 and (consistency >= 0.5 or name_count > 0)
        is_tsv = is_table and delimiter == "\t" and file.suffix != ".csv"
        return name_count, is_table, is_tsv, consistency

    scores = {delimiter: score_delimiter(delimiter) for delimiter in DELIMITER_NAMES}
    if file.suffix == ".csv" and not scores["\t"][1]:
        del scores["\t"]  # a single column follows CSV's quoting rules
    best = max(scores, key=scores.__getitem__)
    if not scores[best][1]:
        return DelimiterGuess(best, 0.0)
    tied = [delimiter for delimiter in scores if scores[delimiter] == scores[best]]
    tied = [d for d in tied if any(re.search(_CELL_BOUNDARIES[d], line) for line in lines)] or tied
    return DelimiterGuess(tied[0], scores[best][3], len(tied) > 1)


def read_rows(file: InputFile, delimiter: str) -> Iterator[Row]:
    first_line = next(iter(file), "")
    if ESCAPED_TABLE_HEADER.fullmatch(first_line):
        rows = _iter_quoted_rows(file, delimiter)
        return ((number, list(map(unescape_formula, cells))) for number, cells in rows)
    if delimiter == "\t" and not _is_quoted_tsv(file):
        rows = enumerate((line.split("\t") if line else [] for line in file), 1)
    else:
        # A space after every delimiter is padding. Otherwise spaces are part of the text.
        unquoted = "\n".join(re.sub('"[^"]*("|$)', "", line) for line in file.read_head(5))
        successors = set(re.findall(f"{re.escape(delimiter)}(?=(.))", unquoted)) - {delimiter}
        rows = _iter_quoted_rows(file, delimiter, successors == {" "} and delimiter != "\t")
    return islice(rows, 1, None) if _EXCEL_HINT.fullmatch(first_line) else rows


def _create_csv_reader(lines: Iterable[str], delimiter: str, **dialect: Any) -> _csv.Reader:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_DOCUMENT_CHARACTERS))
    return csv.reader(lines, delimiter=delimiter, **dialect)


def _iter_quoted_rows(file: InputFile, delimiter: str, is_padded: bool = False) -> Iterator[Row]:
    # Without strict=True, one unmatched quote would merge all later rows into one cell.
    lines = file.iter_terminated_lines()
    reader = _create_csv_reader(lines, delimiter, strict=True, skipinitialspace=is_padded)
    line_number = 1
    try:
        for cells in reader:
            yield line_number, cells
            line_number = reader.line_num + 1
    except csv.Error as error:
        cause = "a quoted cell does not end with a closing quote"
        if "limit" in str(error):
            cause = f"a cell exceeds the limit of {MAX_DOCUMENT_CHARACTERS:,} characters"
        hint = 'Quote the whole cell, and write "" for a quote inside it.'
        raise NlpkitError(f"{file.name}:{line_number}: {cause}. {hint}") from None


def _is_quoted_tsv(file: InputFile) -> bool:
    """Detect spreadsheet-style quoting. In most TSV files a quote is a literal character."""
    if not any(line.startswith('"') or '\t"' in line for line in file):
        return False
    needs_quotes = False
    is_rectangular = len({line.rstrip("\t").count("\t") for line in file if line.strip()}) == 1
    try:
        for _, cells in _iter_quoted_rows(file, "\t"):
            for cell in cells:
                # A literal quote in one row can pair with a literal quote in a later row.
                has_rows = is_rectangular or cell.count("\t") == (len(cells) - 1) * cell.count("\n")
                if "\n" in cell and has_rows and len(cells) > 1:
                    return False
                needs_quotes = needs_quotes or "\t" in cell or "\n" in cell
    except NlpkitError:
        return False
    if needs_quotes or any(re.search(r'(?:^|\t)"[^\t]*""', line) for line in file):
        return True
    # Some writers quote every text, and Excel quotes the cells that contain a comma.
    lines = file.read_head(200)
    if len(lines) > 1 and all('"' in line for line in lines[1:]):
        return True
    cells = "\t".join(lines).split("\t")
    return any(cell.startswith('"') for cell in cells) and all(
        "," in cell if cell.startswith('"') else not re.search('[,"]', cell) for cell in cells
    )

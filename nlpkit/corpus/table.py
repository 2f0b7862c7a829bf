"""A CSV file, TSV file or workbook as a detected header and rows of equal length."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from nlpkit.corpus import columns
from nlpkit.corpus.builder import format_count
from nlpkit.corpus.cells import is_numeric
from nlpkit.corpus.columns import FieldSpec, count_named_fields, find_language_columns
from nlpkit.corpus.dates import is_date
from nlpkit.corpus.formats import delimited
from nlpkit.corpus.formats.delimited import DELIMITER_NAMES, MAX_TITLE_ROWS, Row, get_modal_length
from nlpkit.corpus.formats.workbook import WORKBOOK_SUFFIXES, read_sheet
from nlpkit.corpus.lines import InputFile, format_value
from nlpkit.corpus.options import ReadOptions
from nlpkit.errors import NlpkitError

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", *WORKBOOK_SUFFIXES)
_SAMPLE_ROW_COUNT = 1000
# Up to three words without sentence punctuation, or empty, as above an index column.
_COLUMN_NAME = re.compile(r"(?:[^\W\d][\w#/()%.-]{0,30}(?<!\.)(?: [\w#/()%$-]{1,20}){0,2})?")
_KEY = re.compile(r"[^\W_]++(?:[._-]++[^\W_]++)++|[a-zA-Z]+\d+", re.ASCII)  # menu.open, or s12
_NULL_VALUE = re.compile(r"\s*(?:nan?|n/a|null|-?inf|-|\?)\s*", re.IGNORECASE)


class Table:
    def __init__(self, file: InputFile, fields: Sequence[FieldSpec], options: ReadOptions) -> None:
        """Detect the delimiter and the header from the first rows."""
        self.name, self.fields, self.delimiter = file.name, fields, ""
        if file.suffix in WORKBOOK_SUFFIXES:
            min_column_count = 1 if fields[0].name == "date" else len(fields)
            rows, self.notices = read_sheet(file, options.sheet, min_column_count)
        else:
            self.delimiter = delimiter = options.delimiter or _require_delimiter(file, fields)
            rows = delimited.read_rows(file, delimiter)
            self.notices = [f"{DELIMITER_NAMES.get(delimiter, format_value(delimiter))}-separated"]
        head = list(islice(rows, _SAMPLE_ROW_COUNT))
        if not (filled := [row for row in head if not is_blank(row[1])]):
            raise NlpkitError(f"{file.name}: the file is empty. Check that it was saved in full.")
        index = _find_header([cells for _, cells in filled], fields, options.header)
        self.header: list[str] | None
        start, self.header = (filled[0][0], None) if index is None else filled[index]
        self.line_number, self.location = start, f"{file.name}:{start}"  # for errors about columns
        if index is None:
            self.notices[0] += ", no header"
        elif index:
            self.notices.append(f"{format_count(index, 'row')} above the header skipped")
        start += index is not None
        self.sample = [cells for line_number, cells in filled if line_number >= start]
        self._rows = chain((row for row in head if row[0] >= start), rows)
        self.column_count = len(self.header or []) or get_modal_length(self.sample)
        # Without a header, errors identify a column by its first cell.
        self.names = self.header or next(r for r in self.sample if len(r) == self.column_count)

    def infer_decimal_mark(self) -> str | None:
        """Spreadsheets delimit with semicolons in locales whose decimal mark is the comma."""
        has_dotted_dates = any(re.match(r"\d+\.\d+\.\d", cell) for cell in chain(*self.sample[:1]))
        if self.column_count < 2 or (self.delimiter == "," and has_dotted_dates):
            return None
        return {";": ",", ",": "."}.get(self.delimiter)

    def get_cells(self, index: int) -> list[str]:
        return _get_column_cells(self.sample, index)

    def format_column(self, index: int) -> str:
        return format_value(self.header[index].strip()) if self.header else f"column {index + 1}"

    def iter_rows(self, required_indices: Sequence[int]) -> Iterator[Row]:
        """Yield each row once, with `column_count` cells, or with none for a blank line."""
        count, delimiter = self.column_count, DELIMITER_NAMES.get(self.delimiter, "delimiter")
        named_indices = [index for index, name in enumerate(self.header or []) if name.strip()]
        min_count = max([*required_indices, *named_indices], default=0) + 1
        for line_number, cells in self._rows:
            if len(cells) != count:
                if not is_blank(cells if len(cells) < min_count else cells[count:]):
                    hint = f"Add the missing cell, after a {delimiter}."
                    if len(cells) > count:
                        hint = f"Put a cell that contains a {delimiter} in double quotes."
                    cause = f"expected {count} columns, found {len(cells)}"
                    raise NlpkitError(f"{self.name}:{line_number}: {cause}. {hint}")
                cells = [] if len(cells) < 2 and is_blank(cells) else (cells + [""] * count)[:count]
            yield line_number, cells

    def iter_items(self, names: list[str]) -> Iterator[tuple[int, dict[str, str]]]:
        """Yield the line number of each non-blank row, and its cells by their `names`."""
        for line_number, cells in self.iter_rows([]):
            if not is_blank(cells) and cells != self.header:
                yield line_number, {k: v for k, v in zip(names, cells, strict=True) if k}

    def find_columns(self) -> list[int]:
        """Return the column index of each field."""
        fields, names, location = self.fields, self.names, self.location
        if self.header:
            is_named = count_named_fields(fields, names)
            hint = "" if is_named else ". If that row is data: --no-header"
            indices = columns.resolve_columns(fields, names, location, hint)
        else:
            selected = [columns.find_selected_column(field, names, location) for field in fields]
            guesses = self._infer_columns(selected) if None in selected else []
            if len(guesses) != selected.count(None):
                unresolved = [field for field in fields if field.column is None]
                raise columns.create_column_error(unresolved, names, location)
            indices = [guesses.pop(0) if index is None else index for index in selected]
        cells = self.get_cells(indices[0])
        columns.validate_text_column(fields[0], indices[0], names, cells, location)
        return indices

    def _infer_columns(self, selected: list[int | None]) -> list[int]:
        """Infer the columns of a headerless table's unselected fields from the cells."""
        cells = {i: self.get_cells(i) for i in range(self.column_count) if i not in selected}
        unused = [index for index in cells if cells[index]]
        textual = [index for index in unused if not all(map(is_numeric, cells[index]))]
        if self.fields[0].name == "source":  # IDs may precede the pair, and notes may follow it
            if len(textual) > 2 and all(map(_KEY.fullmatch, cells[textual[0]])):
                return []
            return (textual if len(unused) > 2 else unused)[: selected.count(None)]
        if len(unused) == 2 and self.fields[0].name == "text":
            # Labels are numbers, or else have fewer distinct values than texts, or are shorter.
            keys = {i: (i in textual, len(set(cells[i])), sum(map(len, cells[i]))) for i in unused}
            return sorted(unused, key=keys.__getitem__, reverse=True)[: len(self.fields)]
        return textual if len(unused) > len(self.fields) == 1 else unused


def is_blank(cells: list[str]) -> bool:
    return not any(map(str.strip, cells))


def _require_delimiter(file: InputFile, fields: Sequence[FieldSpec]) -> str:
    guess = delimited.detect_delimiter(file, fields)
    if guess.is_ambiguous:
        line_number, line = next(item for item in enumerate(file, 1) if item[1].strip())
        raise NlpkitError(
            f"{file.name}:{line_number}: more than one delimiter fits rows such as "
            f"{format_value(line)}. Set --delimiter to comma, semicolon or tab."
        )
    return guess.delimiter


def _find_header(
    rows: list[list[str]], fields: Sequence[FieldSpec], has_header: bool | None
) -> int | None:
    """Return the header's index in `rows`, the first non-blank rows of a table."""
    if has_header is False:
        return None
    filled_rows = [list(filter(str.strip, row)) for row in rows]
    sizes = list(map(len, filled_rows[:MAX_TITLE_ROWS]))
    if fields[0].name == "date":
        return _find_series_header(rows[:MAX_TITLE_ROWS], sizes, fields, has_header)
    for index, row in enumerate(rows[:MAX_TITLE_ROWS]):
        # One alias, or language codes such as "it" and "es", may be data: skip no full row for it.
        is_weak_match = len(fields) == 1 or len(find_language_columns(row)) > 1
        if fields[0].name == "source":  # so may a pair of words, such as Input and Answer
            is_weak_match |= "source" not in map(columns.normalize_column_name, row)
        skips_data = is_weak_match and any(size >= sizes[index] for size in sizes[:index])
        if count_named_fields(fields, row) == len(fields) and not skips_data:
            return index
    min_size = min(get_modal_length(filled_rows), 2)  # a title has one cell
    index = next((i for i, size in enumerate(sizes) if size >= min_size), 0)
    return index if has_header or _is_header(rows[index], rows[index + 1 :], fields) else None


def _has_selected_name(row: list[str], fields: Sequence[FieldSpec]) -> bool:
    return any(field.match_names(row) for field in fields if field.is_selected_by_name)


def _is_header(row: list[str], body: list[list[str]], fields: Sequence[FieldSpec]) -> bool:
    """Classify a row that lacks the aliases of some fields."""
    if _has_selected_name(row, fields):
        return True
    names = [cell.strip() for cell in row]
    columns = [(name, _get_column_cells(body, index)) for index, name in enumerate(names)]
    if any(is_numeric(name) or name in cells for name, cells in columns):
        return False
    if any(name and cells and all(map(is_numeric, cells)) for name, cells in columns):
        return True
    # A first label that never recurs is probably a column name. Parallel text has no such signal.
    has_labels = fields[-1].name in ("label", "text") and len(row) > 1
    if not all(map(_COLUMN_NAME.fullmatch, names)):  # such as a survey's questions
        return has_labels and any(name and 0 < len(set(c)) * 10 <= len(c) for name, c in columns)
    has_language_name = any(len(names[index]) > 3 for index in find_language_columns(names))
    names = list(filter(None, names))
    # Unlike a pair of words, three names or a pair such as en_text and de_text are rarely data.
    names_pairs = fields[0].name == "source" and (len(names) > 2 or all("_" in x for x in names))
    return has_labels or has_language_name or names_pairs or count_named_fields(fields, row) > 0


def _get_column_cells(rows: list[list[str]], index: int) -> list[str]:
    """Return the stripped, non-empty cells of column `index`."""
    return [cell for row in rows if index < len(row) and (cell := row[index].strip())]


def _find_series_header(
    rows: list[list[str]], sizes: list[int], fields: Sequence[FieldSpec], has_header: bool | None
) -> int | None:
    """Find a row without values: one that has an alias, or else the last above the values."""
    has_values = [
        any(is_numeric(c) or is_date(c) or _NULL_VALUE.fullmatch(c) for c in row) for row in rows
    ]
    for i, row in enumerate(rows):
        if not has_values[i] and count_named_fields(fields, row) and sizes[i] >= min(sizes[-1], 2):
            return i
    start = has_values.index(True) if any(has_values) else 1
    if start == 0:
        return 0 if has_header or _has_selected_name(rows[0], fields) else None
    return start - 1 if sizes[-1] > 1 else 0  # in a single column, a second word is a bad value

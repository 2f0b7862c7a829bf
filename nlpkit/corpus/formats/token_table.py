"""A token per row of a CSV file or a workbook, or of a TSV file with a sentence ID column."""

from collections.abc import Iterator
from itertools import chain

from nlpkit.corpus.builder import CorpusBuilder
from nlpkit.corpus.columns import create_column_error
from nlpkit.corpus.formats.delimited import MAX_TITLE_ROWS, detect_delimiter
from nlpkit.corpus.formats.exports import is_export_header, normalize_header
from nlpkit.corpus.formats.workbook import WORKBOOK_SUFFIXES
from nlpkit.corpus.lines import InputFile
from nlpkit.corpus.table import Table, is_blank
from nlpkit.corpus.tagging import Sentence, parse_sentences
from nlpkit.corpus.token_rows import find_sentence_columns, parse_token_rows


def read_workbook(file: InputFile, builder: CorpusBuilder) -> Iterator[Sentence] | None:
    return _read_table(file, builder) if file.suffix in WORKBOOK_SUFFIXES else None


def read_export(file: InputFile, builder: CorpusBuilder) -> Iterator[Sentence] | None:
    """Read a table that an annotation tool exported, with a text and its spans in each row."""
    rows = _split_head(file, detect_delimiter(file, builder.fields).delimiter)
    is_export = any(is_export_header(row, builder) for row in rows)
    return _read_table(file, builder) if is_export else None


def read_sentences(file: InputFile, builder: CorpusBuilder) -> Iterator[Sentence] | None:
    if builder.options.delimiter not in (None, "\t"):
        return _read_table(file, builder)
    delimiter, consistency, _ = detect_delimiter(file, builder.fields)
    if not consistency:
        return None
    if file.suffix == ".csv" and delimiter != "\t":
        return _read_table(file, builder)
    for names in _split_head(file, delimiter):
        if builder.fields[0].match_names(names) and find_sentence_columns(names):
            return _read_table(file, builder)
    return None


def _split_head(file: InputFile, delimiter: str) -> list[list[str]]:
    lines = file.read_head(MAX_TITLE_ROWS)
    return [[name.strip('"') for name in line[:10_000].split(delimiter)] for line in lines]


def _read_table(file: InputFile, builder: CorpusBuilder) -> Iterator[Sentence]:
    table = Table(file, builder.fields, builder.options)
    builder.notices += table.notices
    if is_export_header(table.header, builder):
        return parse_sentences(table.iter_items(normalize_header(table.names)), builder)
    token_field = builder.fields[0]
    if table.header and token_field.column is None and not token_field.match_names(table.header):
        raise create_column_error([token_field], table.header, table.location)
    rows = ((number, [] if is_blank(cells) else cells) for number, cells in table.iter_rows([]))
    header_rows = [(table.line_number, table.header)] if table.header else []
    return parse_token_rows(chain(header_rows, rows), bool(table.header), builder)

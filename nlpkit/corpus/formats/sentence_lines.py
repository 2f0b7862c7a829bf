"""A sentence per row of a table (PaddleNLP, pandas), or per line of two files (SNIPS, ATIS)."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec

from nlpkit.corpus.builder import CorpusBuilder, Items
from nlpkit.corpus.formats.aligned import iter_aligned_lines
from nlpkit.corpus.formats.delimited import detect_delimiter
from nlpkit.corpus.label_sets import parse_label_cell
from nlpkit.corpus.lines import InputFile
from nlpkit.corpus.table import Table, is_blank
from nlpkit.corpus.tagging import Sentence, is_span_tag, parse_sentences

_PADDLE_SEPARATOR = "\x02"
_ITEM = re.compile(r"[^ \t\r]+")  # a no-break or an ideographic space may be a token
# The start of a list of spans, or of two or more quoted strings.
_LIST_START = re.compile(r"""\[(?:\{"+\w+"+:|\[\d+, ?\d+,|["']+[\w-]+["']+, ?["'])""")


def read_aligned(
    source: InputFile, target: InputFile, builder: CorpusBuilder
) -> Iterator[Sentence]:
    lines = iter_aligned_lines(source, target, builder)
    items = ((number, (_split_items(text), _split_items(tags))) for number, text, tags in lines)
    return parse_sentences(items, builder)


def read_sentences(file: InputFile, builder: CorpusBuilder) -> Iterator[Sentence] | None:
    tokens, tags = builder.fields
    fields = [
        replace(tokens, aliases=f"{tokens.aliases} text texta sentence"),
        replace(tags, aliases=f"{tags.aliases} entities spans"),
    ]
    delimiter, consistency, _ = detect_delimiter(file, fields)
    if not consistency or (delimiter != "\t" and file.suffix != ".csv"):
        return None
    lines = [line for line in file.read_head(200) if not line.startswith("# ")]  # CoNLL comments
    sentence_count = sum(_is_sentence_row(line.split(delimiter)) for line in lines)
    has_lists = any(line.count(_PADDLE_SEPARATOR) > 1 or _LIST_START.search(line) for line in lines)
    if sentence_count * 2 < max(len(lines), 1) and not has_lists:
        return None
    table = Table(file, fields, builder.options)
    builder.notices += [*table.notices, "a sentence per row"]
    return parse_sentences(_iter_items(table), builder)


def _split_items(cell: str) -> list[str]:
    return cell.split(_PADDLE_SEPARATOR) if _PADDLE_SEPARATOR in cell else _ITEM.findall(cell)


def _is_sentence_row(cells: list[str]) -> bool:
    """Return whether two cells have the same number of items, and more than one."""
    counts = [count for cell in cells if (count := len(_split_items(cell))) > 1]
    return len(set(counts)) < len(counts)


def _iter_items(table: Table) -> Items:
    indices = table.find_columns()
    first_items = (item for cell in table.get_cells(indices[0]) for item in _split_items(cell))
    if all(field.column is None for field in table.fields) and all(map(is_span_tag, first_items)):
        indices.reverse()
    for line_number, cells in table.iter_rows(indices):
        if not is_blank(cells) and cells != table.header:
            text, tags = cells[indices[0]], _parse_cell(cells[indices[1]])
            has_tags = any(isinstance(tag, str | int) for tag in tags or [])
            yield line_number, (_parse_cell(text) if has_tags else text, tags)


def _parse_cell(cell: str) -> list[Any] | None:
    """Return a cell's JSON list, Python list or separated items, or None if it is empty."""
    if cell.startswith("["):
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(cell, type=list)
        if isinstance(items := parse_label_cell(cell, None), list):
            return items
    return _split_items(cell) or None

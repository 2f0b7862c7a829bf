"""Streaming output of records as JSON Lines, CSV, TSV or a workbook."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from nlpkit.errors import UsageError
from nlpkit.files import AnyPath, open_output
from nlpkit.records.fields import JSON_ENCODER, Record, format_cell
from nlpkit.records.formulas import escape_formula
from nlpkit.text.escaping import escape_control_characters, escape_json_controls

TABLE_FORMATS = ("csv", "tsv", "xlsx")
_FORMAT_BY_SUFFIX = {
    **{f".{name}": name for name in ("jsonl", *TABLE_FORMATS, "conll", "conllu")},
    **{".json": "jsonl", ".ndjson": "jsonl", ".tab": "tsv"},
}
_UNSUPPORTED_SUFFIXES = (".xls", ".xlsm", ".ods", ".parquet", ".gz", ".xz", ".bz2")
_NEEDS_TSV_QUOTES = re.compile(r'^"|[\t\r\n]')


class TableLayout(NamedTuple):
    field_names: Sequence[str]
    header: Sequence[str] | None  # the first row, in which names may be blank or repeated
    csv_delimiter: str = ","
    has_bom: bool = False  # Excel needs it to detect UTF-8


def infer_output_format(path: AnyPath | None, formats: Sequence[str]) -> str:
    """Return the one of `formats` that the extension of `path` names, or else the first."""
    suffix = Path(path or "").suffix.lower()
    output_format = _FORMAT_BY_SUFFIX.get(suffix, formats[0])
    if output_format not in formats or suffix in _UNSUPPORTED_SUFFIXES:
        suffixes = ", ".join(f".{name}" for name in formats if name != "text")
        raise UsageError(f"{path}: this output cannot be a {suffix} file. Use one of {suffixes}.")
    return output_format


def write_records(
    records: Iterable[Record], path: AnyPath | None, output_format: str | None = None
) -> None:
    """Write `records` in `output_format`, by default the one that the extension of `path` names.

    A table has a column for every field of any record, so `records` are held in memory.
    """
    output_format = output_format or infer_output_format(path, ("jsonl", *TABLE_FORMATS))
    block = list(records)
    names = list(dict.fromkeys(chain.from_iterable(block)))
    layout = TableLayout(names, names or None)
    write_blocks(encode_records([block], output_format, layout), path)


def write_blocks(
    blocks: Iterable[str | bytes], path: AnyPath | None, is_escaped: bool = False
) -> None:
    """Flush each block as it is produced. Unless `is_escaped`, escape controls for a terminal."""
    with open_output(path) as file:
        is_terminal = file.isatty()
        for block in blocks:
            if isinstance(block, str):
                needs_escaping = is_terminal and not is_escaped
                text = escape_control_characters(block, layout=True) if needs_escaping else block
                block = text.encode()
            elif is_terminal:
                raise UsageError("a workbook cannot be written to a terminal. Use -o FILE.xlsx.")
            file.write(block)
            file.flush()


def encode_records(
    blocks: Iterable[list[Record]], output_format: str, layout: TableLayout
) -> Iterator[str | bytes]:
    """Yield the output for `blocks` incrementally. A field that a record lacks is an empty cell."""
    if output_format == "jsonl":
        yield from map(encode_json_lines, blocks)
        return
    if output_format == "xlsx":
        from nlpkit.records.workbook import encode_workbook

        yield from encode_workbook(chain.from_iterable(blocks), layout.field_names, layout.header)
        return
    delimiter = "\t" if output_format == "tsv" else layout.csv_delimiter
    yield "\ufeff" * layout.has_bom
    if layout.header is not None:
        yield _encode_rows([list(map(escape_formula, layout.header))], delimiter)
    for block in blocks:
        rows = (
            [escape_formula(format_cell(record.get(name), name)) for name in layout.field_names]
            for record in block
        )
        yield _encode_rows(rows, delimiter)


def encode_json_lines(values: Iterable[Any]) -> str:
    return escape_json_controls(JSON_ENCODER.encode_lines(values).decode())


def _encode_rows(rows: Iterable[list[str]], delimiter: str) -> str:
    if delimiter == "\t":
        return "".join("\t".join(map(_quote_tsv_cell, row)) + "\n" for row in rows)
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def _quote_tsv_cell(cell: str) -> str:
    """Unlike csv.writer, leave a quote inside a cell as it is, for tools that split at tabs."""
    return '"{}"'.format(cell.replace('"', '""')) if _NEEDS_TSV_QUOTES.search(cell) else cell

"""Streaming input of unlabeled records: lines, tables, JSON Lines and directories."""

import codecs
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

import msgspec

from nlpkit.corpus.cells import ErrorCell
from nlpkit.corpus.columns import TEXT, resolve_columns, validate_text_column
from nlpkit.corpus.lines import (
    InputFile,
    format_value,
    get_suffix,
    open_binary,
    read_blocks,
    stream_lines,
)
from nlpkit.corpus.options import DEFAULT_OPTIONS, ReadOptions, get_explicit_options
from nlpkit.errors import NlpkitError, UsageError
from nlpkit.inference.batching import iter_chunks
from nlpkit.records.fields import Record, format_cell, get_unique_names
from nlpkit.records.source import BLOCK_SIZE, RECORD_OVERHEAD, Block, RecordSource, print_notice
from nlpkit.text.escaping import escape_control_characters

INPUT_FORMATS = ("text", "csv", "tsv", "jsonl", "xlsx")
READ_OPTION_NAMES = ("text_column", "header", "sheet", "delimiter")
_FORMAT_BY_SUFFIX = {
    **{".csv": "csv", ".tsv": "tsv", ".tab": "tsv"},
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "xlsx"),
}
_STDIN_NAME = "standard input"
_STRING_OR_NAN = re.compile(r'("(?:[^"\\]|\\.)*+"?)|NaN')
_JSON_DECODER = msgspec.json.Decoder(dict[str, Any], float_hook=Decimal)

_NumberedRecord = tuple[int, Record]  # with its line number


@contextmanager
def open_records(
    path: str | None,
    options: ReadOptions = DEFAULT_OPTIONS,
    input_format: str | None = None,
    is_interactive: bool = False,
) -> Iterator[RecordSource]:
    """Open a file or a directory. None and "-" are standard input.

    Columns are detected in a first pass, so a pipe is copied to a temporary file. With
    `is_interactive`, JSON Lines from a pipe are instead yielded as they arrive, as text always is.
    """
    path = None if path == "-" else path
    name = escape_control_characters(path) if path else _STDIN_NAME
    is_format_explicit = input_format is not None
    input_format = _select_format(path, options, input_format)
    is_file = bool(path) and os.path.isfile(str(path))  # noqa: PTH113
    if input_format == "directory":
        yield _read_directory(str(path), options)
    elif input_format == "text":
        lines = read_line_blocks(path, options.encoding)
        source = create_line_source(
            name, lines if is_format_explicit else _report_json(lines, name)
        )
        yield (
            replace(source, count_total=partial(_count_lines, path, options)) if is_file else source
        )
    elif is_file:
        yield _read_file(str(path), options, input_format)
    elif input_format == "jsonl" and is_interactive and (path or not sys.stdin.buffer.seekable()):
        blocks = _decode_json_lines(read_line_blocks(path, options.encoding), name)
        yield _create_json_source(name, blocks, {}, options)
    else:
        with _copy_to_file(path, name) as copy_path:
            yield replace(_read_file(copy_path, options, input_format), name=name)


def read_line_blocks(path: str | None, encoding: str) -> Iterator[list[str]]:
    """Yield the lines of `path`, or of standard input if it is None, as they arrive."""
    if path:
        return read_blocks(path, encoding)
    return stream_lines(sys.stdin.buffer, _STDIN_NAME, encoding)


def create_line_source(name: str, line_blocks: Iterable[list[Any]]) -> RecordSource:
    def iter_blocks() -> Iterator[Block]:
        line_count = 0
        for lines in line_blocks:
            numbers = range(line_count + 1, line_count + len(lines) + 1)
            yield Block(lines, [{"text": line} for line in lines], numbers)
            line_count += len(lines)

    return RecordSource(name, iter_blocks(), ["text"], "text", ["text"], "lines")


def read_sequence_source(path: str, options: ReadOptions) -> RecordSource:
    """Read feature sequences. A record has only its sequence's number."""
    from nlpkit.corpus.sequences import read_sequences

    sequences = enumerate(read_sequences(path, options), 1)
    blocks = (
        Block(
            [frames for _, frames in chunk],
            [{"sequence": n} for n, _ in chunk],
            [n for n, _ in chunk],
        )
        for chunk in iter_chunks(sequences, lambda item: item[1].size, BLOCK_SIZE)
    )
    name = escape_control_characters(path)
    return RecordSource(name, blocks, ["sequence"], None, ["sequence"], "lines")


def list_files(directory: str) -> list[str]:
    """Return the files at any depth in `directory`, sorted, except hidden and system files."""
    from nlpkit.corpus.formats.directory import list_directory

    paths = []
    for entry in list_directory(Path(directory)):
        if entry.is_file():
            paths.append(str(entry))
        elif entry.is_dir() and not entry.is_symlink():
            paths += list_files(str(entry))
        else:
            name = escape_control_characters(entry)
            raise NlpkitError(f"{name} is not a regular file. Move it out of the directory.")
    return paths


def validate_read_options(options: ReadOptions, input_format: str) -> None:
    """Raise UsageError for an option that does not apply to `input_format`."""
    accepted_names = {
        "jsonl": ("text_column",),
        "xlsx": ("text_column", "header", "sheet"),
        **dict.fromkeys(("csv", "tsv", "table"), ("text_column", "header", "delimiter")),
    }.get(input_format, ())
    for name, flag in get_explicit_options(options).items():
        if name not in accepted_names and getattr(options, name) is not False:
            raise UsageError(
                f"{flag} does not apply to {input_format} input. Pass a table with -i, or set the "
                "format of standard input with --input-format."
            )


def _select_format(path: str | None, options: ReadOptions, input_format: str | None) -> str:
    if path and os.path.isdir(path):  # noqa: PTH112
        if input_format not in (None, "text"):
            raise UsageError(f"--input-format {input_format} does not apply to a directory")
        input_format = "directory"
    elif path and not input_format:
        has_columns = options.text_column or options.delimiter
        input_format = _FORMAT_BY_SUFFIX.get(get_suffix(path), "table" if has_columns else "text")
    validate_read_options(options, input_format or "text")
    return input_format or "text"


def _report_json(blocks: Iterator[list[str]], name: str) -> Iterator[list[str]]:
    for lines in islice(blocks, 1):
        if re.match(r'\s*\{\s*"[^"]*"\s*:', lines[0]):
            print_notice(f"{name} is read as plain text. For JSON Lines, add --input-format jsonl")
        yield lines
    yield from blocks


@contextmanager
def _copy_to_file(path: str | None, name: str) -> Iterator[str]:
    """Yield the path of a private copy of a pipe. Errors name the pipe instead of the copy."""
    with tempfile.TemporaryDirectory() as directory:
        copy_path = Path(directory, "input")
        try:
            with ExitStack() as stack, copy_path.open("wb") as copy:
                stream = stack.enter_context(open_binary(path)) if path else sys.stdin.buffer
                shutil.copyfileobj(stream, copy)
        except OSError as error:
            raise NlpkitError(f"cannot copy {name} to {directory}: {error.strerror}") from None
        try:
            yield str(copy_path)
        except NlpkitError as error:
            raise type(error)(str(error).replace(str(copy_path), name)) from None


def _count_lines(path: Any, options: ReadOptions) -> int:
    return sum(map(len, read_blocks(path, options.encoding)))


def _read_file(path: str, options: ReadOptions, input_format: str) -> RecordSource:
    file = InputFile(path, options.encoding)
    if input_format not in ("table", _FORMAT_BY_SUFFIX.get(file.suffix)):
        file.suffix = f".{input_format}"
    return _read_json(file, options) if input_format == "jsonl" else _read_table(file, options)


def _create_block(items: list[_NumberedRecord], text_field: str, location_prefix: str) -> Block:
    texts = [
        text
        if type(text := record.get(text_field)) is str
        else _convert_to_text(text, f"{location_prefix}{line_number}", text_field)
        for line_number, record in items
    ]
    return Block(texts, [record for _, record in items], [number for number, _ in items])


def _convert_to_text(value: Any, location: str, text_field: str) -> str:
    if isinstance(value, list | dict):
        raise NlpkitError(
            f"{location}: {format_value(text_field)} is {format_value(value)}, not a text. "
            "Select another field with --text-column."
        )
    return "" if isinstance(value, ErrorCell) else format_cell(value, text_field)


def _read_table(file: InputFile, options: ReadOptions) -> RecordSource:
    from nlpkit.corpus.table import Table

    file.keeps_line_breaks = True
    table = Table(file, [replace(TEXT, column=options.text_column)], options)
    (index,) = table.find_columns()
    names = get_unique_names(table.header or [""] * table.column_count)
    # Between the rows of a sheet or of a single column, a blank line is a row with an empty text.
    has_blank_rows = table.column_count == 1 or not table.delimiter

    def iter_records() -> Iterator[_NumberedRecord]:
        blank_count = 0
        for line_number, cells in table.iter_rows([index]):
            if not cells:
                blank_count += has_blank_rows
                continue
            for offset in range(-blank_count, 0):
                yield line_number + offset, dict.fromkeys(names, "")
            blank_count = 0
            yield line_number, dict(zip(names, cells, strict=True))

    def get_size(item: _NumberedRecord) -> int:  # other fields cost memory, but no prediction time
        record = item[1]
        return RECORD_OVERHEAD + len(record[names[index]]) + sum(map(len, record.values())) // 8

    with open_binary(file.path) as stream:
        has_bom = stream.read(3) == codecs.BOM_UTF8
    chunks = iter_chunks(iter_records(), get_size, BLOCK_SIZE)
    return RecordSource(
        file.name,
        (_create_block(chunk, names[index], f"{file.name}:") for chunk in chunks),
        names,
        names[index],
        table.header,
        csv_delimiter=";" if table.delimiter == ";" else ",",
        has_bom=has_bom,
        notices=[*table.notices, f"text from {table.format_column(index)}"],
        count_total=lambda: _count_lines(file.path, options) if table.delimiter else None,
    )


def _read_json(file: InputFile, options: ReadOptions) -> RecordSource:
    def iter_blocks() -> Iterator[list[_NumberedRecord]]:
        return _decode_json_lines(read_blocks(file.path, file.encoding), file.name)

    if "".join(file.read_head(1)).lstrip().startswith("["):
        items = _decode_json_array(file)
        names = dict.fromkeys(chain.from_iterable(record for _, record in items))
        chunks = iter_chunks(items, lambda item: len(str(item)), BLOCK_SIZE)
        source = _create_json_source(file.name, chunks, names, options, separator=", item ")
        return replace(source, count_total=items.__len__)
    # Records may differ in their keys, and one name must mean the same in all output records.
    names = {name: None for items in iter_blocks() for _, record in items for name in record}
    source = _create_json_source(file.name, iter_blocks(), names, options)
    return replace(source, count_total=partial(_count_lines, file.path, options))


def _decode_json_array(file: InputFile) -> list[_NumberedRecord]:
    from nlpkit.corpus.formats.jsonl import iter_json_items

    items = []
    for number, (location, item) in enumerate(iter_json_items(file), 1):
        if not isinstance(item, dict):
            location = f"{file.name}:{location}" if isinstance(location, int) else location
            raise NlpkitError(f"{location}: expected a JSON object, found {format_value(item)}.")
        items.append((number, _JSON_DECODER.decode(msgspec.json.encode(item))))
    return items


def _decode_json_lines(blocks: Iterable[list[str]], name: str) -> Iterator[list[_NumberedRecord]]:
    line_numbers = count(1)
    for lines in blocks:
        items = []
        for line, line_number in zip(lines, line_numbers, strict=False):
            if "NaN" in line:  # which Python's json module writes for a data frame's null
                line = _STRING_OR_NAN.sub(lambda match: match[1] or "null", line)
            try:
                if line and not line.isspace():
                    items.append((line_number, _JSON_DECODER.decode(line)))
            except (msgspec.DecodeError, RecursionError, ArithmeticError, UnicodeError) as error:
                raise NlpkitError(
                    f"{name}:{line_number}: {error}. Write one complete JSON object per line, or "
                    "set --input-format."
                ) from None
        if items:
            yield items


def _create_json_source(
    name: str,
    chunks: Iterator[list[_NumberedRecord]],
    keys: dict[str, None],
    options: ReadOptions,
    separator: str = ":",
) -> RecordSource:
    """`keys` are those of all records, or empty if they are only known as the records arrive.

    In a location, `separator` is between `name` and a record's number.
    """
    prefix = name + separator
    if not (first_chunk := next(chunks, None)):
        return RecordSource(name, iter([]), [], "text", [])
    names: list[str] = list(keys)
    is_complete = bool(keys)

    def add_names(chunk: list[_NumberedRecord]) -> list[_NumberedRecord]:
        if not is_complete:
            keys.update((key, None) for _, record in chunk for key in record)
            names[:] = keys
        return chunk

    add_names(first_chunk)
    field, location = replace(TEXT, column=options.text_column), f"{prefix}{first_chunk[0][0]}"
    (index,) = resolve_columns([field], names, location)
    text_field = names[index]
    texts = _create_block(first_chunk, text_field, prefix).inputs
    validate_text_column(field, index, names, list(filter(None, texts)), location)
    blocks = (_create_block(add_names(c), text_field, prefix) for c in chain([first_chunk], chunks))
    notices = ["JSON", f"text from {format_value(text_field)}"]
    return RecordSource(
        name,
        blocks,
        names,
        text_field,
        names,
        location_format=f"{{name}}{separator}{{number}}",
        notices=notices,
    )


def _read_directory(directory: str, options: ReadOptions) -> RecordSource:
    from nlpkit.corpus.formats.directory import read_document

    name, paths = escape_control_characters(directory), list_files(directory)
    if not paths:
        raise NlpkitError(f"{name}: the directory has no files. Check the path.")
    records = (
        {
            "path": os.fsencode(path).decode(errors="backslashreplace"),
            "text": read_document(InputFile(path, options.encoding)),
        }
        for path in paths
    )
    chunks = iter_chunks(
        enumerate(records, 1), lambda item: RECORD_OVERHEAD + len(item[1]["text"]), BLOCK_SIZE
    )
    blocks = (_create_block(chunk, "text", name) for chunk in chunks)
    names = ["path", "text"]
    return RecordSource(
        name, blocks, names, "text", names, "files", "{record[path]}", count_total=paths.__len__
    )

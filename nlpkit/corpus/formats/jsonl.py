"""JSON Lines, or a file that is one JSON array."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from nlpkit.corpus.builder import CorpusBuilder, Items, Record
from nlpkit.corpus.lines import InputFile
from nlpkit.corpus.records import parse_records
from nlpkit.corpus.tagging import Sentence, parse_sentences
from nlpkit.errors import NlpkitError


def read_records(file: InputFile, builder: CorpusBuilder) -> Iterator[Record] | None:
    return parse_records(items, builder) if (items := read_items(file, builder)) else None


def read_sentences(file: InputFile, builder: CorpusBuilder) -> Iterator[Sentence] | None:
    return parse_sentences(items, builder) if (items := read_items(file, builder)) else None


def read_items(file: InputFile, builder: CorpusBuilder) -> Items | None:
    has_suffix = file.suffix in (".jsonl", ".json", ".ndjson")
    if not has_suffix and not re.match(r'\s*\{\s*"[^"]*"\s*:', "".join(file.read_head(1))):
        return None
    builder.notices.append("JSON")
    return iter_json_items(file)


def iter_json_items(file: InputFile) -> Items:
    if re.match(r"\s*\[\s*(\{|\]|\[\s*$|$)", "".join(file.read_head(1))):
        text = "\n".join(file)
        items = _decode_json(text, file.name, 1)
        line_numbers = _find_item_lines(text.encode())
        if len(set(line_numbers)) == len(items):
            return zip(line_numbers, items, strict=True)
        return ((f"{file.name}, item {number}", item) for number, item in enumerate(items, 1))
    lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
    return ((number, _decode_json(line, file.name, number)) for number, line in lines)


def _find_item_lines(content: bytes) -> list[int]:
    """Return the line on which each item of a valid JSON array starts."""
    line_numbers, line_number = [], 1
    start, end = 0, content.index(b"[") + 1
    for item in map(bytes, msgspec.json.decode(content, type=list[msgspec.Raw])):
        previous_start, start = start, content.index(item, end)
        line_number += content.count(b"\n", previous_start, start)
        line_numbers.append(line_number)
        end = start + len(item)
    return line_numbers


def _decode_json(text: str, file_name: str, line_number: int) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        if match := re.search(r"\(byte (\d+)\)", str(error)):
            line_number += text.encode().count(b"\n", 0, int(match[1]))
        cause = str(error).removeprefix("JSON is malformed: ")
        message = f"not valid JSON: {cause}. Write one complete object per line."
        raise NlpkitError(f"{file_name}:{line_number}: {message}") from None

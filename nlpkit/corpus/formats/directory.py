"""A directory per class, with a text file per example."""

import os
from collections.abc import Iterator
from pathlib import Path

from nlpkit.corpus.builder import CorpusBuilder, Record
from nlpkit.corpus.lines import InputFile, format_limit, format_value
from nlpkit.errors import NlpkitError
from nlpkit.limits import MAX_DOCUMENT_CHARACTERS
from nlpkit.text.escaping import escape_control_characters

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}
_LAYOUT_HINT = "Pass a file, or a directory with a subdirectory of text files for each class."


def read_records(file: InputFile, builder: CorpusBuilder) -> Iterator[Record] | None:
    return _iter_records(file.path, builder) if os.path.isdir(file.path) else None  # noqa: PTH112


def _iter_records(root: Path, builder: CorpusBuilder) -> Iterator[Record]:
    entries = list_directory(root)
    if not any(entry.is_dir() for entry in entries):
        raise NlpkitError(f"{builder.name}: the directory has no subdirectories. {_LAYOUT_HINT}")
    builder.notices.append("a directory per class")
    for entry in entries:
        if not entry.is_dir():
            builder.skip_row(escape_control_characters(entry), "outside the class directories")
            continue
        if not (paths := list_directory(entry)):
            builder.notices.append(f"the directory {format_value(entry.name)} is empty")
        for path in paths:
            file = InputFile(path, builder.options.encoding)
            if path.is_dir():
                raise NlpkitError(f"{file.name}: a directory inside a class. {_LAYOUT_HINT}")
            yield file.name, read_document(file), entry.name


def list_directory(path: Path) -> list[Path]:
    try:
        entries = sorted(path.iterdir())
    except OSError as error:
        name = escape_control_characters(path)
        raise NlpkitError(f"{name}: cannot be read ({error.strerror}).") from None
    return [p for p in entries if p.name[0] != "." and p.name.lower() not in _SYSTEM_FILES]


def read_document(file: InputFile) -> str:
    lines, length = [], -1
    for line in file:
        lines.append(line)
        length += len(line) + 1
        if length > MAX_DOCUMENT_CHARACTERS:
            message = format_limit("text", MAX_DOCUMENT_CHARACTERS, "characters")
            raise NlpkitError(f"{file.name}:{len(lines)}: {message}")
    return "\n".join(lines)

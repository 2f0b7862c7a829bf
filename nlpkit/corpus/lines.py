"""Decoding of files and streams into lines. Only LF, CRLF and CR end a line."""

import codecs
import io
import lzma
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import chain, islice
from pathlib import Path
from typing import IO, cast

from nlpkit.errors import NlpkitError, UsageError
from nlpkit.files import AnyPath
from nlpkit.limits import MAX_DOCUMENT_CHARACTERS
from nlpkit.text.escaping import escape_control_characters

BinaryStream = IO[bytes] | io.BufferedIOBase

_BLOCK_BYTES = 1 << 18
# A group's name is the module in the package `compression`.
_COMPRESSION_MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<lzma>\xfd7zXZ\0)|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))"
)
# UTF-16 without a BOM is valid UTF-8, with every other character a NUL.
_UTF16_TEXT = re.compile(r"\0?(?:[^\0]\0){4}")


def format_value(value: object) -> str:
    """Return the escaped and truncated repr of a user's value, for a message."""
    text = escape_control_characters(repr(value))
    return text if len(text) <= 50 else f"{text[:46]}...{text[-1]}"


def format_values(values: list[str], max_count: int) -> str:
    suffix = f" and {len(values) - max_count:,} more" if len(values) > max_count else ""
    return ", ".join(map(format_value, values[:max_count])) + suffix


def format_limit(noun: str, limit: int, unit: str) -> str:
    return f"the {noun} exceeds the limit of {limit:,} {unit}. Split it."


def get_suffix(path: AnyPath) -> str:
    """Return the format's extension: ".csv" for "Reviews.CSV.gz"."""
    return Path(re.sub(r"\.(?:gz|xz|bz2)$", "", Path(path).name.lower())).suffix


@contextmanager
def open_binary(path: AnyPath) -> Iterator[BinaryStream]:
    """Open a file, and decompress gzip, xz or bzip2. I/O errors are raised as NlpkitError."""
    name, compression = escape_control_characters(path), None
    try:
        if "\0" in str(path):  # a path from a table cell; open() would raise ValueError
            raise FileNotFoundError
        with Path(path).open("rb") as file:
            if match := _COMPRESSION_MAGIC.match(file.peek(10)):
                compression = match.lastgroup
            yield import_module(f"compression.{compression}").open(file) if compression else file
    except FileNotFoundError:
        raise NlpkitError(f"{name}: no such file. Check the path.") from None
    except IsADirectoryError:
        raise NlpkitError(f"{name} is a directory. Pass a file in it.") from None
    except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
        if not isinstance(error, OSError) or (compression and error.errno is None):
            raise NlpkitError(f"{name}: the {compression} data is corrupt or truncated.") from None
        raise NlpkitError(f"{name}: cannot be read ({error.strerror}).") from None


def read_lines(
    path: AnyPath, encoding: str = "utf-8", keeps_stray_cr: bool = False
) -> Iterator[str]:
    """Yield a file's lines without their terminators."""
    return chain.from_iterable(read_blocks(path, encoding, keeps_stray_cr))


def read_blocks(
    path: AnyPath, encoding: str = "utf-8", keeps_stray_cr: bool = False
) -> Iterator[list[str]]:
    """Yield a file's lines in the blocks of `stream_lines`."""
    with open_binary(path) as stream:
        yield from stream_lines(stream, escape_control_characters(path), encoding, keeps_stray_cr)


def stream_lines(
    stream: BinaryStream, name: str, encoding: str = "utf-8", keeps_stray_cr: bool = False
) -> Iterator[list[str]]:
    """Yield the complete lines of each read, so that an interactive producer is not blocked.

    With `keeps_stray_cr`, a lone CR ends a line only if the first lines all end in CR.
    """
    splits_at_cr = None if keeps_stray_cr else True
    pending = ""  # an unterminated line
    line_count = 0
    is_first_block, follows_cr = True, False
    try:
        for text in _decode_stream(stream, encoding):
            if is_first_block and _UTF16_TEXT.match(text):
                raise UnicodeError
            if splits_at_cr is None and ("\r" in text or "\n" in text):
                lf_count = text.count("\n")  # an editor may have appended one
                splits_at_cr = lf_count <= 1 and len(re.findall("\r(?![\r\n])", text)) > lf_count
            # A CR ends its line at once, so the LF of a CRLF may start the next block.
            text = text.removeprefix("\ufeff" if is_first_block else "\n" if follows_cr else "")
            is_first_block, follows_cr = False, bool(splits_at_cr) and text.endswith("\r")
            if splits_at_cr:
                text = text.replace("\r\n", "\n").replace("\r", "\n")
            lines = text.split("\n")
            lines[0] = pending + lines[0]
            if len(lines[0]) > MAX_DOCUMENT_CHARACTERS:
                message = format_limit("line", MAX_DOCUMENT_CHARACTERS, "characters")
                raise NlpkitError(f"{name}:{line_count + 1}: {message}")
            pending = lines.pop()
            if lines:
                line_count += len(lines)
                yield lines if splits_at_cr else [line.rstrip("\r") for line in lines]
    except UnicodeError:
        raise NlpkitError(
            f"{name}:{line_count + 1}: this is not {encoding} text. Save it as UTF-8, or set its "
            "encoding with --encoding (such as cp1252, gb18030 or utf-16)."
        ) from None
    if pending:
        yield [pending.rstrip("\r")]


def _decode_stream(stream: BinaryStream, encoding: str) -> Iterator[str]:
    """Yield non-empty strings, up to the first undecodable byte."""
    try:
        "a".encode(encoding)  # unlike codecs.lookup, this rejects binary codecs
    except LookupError, ValueError:
        hint = "Set --encoding to a name such as utf-8 or cp1252."
        raise UsageError(f"unknown encoding {encoding!r}. {hint}") from None
    decoder = codecs.getincrementaldecoder(encoding)()
    read = getattr(stream, "read1", stream.read)
    while block := read(_BLOCK_BYTES):
        state = decoder.getstate()
        try:
            chunks = [decoder.decode(block)]
        except UnicodeError:
            # Retry byte by byte, so that the lines before the error are yielded and counted.
            decoder.setstate(state)
            yield from filter(None, (decoder.decode(bytes([byte])) for byte in block))
            raise
        yield from filter(None, chunks)
    if rest := decoder.decode(b"", final=True):
        yield rest


class InputFile:
    """A path whose lines can be iterated repeatedly: to detect the format, then to parse it."""

    def __init__(self, path: AnyPath, encoding: str) -> None:
        self.path, self.encoding = Path(path), encoding
        self.name, self.suffix = escape_control_characters(path), get_suffix(path)
        self.keeps_line_breaks = False  # whether a quoted cell keeps its CR or CRLF
        self._cached_lines: list[str] | None = None

    def __iter__(self) -> Iterator[str]:
        if os.path.isfile(self.path):  # noqa: PTH113
            return read_lines(self.path, self.encoding)
        if self._cached_lines is None:  # a pipe can be read only once
            self._cached_lines = list(read_lines(self.path, self.encoding))
        return iter(self._cached_lines)

    def iter_terminated_lines(self) -> Iterator[str]:
        """Yield each line with LF or, if `keeps_line_breaks`, with its original terminator."""
        if not self.keeps_line_breaks or not os.path.isfile(self.path):  # noqa: PTH113
            yield from (line + "\n" for line in self)
            return
        with (
            open_binary(self.path) as stream,
            io.TextIOWrapper(
                cast(IO[bytes], stream), self.encoding, "replace", newline=""
            ) as raw_lines,
        ):
            for line, raw_line in zip(self, raw_lines, strict=False):  # `self` reports the errors
                yield line + raw_line[len(raw_line.rstrip("\r\n")) :]

    def read_head(self, line_count: int) -> list[str]:
        """Return the first `line_count` non-blank lines."""
        return list(islice(filter(str.strip, self), line_count))

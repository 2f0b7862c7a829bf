"""Atomic file output, and validation of output paths."""

import glob
import io
import os
import shutil
import stat
import sys
from collections.abc import Buffer, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from nlpkit.errors import NlpkitError, UsageError

AnyPath = str | os.PathLike[str]

_MAX_SYMLINK_DEPTH = 40


@contextmanager
def open_output(path: AnyPath | None) -> Iterator[BinaryIO]:
    """Open `path` for writing; None and "-" are standard output. Failed writes raise NlpkitError.

    A regular file is replaced atomically when the block exits without an exception. A path that
    names an open descriptor, such as /dev/stdout, is written through it, so `>>` appends.
    """
    try:
        if path is None or path == "-":
            sys.stdout.flush()
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif (descriptor := _find_descriptor(path)) is not None:
            with DescriptorWriter(descriptor, path) as file:
                yield file
        elif is_stream(path):
            with Path(path).open("wb") as file:
                yield file
        else:
            with _create_temporary_file(path) as (file, temporary_path, destination):
                yield file
                file.flush()
                os.fsync(file.fileno())
                file.close()
                temporary_path.replace(destination)
    except BrokenPipeError:
        raise  # the reader has exited, as `head` does; click exits without a message
    except OSError as error:
        raise _create_write_error(path, error) from None


def validate_output_path(path: AnyPath | None, inputs: Iterable[object] = ()) -> None:
    """Raise, before any work is done, if `path` is not writable or is one of `inputs`.

    `path` is as for `open_output`. An input "-" is standard input; non-paths are ignored.
    """
    try:
        if path is None or path == "-":
            pass
        elif (descriptor := _find_descriptor(path)) is not None:
            os.fstat(descriptor)  # fails if the descriptor is closed
        elif Path(path).is_dir():
            raise NlpkitError(f"{path} is a directory. Pass the path of an output file.")
        elif not is_stream(path):
            with _create_temporary_file(path):
                pass
    except OSError as error:
        raise _create_write_error(path, error) from None
    if (file_id := _get_file_id(path or "-", sys.stdout)) is None:
        return
    for source in inputs:
        if isinstance(source, str | os.PathLike) and _get_file_id(source, sys.stdin) == file_id:
            name = "standard input" if source == "-" else source
            raise UsageError(f"{name} is both an input and the output. Choose another output.")


def validate_distinct_outputs(path: AnyPath, other_path: AnyPath | None) -> None:
    """Raise UsageError if writing one of a command's two outputs would replace the other."""
    other_path = other_path or "-"
    if is_stream(path) and is_stream(other_path):
        return
    file_id = _get_file_id(path, sys.stdout)
    is_same_file = file_id is not None and file_id == _get_file_id(other_path, sys.stdout)
    if is_same_file or os.path.realpath(path) == os.path.realpath(other_path):
        raise UsageError(f"{path} would receive two outputs. Give each its own file.")


def is_stdout(path: AnyPath) -> bool:
    return path == "-" or _find_descriptor(path) == 1


def get_cache_directory() -> Path:
    import pooch

    return Path(os.environ.get("NLPKIT_CACHE") or pooch.os_cache("nlpkit")).expanduser()


def remove_temporary_files(path: AnyPath) -> None:
    """Remove the temporary files for `path` that a killed process left behind."""
    destination = Path(os.path.realpath(path))
    for partial in destination.parent.glob(f".{glob.escape(destination.name)}.{'?' * 8}.partial"):
        partial.unlink(missing_ok=True)


@contextmanager
def _create_temporary_file(path: AnyPath) -> Iterator[tuple[BinaryIO, Path, Path]]:
    destination = Path(os.path.realpath(path))  # replace a symlink's target, not the symlink
    temporary_path = destination.with_name(f".{destination.name}.{os.urandom(4).hex()}.partial")
    try:
        with temporary_path.open("xb") as file:
            if destination.exists():
                shutil.copymode(destination, temporary_path)
            yield file, temporary_path, destination
    finally:
        temporary_path.unlink(missing_ok=True)


def is_stream(path: AnyPath) -> bool:
    """Return whether `path` is a descriptor, device or pipe, which a file must not replace."""
    if path == "-" or _find_descriptor(path) is not None:
        return True
    return Path(path).is_char_device() or Path(path).is_fifo()


def _find_descriptor(path: AnyPath) -> int | None:
    """Return N if `path` resolves through /dev/fd/N or /proc/self/fd/N."""
    directories = {os.path.realpath(name) for name in ("/dev/fd", "/proc/thread-self/fd")}
    link = Path(path)
    for _ in range(_MAX_SYMLINK_DEPTH):
        if link.name.isdecimal() and os.path.realpath(link.parent) in directories:
            return int(link.name)
        if not link.is_symlink():
            break
        link = link.parent / link.readlink()
    return None


def _get_file_id(path: AnyPath, standard_stream: TextIO | None) -> tuple[int, int] | None:
    """Return the device and inode of a regular file, where "-" is `standard_stream`."""
    try:
        if path == "-" and standard_stream is not None:
            status = os.fstat(standard_stream.fileno())
        else:
            status = Path(path).stat()
    except OSError, ValueError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


class DescriptorWriter(io.FileIO):
    """An unbuffered writer that retries short writes and raises NlpkitError for failed ones."""

    def __init__(self, descriptor: int, path: AnyPath | None = None) -> None:
        super().__init__(descriptor, "wb", closefd=False)
        self._path = path

    def write(self, data: Buffer, /) -> int:
        remaining = content = memoryview(data).cast("B")
        try:
            while remaining:
                remaining = remaining[os.write(self.fileno(), remaining) :]
        except BrokenPipeError:
            raise
        except OSError as error:
            raise _create_write_error(self._path, error) from None
        return len(content)


def _create_write_error(path: AnyPath | None, error: OSError) -> NlpkitError:
    cause = "no such directory" if isinstance(error, FileNotFoundError) else error.strerror
    name = "standard output" if path is None or path == "-" else path
    return NlpkitError(f"cannot write {name}: {cause or error}")

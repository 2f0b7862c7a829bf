import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nlpkit.corpus.lines import read_lines, stream_lines
from nlpkit.errors import NlpkitError


class FakePipe:
    """Returns one chunk per read, as a pipe returns the available bytes."""

    def __init__(self, chunks):
        self.chunks = iter(chunks)

    def read(self, size):
        return next(self.chunks, b"")


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.text("a\r\n\x85\u2028\x0c语😀"), st.integers(1, 5), st.sampled_from(["utf-8-sig", "utf-16"])
)
def test_lines_are_independent_of_chunk_boundaries(text, size, encoding):
    data = text.encode(encoding)
    pipe = FakePipe(data[start : start + size] for start in range(0, len(data), size))
    blocks = stream_lines(pipe, "pipe", encoding.removesuffix("-sig"))
    expected = [line.removesuffix("\n") for line in io.StringIO(text, newline=None)]
    assert [line for block in blocks for line in block] == expected


@pytest.mark.parametrize("terminator", [b"\n", b"\r", b"\r\n"])
def test_line_is_yielded_before_next_read(terminator):
    pipe = FakePipe([b"one" + terminator, b"two"])
    assert next(stream_lines(pipe, "pipe")) == ["one"]
    assert list(pipe.chunks) == [b"two"]


def test_lines_before_decoding_error_are_yielded():
    lines = []
    with pytest.raises(NlpkitError, match=r"pipe:3: .*--encoding"):
        for block in stream_lines(io.BytesIO(b"one\r\ntwo\rcaf\xe9\n"), "pipe"):
            lines += block
    assert lines == ["one", "two"]


def test_unbounded_line_is_rejected():
    with pytest.raises(NlpkitError, match=r"pipe:1: .*10,000,000"):
        list(stream_lines(FakePipe(iter(lambda: b"a" * 1_000_000, None)), "pipe"))


@pytest.mark.parametrize(
    ("content", "encoding", "pattern"),
    [
        (None, "utf-8", "data: no such file"),
        (b"a", "utf-9", "utf-9.*--encoding"),
        (b"a", "hex", "hex.*--encoding"),
        (b"a\n\xe8\xaf", "utf-8", "data:2: .*--encoding"),
        ("plain text".encode("utf-16-le"), "utf-8", "data:1: .*--encoding"),
        (gzip.compress(b"text\n" * 99)[:-9], "utf-8", "data: .*gzip"),
    ],
)
def test_unreadable_files(tmp_path, content, encoding, pattern):
    if content:
        (tmp_path / "data").write_bytes(content)
    with pytest.raises(NlpkitError, match=pattern):
        list(read_lines(tmp_path / "data", encoding))

"""fastText's supervised format: `__label__pos text`."""

import re
from collections.abc import Iterator

from nlpkit.corpus.builder import CorpusBuilder, Record
from nlpkit.corpus.lines import InputFile

_LABEL = re.compile(r"(?<!\S)__label__(\S*)")


def read_records(file: InputFile, builder: CorpusBuilder) -> Iterator[Record] | None:
    lines = file.read_head(1000)
    if not lines or sum(bool(_LABEL.search(line)) for line in lines) * 2 < len(lines):
        return None
    builder.notices.append("fastText lines")
    return _iter_records(file, builder)


def _iter_records(file: InputFile, builder: CorpusBuilder) -> Iterator[Record]:
    for line_number, line in enumerate(file, 1):
        prefix, *parts = _LABEL.split(line)
        if parts:  # one space delimits the label; further spaces are part of the text
            text = prefix + parts[-1][1:] if parts[-1].strip() else prefix[:-1]
            yield line_number, text, parts[::2]
        elif line.strip():
            raise builder.create_error(line_number, "no label. Start the line with __label__NAME.")

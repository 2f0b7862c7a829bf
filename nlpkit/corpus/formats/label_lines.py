"""Lines that consist of a label, a space and the text."""

import re
from collections import Counter
from collections.abc import Iterator

from nlpkit.corpus.builder import CorpusBuilder, Record
from nlpkit.corpus.cells import is_numeric
from nlpkit.corpus.columns import count_named_fields
from nlpkit.corpus.formats.delimited import detect_delimiter
from nlpkit.corpus.lines import InputFile
from nlpkit.corpus.table import TABLE_SUFFIXES
from nlpkit.errors import NlpkitError

_LINE = re.compile(r"\s*(\S+)\s?(.*)", re.DOTALL)


def read_records(file: InputFile, builder: CorpusBuilder) -> Iterator[Record] | None:
    lines = file.read_head(1000)
    if not lines or _is_table(file, lines[:30], builder):
        return None
    counts = Counter(line.split()[0] for line in lines)
    singleton_count = sum(count == 1 for label, count in counts.items() if not is_numeric(label))
    if len(lines) >= 20 and singleton_count > max(len(counts) / 2, len(lines) / 10):
        raise NlpkitError(
            f"{file.name}: the lines do not start with labels: {len(counts)} distinct first words "
            f"in {len(lines)} lines. Put a label and a tab before each text."
        )
    builder.notices.append('"label text" lines')
    matches = enumerate(map(_LINE.match, file), 1)
    return ((line_number, match[2], match[1]) for line_number, match in matches if match)


def _is_table(file: InputFile, lines: list[str], builder: CorpusBuilder) -> bool:
    options, fields = builder.options, builder.fields
    has_selection = any(field.column is not None for field in fields)
    if has_selection or options.header or options.delimiter or file.suffix in TABLE_SUFFIXES:
        return True
    delimiter, consistency, _ = detect_delimiter(file, fields)
    if not consistency or delimiter == "\t":
        return consistency > 0
    if any(count_named_fields(fields, line.split(delimiter)) == len(fields) for line in lines):
        return True
    if consistency < 0.9 or all(re.match(r"-?\d{1,3} ", line) for line in lines):
        return False
    # Prose has commas too, but followed by a space, and not around a single first or last word.
    word = rf"[^\s{delimiter}]+"
    patterns = rf'^"?{word}{delimiter}', rf"{delimiter}{word}\s*$", rf"{delimiter}\S"
    return any(all(re.search(pattern, line) for line in lines) for pattern in patterns)

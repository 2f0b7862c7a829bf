"""Two files whose lines correspond."""

from collections.abc import Iterator
from itertools import zip_longest

from nlpkit.corpus.builder import CorpusBuilder, Record, format_count, is_missing
from nlpkit.corpus.lines import InputFile, read_lines
from nlpkit.errors import NlpkitError


def iter_aligned_lines(
    source: InputFile, target: InputFile, builder: CorpusBuilder
) -> Iterator[Record]:
    builder.notices.append(f"line-aligned with {target.name}")
    # A stray CR on each side would otherwise shift the lines between them, and go unnoticed.
    files = [read_lines(file.path, file.encoding, keeps_stray_cr=True) for file in (source, target)]
    counts, is_misaligned = [0, 0], False
    for line_number, lines in enumerate(zip_longest(*files), 1):
        counts = [count + (line is not None) for count, line in zip(counts, lines, strict=True)]
        if None not in lines:
            yield line_number, lines[0], lines[1]
        elif not all(map(is_missing, lines)):  # trailing blank lines do not affect the alignment
            is_misaligned = True
    if is_misaligned:
        raise NlpkitError(
            f"{source.name} has {format_count(counts[0], 'line')} but {target.name} has "
            f"{counts[1]:,}. Add or remove a line where the files stop being aligned."
        )

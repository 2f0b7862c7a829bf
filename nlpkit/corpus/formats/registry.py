"""The readers of each data shape, in the order in which they are tried.

A reader takes a file and a builder, and returns None if the file is not in its format. The last
reader of a tuple accepts any file. To add a format, write its module and list its reader here.
"""

from collections.abc import Callable, Iterable, Sequence

from nlpkit.corpus.builder import CorpusBuilder, Items, Source
from nlpkit.corpus.formats import (
    conll,
    conllu,
    directory,
    fasttext,
    gettext_po,
    inline_tags,
    jsonl,
    label_lines,
    npz,
    sentence_lines,
    tmx,
    token_table,
)
from nlpkit.corpus.lines import InputFile
from nlpkit.corpus.records import read_table, read_workbook

TAGGING_READERS = (
    token_table.read_workbook,
    jsonl.read_sentences,
    conllu.read_sentences,
    token_table.read_export,
    inline_tags.read_sentences,
    sentence_lines.read_sentences,
    token_table.read_sentences,
    conll.read_sentences,
)
PAIR_READERS = (
    read_workbook,
    tmx.read_records,
    gettext_po.read_records,
    jsonl.read_records,
    read_table,
)
LABELED_READERS = (
    directory.read_records,
    npz.read_records,
    read_workbook,
    jsonl.read_records,
    fasttext.read_records,
    label_lines.read_records,
    read_table,
)


def read_source[T](
    source: Source,
    builder: CorpusBuilder,
    readers: Sequence[Callable[[InputFile, CorpusBuilder], Iterable[T] | None]],
    parse_items: Callable[[Items, CorpusBuilder], Iterable[T]],
) -> Iterable[T]:
    """Read a file with the first of `readers` that recognizes it, or parse in-memory items."""
    if not isinstance(source, InputFile):
        return parse_items(source, builder)
    results = (read(source, builder) for read in readers)
    return next(result for result in results if result is not None)

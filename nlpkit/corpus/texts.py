"""Unlabeled text: monolingual lines, or pairs from a table, JSON or two line-aligned files."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from nlpkit.corpus.builder import CorpusBuilder, Record, Source, is_missing
from nlpkit.corpus.formats.aligned import iter_aligned_lines
from nlpkit.corpus.formats.jsonl import read_items
from nlpkit.corpus.formats.registry import PAIR_READERS, read_source
from nlpkit.corpus.lines import InputFile
from nlpkit.corpus.records import get_value, parse_records
from nlpkit.corpus.table import Table
from nlpkit.errors import NlpkitError
from nlpkit.limits import MAX_PAIR_CHARACTERS


def collect_lines(source: Source, builder: CorpusBuilder) -> None:
    if isinstance(source, InputFile):
        source = read_items(source, builder) or enumerate(source, 1)
    for location, item in source:
        if isinstance(item, Mapping):
            item = get_value(item, str(builder.options.text_column or "text"), location, builder)
        if is_missing(item) and not (isinstance(item, str) and not item.strip()):
            builder.skip_row(location, "empty text")
        else:
            builder.add_example(location, builder.parse_text(location, item, "text"), None)
    if not any(map(str.strip, builder.inputs)):
        builder.inputs.clear()  # blank lines are paragraph breaks, not a corpus by themselves


def collect_pairs(source: Source, builder: CorpusBuilder) -> None:
    readers = (*PAIR_READERS[:-1], _reject_monolingual_text, PAIR_READERS[-1])
    _add_pairs(read_source(source, builder, readers, parse_records), builder)


def collect_aligned(source: InputFile, target: InputFile, builder: CorpusBuilder) -> None:
    _add_pairs(iter_aligned_lines(source, target, builder), builder, target.name)


def _add_pairs(records: Iterable[Record], builder: CorpusBuilder, target_name: str = "") -> None:
    for location, source, target in records:
        if is_missing(source) or is_missing(target):
            builder.skip_row(location, "empty source or target")
            continue
        target_location = f"{target_name}:{location}" if target_name else location
        source = builder.parse_text(location, source, "source", MAX_PAIR_CHARACTERS)
        target = builder.parse_text(target_location, target, "target", MAX_PAIR_CHARACTERS)
        builder.add_example(location, source, target)


def _reject_monolingual_text(file: InputFile, builder: CorpusBuilder) -> None:
    """Prevent the commas in one side of a parallel text from being read as delimiters."""
    lines = file.read_head(200)
    has_tabs = sum("\t" in line for line in lines) * 2 >= len(lines)
    if has_tabs or file.suffix in (".csv", ".tsv") or builder.options.delimiter:
        return
    with suppress(NlpkitError):
        if Table(file, builder.fields, builder.options).header is not None:
            return
    hint = "Pass the target file with --target, or put a tab between each source and its target."
    raise NlpkitError(f"{file.name}: not a table of pairs. {hint}")

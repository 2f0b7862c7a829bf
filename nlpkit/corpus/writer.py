"""Serialization of a corpus. A format that would not round-trip the examples is rejected."""

import csv
import io
import json
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from nlpkit.corpus.cells import escape_formula
from nlpkit.corpus.examples import Corpus
from nlpkit.corpus.formats.conll import format_conll
from nlpkit.corpus.formats.conllu import COLUMNS, ENTITY_KEY, ConlluSentence
from nlpkit.corpus.lines import format_value
from nlpkit.corpus.options import ReadOptions
from nlpkit.corpus.reader import read_corpus
from nlpkit.corpus.tagging import is_span_tag
from nlpkit.errors import NlpkitError, create_unknown_name_error
from nlpkit.text.escaping import escape_json_controls

_CELL_BREAK = r"[\t\r\n]"
_TSV_ROWS = r"\r|\t[^\t\n]*\n|\n[^\t\n]*\t"  # indistinguishable from rows with literal quotes
_FORBIDDEN_PATTERNS = {  # in an input, and in a target
    "conll": (rf"{_CELL_BREAK}|^ +\S|\S +$|^-DOCSTART-", _CELL_BREAK),
    "conllu": (_CELL_BREAK, _CELL_BREAK),
    "csv": (r"\r", r"\r"),
    "tsv": (_TSV_ROWS, _TSV_ROWS),
    "fasttext": (r"[\r\n]|(?<!\S)__label__", r"\s"),
}


def format_corpus(corpus: Corpus, file_format: str = "jsonl") -> str:
    has_arrays = any(hasattr(value, "shape") for value in corpus.inputs[:1])
    formats = ("jsonl",) if has_arrays else corpus.schema.output_formats
    if file_format not in formats:
        raise create_unknown_name_error("format for this data:", file_format, formats)
    if file_format == "jsonl":
        lines = (json.dumps(item, ensure_ascii=False) for item in _iter_mappings(corpus))
        return "".join(escape_json_controls(line) + "\n" for line in lines)
    _validate_characters(corpus, file_format)
    tag_column = _select_conllu_column(corpus) if file_format == "conllu" else None
    text = "".join(_format_examples(corpus, file_format, tag_column))
    # These formats cannot escape all of their syntax, such as a comment's #, so parse the output.
    with tempfile.TemporaryDirectory() as directory, suppress(NlpkitError):
        path = Path(directory, f"examples.{file_format}")
        path.write_bytes(text.encode())
        copy = read_corpus(corpus.schema, path, options=ReadOptions(default_tag_column=tag_column))
        if (copy.inputs, copy.targets) == (corpus.inputs, corpus.targets):
            return text
    raise NlpkitError(f"{corpus.name}: {file_format} output would be misread. Use --format jsonl.")


def _validate_characters(corpus: Corpus, file_format: str) -> None:
    patterns = map(re.compile, _FORBIDDEN_PATTERNS[file_format])
    for values, pattern in zip((corpus.inputs, corpus.targets), patterns, strict=True):
        for number, value in enumerate(values, 1):
            for text in value if isinstance(value, list | tuple) else [str(value)]:
                if match := pattern.search(text):
                    raise NlpkitError(
                        f"{corpus.name}, example {number}: {file_format} cannot represent the "
                        f"{format_value(match[0])} in {format_value(text)}. Use --format jsonl."
                    )


def _iter_mappings(corpus: Corpus) -> Iterator[dict[str, Any]]:
    keys = corpus.schema.output_keys or [field.name for field in corpus.schema.fields]
    if corpus.is_multi_label:
        keys = [keys[0], "labels"]
    for value, target in zip(corpus.inputs, corpus.targets, strict=True):
        if hasattr(value, "shape"):
            yield {"features" if keys[0] == "text" else keys[0]: value.tolist(), keys[1]: target}
            continue
        if isinstance(value, datetime):
            value = value.isoformat().removesuffix("T00:00:00")
        yield {k: v for k, v in zip(keys, (value, target), strict=False) if v is not None}


def _format_table(corpus: Corpus, delimiter: str) -> list[str]:
    items = list(_iter_mappings(corpus))
    header, rows = list(items[0]), [list(item.values()) for item in items]
    if corpus.is_multi_label:  # a JSON list reads back with no option, whatever a label contains
        rows = [[text, json.dumps(labels, ensure_ascii=False)] for text, labels in rows]
    is_ambiguous = all(re.fullmatch(r"-?\d{1,3}\.\d{3}", str(value)) for value in corpus.targets)
    if corpus.schema.target_type == "number" and is_ambiguous:
        rows = [[*row[:-1], f"{row[-1]}0"] for row in rows]  # 1.234 may mean 1234; 1.2340 cannot
    escaped_rows = [[escape_formula(c) if isinstance(c, str) else c for c in row] for row in rows]
    if escaped_rows != rows:
        header[0] = f'"{header[0]}"'  # see ESCAPED_TABLE_HEADER
    body = io.StringIO()
    csv.writer(body, delimiter=delimiter, lineterminator="\n").writerows(escaped_rows)
    return [delimiter.join(header) + "\n", body.getvalue()]


def _select_conllu_column(corpus: Corpus) -> str:
    """Return NER for span tags, or else the CoNLL-U column that the tags came from, or UPOS."""
    if all(is_span_tag(tag) for tags in corpus.targets for tag in tags):
        return ENTITY_KEY
    return corpus.column if corpus.column in (*COLUMNS[2:], ENTITY_KEY) else "UPOS"


def _format_examples(corpus: Corpus, file_format: str, tag_column: str | None) -> Iterable[str]:
    if file_format == "conll":
        return map(format_conll, corpus.inputs, corpus.targets, strict=True)
    if file_format == "conllu":
        pairs = zip(map(ConlluSentence.from_tokens, corpus.inputs), corpus.targets, strict=True)
        return (sentence.with_tags(tags, tag_column) for sentence, tags in pairs)
    if file_format == "fasttext":
        examples = zip(corpus.inputs, corpus.to_multi_label().targets, strict=True)
        return (
            "".join(f"__label__{x} " for x in labels) + f"{text}\n" for text, labels in examples
        )
    return _format_table(corpus, "," if file_format == "csv" else "\t")

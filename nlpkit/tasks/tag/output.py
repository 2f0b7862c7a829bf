"""The input and output formats of the `tag` command."""

import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import cycle, pairwise
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from nlpkit.corpus.lines import get_suffix, read_lines
from nlpkit.errors import UsageError
from nlpkit.evaluation.predictions import Predictions
from nlpkit.inference.batching import Array, iter_chunks
from nlpkit.inference.model import Model
from nlpkit.inference.pipeline import Options
from nlpkit.records import CommandSpec, PredictionContext
from nlpkit.records.fields import Record
from nlpkit.records.reader import create_line_source, validate_read_options
from nlpkit.records.source import Block, RecordSource
from nlpkit.tasks.base import Task
from nlpkit.tasks.tag.document import Document
from nlpkit.text.escaping import escape_control_characters, get_display_width
from nlpkit.text.tag_schemes import to_spans
from nlpkit.text.tokenizer import detokenize_cjk, tokenize_words

_MAX_SUGGESTION_LENGTH = 500  # words

_CONLLU_BLOCK_LINES = 20_000
_COLORS = ("green", "yellow", "cyan", "magenta", "blue", "red")

StyleFunction = Callable[[str, str], str]  # from text and its label to styled text


class _CommandOptions(Options, frozen=True):
    pretokenized: Annotated[
        bool, Meta(description="Each line is one sentence of space-separated tokens.")
    ] = False
    tag_column: Annotated[
        str | None, Meta(title="NAME", description="The CoNLL-U column to write [as in training].")
    ] = None


COMMAND = CommandSpec(
    """Tag words and find entities.

    Each TEXT, input line, record or file of a directory is a document. A .conllu input keeps its
    tokens and, with --format conllu, every column but the tags.
    """,
    output_formats=("conll", "conllu"),
    options_type=_CommandOptions,
    bundled_models=("en-ner", "en-pos", "zh-ner"),
)


class TagOutput(Task[Document]):
    """The members of the tagging task that define its output."""

    command = COMMAND

    def format_result(self, result: Document) -> dict[str, str]:
        return {"text": format_inline(result)}

    def render_predictions(self, context: PredictionContext) -> Iterator[str | bytes]:
        return render_documents(context, self.format_result)

    def count_withheld(self, result: Document) -> int:
        return result.withheld_count

    def get_table_columns(self, pipeline: Any, options: Any) -> Sequence[str]:
        """The tokens of an entity tagger only repeat its entities."""
        names: list[str] = pipeline.get_result_names(options)
        return [n for n in names if n != "tokens"] if pipeline.tagset.has_spans else names

    def compute_uncertainties(self, pipeline: Any, texts: list[str]) -> Array:
        """Return one minus the probability of the least certain word's best tag."""
        if not pipeline.tagset.has_spans:
            raise UsageError("`suggest` needs a tagger of entities, not one that tags each word")
        sentences = [tokenize_words(text)[:_MAX_SUGGESTION_LENGTH] or [text] for text in texts]
        marginals = pipeline.compute_tag_probabilities(sentences)
        return np.array([1 - probabilities.max(axis=1).min() for probabilities in marginals])

    def get_error_records(self, pipeline: Any, predictions: Predictions) -> list[Record]:
        """Add the entities that were missed or are spurious."""
        records = super().get_error_records(pipeline, predictions)
        join_tokens = detokenize_cjk if pipeline.settings.tokenizer == "characters" else " ".join
        for record in records if pipeline.tagset.has_spans else ():
            expected, predicted = (set(to_spans(record[key])) for key in ("tags", "predicted"))
            for key, spans in ("missed", expected - predicted), ("spurious", predicted - expected):
                record[key] = [
                    {"text": join_tokens(record["tokens"][start:end]), "label": label}
                    for start, end, label in sorted(spans)
                ]
        return records


def get_conllu_column(model: Model) -> str:
    return model.metadata.column or ("NER" if model.metadata.has_span_labels else "UPOS")


def render_documents(
    context: PredictionContext, format_result: Callable[[Document], dict[str, str]]
) -> Iterator[str | bytes]:
    options, output_format = context.command_options, context.output_format
    if options.tag_column is not None and output_format != "conllu":
        raise UsageError(f"--tag-column needs --format conllu, not --format {output_format}")
    has_token_rows = output_format in ("conll", "conllu")
    if has_token_rows and context.predict_options.replaces_text:
        raise UsageError(f"--redact cannot write {output_format}, which has the original tokens")
    with ExitStack() as stack:
        path = context.input_file
        if path and get_suffix(path) == ".conllu" and not context.input_format:
            chunks = _read_conllu(context, path)
            if output_format == "conllu":
                yield from context.map_blocks(partial(_update_conllu, context), chunks)
                return
            blocks = ([sentence.words for sentence in chunk if sentence.words] for chunk in chunks)
            source = create_line_source(path, blocks)
            source.location_format = "{name}, sentence {number}"
        else:
            source = stack.enter_context(context.open_source())
            if options.pretokenized:
                source = _split_pretokenized(source)
        if has_token_rows:
            yield from context.map_source(partial(_format_token_rows, context), source)
        else:
            formatter = _create_terminal_formatter() if context.is_terminal else format_result
            yield from context.render_source(source, formatter)


def _read_conllu(context: PredictionContext, path: str) -> Iterator[list[Any]]:
    from nlpkit.corpus.formats.conllu import iter_conllu_sentences

    if context.command_options.pretokenized:
        raise UsageError(f"--pretokenized applies to plain text, and {path} is CoNLL-U")
    validate_read_options(context.read_options, "CoNLL-U")
    sentences = iter_conllu_sentences(read_lines(path, context.read_options.encoding), path)
    return iter_chunks(sentences, lambda sentence: len(sentence.lines), _CONLLU_BLOCK_LINES)


def _create_terminal_formatter() -> Callable[[Document], dict[str, str]]:
    import click  # would slow the cold start of a Python program

    colors = cycle(_COLORS)
    color_by_label: dict[str, str] = defaultdict(colors.__next__)

    def format_document(document: Document) -> dict[str, str]:
        def apply_style(text: str, label: str) -> str:
            if os.environ.get("NO_COLOR"):
                return text
            return click.style(text, fg=color_by_label[label], bold=document.has_spans or None)

        format_text = format_inline if document.has_spans else _format_rows
        return {"text": format_text(document, apply_style)}

    return format_document


def format_inline(document: Document, apply_style: StyleFunction | None = None) -> str:
    """Format entities as `[text LABEL]`, or other tags as `word/TAG`."""
    if not document.has_spans:
        pairs = map("{}/{}".format, document.words, document.tags, strict=True)
        return escape_control_characters(" ".join(pairs))
    parts = []
    for text, label in document.get_segments():
        part = escape_control_characters(text if label is None else f"[{text} {label}]")
        parts.append(apply_style(part, label) if apply_style and label is not None else part)
    return "".join(parts)


def _format_rows(document: Document, apply_style: StyleFunction) -> str:
    """Put each tag under its word, wrapping at the terminal's width."""
    rows, row_width, max_width = [["", ""]], 0, shutil.get_terminal_size().columns
    for word, tag in zip(document.words, document.tags, strict=True):
        cells = escape_control_characters(word), escape_control_characters(tag)
        word_width, tag_width = map(get_display_width, cells)
        width = max(word_width, tag_width) + 2
        if row_width and row_width + width > max_width:
            rows.append(["", ""])
            row_width = 0
        rows[-1][0] += cells[0] + " " * (width - word_width)
        rows[-1][1] += apply_style(cells[1], tag) + " " * (width - tag_width)
        row_width += width
    return "\n".join(f"{words.rstrip()}\n{tags.rstrip()}\n" for words, tags in rows)


def _split_pretokenized(source: RecordSource) -> RecordSource:
    def split_line(line: str) -> list[str]:
        return list(filter(None, line.replace("\t", " ").split(" ")))  # a no-break space is kept

    if source.unit != "lines":
        raise UsageError(
            f"--pretokenized applies to lines of plain text. To read {source.name} as such, "
            "add --input-format text."
        )
    blocks = (block._replace(inputs=list(map(split_line, block.inputs))) for block in source.blocks)
    return replace(source, blocks=blocks)


def _get_output_column(context: PredictionContext) -> str:
    model = context.pipeline.model
    default_column = "NER" if model.metadata.has_span_labels else get_conllu_column(model)
    return context.command_options.tag_column or default_column


def _format_token_rows(context: PredictionContext, block: Block, documents: list[Document]) -> str:
    if context.output_format == "conll":
        return "".join(map(_format_conll, documents))
    column = _get_output_column(context)
    return "".join(_format_conllu(document, column) for document in documents)


def _format_conll(document: Document) -> str:
    from nlpkit.corpus.formats.conll import format_conll

    bounds = pairwise([0, *document.sentence_ends])
    return "".join(format_conll(document.words[a:b], document.tags[a:b]) for a, b in bounds)


def _format_conllu(document: Document, column: str) -> str:
    from nlpkit.corpus.formats.conllu import ConlluSentence

    text = document.text
    return "".join(
        ConlluSentence.from_tokens(
            [token.text for token in tokens],
            text=" ".join(text[tokens[0].start : tokens[-1].end].split()),
            space_after=[not text[token.end : token.end + 1].strip() for token in tokens],
        ).with_tags([token.tag for token in tokens], column)
        for tokens in document.sentences
    )


def _update_conllu(context: PredictionContext, sentences: list[Any]) -> str:
    documents = context.pipe([sentence.words for sentence in sentences])
    column = _get_output_column(context)
    return "".join(s.with_tags(d.tags, column) for s, d in zip(sentences, documents, strict=True))

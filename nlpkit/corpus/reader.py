"""The entry point for reading a corpus from a file, a directory or memory."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeGuard

from nlpkit.corpus.builder import CorpusBuilder, Items, format_count
from nlpkit.corpus.examples import Corpus, concatenate_corpora
from nlpkit.corpus.lines import InputFile, format_value
from nlpkit.corpus.options import DEFAULT_OPTIONS, ReadOptions
from nlpkit.corpus.schema import RecordSchema, SeriesSchema
from nlpkit.errors import NlpkitError, UsageError
from nlpkit.files import AnyPath


def read_corpus(
    schema: RecordSchema,
    data: AnyPath | Corpus | Iterable[Any],
    target: AnyPath | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
) -> Corpus:
    """Read and validate examples. `target` is the target side of two line-aligned files.

    `data` is a path, a list of paths, or in-memory examples.
    """
    schema.validate_options(options)
    if isinstance(data, Corpus):
        return data
    if is_path_list(data, schema):
        return _read_files(schema, list(data), target, options)
    file = InputFile(data, options.encoding) if isinstance(data, str | os.PathLike) else None
    builder = CorpusBuilder(schema, file.name if file else "the examples", options)
    if target is None:
        items = file or enumerate_items(schema.preprocess_data(data, options))
        schema.collect_examples(items, builder)
    elif file:
        schema.collect_aligned(file, InputFile(target, options.encoding), builder)
    else:
        raise UsageError("--target needs a source file, not in-memory examples.")
    return builder.build_corpus()


def is_path_list(data: object, schema: RecordSchema) -> TypeGuard[Sequence[AnyPath]]:
    """Return whether `data` lists files. In a corpus of running text, strings are its lines."""
    if not isinstance(data, list | tuple) or not data:
        return False
    if not all(isinstance(item, str | os.PathLike) for item in data):
        return False
    if any(isinstance(item, os.PathLike) for item in data):
        return True
    return schema.split_strategy != "tail" and any(map(os.path.exists, data))


def _read_files(
    schema: RecordSchema, paths: list[AnyPath], target: AnyPath | None, options: ReadOptions
) -> Corpus:
    if len(paths) == 1:
        return read_corpus(schema, paths[0], target, options)
    if target is not None:
        raise UsageError(f"--target needs one source file, not {len(paths)}.")
    if isinstance(schema, SeriesSchema):
        raise UsageError(f"a series must be in one file, not {len(paths)}.")
    corpora = [read_corpus(schema, path, None, options) for path in paths]
    _validate_compatibility(corpora, CorpusBuilder(schema, "", options))
    notices = [f"{x.name} ({'; '.join([f'{len(x):,} read', *x.notices])})" for x in corpora]
    name = f"{corpora[0].name} and {format_count(len(paths) - 1, 'more file')}"
    return replace(concatenate_corpora(corpora), name=name, notices=notices)


def _validate_compatibility(corpora: list[Corpus], builder: CorpusBuilder) -> None:
    """Reject files whose labels, inputs or translation directions conflict."""
    first_names: dict[str, str] = {}  # the first file of each kind of data
    source_names: dict[str, str] = {}  # the first file of each source language
    for corpus in corpora:
        noun, counts = corpus.schema.count_labels(corpus)
        shape = getattr(corpus.inputs[0], "shape", None)
        kind = f"{noun} for {format_count(shape[1], 'feature') if shape else 'text'}"
        first_names.setdefault(kind, corpus.name)
        if len(first_names) > 1:
            causes = (f"{name} has {kind}" for kind, name in first_names.items())
            raise NlpkitError(f"{', but '.join(causes)}. Train on files of one kind.")
        for label in counts if noun != "tags" else ():  # plain tags may differ only in case
            builder.validate_spelling(corpus.name, label)
        if corpus.languages:
            source, target = corpus.languages
            source_names.setdefault(source, corpus.name)
            if target in source_names:
                raise NlpkitError(
                    f"{format_value(target)} is the source in {source_names[target]}, but the "
                    f"target in {corpus.name}. Set --source-column to one language."
                )


def summarize_corpus(corpus: Corpus) -> str:
    """Return one line with the sizes and notices of `corpus`."""
    sizes = [format_count(count, noun) for noun, count in corpus.schema.count_items(corpus).items()]
    return "; ".join([f"{corpus.name}: {', '.join(sizes)}", *corpus.notices])


def enumerate_items(data: Any) -> Items:
    if hasattr(data, "to_dicts"):  # a polars frame iterates over its columns
        data = data.to_dicts()
    elif hasattr(data, "columns") and hasattr(data, "to_dict"):  # pandas iterates over the names
        if not data.columns.is_unique:  # to_dict would keep only the last column of each name
            raise NlpkitError(f"duplicate column names in {format_value(list(data.columns))}.")
        data = data.to_dict("records")
    if isinstance(data, Mapping | bytes) or not isinstance(data, Iterable):
        expected = "a path or examples such as zip(texts, labels)"
        raise UsageError(f"expected {expected}, found {format_value(data)}.")
    return ((f"example {number}", item) for number, item in enumerate(data, 1))

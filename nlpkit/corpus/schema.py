"""Record schemas: the fields, reading options, file formats and split strategy of a data shape.

Prediction imports this module, so the methods import the readers on call.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from nlpkit.corpus import columns
from nlpkit.corpus.columns import FieldSpec
from nlpkit.corpus.lines import InputFile, format_values
from nlpkit.corpus.options import ReadOptions, format_flag, get_explicit_options
from nlpkit.errors import UsageError
from nlpkit.text.tag_schemes import detect_scheme

if TYPE_CHECKING:
    from nlpkit.corpus.builder import CorpusBuilder, Source
    from nlpkit.corpus.examples import Corpus

_TABLE_OPTIONS = ("header", "sheet", "delimiter")


@dataclass(frozen=True)  # stateless, so instances of one class are equal
class RecordSchema(ABC):
    """A data shape. A task reuses or subclasses one of the schemas below."""

    fields: ClassVar[tuple[FieldSpec, ...]]  # the input, then the target if there is one
    option_names: ClassVar[tuple[str, ...]]  # the accepted ReadOptions fields, besides encoding
    output_formats: ClassVar[tuple[str, ...]] = ("jsonl", "csv", "tsv")
    output_keys: ClassVar[tuple[str, ...]] = ()  # if not the names of `fields`
    example_noun: ClassVar[str] = "example"
    target_type: ClassVar[Literal["label", "number", "text"] | None]
    # The strategies are described in `split_train_dev`.
    split_strategy: ClassVar[Literal["grouped", "stratified", "paired", "tail"]] = "grouped"

    @abstractmethod
    def collect_examples(self, source: Source, builder: CorpusBuilder) -> None:
        """Validate the examples of a path, or of in-memory items, and add them to `builder`."""

    def collect_aligned(self, source: InputFile, target: InputFile, builder: CorpusBuilder) -> None:
        """Add the examples of two line-aligned files to `builder`."""
        raise UsageError("--target applies only to line-aligned translations or tags.")

    def preprocess_data(self, data: Any, options: ReadOptions) -> Any:
        """Convert the in-memory `data` of `read_corpus` before it is iterated."""
        return data

    def validate_options(self, options: ReadOptions) -> None:
        """Raise UsageError for an option that the reader would ignore."""
        for name, flag in get_explicit_options(options).items():
            if name not in self.option_names:
                flags = ", ".join(map(format_flag, ("encoding", *self.option_names)))
                raise UsageError(f"{flag} is not used by this task, which accepts {flags}")

    def get_fields(self, options: ReadOptions) -> list[FieldSpec]:
        """Return `fields` with the columns that `options` selects."""
        return [replace(field, column=getattr(options, field.option_name)) for field in self.fields]

    def count_items(self, corpus: Corpus) -> dict[str, int]:
        """Return the sizes for the one-line summary, by singular noun."""
        return {self.example_noun: len(corpus)}

    def count_labels(self, corpus: Corpus) -> tuple[str, Counter[str]]:
        """Return the plural noun for the labels, and the frequency of each label."""
        return "labels", Counter()

    def get_label_warnings(self, counts: Counter[str]) -> Iterable[str]:
        """Return the problems that the result of `count_labels` shows."""
        return ()


class TaggingSchema(RecordSchema):
    """A list of tokens and a list of tags. Span tags are converted to IOB2."""

    fields = (columns.TOKENS, columns.TAGS)
    option_names = (
        "tag_column",
        "token_column",
        "tag_names",
        "offsets",
        "annotations",
        *_TABLE_OPTIONS,
    )
    output_formats = ("jsonl", "conll", "conllu")
    example_noun = "sentence"
    target_type = "label"

    def collect_examples(self, source: Source, builder: CorpusBuilder) -> None:
        from nlpkit.corpus.formats.registry import TAGGING_READERS, read_source
        from nlpkit.corpus.tagging import collect_sentences, parse_sentences

        collect_sentences(read_source(source, builder, TAGGING_READERS, parse_sentences), builder)

    def collect_aligned(self, source: InputFile, target: InputFile, builder: CorpusBuilder) -> None:
        from nlpkit.corpus.formats.sentence_lines import read_aligned
        from nlpkit.corpus.tagging import collect_sentences

        collect_sentences(read_aligned(source, target, builder), builder)

    def count_items(self, corpus: Corpus) -> dict[str, int]:
        tags = list(chain.from_iterable(corpus.targets))
        return super().count_items(corpus) | {"token": len(tags), "tag": len(set(tags))}

    def count_labels(self, corpus: Corpus) -> tuple[str, Counter[str]]:
        tags = chain.from_iterable(corpus.targets)
        if detect_scheme(corpus.targets) is None:
            return "tags", Counter(tags)
        return "entities", Counter(tag[2:] or tag for tag in tags if tag[0] == "B")

    def get_label_warnings(self, counts: Counter[str]) -> Iterable[str]:
        if not counts:
            yield "every tag is O, so there are no entities to learn"


class ClassificationSchema(RecordSchema):
    """A text or a float32 [steps, features] array, and a class label or a tuple of labels."""

    fields = (columns.TEXT, columns.LABEL)
    option_names = ("text_column", "label_column", "multi_label", "annotations", *_TABLE_OPTIONS)
    output_formats = ("jsonl", "csv", "tsv", "fasttext")
    target_type = "label"
    split_strategy = "stratified"

    def collect_examples(self, source: Source, builder: CorpusBuilder) -> None:
        from nlpkit.corpus.classification import collect_labels

        collect_labels(source, builder)

    def count_items(self, corpus: Corpus) -> dict[str, int]:
        return super().count_items(corpus) | {"label": len(self.count_labels(corpus)[1])}

    def count_labels(self, corpus: Corpus) -> tuple[str, Counter[str]]:
        return "labels", Counter(chain.from_iterable(corpus.to_multi_label().targets))

    def get_label_warnings(self, counts: Counter[str]) -> Iterable[str]:
        if len(counts) == 1:
            yield "one class only, and training needs two or more"
        if singletons := [label for label, count in counts.items() if count == 1]:
            yield f"one example only of {format_values(singletons, 5)}"


class RegressionSchema(RecordSchema):
    """A text or a float32 [steps, features] array, and a number."""

    fields = (columns.TEXT, columns.VALUE)
    option_names = (
        "text_column",
        "label_column",
        "value_column",
        "decimal",
        "annotations",
        *_TABLE_OPTIONS,
    )
    target_type = "number"

    def collect_examples(self, source: Source, builder: CorpusBuilder) -> None:
        from nlpkit.corpus.classification import collect_values

        collect_values(source, builder)

    def validate_options(self, options: ReadOptions) -> None:
        super().validate_options(options)
        if options.label_column is not None and options.value_column is not None:
            raise UsageError("set either --label-column or --value-column, not both")

    def get_fields(self, options: ReadOptions) -> list[FieldSpec]:
        if options.value_column is None:
            options = replace(options, value_column=options.label_column)
        return super().get_fields(options)


class ParallelSchema(RecordSchema):
    """A source text and a target text."""

    fields = (columns.SOURCE, columns.TARGET)
    option_names = ("source_column", "target_column", *_TABLE_OPTIONS)
    example_noun = "pair"
    target_type = "text"
    split_strategy = "paired"

    def collect_examples(self, source: Source, builder: CorpusBuilder) -> None:
        from nlpkit.corpus.texts import collect_pairs

        collect_pairs(source, builder)

    def collect_aligned(self, source: InputFile, target: InputFile, builder: CorpusBuilder) -> None:
        from nlpkit.corpus.texts import collect_aligned

        collect_aligned(source, target, builder)


class AudioSchema(RecordSchema):
    """Float32 log-mel frames [steps, bands] and a transcript."""

    fields = (columns.AUDIO, columns.TRANSCRIPT)
    option_names = ("text_column", "audio_column", *_TABLE_OPTIONS)
    output_formats = ("jsonl",)
    output_keys = ("frames", "text")
    target_type = "text"

    def collect_examples(self, source: Source, builder: CorpusBuilder) -> None:
        from nlpkit.corpus.audio import collect_recordings

        collect_recordings(source, builder)


class SeriesSchema(RecordSchema):
    """A date (or None) and the value on that date, in chronological order."""

    fields = (columns.DATE, columns.VALUE)
    option_names = ("value_column", "date_column", "date_order", "decimal", *_TABLE_OPTIONS)
    example_noun = "value"
    target_type = "number"
    split_strategy = "tail"

    def collect_examples(self, source: Source, builder: CorpusBuilder) -> None:
        from nlpkit.corpus.series import collect_series

        collect_series(source, builder)

    def preprocess_data(self, data: Any, options: ReadOptions) -> Any:
        from nlpkit.corpus.series import attach_time_index

        return attach_time_index(data, options)


class TextSchema(RecordSchema):
    """A line of running text, in file order. Every target is None."""

    fields = (columns.TEXT,)
    option_names = ("text_column",)
    output_formats = ("jsonl",)
    example_noun = "line"
    target_type = None
    split_strategy = "tail"

    def collect_examples(self, source: Source, builder: CorpusBuilder) -> None:
        from nlpkit.corpus.texts import collect_lines

        collect_lines(source, builder)

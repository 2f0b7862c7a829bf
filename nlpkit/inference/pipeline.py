"""The base class of pipelines: input validation, lazy batching and running the encoder."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Annotated, Any, ClassVar, Self, cast, get_args

import msgspec
from msgspec import Meta

from nlpkit.errors import NlpkitError, UsageError
from nlpkit.files import AnyPath
from nlpkit.inference import batching
from nlpkit.inference.batching import Array, iter_chunks, map_in_order
from nlpkit.inference.featurizers import SubwordFeaturizer, create_featurizer
from nlpkit.inference.model import Model
from nlpkit.inference.model_file import save_model
from nlpkit.inference.results import Result as Result
from nlpkit.inference.results import ResultMapping
from nlpkit.inference.runner import OnnxRunner, Runner
from nlpkit.settings import convert_value
from nlpkit.text.tokenizer import normalize_text

_CHUNK_SIZE = 1 << 17  # characters, tokens or frames that pipe() reads before it yields
_ITEM_OVERHEAD = 32  # added to each item's size
_CHUNK_TOKEN_COUNT = 1 << 15
_BATCH_TOKEN_COUNT = 2048
_MAX_BATCH_TOKEN_COUNT = 8192  # a base encoder needs about 12 kB per token
LABEL_PARSERS: dict[str, Callable[[str], Any]] = {"str": str, "int": int, "bool": "true".__eq__}


MinScore = Annotated[
    Annotated[float, Meta(ge=0, le=1)] | None,
    Meta(title="P", description="Withhold predictions that score below P [the model's default]."),
]


class Options(msgspec.Struct, frozen=True):
    """A subclass declares each option once, for Python keywords, the command line and HTTP."""

    @property
    def replaces_text(self) -> bool:
        """Whether a result's `text` replaces the input text, which no output may then contain."""
        return False

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Self:
        """Convert and validate `values`, or raise UsageError."""
        if not values:
            return cls()
        types = {field.name: field.type for field in msgspec.structs.fields(cls)}
        for name in values.keys() - types.keys():
            raise UsageError(f"unknown option {name!r}. This pipeline accepts {list(types)}.")
        values = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in values.items()}
        return cls(**{k: convert_value(k, v, types[k]) for k, v in values.items()})

    @classmethod
    def get_file_option_names(cls) -> list[str]:
        """Return the options whose value is a path, which are declared with the title FILE."""
        return [
            field.name
            for field in msgspec.structs.fields(cls)
            if any(getattr(meta, "title", None) == "FILE" for meta in get_args(field.type))
        ]


class Pipeline[Output](ABC):
    """A trained model, ready to predict. It is thread-safe and can be pickled."""

    options_type: ClassVar[type[Options]] = Options

    def __init__(self, model: Model, runner: Runner, threads: int = 1) -> None:
        self.model, self.runner = model, runner
        self.threads = threads  # the number of batches that pipe() processes concurrently
        self.task, self.settings = model.metadata.task, model.settings
        self.labels = list(map(LABEL_PARSERS[model.metadata.label_type], model.metadata.labels))
        self.featurizer = create_featurizer(model)

    def __call__(self, item: Any, **options: Any) -> Output:
        return self.predict([self.validate_input(item)], self._parse_options(options))[0]

    def pipe(self, items: Iterable[Any], **options: Any) -> Iterator[Output]:
        """Yield a result for each item, in order. Items are read lazily, a batch at a time."""
        return self.pipe_with_options(items, self._parse_options(options))

    def pipe_with_options(self, items: Iterable[Any], options: Options) -> Iterator[Output]:
        return self.map_batches(lambda batch: self.predict(batch, options), items)

    def map_batches[Value](
        self, process: Callable[[list[Any]], Iterable[Value]], items: Iterable[Any]
    ) -> Iterator[Value]:
        """Apply `process` to batches of the validated `items`, and yield its values in order."""
        if isinstance(items, str):
            raise UsageError("pipe() takes an iterable of texts. For one text, call the pipeline.")
        if isinstance(items, Mapping) or hasattr(items, "columns"):  # these iterate over names
            raise UsageError(
                f"pipe() takes an iterable of inputs, not a {type(items).__name__}. "
                'Select the inputs, as in pipe(table["text"]) or pipe(mapping.values()).'
            )
        batches = iter_chunks(self._validate_inputs(items), _get_item_size, _CHUNK_SIZE)
        return chain.from_iterable(map_in_order(process, batches, self.threads))

    @abstractmethod
    def predict(self, items: list[Any], options: Any) -> list[Output]:
        """Return the results for validated `items`. `options` is an instance of `options_type`."""

    def validate_input(self, item: Any) -> Any:
        """Return `item` in the form that `predict` takes, or raise NlpkitError."""
        return self.featurizer.validate_input(item)

    def get_result_names(self, options: Options) -> list[str]:
        """Return the JSON fields, other than `text`, that every result has with `options`."""
        (result,) = self.predict([""], options)
        return [name for name in cast(ResultMapping, result).get_json_fields() if name != "text"]

    def get_min_score(self, options: Options) -> float:
        """Return the option `min_score`, or else the model's default, or else 0."""
        min_score: float | None = getattr(options, "min_score", None)
        return getattr(self.settings, "min_score", None) or 0 if min_score is None else min_score

    def tokenize_for_display(self, text: str) -> tuple[list[str], list[Any]]:
        """Return the tokens of `text` as strings, and the sequence that the encoder reads."""
        sequence = self.featurizer.tokenize_input(text)
        if isinstance(self.featurizer, SubwordFeaturizer):
            return self.featurizer.subwords.get_pieces(normalize_text(text)), sequence
        return sequence, sequence

    def save(self, path: AnyPath) -> None:
        save_model(self.model, path)

    def encode_batches(
        self, sequences: Sequence[Any], max_rows: int = _BATCH_TOKEN_COUNT
    ) -> Iterator[tuple[list[int], Array, list[Array]]]:
        """Yield the indices, lengths and head outputs of each batch of non-empty `sequences`."""
        offset = 0
        for chunk in iter_chunks(sequences, len, _CHUNK_TOKEN_COUNT):
            embeddings, row_indices = self.featurizer.embed_tokens(chunk, self.runner)
            lengths = batching.get_lengths(chunk)
            starts = lengths.cumsum() - lengths
            # Long sequences need more tokens per batch for efficient matrix products.
            max_tokens = max(_BATCH_TOKEN_COUNT, 32 * len(row_indices) // len(chunk))
            max_tokens = min(max_tokens, _MAX_BATCH_TOKEN_COUNT)
            batches = batching.batch_by_length(lengths.argsort(), lengths, max_tokens, max_rows)
            if "decode_step" not in self.model.graphs:  # a decoder's cost is mostly per batch
                batches = [
                    part for b in batches for part in batching.split_padded_batch(b, lengths)
                ]
            for batch in batches:
                rows = row_indices[batching.get_padded_indices(starts[batch], lengths[batch])]
                outputs = self.runner("encode_batch", embeddings.take(rows, axis=0), lengths[batch])
                yield (offset + batch).tolist(), lengths[batch], outputs
            offset += len(chunk)

    def _parse_options(self, options: Mapping[str, Any]) -> Options:
        return self.options_type.from_mapping(options)

    def _validate_inputs(self, items: Iterable[Any]) -> Iterator[Any]:
        for index, item in enumerate(items):
            try:
                yield self.validate_input(item)
            except NlpkitError as error:
                raise type(error)(f"input at index {index}: {error}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore_pipeline, (type(self), self.model, self.threads)

    def __repr__(self) -> str:
        return f"<nlpkit {type(self).__name__}: {self.settings.cell}>"


def _get_item_size(item: Any) -> int:
    return _ITEM_OVERHEAD + (len(item) if hasattr(item, "__len__") else _CHUNK_SIZE // 64)


def _restore_pipeline(cls: type[Pipeline[Any]], model: Model, threads: int) -> Pipeline[Any]:
    return cls(model, OnnxRunner(model), threads)

"""A trained model in memory. `model_file` maps it to the file format."""

from copy import deepcopy
from typing import Any, Literal, NamedTuple

import msgspec

from nlpkit.inference.batching import Array
from nlpkit.settings import Settings
from nlpkit.text.base_features import BASE_PIECES

InputType = Literal["tokens", "subwords", "frames"]


class ModelMetadata(msgspec.Struct, kw_only=True):
    task: str
    settings: Settings
    input_type: InputType = "tokens"
    labels: list[str] = []  # classes, tags or entity types
    label_type: Literal["str", "int", "bool"] = "str"  # the Python type of predicted labels
    is_multi_label: bool = False  # a classifier that predicts any number of labels
    has_span_labels: bool = False  # the labels are entity types
    predicts_word_boundaries: bool = False  # a character tagger that also segments words
    column: str | None = None  # the CoNLL-U field or the series column that it predicts
    max_source_length: int = 0  # in subwords or frames, over the training examples
    max_target_length: int = 0
    scores: dict[str, Any] = {}  # evaluations by split name
    training: dict[str, Any] = {}  # example count and learning curve
    data: dict[str, str] = {}  # corpus name, license and credit
    versions: dict[str, str] = {}


class Graph(NamedTuple):
    onnx: bytes  # holds no weights
    initializers: dict[str, str]  # from the name of each initializer to its key in `weights`


class Model(msgspec.Struct):
    metadata: ModelMetadata
    vocabularies: dict[str, list[str | int]] = {}  # by feature name
    subwords: dict[str, bytes] = {}  # SentencePiece models, by side
    tables: dict[str, Array] = {}  # parameters outside the network: scaling, n-gram weights
    weights: dict[str, Array] = {}  # the network's tensors, as float16 or int8
    graphs: dict[str, Graph] = {}

    @property
    def settings(self) -> Settings:
        return self.metadata.settings

    def copy(self, settings: Settings) -> Model:
        """Return an unscored copy with `settings`, whose dictionaries can be modified."""
        metadata = msgspec.structs.replace(self.metadata, settings=settings, scores={}, training={})
        parts = self.vocabularies, self.subwords, self.tables, self.weights
        return Model(deepcopy(metadata), *map(dict, parts))  # type: ignore[arg-type]

    @property
    def has_base(self) -> bool:
        """Whether the model is a base encoder, or was fine-tuned from one."""
        return BASE_PIECES in self.vocabularies

    def set_default_settings(self, **defaults: Any) -> None:
        """Apply `defaults` to the settings that are still None."""
        unset = {name: defaults[name] for name in defaults if getattr(self.settings, name) is None}
        self.metadata.settings = msgspec.structs.replace(self.settings, **unset)

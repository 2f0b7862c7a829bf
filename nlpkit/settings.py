"""Model and training settings. TOML files, `--set` and Python keywords share these names."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import Meta

from nlpkit.errors import NlpkitError, UsageError, create_unknown_name_error
from nlpkit.files import AnyPath

Size = Annotated[int, Meta(ge=1, le=4096)]
Count = Annotated[int, Meta(ge=1, le=1_000_000)]
Fraction = Annotated[float, Meta(ge=0, lt=1)]
Positive = Annotated[float, Meta(gt=0, le=1e30)]
Weight = Annotated[float, Meta(ge=0, le=100)]

# The values that each preset sets for every task. A task's own `presets` add to them.
PRESETS = {"fast": {"epoch_multiplier": 0.5}, "default": {}, "accurate": {"epoch_multiplier": 2.0}}


class CommonSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The settings that every task accepts. None means that the data determines the value."""

    # Encoder
    cell: Literal["lstm", "gru", "rnn"] = "lstm"
    nonlinearity: Literal["tanh", "relu"] = "tanh"  # for cell="rnn"
    layers: Annotated[int, Meta(ge=1, le=16)] = 1
    hidden_size: Size = 96  # per direction
    embedding_size: Size = 96
    skip_connections: bool = False
    dropout: Fraction = 0.3
    init: Literal["xavier", "he", "orthogonal"] = "xavier"

    # Optimization
    epochs: Annotated[int, Meta(ge=0, le=1_000_000)] | None = None  # 0 records a frozen network
    epoch_multiplier: Positive | None = 1.0  # scales the epoch count when `epochs` is None
    batch_size: Count | None = None  # in examples of mean length
    learning_rate: Positive = 8e-3
    schedule: Literal["linear", "cosine", "constant"] = "linear"
    weight_decay: Weight | None = 0.01
    clip_norm: Positive = 1.0  # maximum gradient norm
    precision: Literal["auto", "float32"] = "auto"  # auto: bfloat16 if the CPU supports it
    dev_share: Annotated[float, Meta(gt=0, lt=1)] | None = None  # held out without a dev set
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    max_minutes: Positive | None = None


class Settings(CommonSettings, frozen=True, kw_only=True):
    """All settings. A task accepts those that are keys of its `defaults`."""

    bidirectional: bool = True
    int8: bool = True  # int8 quantization of text LSTMs and decoders at prediction

    # Text features
    tokenizer: Literal["words", "characters"] | None = None
    spelling: bool = True  # character CNN
    extra_affixes: bool = True  # adds the 2-letter prefix and the 1- and 4-letter suffixes
    word_dropout_alpha: Weight | None = 1.0  # drop probability is alpha / (alpha + frequency)
    word_substitution_rate: Fraction | None = None  # of dropped words; keeps the word's shape
    recase_rate: Fraction = 0.0  # of the sentences, copied in lower or upper case
    subwords: Count | None = None  # maximum SentencePiece vocabulary size per side
    vector_size: Size = 128  # wider pretrained vectors are reduced by PCA
    vector_words: Count = 50_000  # pretrained entries kept, in addition to the training words
    split_sentences: bool | None = None

    # Heads and losses
    crf: bool | None = None  # otherwise a softmax per token
    linear_crf_weight: Fraction | None = None  # its share of the ensemble with the network
    lm_loss_weight: Weight | None = 0.0  # auxiliary language-modeling loss
    pooling: Literal["max", "mean", "final"] = "max"
    ngrams: bool = True  # ensemble with a linear model over word and character n-grams
    extra_ngrams: bool = True  # adds character 2-, 4- and 5-grams to the 3-grams
    decoder_size: Size = 256
    reverse_source: bool = False
    label_smoothing: Fraction | None = 0.1
    rdrop_weight: Weight | None = 0.0  # above 0, each batch has two forward passes
    beam: Annotated[int, Meta(ge=1, le=100)] = 5
    beam_margin: Positive | None = None  # prunes a hypothesis this far below the best
    length_penalty: Annotated[float, Meta(ge=0, le=5)] = 1.0  # log-probability / length ** this
    min_score: Annotated[float, Meta(ge=0, le=1)] | None = None  # the default of --min-score
    dev_coverage: Annotated[float, Meta(gt=0, le=1)] | None = None  # tunes min_score on dev
    max_dictionary_pairs: Count | None = None  # one-word pairs beyond it enter only the lexicon
    metric: Literal["bleu", "chrf", "exact", "rouge"] | None = None
    window: Size = 30  # input steps of a forecast
    horizon: Size = 7  # output steps of a forecast
    bptt: Size = 35  # truncation length of backpropagation through time


# An update keeps every other setting, since the weights depend on it.
UPDATABLE_SETTINGS = {
    *("dev_coverage", "recase_rate", "beam_margin"),
    *("dropout", "epochs", "epoch_multiplier", "batch_size", "learning_rate", "schedule"),
    *("weight_decay", "clip_norm", "precision", "dev_share", "seed", "max_minutes"),
    *("word_dropout_alpha", "word_substitution_rate", "lm_loss_weight", "label_smoothing"),
    *("rdrop_weight", "beam", "length_penalty", "metric", "split_sentences", "bptt", "min_score"),
}


def create_defaults(*names: str, **overrides: Any) -> dict[str, Any]:
    """Return the defaults of the common settings and of `names`, updated with `overrides`."""
    settings = Settings()
    accepted_names = (*CommonSettings.__struct_fields__, *names)
    return {name: getattr(settings, name) for name in accepted_names} | overrides


def validate_settings(
    values: Mapping[str, Any], accepted_names: Collection[str], task_name: str
) -> dict[str, Any]:
    """Convert `values` to their declared types ("3" becomes 3), or raise UsageError."""
    types = {field.name: field.type for field in msgspec.structs.fields(Settings)}
    types["epochs"] = Count | None  # only training itself sets 0
    converted = {}
    for name, value in values.items():
        if name not in types:
            raise create_unknown_name_error("setting", name, accepted_names)
        if name not in accepted_names:
            raise UsageError(f"the task {task_name} does not use the setting {name!r}")
        converted[name] = convert_value(name, value, types[name])
    return converted


def convert_value(name: str, value: Any, annotation: Any) -> Any:
    """Convert the value of the setting or option `name` to `annotation`, or raise UsageError."""
    scalar = value.item() if hasattr(value, "item") else value  # NumPy scalars
    if isinstance(scalar, str):
        scalar = re.sub(r"^\.(?=\d)", "0.", scalar)  # msgspec parses 0.3, but not .3
    try:
        return msgspec.convert(scalar, annotation, strict=False)
    except msgspec.ValidationError as error:
        if choices := _get_choices(annotation):
            raise create_unknown_name_error(name, str(value), choices) from None
        raise UsageError(f"{name}={value!r} is invalid. {error}") from None


def read_config(path: AnyPath) -> dict[str, Any]:
    """Return the keys and values of a TOML file."""
    try:
        return msgspec.toml.decode(Path(path).read_text("utf-8-sig"), type=dict[str, Any])
    except OSError as error:
        raise NlpkitError(f"cannot read {path}: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise NlpkitError(f"{path} is not valid TOML: {error}") from None


def _get_choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for argument in get_args(annotation) for choice in _get_choices(argument)]

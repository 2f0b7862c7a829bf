"""The arguments of a pretraining run. Does not import torch."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from nlpkit.corpus.examples import Corpus
from nlpkit.errors import UsageError
from nlpkit.files import AnyPath
from nlpkit.settings import Positive, Settings
from nlpkit.tasks.base import Task

Layer = Annotated[int, Meta(ge=1)] | None
TargetSize = Annotated[int, Meta(ge=0, le=1024)]


class TeacherConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Which hidden states of a teacher are targets. A size of 0 omits that target."""

    name: str  # on the Hugging Face Hub, or a directory
    token_layer: Layer = None  # default: two thirds of the depth
    token_size: TargetSize = 192  # principal components
    token_weight: Positive = 1.0  # in the loss
    sentence_layer: Layer = None  # default: the last of a sentence encoder, or else token_layer
    sentence_size: TargetSize = 256
    sentence_weight: Positive = 1.0  # its share of the sentence vector's squared norm
    probes: dict[str, Positive] = {}  # the weight of each labeled corpus, by name


@dataclass(frozen=True, kw_only=True)
class PretrainingRequest:
    task: Task[Any]
    settings: Settings
    passages: list[str]
    teachers: list[TeacherConfig]
    probe_corpora: Mapping[str, Corpus]
    output: AnyPath
    resume: bool
    credit: dict[str, str]


def parse_teachers(teachers: Sequence[Any], probe_names: Collection[str]) -> list[TeacherConfig]:
    """Convert names, paths and mappings of TeacherConfig's fields, or raise UsageError."""
    fields = [{"name": os.fspath(t)} if isinstance(t, str | os.PathLike) else t for t in teachers]
    try:
        configs = msgspec.convert(fields, list[TeacherConfig])
    except msgspec.ValidationError as error:
        raise UsageError(f"invalid teacher: {error}") from None
    if not any(c.token_size for c in configs) or not any(c.sentence_size for c in configs):
        raise UsageError("pretraining needs teachers with a token_size and a sentence_size above 0")
    used_names = {name for config in configs for name in config.probes}
    if used_names != set(probe_names):
        raise UsageError(
            f"the teachers' probes are {sorted(used_names)}, but `probes` has {sorted(probe_names)}"
        )
    return configs

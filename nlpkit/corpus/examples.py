"""The in-memory corpus that every reader returns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from nlpkit.corpus.schema import RecordSchema

LabelType = Literal["str", "int", "bool"]
# A file and a 1-based line number, or a description such as "example 3" and None.
SourceLocation = tuple[str, int | None]


class RawExample(NamedTuple):
    """The original form of a tagging example: untokenized text with character spans."""

    text: str
    spans: list[tuple[int, int, str]]  # start, end and label, trimmed to token boundaries


@dataclass(frozen=True)
class Corpus:
    """Parallel lists of inputs and targets, whose types `schema` documents."""

    schema: RecordSchema
    name: str  # the path as passed by the user, for messages
    inputs: list[Any]
    targets: list[Any]
    notices: list[str] = field(default_factory=list)  # the detected format; skipped rows
    column: str | None = None  # the target column, if the file has several candidates
    raw_examples: list[RawExample | None] = field(default_factory=list)  # parallel, or empty
    label_type: LabelType = "str"  # of in-memory class labels; targets are "1" or "true" even so
    locations: list[SourceLocation] = field(default_factory=list, compare=False)  # or empty
    languages: tuple[str, str] | None = None  # of the source and target, if the file names them

    def __post_init__(self) -> None:
        if len(self.locations) != len(self.inputs):  # `replace` has changed the examples
            object.__setattr__(self, "locations", [])

    @property
    def is_multi_label(self) -> bool:
        """Whether each target is a sorted tuple of distinct class labels, which may be empty."""
        return bool(self.targets) and isinstance(self.targets[0], tuple)

    def to_multi_label(self) -> Corpus:
        """Return the corpus with each single class label as a tuple of one label."""
        return self if self.is_multi_label else replace(self, targets=list(zip(self.targets)))

    def get_location(self, index: int) -> SourceLocation:
        return self.locations[index] if self.locations else (self.name, None)

    def __len__(self) -> int:
        return len(self.inputs)

    def __add__(self, other: Corpus) -> Corpus:
        return concatenate_corpora([self, other])

    def select(self, indices: Iterable[int]) -> Corpus:
        """Return the examples at `indices`, in that order."""
        indices = list(indices)
        raw_examples = [self.raw_examples[i] for i in indices] if self.raw_examples else []
        return replace(
            self,
            inputs=[self.inputs[i] for i in indices],
            targets=[self.targets[i] for i in indices],
            notices=[],
            raw_examples=raw_examples if any(raw_examples) else [],
            locations=[self.locations[i] for i in indices] if self.locations else [],
        )


def concatenate_corpora(corpora: Sequence[Corpus]) -> Corpus:
    """Return all examples, with the metadata of the first corpus."""
    if any(corpus.is_multi_label for corpus in corpora):
        corpora = [corpus.to_multi_label() for corpus in corpora]
    raw_examples: list[RawExample | None] = []
    if any(corpus.raw_examples for corpus in corpora):
        for corpus in corpora:
            raw_examples += corpus.raw_examples or [None] * len(corpus)
    return replace(
        corpora[0],
        inputs=[value for corpus in corpora for value in corpus.inputs],
        targets=[target for corpus in corpora for target in corpus.targets],
        raw_examples=raw_examples,
        locations=[corpus.get_location(i) for corpus in corpora for i in range(len(corpus))],
    )

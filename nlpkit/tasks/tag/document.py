"""The result of tagging a text."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate, chain, pairwise
from typing import Any

from nlpkit.inference.results import Result, ResultMapping
from nlpkit.text.alignment import align_tags, find_token_offsets, split_at_boundaries
from nlpkit.text.html import LabeledSegments, format_segments_as_html
from nlpkit.text.layout import find_segment_spans
from nlpkit.text.tag_schemes import to_spans

# Words, their tags, and a function that returns each entity's score at its last word's index.
TaggedSequence = tuple[list[str], list[str], Callable[[], list[float]]]


class Token(Result, frozen=True, gc=False):
    text: str
    start: int
    end: int
    tag: str


class Entity(Result, frozen=True, gc=False):
    text: str
    label: str
    start: int
    end: int
    score: float  # the probability of this exact span and label


class Document(ResultMapping):
    """A text with its `words` and their `tags`. Tokens and entities are built lazily."""

    withheld_count = 0  # the number of entities below min_score

    def __init__(
        self, text: str, sequences: list[TaggedSequence], has_spans: bool, is_unsplit: bool
    ) -> None:
        """With `is_unsplit`, the text was tagged as one sequence, and is split on demand."""
        self.text, self._sequences = text, sequences
        self.has_spans, self._is_unsplit = has_spans, is_unsplit
        if len(sequences) == 1:
            self.words, self.tags, _ = sequences[0]
        else:
            self.words = [word for words, _, _ in sequences for word in words]
            self.tags = [tag for _, tags, _ in sequences for tag in tags]

    @property
    def sentence_ends(self) -> list[int]:
        """The index in `words` after each sentence."""
        if not self._is_unsplit or not self.words:
            return list(accumulate(len(words) for words, _, _ in self._sequences))
        ends = {bisect_left(self._offsets, (end,)) for _, end in find_segment_spans(self.text)}
        if self.has_spans:  # an entity is never divided between sentences
            ends -= {index for index, tag in enumerate(self.tags) if tag[0] == "I"}
        return sorted(ends - {0} | {len(self.words)})

    @cached_property
    def tokens(self) -> list[Token]:
        fields = zip(self.words, self._offsets, self.tags, strict=True)
        return [Token(word, start, end, tag) for word, (start, end), tag in fields]

    @cached_property
    def entities(self) -> list[Entity]:
        if not (spans := self._find_entities()):
            return []
        scores = list(chain.from_iterable(get_scores() for _, _, get_scores in self._sequences))
        return [
            Entity(self.text[start:end], label, start, end, round(scores[last_index], 6))
            for start, end, label, last_index in spans
        ]

    def _find_entities(self) -> list[tuple[int, int, str, int]]:
        """Return each entity's offsets, label and last word index. Scores cost more than these."""
        if not (spans := to_spans(self.tags) if self.has_spans else []):
            return []
        offsets = find_token_offsets(self.text, self.words[: spans[-1][1]])
        return [(offsets[a][0], offsets[b - 1][1], label, b - 1) for a, b, label in spans]

    @property
    def sentences(self) -> list[list[Token]]:
        return [self.tokens[start:end] for start, end in pairwise([0, *self.sentence_ends])]

    @cached_property
    def _offsets(self) -> list[tuple[int, int]]:
        return find_token_offsets(self.text, self.words)

    def replace_entities(self, spans: Sequence[tuple[int, int, str, float]]) -> Document:
        """Return a copy whose entities are the sorted `spans`: start, end, label and score.

        A token is split where an entity starts or ends, and sentences that share one are joined.
        """
        labeled = [span[:3] for span in spans]
        offsets = split_at_boundaries(self._offsets, labeled)
        words, tags = [self.text[a:b] for a, b in offsets], align_tags(offsets, labeled)
        scores = [0.0] * len(words)
        for _, end, _, score in reversed(spans):
            if index := bisect_left(offsets, (end,)):
                scores[index - 1] = score
        ends = [bisect_left(offsets, (self._offsets[end - 1][1],)) for end in self.sentence_ends]
        ends = [end for end in ends if end == len(tags) or tags[end][0] != "I"]
        sequences: list[TaggedSequence] = [
            (words[a:b], tags[a:b], scores[a:b].copy) for a, b in pairwise([0, *ends])
        ]
        return Document(self.text, sequences, self.has_spans, is_unsplit=False)

    def get_json_fields(self) -> dict[str, Any]:
        return {"text": self.text, "tokens": self.tokens, "entities": self.entities}

    def get_segments(self) -> LabeledSegments:
        """Split the text into entities, or tagged words, and the unlabeled text between them."""
        if self.has_spans:
            spans = [entity[:3] for entity in self._find_entities()]
        else:
            spans = [(token.start, token.end, token.tag) for token in self.tokens]
        segments: LabeledSegments = []
        offset = 0
        for start, end, label in spans:
            segments += [(self.text[offset:start], None), (self.text[start:end], label)]
            offset = end
        return [*segments, (self.text[offset:], None)]

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle this document's scores, and not the batch that they are computed from."""
        sequences = [
            (words, tags, get_scores().copy) for words, tags, get_scores in self._sequences
        ]
        state = {"withheld_count": self.withheld_count}
        return Document, (self.text, sequences, self.has_spans, self._is_unsplit), state

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Document) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        return f"Document({list(zip(self.words, self.tags, strict=True))!r})"

    def _repr_html_(self) -> str:
        # The classes stop MathJax from typesetting text between dollar signs.
        return (
            '<div class="tex2jax_ignore mathjax_ignore" style="line-height:2;white-space:pre-wrap">'
            f"{format_segments_as_html(self.get_segments())}</div>"
        )

"""Combining a tagger's entities with those of patterns and rules, and replacing them."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import pairwise
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from nlpkit.inference.results import Result, ResultMapping
from nlpkit.tasks.tag.document import Document
from nlpkit.text.alignment import Offsets, find_token_offsets
from nlpkit.text.matching import PhraseMatcher, fold_text, unfold_spans
from nlpkit.text.tokenizer import detokenize_cjk

if TYPE_CHECKING:
    from nlpkit.tasks.tag.rules import EntityRules

_PERSON_LABEL = re.compile(r"per|person|people|(?:\w+_)?name|patient|人名|姓名", re.IGNORECASE)
_NAME_PART = re.compile(r"[^\W\d_]{2,}")
_MAX_NAME_LENGTH = 60  # bounds the partial matches of a phrase, in characters
_MIN_NAME_SCORE = 0.2  # a less likely entity is a fragment, and is not searched for
_MAX_HOMOGRAPH_LENGTH = 4  # "will" and "us" are not mentions of Will and US


class ScoredSpan(NamedTuple):
    start: int
    end: int
    label: str
    score: float


class Placeholder(Result, frozen=True, gc=False):
    label: str
    start: int  # in the redacted text
    end: int
    score: float


class Redaction(ResultMapping):
    """A `text` in which `[LABEL]` replaces each entity. It holds nothing of the replaced text."""

    def __init__(self, text: str, spans: list[ScoredSpan], withheld_count: int) -> None:
        self.entities: list[Placeholder] = []
        self.withheld_count = withheld_count
        parts, offset, length = [], 0, 0
        for start, end, label, score in spans:
            placeholder = f"[{label or 'ENTITY'}]"
            parts += [text[offset:start], placeholder]
            length += start - offset + len(placeholder)
            self.entities.append(Placeholder(label, length - len(placeholder), length, score))
            offset = end
        self.text = "".join([*parts, text[offset:]])

    def get_json_fields(self) -> dict[str, object]:
        return {"text": self.text, "entities": self.entities}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Redaction) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        return f"Redaction({self.text!r})"


def find_matches(text: str, patterns: bool, rules: EntityRules | None) -> list[ScoredSpan]:
    """Return the matches of `rules`, then of the built-in patterns, without outer whitespace."""
    folded = fold_text(text)
    spans = rules.find_spans(text, folded) if rules else []
    if patterns:
        from nlpkit.text.patterns import find_pattern_spans  # would slow every cold start

        spans += unfold_spans(folded, find_pattern_spans(folded.text))
    matches = []
    for start, end, label in spans:
        if value := text[start:end].lstrip():
            first = end - len(value)
            matches.append(ScoredSpan(first, first + len(value.rstrip()), label, 1.0))
    return matches


def find_token_matches(
    document: Document, uses_graphemes: bool, patterns: bool, rules: EntityRules | None
) -> list[ScoredSpan]:
    """Like `find_matches`, for pretokenized input. A match is extended to whole tokens."""
    words, text = document.words, document.text
    if uses_graphemes:  # the tokens had no spaces between them
        text = "".join(words) if all(len(word) == 1 for word in words) else detokenize_cjk(words)
    offsets, matches = find_token_offsets(text, words), []
    for match in find_matches(text, patterns, rules):
        first, stop = _find_token_range(offsets, match)
        start, end = document.tokens[first].start, document.tokens[stop - 1].end
        matches.append(match._replace(start=start, end=end))
    return matches


def redact_text(
    text: str, matches: list[ScoredSpan], predicted: list[ScoredSpan], withheld_count: int
) -> Redaction:
    """Replace `matches`, the model's sorted `predicted` entities, and their other mentions."""
    spans = matches + _join_fragments(text, predicted)
    spans += find_repeated_mentions(text, matches + predicted)
    return Redaction(text, merge_spans(spans), withheld_count)


def _join_fragments(text: str, predicted: list[ScoredSpan]) -> list[ScoredSpan]:
    """Join each unlikely entity to an adjacent one, of which it is probably a part."""
    joined = predicted[:1]
    for previous, span in pairwise(predicted):
        is_adjacent = text[previous.end : span.start] in ("", " ")
        if is_adjacent and min(joined[-1].score, span.score) < _MIN_NAME_SCORE:
            source = max(joined[-1], span, key=attrgetter("score"))
            joined[-1] = source._replace(start=joined[-1].start, end=span.end)
        else:
            joined.append(span)
    return joined


def find_repeated_mentions(text: str, spans: list[ScoredSpan]) -> Iterator[ScoredSpan]:
    """Yield each occurrence in `text` of the text of `spans`, and of parts of a person's name."""
    sources: dict[str, ScoredSpan] = {}
    for span in sorted(spans, key=attrgetter("score"), reverse=True):
        if span.score >= _MIN_NAME_SCORE and 1 < span.end - span.start <= _MAX_NAME_LENGTH:
            for name in _get_name_variants(text[span.start : span.end], span.label):
                sources.setdefault(name, span)
    matcher, folded = PhraseMatcher(zip(sources, sources, strict=True)), fold_text(text)
    for start, end, name in unfold_spans(folded, matcher.find_spans(folded.text)):
        mention = text[start:end]
        if mention in sources or not mention.islower() or len(mention) > _MAX_HOMOGRAPH_LENGTH:
            yield sources[name]._replace(start=start, end=end)


def merge_spans(spans: list[ScoredSpan]) -> list[ScoredSpan]:
    """Replace overlapping spans with their union, labeled as the longest and then the first."""
    merged: list[ScoredSpan] = []
    best_rank = (0, 0)
    for index, span in sorted(enumerate(spans), key=lambda item: item[1].start):
        rank = span.end - span.start, -index
        if not merged or span.start >= merged[-1].end:
            merged.append(span)
            best_rank = rank
            continue
        union = merged[-1]
        source = span if rank > best_rank else union
        merged[-1] = source._replace(start=union.start, end=max(union.end, span.end))
        best_rank = max(rank, best_rank)
    return merged


def _get_name_variants(name: str, label: str) -> list[str]:
    """Return `name` and, for a person, its usable parts: Jensen, or 小明 of 王小明."""
    if not _PERSON_LABEL.fullmatch(label):
        return [name]
    parts = [part for part in _NAME_PART.findall(name) if name.islower() or not part.islower()]
    return [name, *parts, *[name[1:]] * (len(name) == 3 and min(name) >= "\u3400")]


def _find_token_range(offsets: list[Offsets], span: ScoredSpan) -> tuple[int, int]:
    first = bisect_right(offsets, span.start, key=lambda token: token[1])
    return first, bisect_left(offsets, span.end, key=lambda token: token[0])

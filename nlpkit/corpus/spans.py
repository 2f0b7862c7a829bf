"""Conversion of character spans, as annotation tools export them, to tokens and IOB2 tags."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import accumulate, pairwise
from numbers import Real
from typing import Any, NamedTuple

from nlpkit.corpus.builder import CorpusBuilder, Location, format_count, is_missing
from nlpkit.corpus.examples import RawExample
from nlpkit.corpus.lines import format_value
from nlpkit.errors import NlpkitError
from nlpkit.text.alignment import Offsets, align_tags, split_at_boundaries
from nlpkit.text.tag_schemes import Span
from nlpkit.text.tokenizer import find_word_spans

SPAN_KEYS = ("entities", "spans", "ents", "annotations", "labels", "label")
_FIELD_ALIASES = (
    ("start", "start_offset", "start_char", "begin"),
    ("end", "end_offset", "end_char"),
    ("label", "labels", "type", "tag", "entity", "entity_group"),
)


class _OffsetUnit(NamedTuple):
    description: str
    affected_pattern: str  # the characters whose width is not 1
    get_width: Callable[[str], int]

    def get_offsets(self, text: str) -> list[int]:
        """Return the offset of each character of `text`, and of its end."""
        return list(accumulate(map(self.get_width, text), initial=0))


_OFFSET_UNITS = {  # by the value of --offsets
    "lf": _OffsetUnit("a CRLF line break as one character", "\r", lambda c: int(c != "\r")),
    "crlf": _OffsetUnit("an LF line break as two characters", "\n", lambda c: 1 + (c == "\n")),
    "utf-16": _OffsetUnit("UTF-16 code units", "[^\0-\uffff]", lambda c: 1 + (c > "\uffff")),
    "utf-16-lf": _OffsetUnit(
        "UTF-16 code units with CRLF as one", "\r", lambda c: (c != "\r") + (c > "\uffff")
    ),
    "utf-8": _OffsetUnit("UTF-8 bytes", "[^\0-\x7f]", lambda c: len(c.encode())),
}
_OFFSET_HINT = "Count Unicode code points from 0, with an exclusive end, or set --offsets."
_Entry = tuple[int, int, str, str | None]  # a span as written, and its text if that is included


def _are_whole(numbers: list[Any]) -> bool:
    return all(number % 1 == 0 for number in numbers)  # pandas may have stored 4 as 4.0


class SpanConverter:
    """Converts the examples of one file, and detects offsets in a unit other than code points.

    A span that splits a token can fit another unit by chance, so all examples vote on the unit.
    """

    def __init__(self, builder: CorpusBuilder) -> None:
        self._builder, self._split_token_count = builder, 0
        self._votes: Counter[str] = Counter()  # examples that only the unit fits, minus misfits
        self._conversion_counts: Counter[str] = Counter()
        self._first_errors: dict[str, NlpkitError] = {}

    def convert_spans(
        self, text: str, entries: list[Any], location: Location
    ) -> tuple[list[str], list[str], RawExample]:
        """Return the tokens, their IOB2 tags, and the text with its spans trimmed to tokens."""
        parsed_entries = [self._parse_entry(entry, location) for entry in entries]
        spans = self._resolve_offsets(text, parsed_entries, location)
        words = find_word_spans(text)
        is_verified = all(entry[3] is not None for entry in parsed_entries)
        if not is_verified and self._builder.options.offsets is None:
            self._vote_on_unit(text, spans, words, location)
        for left, right in pairwise(spans):
            if right[0] < left[1]:
                texts = " and ".join(format_value(text[a:b]) for a, b, _ in (left, right))
                raise self._builder.create_error(location, f"the spans {texts} overlap. Keep one.")
        offsets = split_at_boundaries(words, spans)
        self._split_token_count += len(set(words) - set(offsets))
        starts, trimmed_spans = [start for start, _ in offsets], []
        for start, end, label in spans:
            if not (covered := offsets[bisect_left(starts, start) : bisect_left(starts, end)]):
                raise self._create_error(location, start, end, "contains no token")
            trimmed_spans.append((covered[0][0], covered[-1][1], label))
        tokens = [text[start:end] for start, end in offsets]
        return tokens, align_tags(offsets, spans), RawExample(text, trimmed_spans)

    def finalize(self) -> None:
        """Raise if another unit fits more examples than not. Otherwise report split tokens."""
        self._votes["inclusive"] -= 1  # one short span may be a stem, as in "Oslo|s"
        for unit, vote_count in self._votes.most_common(1):
            if vote_count > 0:
                raise self._first_errors[unit]
        for unit, count in self._conversion_counts.items():
            description = _OFFSET_UNITS[unit].description
            self._builder.notices.append(
                f"offsets of {format_count(count, 'text')} count {description}"
            )
        if count := self._split_token_count:
            self._builder.notices.append(f"{format_count(count, 'token')} split at a span boundary")

    def _create_error(self, location: Location, start: int, end: int, cause: str) -> NlpkitError:
        message = f"the span {start} to {end} {cause}. {_OFFSET_HINT}"
        return self._builder.create_error(location, message)

    def _parse_entry(self, entry: Any, location: Location) -> _Entry:
        values, text = entry, None
        if isinstance(entry, Mapping):
            values = [next((entry[k] for k in keys if k in entry), None) for keys in _FIELD_ALIASES]
            text = entry.get("text")
        match values:
            case [Real(), Real(), [label] | label] if _are_whole(values[:2]) and not is_missing(
                label
            ):
                label = self._builder.parse_label(location, label)
                return (
                    int(values[0]),
                    int(values[1]),
                    label,
                    text if isinstance(text, str) else None,
                )
        message = f"{format_value(entry)} is not a span. Write [start, end, label]."
        raise self._builder.create_error(location, message)

    def _resolve_offsets(self, text: str, entries: list[_Entry], location: Location) -> list[Span]:
        """Return sorted spans in code points. The entries' own texts may prove another unit."""
        convention = self._builder.options.offsets
        try:
            return self._convert_entries(text, entries, convention, location)
        except NlpkitError:
            if convention is None and all(entry[3] is not None for entry in entries):
                for unit in _OFFSET_UNITS:
                    with suppress(NlpkitError):
                        spans = self._convert_entries(text, entries, unit, location)
                        self._conversion_counts[unit] += 1
                        return spans
            raise

    def _convert_entries(
        self, text: str, entries: list[_Entry], convention: str | None, location: Location
    ) -> list[Span]:
        spans, indices = set(), None
        if entries and convention in _OFFSET_UNITS:
            indices = {x: i for i, x in enumerate(_OFFSET_UNITS[convention].get_offsets(text))}
        for first, last, label, expected_text in entries:
            start, end = first, last + (convention == "inclusive")
            if indices:
                start, end = indices.get(start, -1), indices.get(end, -1)
            if not 0 <= start < end <= len(text):
                cause = f"is invalid for {len(text)} characters"
                raise self._create_error(location, first, last, cause)
            if expected_text is not None and expected_text.strip() != text[start:end].strip():
                cause = f"is {format_value(text[start:end])}, not {format_value(expected_text)}"
                raise self._create_error(location, first, last, cause)
            spans.add((start, end, label))
        return sorted(spans)

    def _vote_on_unit(
        self, text: str, spans: list[Span], words: list[Offsets], location: Location
    ) -> None:
        starts, ends = {start for start, _ in words}, {end for _, end in words}
        misaligned = [span for span in spans if span[0] not in starts or span[1] not in ends]
        boundaries = {"inclusive": (starts, {end - 1 for end in ends})}
        for name, unit in _OFFSET_UNITS.items():
            if re.search(unit.affected_pattern, text[: spans[-1][1]]):
                offsets = unit.get_offsets(text)
                boundaries[name] = {offsets[i] for i in starts}, {offsets[i] for i in ends}
        for name, (unit_starts, unit_ends) in boundaries.items():
            if not all(start in unit_starts and end in unit_ends for start, end, _ in spans):
                self._votes[name] -= 1
            # In Chinese every unit fits the tokens, so only the tool indicates the unit.
            elif misaligned or name == self._builder.likely_offset_unit:
                start, end, _ = misaligned[0] if misaligned else spans[-1]
                cause = "its end seems to be inclusive"
                if name in _OFFSET_UNITS:
                    cause = f"its offsets seem to count {_OFFSET_UNITS[name].description}"
                error = self._builder.create_error(
                    location,
                    f"the span {start} to {end} is {format_value(text[start:end])}: {cause}. "
                    f"Set --offsets {name}, or --offsets code-points if the span is correct.",
                )
                if text[start] in "\r\n":  # no annotator starts a span at a line break
                    raise error
                self._votes[name] += len(misaligned) if name == "inclusive" else 1
                self._first_errors.setdefault(name, error)

"""Tag schemes: scheme detection, and conversion between tags and spans."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

Span = tuple[int, int, str]  # first token, one past the last, label ("" when tags are untyped)

# Every scheme's prefixes, mapped to the equivalent BIOES prefix.
_BIOES_PREFIXES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}
_OUTSIDE = ("O", "")


def _parse_tag(tag: str) -> tuple[str, str]:
    """Return the BIOES prefix and the label of `tag`."""
    if tag[:1] in _BIOES_PREFIXES and tag[1:2] in ("", "-"):
        return _BIOES_PREFIXES[tag[0]], tag[2:]
    return _OUTSIDE


def _continues_span(previous: tuple[str, str], current: tuple[str, str]) -> bool:
    return previous[0] in "BI" and current[0] in "IE" and previous[1] == current[1]


def detect_scheme(tag_sequences: Iterable[Sequence[str]]) -> str | None:
    """Return IOB1, IOB2, BIOES, BILOU or BMES, or None for non-span tags such as parts of speech.

    Data that is all O counts as IOB2.
    """
    sequences = list(tag_sequences)
    tag_set = {tag for tags in sequences for tag in tags}
    span_tags = tag_set - {"O"}
    if not tag_set or any(_parse_tag(tag) == _OUTSIDE for tag in span_tags):
        return None
    prefixes = {tag[0] for tag in span_tags}
    if prefixes & {"L", "U"}:
        scheme = "BILOU"
    elif "M" in prefixes or (prefixes & {"E", "S"} and "I" not in prefixes and "O" not in tag_set):
        scheme = "BMES"
    elif prefixes & {"E", "S"}:
        scheme = "BIOES"
    else:
        # The two differ on a span that follows no span of its label: the majority decides.
        iob1, iob2 = (
            sum(count_invalid_spans(t, name) for t in sequences) for name in ("IOB1", "IOB2")
        )
        scheme = "IOB1" if iob1 < iob2 else "IOB2"
    if span_tags and all(len(tag) == 1 for tag in span_tags):
        # Single letters may be non-span tags (sizes S, M, L), so they must also form valid spans.
        invalid_count = sum(count_invalid_spans(tags, scheme) for tags in sequences)
        span_count = sum(len(to_spans(tags)) for tags in sequences)
        has_span_prefixes = "B" in span_tags or tag_set in ({"I", "O"}, {"S", "O"})
        if not has_span_prefixes or invalid_count > span_count / 10:
            return None
    return scheme


def to_spans(tags: Sequence[str]) -> list[Span]:
    """Decode tags of any scheme to spans. As in conlleval, an I- outside a span starts one."""
    spans: list[Span] = []
    previous = _OUTSIDE
    for index, tag in enumerate(tags):
        if tag == "O":
            previous = _OUTSIDE
            continue
        current = _parse_tag(tag)
        if _continues_span(previous, current):
            spans[-1] = (spans[-1][0], index + 1, current[1])
        elif current != _OUTSIDE:
            spans.append((index, index + 1, current[1]))
        previous = current
    return spans


def _encode_spans(spans: Iterable[Span], length: int, last: str, single: str) -> list[str]:
    tags = ["O"] * length
    for start, end, label in spans:
        suffix = f"-{label}" if label else ""
        prefixes = single if end - start == 1 else "B" + "I" * (end - start - 2) + last
        tags[start:end] = [prefix + suffix for prefix in prefixes]
    return tags


def spans_to_iob2(spans: Iterable[Span], length: int) -> list[str]:
    """Encode non-overlapping `spans` as IOB2 tags for `length` tokens."""
    return _encode_spans(spans, length, last="I", single="B")


def to_iob2(tags: Sequence[str]) -> list[str]:
    """Convert span tags of any scheme to IOB2."""
    return spans_to_iob2(to_spans(tags), len(tags))


def to_bioes(tags: Sequence[str]) -> list[str]:
    """Convert span tags of any scheme to BIOES."""
    return _encode_spans(to_spans(tags), len(tags), last="E", single="S")


def count_invalid_spans(tags: Sequence[str], scheme: str) -> int:
    """Count the spans in `tags` whose first or last tag is invalid in `scheme`."""
    spans = to_spans(tags)
    if scheme == "IOB2":
        return sum(tags[start][0] != "B" for start, _, _ in spans)
    if scheme == "IOB1":  # B- only separates adjacent spans with the same label
        return sum(
            tags[start][0] == "B" and (last_end, last_label) != (start, label)
            for (_, last_end, last_label), (start, _, label) in pairwise([(-1, -1, ""), *spans])
        )
    return sum(
        _BIOES_PREFIXES[tags[start][0]] not in "BS" or _BIOES_PREFIXES[tags[end - 1][0]] not in "ES"
        for start, end, _ in spans
    )

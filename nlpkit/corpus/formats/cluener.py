"""CLUENER: {"text": ..., "label": {type: {mention: [[start, inclusive end]]}}}."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import msgspec

from nlpkit.corpus.annotations import parse_item
from nlpkit.corpus.builder import CorpusBuilder, Items


class _Example(msgspec.Struct):
    text: str
    label: dict[str, dict[str, list[tuple[int, int]]]]


def is_export(item: object, builder: CorpusBuilder) -> bool:
    if builder.fields[-1].name != "tags" or not isinstance(item, Mapping):
        return False
    return isinstance(label := item.get("label"), Mapping) and "entities" not in label


def convert_items(items: Items, builder: CorpusBuilder) -> Items:
    builder.notices.append("CLUENER")
    for location, item in items:
        example = parse_item(item, _Example, location, builder)
        spans = get_spans(example.label)
        offsets = sorted((span["start"], span["end"]) for span in spans)
        if any(right[0] < left[1] for left, right in pairwise(offsets)):
            builder.skip_row(location, "nested entities")  # valid in this format, but not in IOB2
        else:
            yield location, (example.text, spans)


def get_spans(entities: Mapping[str, Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Return the spans of an example's "label", with exclusive ends."""
    return [
        {"start": start, "end": end + 1, "label": label, "text": mention}
        for label, mentions in entities.items()
        for mention, offsets in mentions.items()
        for start, end in offsets
    ]

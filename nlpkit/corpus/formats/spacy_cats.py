"""spaCy's text categories: {"text": ..., "cats": {label: 1 or 0}}, or (text, {"cats": ...})."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from nlpkit.corpus.builder import CorpusBuilder, Items
from nlpkit.corpus.lines import format_value


def is_export(item: object, builder: CorpusBuilder) -> bool:
    return builder.fields[-1].name == "label" and _unpack_item(item, builder) is not None


def convert_items(items: Items, builder: CorpusBuilder) -> Items:
    builder.notices.append("spaCy categories")
    builder.declares_label_sets = False
    for location, item in items:
        if (pair := _unpack_item(item, builder)) is None:
            yield location, item
            continue
        text, scores = pair
        for label, score in scores.items():
            if not isinstance(score, Real) or score not in (0, 1):
                cause = f'"cats" gives {format_value(label)} the score {format_value(score)}'
                raise builder.create_error(location, f"{cause}. Write 1 if it applies, or else 0.")
        labels = [label for label, score in scores.items() if score]
        if scores and not labels:  # exclusive categories always have one score of 1
            builder.declares_label_sets = True
        yield location, (text, labels if scores else None)


def _unpack_item(item: Any, builder: CorpusBuilder) -> tuple[Any, Mapping[Any, Any]] | None:
    text_field, label_field = builder.fields
    match item:
        case [text, {"cats": Mapping() as scores}]:
            return text, scores
        case {"cats": Mapping() as scores} if (key := text_field.column or "text") in item:
            default_column = "label" if "label" in item else "cats"
            if (label_field.column or default_column) == "cats":
                return item[key], scores
    return None

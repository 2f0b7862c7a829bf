"""doccano's exports. Spans that were marked in the browser count UTF-16 code units."""

import re
from collections.abc import Mapping

from nlpkit.corpus.builder import CorpusBuilder, Items

COLUMNS = ("id", "text", "label", "Comments")
_LABEL_SEPARATOR = re.compile(r"(?<=\S)#(?=[^#\s])")  # in CSV: billing#delivery, or C##Java


def is_export(item: object, builder: CorpusBuilder) -> bool:
    if not isinstance(item, Mapping) or "id" not in item:
        return False
    if "text" in item:
        return "Comments" in item and not item.keys().isdisjoint(("label", "entities"))
    return "label" in item and isinstance(item.get("data"), str) and len(item) == 3


def convert_items(items: Items, builder: CorpusBuilder) -> Items:
    text_field, target_field = builder.fields
    builder.likely_offset_unit = "utf-16"
    for location, item in items:
        if not is_export(item, builder):
            yield location, item
            continue
        record = dict(item)
        if text_field.column is None and target_field.column is None:
            record.pop("Comments", None)
            if "text" not in record:  # older versions name the text "data"
                record["text"] = record.pop("data")
        match target_field.name, record.get("label"):
            case "target", list(texts):
                yield from ((location, record | {"label": text}) for text in texts or [None])
            case "label", str(cell) if builder.options.multi_label is not False:
                labels = _LABEL_SEPARATOR.split(cell)
                yield location, record | {"label": labels if len(labels) > 1 else cell}
            case _:
                yield location, record

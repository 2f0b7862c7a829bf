"""Multi-label targets: labels in a collection or in one cell."""

import ast
import json
import re
from collections.abc import Set
from contextlib import suppress
from typing import Any

from nlpkit.corpus.builder import CorpusBuilder, Location, is_missing
from nlpkit.corpus.lines import format_value

_SEPARATOR = re.compile("[,;|，；｜、]")
# A list as pandas, polars or `convert` writes it to a cell. It is flat, so literal_eval is safe.
_LIST_ITEM = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|\d{1,18})"""
_LIST_LITERAL = re.compile(rf"\[\s*+(?:{_LIST_ITEM}\s*+(?:,\s*+{_LIST_ITEM}\s*+)*+)?\]")


def is_collection(label: object) -> bool:
    if isinstance(label, str):  # the common case, without the slow test for an abstract class
        return False
    return isinstance(label, list | tuple | Set) or getattr(label, "ndim", None) == 1


def parse_label_cell(cell: str, multi_label: bool | None) -> str | list[Any]:
    """Return the labels in `cell` as a list, or `cell` itself if it is one label."""
    text = cell.strip()
    if text.startswith('{"choices":'):  # Label Studio's, in a table without its other columns
        text = text.removeprefix('{"choices":').removesuffix("}").strip()
    if multi_label is not False and _LIST_LITERAL.fullmatch(text):
        with suppress(SyntaxError, ValueError):
            is_json = "'" not in text[:3] and "\\u" in text  # JSON escapes surrogate pairs
            labels: list[Any] = json.loads(text) if is_json else ast.literal_eval(text)
            if multi_label or all(isinstance(label, str) for label in labels):  # not [0, 10]
                return labels
    return split_labels(cell) if multi_label else cell


def split_labels(cell: str) -> list[str]:
    return [label.strip() for label in _SEPARATOR.split(cell) if not is_missing(label)]


def validate_single_labels(locations: dict[str, Location], builder: CorpusBuilder) -> None:
    """Reject a label that consists of other labels. `locations` has each label's first use."""
    for label, location in locations.items():
        if len(parts := split_labels(label)) > 1 and all(part in locations for part in parts):
            raise builder.create_error(
                location,
                f"the label {format_value(label)} joins labels that also occur alone. Set "
                "--multi-label to split it, or --no-multi-label to keep it as one class.",
            )


def validate_label_lists(
    label_lists: list[list[str]], location: Location, builder: CorpusBuilder
) -> None:
    """Reject multi-hot vectors, whose elements would be read as the labels 0 and 1."""
    length = len(label_lists[0])
    is_binary = {"0", "1", "false", "true"}.issuperset
    if length > 1 and all(len(labels) == length and is_binary(labels) for labels in label_lists):
        vector = format_value(label_lists[0])
        message = f"{vector} is a multi-hot vector. List the names of the labels that apply."
        raise builder.create_error(location, message)

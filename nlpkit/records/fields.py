"""The names and values of a record's fields, as JSON and as table cells."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

import msgspec

from nlpkit.corpus.cells import NumberCell
from nlpkit.text.escaping import escape_control_characters

Record = dict[str, Any]


def format_label(label: str | int) -> str:
    return str(label).lower() if isinstance(label, bool) else escape_control_characters(label)


def format_number(value: float) -> str:
    return f"{value:.6g}" if abs(value) < 1000 else f"{value:.2f}"


def get_prediction_names(names: Sequence[str], input_names: Iterable[str]) -> list[str]:
    """Return `names`, all prefixed with "predicted_" until none of them is in `input_names`."""
    existing_names, new_names = {name.strip().lower() for name in input_names}, list(names)
    while existing_names.intersection(new_names):
        new_names = [f"predicted_{name}" for name in new_names]
    return new_names


def get_unique_names(header: Sequence[str]) -> list[str]:
    """Return a key for each column. A blank or repeated name gets the column's number."""
    names: dict[str, None] = {}
    reserved_names = set(header)
    for number, name in enumerate(header, 1):
        if not name.strip() or name in names:
            name = name.strip() or "column"
            while (name := f"{name}_{number}") in reserved_names or name in names:
                pass
        names[name] = None
    return list(names)


def get_typed_value(cell: str) -> Any:
    """Return the number, Boolean or date that a workbook's cell holds, or else its text."""
    if isinstance(cell, NumberCell):
        return Decimal(cell)
    return getattr(cell, "value", str.__str__(cell))


def _convert_for_json(value: Any) -> Any:
    if isinstance(value, bool):  # a key of `scores`
        return format_label(value)
    if isinstance(value, str):
        typed_value = get_typed_value(value)
        return typed_value if isinstance(typed_value, Decimal | bool) else str.__str__(value)
    return value.get_json_fields()


# JSON numbers are read as Decimal, so that they are written back with every digit.
JSON_ENCODER = msgspec.json.Encoder(enc_hook=_convert_for_json, decimal_format="number")


def format_cell(value: Any, name: str) -> str:
    """Return the text of the field `name` in a table. Lists and objects are JSON."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    # A corpus's label sets are tuples. They are joined as --multi-label reads them.
    if isinstance(value, tuple) or (isinstance(value, list) and name.endswith("labels")):
        labels = [format_cell(label, "") for label in value]
        if all(label and set(",;|").isdisjoint(label) for label in labels):
            return "|".join(labels)
    return JSON_ENCODER.encode(value).decode()

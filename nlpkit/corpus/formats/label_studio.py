"""Label Studio's exports: JSON, with nested annotations, and the flat JSON-MIN, CSV and TSV."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec

from nlpkit.corpus.annotations import merge_annotations, parse_item
from nlpkit.corpus.builder import CorpusBuilder, Items, Location, Record, is_missing
from nlpkit.corpus.columns import TEXT, resolve_columns
from nlpkit.corpus.lines import format_value

METADATA_KEYS = frozenset(
    ["id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement"]
)
_RESULT_TYPES = {  # by the name of the target field
    "tags": ("labels",),
    "label": ("choices", "taxonomy", "rating"),
    "value": ("choices", "rating", "number"),
    "target": ("textarea",),
}


class _Result(msgspec.Struct):
    type: str = ""
    from_name: str = "label"  # the control, such as <Choices name="sentiment">
    to_name: str = ""
    value: dict[str, Any] = {}


class _Annotation(msgspec.Struct):
    result: list[_Result] = []
    was_cancelled: bool | None = None
    skipped: bool | None = None  # was_cancelled, before version 1.0
    ground_truth: bool | None = None


class _Task(msgspec.Struct):
    data: dict[str, Any]
    annotations: list[_Annotation] = []
    completions: list[_Annotation] = []  # annotations, before version 1.0


class _Row(NamedTuple):
    """One annotation of a task."""

    location: Location
    task_id: object
    data: Mapping[str, Any]
    outputs: Mapping[str, Any]  # by control name


def is_export(item: object, builder: CorpusBuilder) -> bool:
    if not isinstance(item, Mapping) or builder.fields[-1].name not in _RESULT_TYPES:
        return False
    if "annotations" in item or "completions" in item:
        return isinstance(item.get("data"), Mapping)
    return "annotation_id" in item and "annotator" in item


def convert_items(items: Items, builder: CorpusBuilder) -> Items:
    builder.declares_label_sets = False
    rows: list[_Row] = []
    object_names: set[str] = set()
    for location, item in items:
        if isinstance(item, Mapping) and not isinstance(item.get("data"), Mapping):
            rows += _parse_flat_row(item, location, builder)
        else:
            rows += _parse_task(item, location, object_names, builder)
    if not rows:
        return
    text_key, control = _select_keys(rows, object_names, builder)
    names = f"{format_value(text_key)} and {format_value(control)}"
    builder.notices.append(f"Label Studio export, columns {names}")
    groups: dict[str, list[Record]] = defaultdict(list)
    for location, task_id, data, outputs in rows:
        text, targets = data.get(text_key), list(_iter_values(_decode_cell(outputs.get(control))))
        if builder.fields[1].name == "target":  # every translation is a valid reference
            yield from ((location, (text, target)) for target in targets or [None])
        else:
            groups[repr((task_id, text))].append((location, text, targets))
    yield from merge_annotations(groups.values(), builder)


def _parse_flat_row(item: Any, location: Location, builder: CorpusBuilder) -> Iterator[_Row]:
    if is_missing(item.get("annotation_id")):
        builder.skip_row(location, "not annotated")
        return
    data = {str(key): value for key, value in item.items() if key not in METADATA_KEYS}
    is_tagging = builder.fields[1].name == "tags"
    outputs = {key: value for key, value in data.items() if _has_spans(value) == is_tagging}
    yield _Row(location, item.get("id", location), data, outputs)


def _parse_task(
    item: Any, location: Location, object_names: set[str], builder: CorpusBuilder
) -> Iterator[_Row]:
    """Yield a row per submitted annotation, and add the annotated objects to `object_names`."""
    task, field_name = parse_item(item, _Task, location, builder), builder.fields[1].name
    annotations = task.annotations or task.completions
    submitted = [x for x in annotations if not x.was_cancelled and not x.skipped]
    if not submitted:
        builder.skip_row(location, "annotation cancelled" if annotations else "not annotated")
    for annotation in [x for x in submitted if x.ground_truth] or submitted:
        outputs = defaultdict(list)
        for result in annotation.result:
            is_per_region = "start" in result.value and field_name != "tags"
            if result.type in _RESULT_TYPES[field_name] and not is_per_region:
                outputs[result.from_name].append(result.value)
                object_names.add(result.to_name)
        yield _Row(location, location, task.data, outputs)


def _select_keys(
    rows: list[_Row], object_names: set[str], builder: CorpusBuilder
) -> tuple[str, str]:
    """Return the key of the text in `data`, and the name of the control in `outputs`."""
    (text_field, target_field), location = builder.fields, builder.format_location(rows[0].location)
    if text_field.name == "tokens":
        text_field = replace(text_field, name="text", aliases=TEXT.aliases)
    keys = list({key: None for row in rows for key in row.data})
    controls = list({key: None for row in rows for key in row.outputs})
    if not controls:
        types = " or ".join(_RESULT_TYPES[target_field.name])
        raise builder.create_error(location, f"no result has the type {types}. Check the task.")
    if not object_names and target_field.name != "tags":  # a flat row does not mark its controls
        text_index, control_index = resolve_columns([text_field, target_field], controls, location)
        return controls[text_index], controls[control_index]
    control = controls[resolve_columns([target_field], controls, location)[0]]
    if not object_names:
        keys = [key for key in keys if key not in controls]
    elif text_field.column is None:
        keys = [key for key in keys if key in object_names] or keys
    return keys[resolve_columns([text_field], keys, location)[0]], control


def _decode_cell(value: Any) -> Any:
    """A table stores every result as JSON, except a single choice or text."""
    if isinstance(value, str) and value.startswith(("[{", '{"', '["', "[]")):
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(value)
    return value


def _has_spans(value: Any) -> bool:
    match _decode_cell(value):
        case [{"start": _, "labels": _}, *_]:
            return True
    return False


def _iter_values(output: Any) -> Iterator[Any]:
    """Yield the spans, labels, numbers or texts of one control."""
    for value in output if isinstance(output, list) else [output]:
        match value:
            case {"start": _, "text": str(text)} if "\\n" in text:  # its line breaks are escaped
                yield {**value, "text": None}
            case {"choices": list(values)} | {"text": list(values)}:
                yield from values
            case {"taxonomy": list(paths)} if all(isinstance(path, list) for path in paths):
                yield from ("/".join(map(str, path)) for path in paths)
            case {"rating": number} | {"number": number}:
                yield number
            case _ if not is_missing(value):
                yield value

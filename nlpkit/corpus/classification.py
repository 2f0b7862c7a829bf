"""Texts or feature sequences with a class label or a numeric target."""

import math
from collections.abc import Iterator, Sequence
from itertools import filterfalse
from typing import Any

from nlpkit.corpus.builder import CorpusBuilder, Location, Record, Source, format_count, is_missing
from nlpkit.corpus.cells import is_total_name, parse_numbers
from nlpkit.corpus.examples import LabelType
from nlpkit.corpus.formats.registry import LABELED_READERS, read_source
from nlpkit.corpus.label_sets import (
    is_collection,
    parse_label_cell,
    validate_label_lists,
    validate_single_labels,
)
from nlpkit.corpus.lines import InputFile, format_value
from nlpkit.corpus.records import parse_records


def collect_labels(source: Source, builder: CorpusBuilder) -> None:
    """Add examples with one label each, or with a tuple of labels if the data is multi-label."""
    multi_label, is_file = builder.options.multi_label, isinstance(source, InputFile)
    label_types: set[LabelType] = set()
    first_locations: dict[str, Location] = {}
    records: list[tuple[Location, Any, list[str]]] = []
    has_collections, builder.declares_label_sets = False, not is_file
    for location, value, target in _iter_records(source, builder):
        if isinstance(target, str):
            target = parse_label_cell(target, multi_label)
        if is_collection(target):
            has_collections = True
        elif is_missing(target):
            builder.skip_row(location, "empty label")
            continue
        else:
            target = [target]
        labels = []
        for item in filterfalse(is_missing, target):
            label_types.add("str" if is_file else _get_label_type(item))
            labels.append(label := builder.parse_label(location, item))
            if label not in first_locations:
                first_locations[label] = location
                builder.validate_spelling(location, label)
        records.append((location, value, labels))
    if len(label_types) == 1:
        (builder.label_type,) = label_types
    if multi_label is None:
        # Annotation tools export even the label of a single-label task as a list.
        is_declared = has_collections and builder.declares_label_sets
        multi_label = is_declared or any(len(labels) > 1 for _, _, labels in records)
        if not has_collections:
            validate_single_labels(first_locations, builder)
    if multi_label and records:
        _add_label_sets(records, builder)
        return
    for location, value, labels in records:
        if (label := _get_single_target(labels, location, builder)) is not None:
            builder.add_example(location, value, label)


def _add_label_sets(records: list[Record], builder: CorpusBuilder) -> None:
    validate_label_lists([labels for _, _, labels in records], records[0][0], builder)
    for location, value, labels in records:
        builder.add_example(location, value, tuple(sorted(set(labels))))
    builder.notices.append("multi-label")
    if count := builder.targets.count(()):
        builder.notices.append(f"{format_count(count, 'example')} with no label")


def _get_single_target(targets: Sequence[Any], location: Location, builder: CorpusBuilder) -> Any:
    """Return the only element of `targets`, or count the row as skipped and return None."""
    if len(targets) > 1:
        message = f"several labels, {format_value(targets)}. Keep one per example."
        raise builder.create_error(location, message)
    if not targets or is_missing(targets[0]):
        builder.skip_row(location, "empty label")
        return None
    return targets[0]


def collect_values(source: Source, builder: CorpusBuilder) -> None:
    locations = []
    for location, value, target in _iter_records(source, builder):
        targets = target if isinstance(target, list | tuple) else [target]
        if (target := _get_single_target(targets, location, builder)) is not None:
            builder.add_example(location, value, target)
            locations.append(builder.format_location(location))
    decimal, implied_mark = builder.options.decimal, builder.implied_decimal_mark
    targets = builder.targets = parse_numbers(builder.targets, locations, decimal, implied_mark)
    is_total = len(targets) > 2 and is_total_name(builder.inputs[-1])
    if is_total and math.isclose(sum(targets[:-1]), targets[-1]):
        cause = f"the row {format_value(builder.inputs[-1])} is the sum of the rows above it"
        hint = "Remove it, or move it up if it is an example."
        raise builder.create_error(locations[-1], f"{cause}. {hint}")


def _iter_records(source: Source, builder: CorpusBuilder) -> Iterator[Record]:
    """Yield the records that have an input, validated. The first input determines the type."""
    has_sequences, feature_count = None, None
    for location, value, target in read_source(source, builder, LABELED_READERS, parse_records):
        if is_missing(value):
            builder.skip_row(location, "empty text")
            continue
        if has_sequences is None:
            has_sequences = isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0
        if has_sequences:
            from nlpkit.corpus.sequences import parse_sequence

            frames = parse_sequence(value, builder.format_location(location), feature_count)
            feature_count = frames.shape[1]
            yield location, frames, target
        else:
            yield location, builder.parse_text(location, value, "text"), target


def _get_label_type(label: Any) -> LabelType:
    if getattr(label, "ndim", None) == 0:  # a NumPy or torch scalar
        label = label.item()
    if isinstance(label, bool):
        return "bool"
    # pandas stores an integer column as floats once it has a missing value.
    is_whole_float = isinstance(label, float) and label.is_integer() and abs(label) < 2**53
    return "int" if isinstance(label, int) or is_whole_float else "str"

"""Prodigy's `db-out` export, in which each task has the answer accept, reject or ignore."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from nlpkit.corpus.annotations import merge_annotations, parse_item
from nlpkit.corpus.builder import CorpusBuilder, Items, Location, Record
from nlpkit.corpus.lines import format_value, format_values

_SKIP_REASONS = {"reject": "answer 'reject'", "ignore": "answer 'ignore'"}
_TASK_KEYS = frozenset(["_input_hash", "_task_hash", "spans", "accept", "label", "tokens", "cats"])


class _Task(msgspec.Struct):
    answer: Literal["accept", "reject", "ignore"] = "accept"  # the default of `db-in`
    text: str | None = None
    label: str | int | None = None  # the question of a binary task
    accept: list[str | int] | None = None  # the selected options of a choice task
    spans: list[dict[str, Any]] | None = None  # absent if the text has no entities
    config: dict[str, Any] = {}
    view_id: str | None = msgspec.field(default=None, name="_view_id")


def is_export(item: object, builder: CorpusBuilder) -> bool:
    if not isinstance(item, Mapping) or not isinstance(answer := item.get("answer"), str):
        return False
    return answer in ("accept", "reject", "ignore") and not _TASK_KEYS.isdisjoint(item)


def convert_items(items: Items, builder: CorpusBuilder) -> Items:
    builder.notices.append("Prodigy export")
    builder.declares_label_sets = False
    text_field, target_field = builder.fields
    is_tagging = target_field.name == "tags" and target_field.column in (None, "spans")
    is_labeling = target_field.name == "label"
    groups: dict[str | None, list[Record]] = defaultdict(list)
    questions: list[tuple[Location, _Task]] = []
    for location, item in items:
        task = parse_item(item, _Task, location, builder)
        if text_field.column is not None:
            task.text = parse_item(item.get(text_field.column), str, location, builder)
        is_choice = task.accept is not None and target_field.column in (None, "accept")
        is_binary = task.label is not None and target_field.column in (None, "label", "answer")
        if is_tagging and task.view_id == "ner":
            raise builder.create_error(
                location,
                "the answer concerns one suggested span, so other entities may be unmarked. "
                "Complete the annotations with Prodigy's ner.silver-to-gold.",
            )
        if is_labeling and is_binary and not is_choice and task.answer != "ignore":
            questions.append((location, task))
        elif task.answer == "reject" and target_field.column == "answer":
            yield location, item
        elif task.answer != "accept":
            builder.skip_row(location, _SKIP_REASONS[task.answer])
        elif is_tagging and (task.spans is not None or "entities" not in item):
            spans = [span for span in task.spans or [] if span.get("answer", "accept") == "accept"]
            groups[task.text].append((location, task.text, spans))
        elif is_labeling and is_choice:
            builder.declares_label_sets |= task.config.get("choice_style") == "multiple"
            groups[task.text].append((location, task.text, task.accept))
        else:
            is_selected = target_field.column == "answer"
            yield location, {k: v for k, v in item.items() if k != "answer" or is_selected}
    yield from merge_annotations(groups.values(), builder)
    yield from _convert_questions(questions, builder)


def _convert_questions(questions: list[tuple[Location, _Task]], builder: CorpusBuilder) -> Items:
    """Convert binary tasks, each of which asks whether one label applies to a text."""
    column = builder.fields[1].column
    labels = sorted({str(task.label) for _, task in questions})
    if column == "answer" and len(labels) > 1:
        cause = f"--label-column answer needs one label, not {format_values(labels, 5)}"
        raise builder.create_error(questions[0][0], f"{cause}. Set --multi-label instead.")
    groups: dict[tuple[str | None, object], list[Record]] = defaultdict(list)
    for location, task in questions:
        groups[task.text, task.label].append((location, (task.text, task.label), [task.answer]))
    accepted: dict[str | None, tuple[Location, list[object]]] = {}
    for location, ((text, label), (answer,)) in merge_annotations(groups.values(), builder):
        if column == "answer":
            yield location, (text, answer)
        else:
            accepted.setdefault(text, (location, []))[1].extend([label] * (answer == "accept"))
    for text, (location, accepted_labels) in accepted.items():
        if accepted_labels or builder.options.multi_label:
            yield location, (text, accepted_labels)
        elif column == "label":
            builder.skip_row(location, _SKIP_REASONS["reject"])
        else:
            hint = "--multi-label to give it no label, or --label-column label to skip it"
            if len(labels) == 1:
                hint = "--label-column answer to train the classes accept and reject"
            cause = f"the answer is 'reject', so the class of {format_value(text)} is unknown"
            raise builder.create_error(location, f"{cause}. Set {hint}.")

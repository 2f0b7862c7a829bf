"""The data report: sizes, label frequencies, lengths, duplicates and train/dev overlap."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from datetime import datetime
from statistics import median
from typing import Any

from nlpkit.corpus.builder import format_count
from nlpkit.corpus.examples import Corpus
from nlpkit.corpus.lines import format_value, format_values
from nlpkit.corpus.reader import summarize_corpus
from nlpkit.corpus.split import get_duplicate_key
from nlpkit.text.escaping import escape_control_characters
from nlpkit.text.tokenizer import find_word_spans

_MAX_LABELS, _MAX_EXAMPLES = 50, 5


def format_statistics(corpus: Corpus, dev: Corpus | None = None) -> str:
    sections = [_describe_corpus(corpus)]
    if dev is not None:
        sections += [_describe_corpus(dev), _describe_overlap(corpus, dev)]
    return "\n\n".join("\n  ".join(lines) for lines in sections)


def _describe_corpus(corpus: Corpus) -> Iterator[str]:
    schema, first_input = corpus.schema, corpus.inputs[0]
    yield summarize_corpus(corpus)
    if schema.target_type == "number":
        yield f"values: {_format_distribution(corpus.targets)}"
    if isinstance(first_input, datetime | None):
        if first_input:
            yield f"dates: {first_input} to {corpus.inputs[-1]}"
        return
    unit = "steps" if hasattr(first_input, "shape") else "tokens"
    yield f"input length in {unit}: {_format_distribution(map(_get_length, corpus.inputs))}"
    if schema.target_type == "text":
        yield f"target length in tokens: {_format_distribution(map(_get_length, corpus.targets))}"
    noun, counts = schema.count_labels(corpus)
    if counts:
        yield f"{noun}:"
    total = len(corpus) if corpus.is_multi_label else counts.total()
    for label, count in counts.most_common(_MAX_LABELS):
        yield f"{count:>9,} {count / total:6.1%}  {escape_control_characters(label[:80])}"
    if len(counts) > _MAX_LABELS:
        yield f"  and {len(counts) - _MAX_LABELS:,} more"
    if corpus.is_multi_label:
        yield f"labels per example: {_format_distribution(map(len, corpus.targets))}"
    yield from (f"warning: {warning}" for warning in schema.get_label_warnings(counts))
    yield from _describe_duplicates(corpus)


def _get_length(value: Any) -> int:
    return len(find_word_spans(value) if isinstance(value, str) else value)


def _format_distribution(values: Iterable[float]) -> str:
    ordered = sorted(values)
    points = ordered[0], median(ordered), ordered[len(ordered) * 95 // 100], ordered[-1]
    return "min {:.10g}, median {:.10g}, 95th percentile {:.10g}, max {:.10g}".format(*points)


def _format_example(value: Any) -> str:
    if hasattr(value, "shape"):
        return f"a sequence of {format_count(len(value), 'step')}"
    if isinstance(value, tuple):
        return f"[{format_values(list(value), _MAX_EXAMPLES)}]"
    if isinstance(value, datetime):
        return str(value)
    return format_value(" ".join(value) if isinstance(value, list) else value)


def _describe_duplicates(corpus: Corpus) -> Iterator[str]:
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for index, value in enumerate(corpus.inputs):
        groups[get_duplicate_key(value)].append(index)
    conflicts = []
    for indices in groups.values():
        targets = {repr(corpus.targets[index]): corpus.targets[index] for index in indices}
        if len(targets) > 1:
            conflicts.append((corpus.inputs[indices[0]], list(targets.values())[:_MAX_EXAMPLES]))
    yield f"duplicates: {format_count(len(corpus) - len(groups), 'repeat')} of an earlier input"
    if corpus.schema.target_type == "text":  # several references can be correct
        yield f"inputs with more than one target: {len(conflicts):,}"
    elif corpus.schema.target_type:
        yield f"duplicates with conflicting labels: {len(conflicts):,}"
    for value, labels in conflicts[:_MAX_EXAMPLES]:
        yield f"  {_format_example(value)}: {', '.join(map(_format_example, labels))}"


def _describe_overlap(corpus: Corpus, dev: Corpus) -> Iterator[str]:
    yield f"{dev.name} against {corpus.name}"
    train_keys = set(map(get_duplicate_key, corpus.inputs)) - {None, ""}
    overlap = [value for value in dev.inputs if get_duplicate_key(value) in train_keys]
    size = f"{len(overlap):,} of {format_count(len(dev), 'dev example')}"
    yield f"overlap: {size} ({len(overlap) / len(dev):.1%}) also in the training data"
    yield from (f"  {_format_example(value)}" for value in overlap[:_MAX_EXAMPLES])
    noun, counts = dev.schema.count_labels(dev)
    if unseen_labels := sorted(counts.keys() - corpus.schema.count_labels(corpus)[1].keys()):
        yield f"warning: {noun} only in dev: {format_values(unseen_labels, _MAX_LABELS)}"

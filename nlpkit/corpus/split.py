"""Train/dev splitting without duplicate leakage."""

import hashlib
import random
from collections import Counter, defaultdict
from collections.abc import Hashable
from itertools import chain
from typing import Any

from nlpkit.corpus.examples import Corpus
from nlpkit.errors import NlpkitError, UsageError
from nlpkit.text.tokenizer import normalize_text


def split_train_dev(corpus: Corpus, fraction: float, seed: int) -> tuple[Corpus, Corpus]:
    """Return a training split and a dev split of about `fraction`, both in corpus order.

    The schema's `split_strategy` is "tail" to hold out the last examples. The other strategies
    keep duplicate inputs in one split: "stratified" also preserves the class proportions and keeps
    every class in training, and "paired" also groups duplicate targets.
    """
    if not 0 < fraction < 1:
        raise UsageError(f"the dev fraction must be above 0 and below 1, not {fraction}")
    size, strategy = len(corpus), corpus.schema.split_strategy
    dev_size = min(max(round(fraction * size), 1), size - 1)
    if strategy == "tail":
        dev = set(range(size - dev_size, size))
    else:
        dev = _sample_groups(corpus, _group_duplicates(corpus), dev_size, random.Random(seed))
    return _select_splits(corpus, dev)


def split_folds(corpus: Corpus, fold_count: int, seed: int) -> list[tuple[Corpus, Corpus]]:
    """Return up to `fold_count` results of `split_train_dev` whose dev splits are disjoint."""
    groups, rng = _group_duplicates(corpus), random.Random(seed)
    folds: list[tuple[Corpus, Corpus]] = []
    for remaining_count in range(fold_count, 0, -1):
        dev_size = max(round(sum(map(len, groups)) / remaining_count), 1)
        if (dev := _sample_groups(corpus, groups, dev_size, rng)) or not folds:
            folds.append(_select_splits(corpus, dev))
        groups = [group for group in groups if group[0] not in dev]
    return folds


def _select_splits(corpus: Corpus, dev: set[int]) -> tuple[Corpus, Corpus]:
    if not dev:
        raise NlpkitError(
            f"{corpus.name}: too few distinct examples for a dev split ({len(corpus)} in total). "
            "Add examples, or pass a second file with --dev."
        )
    return corpus.select(i for i in range(len(corpus)) if i not in dev), corpus.select(sorted(dev))


def get_duplicate_key(value: Any) -> Any:
    """Return a hashable key that ignores the case, spacing and Unicode form of text or tokens."""
    if isinstance(value, list | tuple):
        value = " ".join(value)
    if isinstance(value, str):
        return " ".join(normalize_text(value).casefold().split())
    return hashlib.sha256(value.tobytes()).digest() if hasattr(value, "shape") else value


def _group_duplicates(corpus: Corpus) -> list[list[int]]:
    """Return the connected components of the example indices that share a duplicate key."""
    key_columns = [list(map(get_duplicate_key, corpus.inputs))]
    if corpus.schema.split_strategy == "paired":
        target_keys = list(map(get_duplicate_key, corpus.targets))
        # A few targets that are shared by many sources act as labels, and belong in both splits.
        if 4 * len(set(target_keys)) > len(set(key_columns[0])):
            key_columns.append(target_keys)
    parents = list(range(len(corpus)))

    def find_root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    first_indices: dict[Hashable, int] = {}
    for keys in key_columns:
        for index, key in enumerate(keys):
            parents[find_root(index)] = find_root(first_indices.setdefault(key, index))
    groups = defaultdict(list)
    for index in range(len(corpus)):
        groups[find_root(index)].append(index)
    return list(groups.values())


def _sample_groups(
    corpus: Corpus, groups: list[list[int]], dev_size: int, rng: random.Random
) -> set[int]:
    """Select whole groups of up to `dev_size` examples, never a class's last example."""
    label_sets = [("",)] * len(corpus)
    if corpus.schema.split_strategy == "stratified":
        label_sets = [labels or ("",) for labels in corpus.to_multi_label().targets]
    train_counts = Counter(chain.from_iterable(label_sets))
    # A multi-label example is stratified by its rarest label.
    labels = [min(label_set, key=train_counts.__getitem__) for label_set in label_sets]
    candidate_counts = Counter(labels[index] for group in groups for index in group)
    ranked_counts: Counter[Hashable] = Counter()
    ranked_groups = []
    # random() is the only method whose results are stable across Python versions.
    for group in sorted(groups, key=lambda _: rng.random()):
        label = labels[group[0]]
        # Ranking by the group's quantile within its class makes every prefix stratified.
        quantile = (ranked_counts[label] + len(group) / 2) / candidate_counts[label]
        is_oversized = len(group) > max(dev_size / 2, 1)  # it would dominate the dev split
        ranked_counts[label] += 0 if is_oversized else len(group)
        ranked_groups.append(((len(group) if is_oversized else 0, quantile), group))
    dev: set[int] = set()
    for _, group in sorted(ranked_groups, key=lambda pair: pair[0]):
        if dev and len(dev) + len(group) > dev_size:
            continue
        group_counts = Counter(label for index in group for label in label_sets[index])
        if all(count < train_counts[label] for label, count in group_counts.items()):
            dev.update(group)
            train_counts.subtract(group_counts)
    return dev

"""The public datasets that recipes train on, as listed in data/catalog.toml."""

from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from nlpkit.corpus.examples import Corpus
from nlpkit.corpus.options import ReadOptions
from nlpkit.corpus.reader import read_corpus
from nlpkit.corpus.split import split_train_dev
from nlpkit.datasets.adapters import read_adapted
from nlpkit.datasets.download import Source, find_file, logger
from nlpkit.errors import create_unknown_name_error
from nlpkit.tasks.registry import get_task

_SPLIT_SEED = 0  # published scores depend on it, so it is independent of the training seed


class DatasetConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A dataset's splits. Two files are line-aligned, unless an adapter concatenates them."""

    task: str
    description: str
    source: str
    train: tuple[str, ...] = ()
    dev: tuple[str, ...] = ()
    test: tuple[str, ...] = ()
    unsplit: tuple[str, ...] = ()  # instead of the above, for a corpus without official splits
    holdout_fraction: float = 0.0  # the fraction of `unsplit` for each of dev and test
    adapter: str | None = None  # for a dataset-specific format
    options: dict[str, Any] = {}  # for a standard format: the fields of ReadOptions
    swap: bool = False  # swap inputs and targets after splitting, so both directions share a split
    dropped_types: tuple[str, ...] = ()  # entity types that are read as O


class _Catalog(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    datasets: dict[str, DatasetConfig]
    sources: dict[str, Source]


@dataclass(frozen=True)
class Dataset:
    name: str
    task: str
    description: str
    licence: str
    credit: str
    files: list[str]  # as <corpus>/<file>
    url: str | None  # None if users must provide a copy


class Splits(NamedTuple):
    """A dataset's splits. `train` is empty in a test-only dataset."""

    train: Corpus
    dev: Corpus | None
    test: Corpus


@cache
def load_catalog() -> _Catalog:
    text = files("nlpkit.data").joinpath("catalog.toml").read_bytes()
    return msgspec.toml.decode(text, type=_Catalog)


def _get_entry(name: str) -> tuple[DatasetConfig, Source]:
    catalog = load_catalog()
    if name not in catalog.datasets:
        raise create_unknown_name_error("dataset", name, catalog.datasets)
    return catalog.datasets[name], catalog.sources[catalog.datasets[name].source]


def get_dataset(name: str) -> Dataset:
    """Return a dataset's metadata without reading or downloading its files."""
    config, source = _get_entry(name)
    paths = [f"{source.directory or config.source}/{file}" for file in source.sha256]
    terms = source.license, source.credit
    return Dataset(name, config.task, config.description, *terms, paths, source.url)


def load_dataset(name: str, data_dir: str | Path | None = None) -> Splits:
    """Find or download a dataset's files, and read its splits."""
    config, source = _get_entry(name)
    logger.info("%s: %s. License: %s", config.source, source.credit, source.license)
    schema = get_task(config.task).schema
    directory = source.directory or config.source
    paths = {file: find_file(directory, file, source, data_dir) for file in source.sha256}

    def read_split(split: str) -> Corpus:
        split_paths = [paths[file] for file in getattr(config, split)]
        if not split_paths:
            return Corpus(schema, name, [], [])
        if config.adapter is None:
            target = split_paths[1] if len(split_paths) > 1 else None
            corpus = read_corpus(schema, split_paths[0], target, ReadOptions(**config.options))
            return _drop_entities(corpus, config.dropped_types) if config.dropped_types else corpus
        pairs = [pair for path in split_paths for pair in read_adapted(config.adapter, path, split)]
        examples = [text for text, _ in pairs] if schema.target_type is None else pairs
        return replace(read_corpus(schema, examples), name=str(split_paths[0]))

    if not config.unsplit:
        return Splits(read_split("train"), read_split("dev") or None, read_split("test"))
    corpus, fraction = read_split("unsplit"), config.holdout_fraction
    train_and_dev, test = split_train_dev(corpus, fraction, _SPLIT_SEED)
    train, dev = split_train_dev(train_and_dev, fraction / (1 - fraction), _SPLIT_SEED)
    splits = [replace(train, notices=corpus.notices), dev, test]
    if config.swap:
        splits = [replace(split, inputs=split.targets, targets=split.inputs) for split in splits]
    return Splits(*splits)


def _drop_entities(corpus: Corpus, types: tuple[str, ...]) -> Corpus:
    targets = [["O" if tag[2:] in types else tag for tag in tags] for tags in corpus.targets]
    return replace(corpus, targets=targets)

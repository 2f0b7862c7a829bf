"""Selecting the unlabeled records to label next, and adding a model's predictions to them."""

import heapq
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from nlpkit.corpus.builder import is_missing
from nlpkit.corpus.columns import TEXT, FieldSpec
from nlpkit.corpus.options import Column
from nlpkit.corpus.reader import enumerate_items
from nlpkit.corpus.split import get_duplicate_key
from nlpkit.errors import NlpkitError, UsageError
from nlpkit.inference.batching import iter_chunks
from nlpkit.inference.featurizers import validate_text
from nlpkit.records.fields import Record, get_prediction_names
from nlpkit.tasks.base import Task
from nlpkit.training.progress import logger
from nlpkit.training.selection import CANDIDATE_RATIO, select_texts

_CHUNK_SIZE = 1 << 18  # characters


class Suggester:
    def __init__(
        self, task: Task[Any], pipeline: Any, field_names: Sequence[str], target_column: Any
    ) -> None:

        self._task, self._pipeline = task, pipeline
        self._options = pipeline.options_type.from_mapping({"min_score": 0})
        target_key, *other_keys = task.get_table_columns(pipeline, self._options)
        # The prediction goes into the column that `train` reads, even if the input has it.
        field = task.schema.fields[1]
        field = replace(field, aliases=f"{target_key} {field.name}", column=target_column)
        matches = _match_field(field, field_names)
        self._target_name = matches[0] if matches else target_key
        output_names = [self._target_name, *get_prediction_names(other_keys, field_names)]
        self._output_names = dict(zip([target_key, *other_keys], output_names, strict=True))

    def select_records(
        self, pairs: Iterable[tuple[Record, str]], count: int, name: str
    ) -> list[Record]:

        def score_chunk(chunk: list[tuple[Record, str]]) -> Iterator[tuple[float, Any]]:
            texts = [self._pipeline.validate_input(text) for _, text in chunk]
            return zip(self._task.compute_uncertainties(self._pipeline, texts), chunk, strict=True)

        chunks = iter_chunks(self._filter_pairs(pairs), lambda pair: len(pair[1]), _CHUNK_SIZE)
        scored = chain.from_iterable(map(score_chunk, chunks))
        if not (candidates := heapq.nlargest(CANDIDATE_RATIO * count, scored, key=itemgetter(0))):
            raise NlpkitError(
                f"{name} has no record with a text and an empty {self._target_name!r}"
            )
        uncertainties = np.array([uncertainty for uncertainty, _ in candidates])
        texts = [text for _, (_, text) in candidates]
        indices = select_texts(texts, uncertainties, count)
        results = self._pipeline.predict([texts[index] for index in indices], self._options)
        logger.info(
            "selected %s of %s distinct unlabeled texts",
            f"{len(indices):,}",
            f"{self._text_count:,}",
        )
        return [
            candidates[index][1][0] | {new: result[key] for key, new in self._output_names.items()}
            for index, result in zip(indices, results, strict=True)
        ]

    def encode_target(self, record: Record) -> Record:
        """Return `record` with a list of labels as JSON, which reads back with no option."""
        if not isinstance(labels := record[self._target_name], list):
            return record
        items = [json.dumps(x) if isinstance(x, int) else x for x in labels]
        return record | {self._target_name: json.dumps(items, ensure_ascii=False)}

    def _filter_pairs(self, pairs: Iterable[tuple[Record, str]]) -> Iterator[tuple[Record, str]]:
        """Yield the first copy of each text that has no label."""

        seen_hashes, self._text_count = {hash("")}, 0
        for record, text in pairs:
            if (text_hash := hash(get_duplicate_key(text))) not in seen_hashes:
                seen_hashes.add(text_hash)
                if is_missing(record.get(self._target_name)):
                    self._text_count += 1
                    yield record, text


def _match_field(field: FieldSpec, names: Sequence[str]) -> list[str]:
    """Return the `names` that `field` matches. A column that the user selected must exist."""
    number = field.column_number
    matches = names[number - 1 : number] if number else [names[i] for i in field.match_names(names)]
    if field.column is not None and not matches:
        raise UsageError(f"{field.flag} {field.column!r} is not one of the fields {list(names)}")
    return list(matches)


def convert_items(data: Any, text_column: Column) -> tuple[list[tuple[Record, str]], list[str]]:
    """Return the record and the text of each in-memory item, and the names of their fields."""

    items = (item for _, item in enumerate_items(data))
    records = [dict(item) if isinstance(item, Mapping) else {"text": item} for item in items]
    names = list(dict.fromkeys(chain.from_iterable(records))) or ["text"]
    if len(matches := _match_field(replace(TEXT, column=text_column), list(map(str, names)))) != 1:
        raise UsageError(f"cannot tell which of the fields {names} has the text. Set text_column.")
    return [(record, validate_text(record.get(matches[0]))) for record in records], names

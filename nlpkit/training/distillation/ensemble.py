"""Loading a run's teachers, and caching their predictions."""

import hashlib
import os
from typing import Any

import msgspec
import numpy as np
import torch

from nlpkit.api import load
from nlpkit.corpus.examples import Corpus
from nlpkit.errors import NlpkitError, UsageError, create_unknown_name_error
from nlpkit.files import get_cache_directory, open_output
from nlpkit.inference.bundled import resolve_model_path
from nlpkit.inference.pipeline import Pipeline
from nlpkit.training.distillation.distiller import NlpkitTeacher, Teacher
from nlpkit.training.progress import create_progress_bar
from nlpkit.training.request import TrainingRequest

_CACHE_BLOCK_SIZE = 512


class TeacherEnsemble:
    def __init__(self, request: TrainingRequest, device: torch.device) -> None:
        self.distiller, self._task = request.task.create_distiller(), request.task
        self.teachers = [self._load_teacher(source, device) for source in request.teachers]
        self._label_map = request.teacher_labels
        names = {name for t in self.teachers for name in self.distiller.get_label_types(t.labels)}
        for name in self._label_map.keys() - names:
            raise create_unknown_name_error("teacher label", name, names)

    def label_inputs(self, inputs: list[Any], gold: Corpus | None) -> Corpus:
        """Return pseudo-labeled examples, with label names as in `gold`."""
        labels = self.distiller.match_labels(self.teachers, self._label_map, gold)
        predictions = (self._predict_cached(teacher, inputs) for teacher in self.teachers)
        inputs, targets = self.distiller.combine_predictions(inputs, predictions, labels)
        return Corpus(self._task.schema, "the teachers' labels", inputs, targets)

    def _load_teacher(self, source: Any, device: torch.device) -> Teacher:
        name = "an nlpkit model"
        if not isinstance(source, Pipeline):
            if not isinstance(source, str | os.PathLike):
                raise UsageError(f"a teacher is a model, path or name, not {type(source).__name__}")
            path = resolve_model_path(source)
            if not path.is_file() and path.suffix != ".nlpkit":
                from nlpkit.training.distillation.hub_teacher import HubTeacher

                teacher = HubTeacher(os.fspath(source), device)
                self._validate_task(teacher.name, teacher.head, self.distiller.hub_head)
                return teacher
            source, name = load(path, torch.get_num_threads()), path.name
        self._validate_task(name, source.task, self._task.name)
        return NlpkitTeacher(source, name)

    def _validate_task(self, teacher_name: str, actual: str, expected: str) -> None:
        if actual != expected:
            raise NlpkitError(f"the teacher {teacher_name} is for {actual}, not {self._task.name}")

    def _predict_cached(self, teacher: Teacher, inputs: list[Any]) -> list[Any]:
        """Predictions are cached in blocks, so that an interrupted run loses little."""
        directory = get_cache_directory() / "teachers"
        try:
            directory.mkdir(0o700, parents=True, exist_ok=True)  # it may hold the user's text
        except OSError as error:
            raise NlpkitError(
                f"cannot write in {directory}: {error.strerror}. Set NLPKIT_CACHE to move it."
            ) from None
        predictions, starts = [], range(0, len(inputs), _CACHE_BLOCK_SIZE)
        for start in create_progress_bar(iterable=starts, desc="labeling"):
            block = inputs[start : start + _CACHE_BLOCK_SIZE]
            key = hashlib.sha256(ascii([teacher.fingerprint, block]).encode()).hexdigest()
            if not (directory / key).exists():
                content = msgspec.json.encode(self.distiller.predict_batch(teacher, block))
                with open_output(directory / key) as file:
                    file.write(content)
            cached = msgspec.json.decode((directory / key).read_bytes())
            predictions += [x if isinstance(x, str) else np.float32(x) for x in cached]
        return predictions

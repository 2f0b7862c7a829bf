"""The arguments of a training run, and their validation. Does not import torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from nlpkit.corpus.options import ReadOptions, get_explicit_options
from nlpkit.corpus.reader import is_path_list
from nlpkit.errors import UsageError
from nlpkit.files import AnyPath, is_stream
from nlpkit.inference.model import Model
from nlpkit.inference.pipeline import Pipeline
from nlpkit.settings import Settings
from nlpkit.tasks.base import Task


@dataclass(frozen=True, kw_only=True)
class TrainingRequest:
    task: Task[Any]
    settings: Settings
    preset: str
    overrides: Mapping[str, Any]  # the settings that the user gave
    data: Any  # a path, a list of paths, in-memory examples, or None
    target: AnyPath | None
    dev: Any
    dev_target: AnyPath | None
    read_options: ReadOptions
    config: AnyPath | None
    base: Any  # as the user gave it
    base_model: Model | None  # a base encoder that the user chose
    initial_pipeline: Pipeline[Any] | None  # a trained model of the same task, to update
    vectors: Any
    teachers: list[Any]
    teacher_labels: Mapping[str, str]
    unlabeled: list[Any]
    output: AnyPath | None
    resume: bool
    credit: dict[str, str]

    @property
    def inputs(self) -> list[Any]:
        """Everything that the run reads, and that the output must not overwrite."""
        corpora = [self.target, self.dev_target, *self.unlabeled]
        for data in self.data, self.dev:
            corpora += data if is_path_list(data, self.task.schema) else [data]
        return [*corpora, self.config, self.base, self.vectors, *self.teachers]

    def validate_options(self, overrides: Mapping[str, Any]) -> None:
        """Reject options that would be ignored. A shared config file may hold unused settings."""
        has_data, has_dev = self.data is not None, self.dev is not None
        has_checkpoint = self.output is not None and not is_stream(self.output)
        has_vectors = self.vectors is not None
        # Each option: whether it is set, whether its requirement holds, and that requirement.
        requirements: dict[str, tuple[object, object, str]] = {
            "--resume": (self.resume, has_checkpoint, "a regular file as the output"),
            "--target": (self.target, has_data, "FILE, the source side"),
            "--dev-target": (self.dev_target, has_dev, "--dev, the source side"),
            "--unlabelled": (self.unlabeled, self.teachers, "a --teacher to label the text"),
            "--teacher-label": (self.teacher_labels, self.teachers, "a --teacher"),
            "--vectors": (has_vectors, not self.initial_pipeline, "a new model, not --base MODEL"),
            "train": (True, has_data or self.unlabeled, "FILE, or --teacher with --unlabelled"),
            "nonlinearity": (
                overrides.get("nonlinearity"),
                self.settings.cell == "rnn",
                "cell=rnn",
            ),
            "vector_size": (overrides.get("vector_size"), has_vectors, "--vectors"),
            "vector_words": (overrides.get("vector_words"), has_vectors, "--vectors"),
            "dev_share": (overrides.get("dev_share"), not has_dev, "a run without --dev"),
        }
        for flag in get_explicit_options(self.read_options).values():
            requirements[flag] = (True, has_data or has_dev, "FILE or --dev")
        for option, (is_set, is_satisfied, requirement) in requirements.items():
            if is_set and not is_satisfied:
                raise UsageError(f"{option} needs {requirement}")

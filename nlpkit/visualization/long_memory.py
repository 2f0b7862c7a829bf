"""The long-memory recipe: each cell type's recall accuracy as a function of gap length."""

import math
import sys
from bisect import bisect_left
from typing import Annotated, Any

import msgspec
import numpy as np
import torch
from msgspec import Meta
from msgspec.structs import replace

from nlpkit.errors import UsageError, create_unknown_name_error
from nlpkit.evaluation.result import Evaluation
from nlpkit.inference.batching import Array
from nlpkit.nn.encoder import Encoder
from nlpkit.settings import Settings
from nlpkit.tasks.classify import TASK
from nlpkit.training.distributed import DistributedContext
from nlpkit.training.environment import configure_torch, seed_torch
from nlpkit.training.networks import TorchRunner
from nlpkit.training.progress import log_progress
from nlpkit.training.trainer import Trainer
from nlpkit.visualization.figures import save_figure, validate_figure_path
from nlpkit.visualization.gradient_flow import compute_flow
from nlpkit.visualization.long_memory_figure import GAINS, Measurements, plot_long_memory
from nlpkit.visualization.recall import LANGUAGES, create_recall_corpus

CELLS = ("rnn", "lstm", "gru")
DEFAULTS: dict[str, Any] = {
    "gaps": [5, 10, 20, 40, 80],
    "examples": 4800,  # training examples per model
    "hidden_size": 32,  # the LSTM's; the other cells match its parameter count
    "embedding_size": 16,
    "dropout": 0.0,
    "word_dropout_alpha": 0.0,
    "epochs": 4,
    "batch_size": 32,
    "learning_rate": 5e-3,
    "precision": "float32",
}
# Otherwise the cue could reach the output without crossing the gap.
_FIXED: dict[str, Any] = {"bidirectional": False, "pooling": "final", "ngrams": False}
_RESERVED = ("cell", "tokenizer", "dev_share", *_FIXED)
_TEST_SIZE = 400  # test examples per model
_PROBE_SIZE, _PROBE_GAP = 64, 60  # the texts on which gradients are measured
_MIN_ACCURACY = 50  # a gap counts as learned from this accuracy
_CPU = torch.device("cpu")


class _DataSettings(msgspec.Struct):
    gaps: Annotated[list[Annotated[int, Meta(ge=0, le=1000)]], Meta(min_length=1)]
    examples: Annotated[int, Meta(ge=16, le=1_000_000)]


class RecallTable(Evaluation):
    """The score is the mean of the table."""

    def __str__(self) -> str:
        gaps, cells = self.details["gaps"], self.details["cells"]
        lines = [
            f"accuracy by gap in words, on {_TEST_SIZE} test texts each",
            "",
            "        units  parameters" + "".join(f"{gap:>7}" for gap in gaps),
        ]
        for name, cell in cells.items():
            sizes = f"{name:<7}{cell['hidden_size']:>6}{cell['parameters']:>12,}"
            lines.append(sizes + "".join(f"{value:>7.1f}" for value in cell["accuracy"]))
        lines.append(f"{'chance':<25}" + f"{self.details['chance']:>7.1f}" * len(gaps))
        return "\n".join(lines)


def run_experiment(output: str | None, overrides: dict[str, Any], threads: int) -> Evaluation:
    """Train a model for each cell and gap, save the figure, and return the table."""
    output = output or "long-memory.png"
    data, shared = _parse_overrides(overrides)
    validate_figure_path(output)
    with configure_torch(threads, shared.seed, _CPU):
        by_cell = {cell: match_parameter_count(shared, cell) for cell in CELLS}
        results = _train_and_score(data, by_cell)
    save_figure(plot_long_memory(results), output)
    print(f"saved {output}", file=sys.stderr)
    cells = {
        cell: {
            "hidden_size": settings.hidden_size,
            "parameters": count_parameters(settings),
            "accuracy": results.accuracy[cell],
        }
        for cell, settings in by_cell.items()
    }
    table = np.array(list(results.accuracy.values()))
    details = {"gaps": data.gaps, "chance": results.chance, "cells": cells}
    return RecallTable("accuracy", float(table.mean()), _TEST_SIZE * len(data.gaps), details)


def count_parameters(settings: Settings) -> int:
    with torch.device("meta"):
        return sum(p.numel() for p in Encoder(settings, settings.embedding_size).parameters())


def match_parameter_count(settings: Settings, cell: str) -> Settings:
    """Return settings for `cell`, with the hidden_size closest to an LSTM in parameter count."""
    target_count = count_parameters(replace(settings, cell="lstm"))
    sizes = range(settings.hidden_size, 4 * settings.hidden_size + 1)
    candidates = [replace(settings, cell=cell, hidden_size=size) for size in sizes]
    index = bisect_left(candidates, target_count, key=count_parameters)
    nearest = candidates[max(index - 1, 0) : index + 1]
    return min(nearest, key=lambda candidate: abs(count_parameters(candidate) - target_count))


def _parse_overrides(overrides: dict[str, Any]) -> tuple[_DataSettings, Settings]:
    valid_names = ["gaps", "examples", *(n for n in TASK.defaults if n not in _RESERVED)]
    for name in overrides:
        if name in _RESERVED:
            raise UsageError(f"{name!r} cannot be set: long-memory fixes it to compare the cells")
        if name not in valid_names:
            raise create_unknown_name_error("setting", name, valid_names)
    values = DEFAULTS | overrides
    gaps = str(values["gaps"]).strip("[]()").replace(",", " ").split()
    try:
        data = msgspec.convert(values | {"gaps": gaps}, _DataSettings, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"{error}. For example: gaps=5,10,20 and examples=4800.") from None
    data.gaps = sorted(set(data.gaps))
    del values["gaps"], values["examples"]
    return data, Settings(**TASK.validate_settings(values) | _FIXED)


def _train_and_score(data: _DataSettings, by_cell: dict[str, Settings]) -> Measurements:
    shared = by_cell["lstm"]
    results = Measurements(data.gaps, 100 / len(LANGUAGES), shared.clip_norm)
    probe = create_recall_corpus(_PROBE_GAP, _PROBE_SIZE, np.random.default_rng(shared.seed))
    seconds = 60 * (shared.max_minutes or math.inf) / (len(by_cell) * len(data.gaps))
    for gap in data.gaps:
        rng = np.random.default_rng([shared.seed, gap, 1])
        sizes = data.examples, _PROBE_SIZE, _TEST_SIZE
        training, dev, test = (create_recall_corpus(gap, size, rng) for size in sizes)
        for cell, settings in by_cell.items():
            seed_torch(settings.seed, _CPU)
            model = TASK.create_model(training, settings)
            model.metadata.training = {"examples": len(training)}
            network = TASK.build_network(model)
            objective = TASK.create_objective(model, network, training)
            if gap == data.gaps[0]:
                results.untrained[cell] = compute_flow(model, network, probe).norms
                if cell == "rnn":
                    results.scaled = {g: compute_flow(model, network, probe, g) for g in GAINS}
            trainer = Trainer(TASK, model, objective, dev, DistributedContext(_CPU))
            norms = _train_with_norms(trainer, seconds)
            pipeline = TASK.create_pipeline(model, TorchRunner(network.eval()))
            accuracy = TASK.score_corpus(pipeline, test).score
            results.accuracy.setdefault(cell, []).append(accuracy)
            if accuracy >= _MIN_ACCURACY:
                results.trained[cell] = gap, compute_flow(model, network, probe).norms
            if cell == "rnn" and norms[:, 0].max() > results.update_norms[:, 0].max(initial=0):
                results.update_norms, results.update_norms_gap = norms, gap
            print(f"gap {gap}, {cell}: accuracy {accuracy:.1f}", file=sys.stderr)
    return results


def _train_with_norms(trainer: Trainer, seconds: float) -> Array:
    """Train, and return [updates, 2]: the gradient's norm before and after clipping."""
    weights = list(trainer.objective.parameters())
    squares: list[float] = []
    norms = []

    def record_norms() -> bool:  # the trainer's stop callback, called after each update
        clipped_norm = torch.nn.utils.get_total_norm(w.grad for w in weights if w.grad is not None)
        norms.append((math.sqrt(sum(squares)), float(clipped_norm)))
        squares.clear()
        return False

    for weight in weights:
        weight.register_hook(lambda grad: squares.append(float(grad.square().sum())))  # type: ignore[no-untyped-call]
    with log_progress(quiet=True):
        trainer.run(seconds, record_norms)
    return np.array(norms)

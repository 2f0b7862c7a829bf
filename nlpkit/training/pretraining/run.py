"""A pretraining run, from raw text to a saved base encoder."""

import hashlib
import os
import shutil
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor

from nlpkit.corpus.examples import Corpus
from nlpkit.corpus.schema import TextSchema
from nlpkit.errors import NlpkitError, UsageError
from nlpkit.inference.model import Model, ModelMetadata
from nlpkit.inference.pipeline import Pipeline
from nlpkit.settings import Settings
from nlpkit.text.base_features import BASE_PIECES
from nlpkit.text.tokenizer import compute_cjk_ratio
from nlpkit.training.checkpoint import Checkpoint
from nlpkit.training.distributed import init_distributed
from nlpkit.training.environment import configure_torch, seed_torch
from nlpkit.training.preprocessing import sample_texts
from nlpkit.training.pretraining.config import PretrainingRequest
from nlpkit.training.pretraining.objective import PretrainingObjective
from nlpkit.training.pretraining.segments import Segments, segment_passages
from nlpkit.training.pretraining.targets import LEVELS, cache_targets, load_targets
from nlpkit.training.pretraining.teacher import EncoderTeacher
from nlpkit.training.pretraining.vocabularies import build_vocabularies, compute_initial_vectors
from nlpkit.training.progress import log_progress, logger
from nlpkit.training.train import finalize_model, run_trainer
from nlpkit.training.trainer import Trainer

_MIN_SEGMENT_COUNT = 100
_DEFAULT_EPOCHS = 4
_BATCH_TOKEN_COUNTS = {"cpu": 1024, "cuda": 16_384}
_MIN_BATCH_COUNT = 100  # per epoch, so that a small text still gets enough updates


def run_pretraining(
    request: PretrainingRequest, device: str, threads: int, quiet: bool
) -> Pipeline[Any]:
    task, seed = request.task, request.settings.seed
    with (
        init_distributed(device) as context,
        configure_torch(threads, seed, context.device),
        log_progress(quiet),
    ):
        if context.world_size > 1:
            raise UsageError("pretraining uses one process. Run it without torchrun.")
        model = Model(ModelMetadata(task=task.name, settings=request.settings))
        segments = _create_segments(request, model, context.device)
        digest = _compute_digest(request, model.settings)
        directory = Path(f"{os.fspath(request.output)}.{digest[:12]}.targets")
        piece_vectors = _run_teachers(request, model, segments, directory, context.device)
        token_targets, sentence_targets = (
            [
                target
                for index, config in enumerate(request.teachers)
                for target in load_targets(config, directory / str(index), level)
            ]
            for level in LEVELS
        )
        vector_size = sum(len(target.scales) for target in sentence_targets)
        model.metadata.settings = msgspec.structs.replace(model.settings, vector_size=vector_size)
        names = (
            Path(c.name).resolve().name if Path(c.name).is_dir() else c.name
            for c in request.teachers
        )
        model.metadata.data = request.credit | {"teachers": ", ".join(names)}
        model.metadata.training = {"examples": len(segments), "tokens": len(segments.type_ids)}

        seed_torch(seed, context.device)  # loading a teacher draws random numbers
        objective = PretrainingObjective(
            model,
            task.build_network(model),
            segments,
            piece_vectors,
            token_targets,
            sentence_targets,
        )
        fingerprint = Corpus(TextSchema(), "", [digest], [None])
        checkpoint = Checkpoint(request.output, [fingerprint], objective)
        trainer = Trainer(
            task, model, objective, objective.create_dev_corpus(), context, checkpoint
        )
        run_trainer(trainer, request.resume, 60 * (model.settings.max_minutes or np.inf))
        pipeline = finalize_model(trainer, [], None, request.output)
        shutil.rmtree(directory, ignore_errors=True)
        return pipeline


def _create_segments(request: PretrainingRequest, model: Model, device: torch.device) -> Segments:
    """Segment the text, and choose the settings that depend on it."""
    is_cjk = compute_cjk_ratio(sample_texts(request.passages)) > 0.5
    model.set_default_settings(tokenizer="characters" if is_cjk else "words")
    settings = model.settings
    segments = segment_passages(request.passages, settings.tokenizer or "words", settings.seed)
    if len(segments) < _MIN_SEGMENT_COUNT:
        raise NlpkitError(
            f"the text has {len(segments)} segments, and pretraining needs {_MIN_SEGMENT_COUNT} or "
            "more. A useful base takes at least a million words."
        )
    token_count = len(segments.type_ids)
    batch_fraction = min(_BATCH_TOKEN_COUNTS[device.type] / token_count, 1 / _MIN_BATCH_COUNT)
    model.set_default_settings(
        epochs=max(round(_DEFAULT_EPOCHS * (settings.epoch_multiplier or 1)), 1),
        batch_size=max(round(batch_fraction * len(segments)), 8),
    )
    logger.info("%s segments, %s tokens", f"{len(segments):,}", f"{token_count:,}")
    return segments


def _compute_digest(request: PretrainingRequest, settings: Settings) -> str:
    """Return a hash of everything that determines the cached targets."""
    probes = [(corpus.inputs, corpus.targets) for corpus in request.probe_corpora.values()]
    digest = hashlib.sha256(
        ascii((settings.tokenizer, settings.seed, request.teachers, probes)).encode()
    )
    for passage in request.passages:
        digest.update(ascii(passage).encode())
    return digest.hexdigest()


def _run_teachers(
    request: PretrainingRequest,
    model: Model,
    segments: Segments,
    directory: Path,
    device: torch.device,
) -> Tensor:
    """Cache all targets, set the model's vocabularies and return the initial piece vectors."""
    tokenizer = model.settings.tokenizer or "words"
    for index, config in enumerate(request.teachers):
        teacher = EncoderTeacher(config, device)
        if index == 0:
            model.vocabularies = {**build_vocabularies(segments, tokenizer, teacher)}  # type: ignore[dict-item]
            piece_vectors = compute_initial_vectors(
                list(map(str, model.vocabularies[BASE_PIECES])), teacher
            )
        size = len(segments.type_ids) * config.token_size + len(segments) * config.sentence_size
        logger.info("caching about %.1f GB from %s in %s", size / 1e9, config.name, directory)
        try:
            cache_targets(
                teacher, config, request.probe_corpora, segments, tokenizer, directory / str(index)
            )
        except OSError as error:
            raise NlpkitError(
                f"cannot write in {directory}: {error.strerror}. Fix that, then rerun the command."
            ) from None
    return piece_vectors

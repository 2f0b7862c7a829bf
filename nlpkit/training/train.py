"""A training run, from labeled data to a saved model."""

import math
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import nlpkit
from nlpkit.corpus.examples import Corpus
from nlpkit.corpus.split import split_folds
from nlpkit.errors import Interrupted, NlpkitError
from nlpkit.files import AnyPath, is_stream, validate_output_path
from nlpkit.inference.pipeline import Pipeline
from nlpkit.inference.runner import OnnxRunner
from nlpkit.tasks.base import Fold
from nlpkit.training.bases import select_base
from nlpkit.training.checkpoint import Checkpoint, CheckpointContents, get_checkpoint_path
from nlpkit.training.cross_validation import FOLD_COUNT, train_folds
from nlpkit.training.data import load_corpora
from nlpkit.training.distillation.ensemble import TeacherEnsemble
from nlpkit.training.distributed import DistributedContext, init_distributed
from nlpkit.training.environment import configure_torch, defer_signals, seed_torch
from nlpkit.training.export import export_graphs
from nlpkit.training.initialization import Initializer
from nlpkit.training.networks import extract_weights, restore_network
from nlpkit.training.progress import log_progress, logger
from nlpkit.training.request import TrainingRequest
from nlpkit.training.trainer import DivergenceError, Trainer

_FINALIZATION_SECONDS = 2


def run_training(request: TrainingRequest, device: str, threads: int, quiet: bool) -> Pipeline[Any]:
    start_time = time.monotonic()
    task, settings, output = request.task, request.settings, request.output
    uses_sklearn = settings.ngrams and "ngrams" in task.defaults
    with (
        init_distributed(device) as context,
        configure_torch(threads, settings.seed, context.device, load_sklearn=uses_sklearn),
        log_progress(quiet or not context.is_main_process),
    ):
        if output is not None and context.is_main_process:
            _validate_output(request, output)
        teachers = TeacherEnsemble(request, context.device) if request.teachers else None
        train, dev = load_corpora(request, teachers)
        seed_torch(settings.seed, context.device)  # loading a teacher draws random numbers

        splits = [] if dev else split_folds(train, FOLD_COUNT, settings.seed)

        base = select_base(request, train)
        settings = base.create_settings(request) if base else settings
        initialize = Initializer(request, base)
        model, network = initialize(train, settings)
        task.validate_corpus(model, dev or train)
        model.metadata.data |= request.credit
        model.metadata.training = {"examples": len(train)}
        if teachers:
            model.metadata.data["teachers"] = ", ".join(t.name for t in teachers.teachers)
        objective = task.create_objective(model, network, train)
        checkpoint = None
        if output is not None and not is_stream(output):
            checkpoint = Checkpoint(output, [train, dev] if dev else [train], objective)
        trainer = Trainer(task, model, objective, dev, context, checkpoint)

        max_seconds = math.inf
        if settings.max_minutes is not None:
            # Reserve time for validation and export, but train for at least a third of the limit.
            limit, elapsed = 60 * settings.max_minutes, time.monotonic() - start_time
            max_seconds = max(0.95 * limit - _FINALIZATION_SECONDS - elapsed, limit / 3) / (
                1 if dev else 2
            )
        if model.settings.epochs == 0:
            logger.info("the network is frozen, since the new rows lack some of its classes")
        run_trainer(trainer, request.resume, max_seconds)
        folds = train_folds(trainer, initialize, splits, max_seconds) if splits else []
        can_refit = request.dev is None and not request.initial_pipeline
        return finalize_model(trainer, folds, train + dev if dev and can_refit else None, output)


def _validate_output(request: TrainingRequest, output: AnyPath) -> None:
    validate_output_path(output, request.inputs)
    checkpoint_path = get_checkpoint_path(output)
    if request.resume and Path(output).exists() and not checkpoint_path.exists():
        raise NlpkitError(
            f"cannot resume: {checkpoint_path} does not exist, and a new run would overwrite "
            f"{output}. Omit --resume to replace that model, or choose another output."
        )


def _load_checkpoint(
    checkpoint: Checkpoint, resume: bool, context: DistributedContext
) -> CheckpointContents | None:
    """Load on the main process and broadcast, since other machines may not share its disk."""
    result: CheckpointContents | NlpkitError | None = None
    if context.is_main_process and checkpoint.path.exists():
        result = NlpkitError(
            f"{checkpoint.path} holds an unfinished run. "
            "Continue it with --resume, or delete that file to start a new run."
        )
        if resume:
            try:
                result = checkpoint.load()
            except NlpkitError as error:
                result = error
    result = context.all_gather(result)[0]
    if isinstance(result, NlpkitError):
        raise result
    if result:
        logger.info("resuming from %s, %.0f s into the run", checkpoint.path, result[0].seconds)
    elif resume:
        logger.info("no checkpoint at %s: starting a new run", checkpoint.path)
    return result


def run_trainer(trainer: Trainer, resume: bool, max_seconds: float) -> None:
    """Run to completion, from the checkpoint if there is one and `resume` is set."""
    checkpoint = trainer.checkpoint
    if checkpoint and (contents := _load_checkpoint(checkpoint, resume, trainer.context)):
        trainer.restore_state(contents)
    try:
        with defer_signals() as signals:
            is_complete = trainer.run(max_seconds, lambda: bool(signals))
    except DivergenceError as error:
        raise NlpkitError(f"{error} {_save_best_model(trainer)}".strip()) from None
    except NlpkitError as error:
        raise _add_resume_hint(error, checkpoint) from None
    if signals or not is_complete:
        hint = f" Rerun with --resume to continue from {checkpoint.path}." if checkpoint else ""
        raise Interrupted(f"Training stopped.{hint}", *signals[:1])


def _add_resume_hint(error: NlpkitError, checkpoint: Checkpoint | None) -> NlpkitError:
    if checkpoint is None or not checkpoint.path.exists():
        return error
    return NlpkitError(
        f"{error}. The training state and best weights are saved in checkpoint {checkpoint.path}. "
        "Fix the error, then rerun with --resume."
    )


def _save_best_model(trainer: Trainer) -> str:
    """Save the best epoch of a diverged run, without overwriting an existing model."""
    if trainer.checkpoint is None or not trainer.context.is_main_process:
        return ""
    if not trainer.best_weights or not trainer.dev:
        trainer.checkpoint.remove()  # resuming would diverge again
        return ""
    path = Path(trainer.checkpoint.output)
    while path.exists():
        path = path.with_suffix(f".best{path.suffix}")
    finalize_model(trainer, [], None, path)
    return f"The best model so far is in {path}."


def finalize_model(
    trainer: Trainer, folds: list[Fold], refit_corpus: Corpus | None, output: AnyPath | None
) -> Pipeline[Any]:
    """Export the selected weights, calibrate and score on `folds` or else the dev set, and save."""
    task, model, state = trainer.task, trainer.model, trainer.state
    model.weights = trainer.best_weights or extract_weights(trainer.objective.network)
    model.graphs = export_graphs(restore_network(model))
    runner = OnnxRunner(model)
    pipeline = task.create_pipeline(model, runner)
    task.calibrate_model(model, [Fold(pipeline, trainer.dev)] if trainer.dev else folds)
    if ensemble := task.describe_ensemble(model):
        logger.info("ensemble weights: %s", ensemble)
    evaluation = (
        task.score_corpus(pipeline, trainer.dev) if trainer.dev else task.score_folds(folds)
    )
    evaluation = evaluation.with_interval() if evaluation.statistics else evaluation
    model.metadata.scores["dev"] = evaluation.to_dict()
    model.metadata.training |= {"best_epoch": state.best_epoch, "history": state.history}
    model.metadata.training |= {"folds": len(folds)} if folds else {}
    model.metadata.versions = {"nlpkit": nlpkit.__version__, "torch": version("torch")}
    if refit_corpus is not None:
        task.refit_model(model, refit_corpus)
        pipeline = task.create_pipeline(model, runner)
    summary = f"{'cross-validated' if folds else 'dev'} {evaluation.format_summary()[0]}"
    if output is not None and trainer.context.is_main_process:
        try:
            pipeline.save(output)
        except NlpkitError as error:
            raise _add_resume_hint(error, trainer.checkpoint) from None
        if trainer.checkpoint:
            trainer.checkpoint.remove()
        summary += f"; saved {output}"
    logger.info("%s", summary)
    return pipeline

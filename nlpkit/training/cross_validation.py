"""Scoring and calibrating on a small corpus without holding any of it out of the final model."""

import math

from nlpkit.corpus.examples import Corpus
from nlpkit.tasks.base import Fold
from nlpkit.training.environment import seed_torch
from nlpkit.training.initialization import Initializer
from nlpkit.training.networks import TorchRunner
from nlpkit.training.progress import logger
from nlpkit.training.trainer import Trainer

FOLD_COUNT = 5
_MIN_HELD_OUT_COUNT = 200  # no further fold is trained once this many examples are held out
_MAX_TOKEN_COUNT = 350_000  # over all epochs of all folds but the first
_BASE_COST_RATIO = 2  # the time per token of a base encoder, over that of a default network
_STEP_OVERHEAD = 200  # a step's fixed cost, in tokens


def train_folds(
    trainer: Trainer,
    initialize: Initializer,
    splits: list[tuple[Corpus, Corpus]],
    max_seconds: float,
) -> list[Fold]:
    """Repeat the run of `trainer` on as many `splits` as the limits allow, and on at least one."""
    task, settings, context = trainer.task, trainer.settings, trainer.context
    lengths = trainer.objective.sequences.lengths
    step_count = len(lengths) // trainer.objective.batch_size
    token_count = (settings.epochs or 1) * int(lengths.sum() + _STEP_OVERHEAD * step_count)
    token_count *= _BASE_COST_RATIO if trainer.model.has_base else 1
    affordable_count = 1 + _MAX_TOKEN_COUNT // token_count
    splits = splits[: min(math.ceil(_MIN_HELD_OUT_COUNT / len(splits[0][1])), affordable_count)]
    folds = []
    for index, (train, dev) in enumerate(splits, 1):
        logger.info("cross-validation: training fold %d of %d", index, len(splits))
        seed_torch(settings.seed + index, context.device)
        model, network = initialize(train, settings)
        objective = task.create_objective(model, network, train)
        Trainer(task, model, objective, None, context, is_logged=False).run(
            max_seconds / len(splits), lambda: False
        )
        folds.append(Fold(task.create_pipeline(model, TorchRunner(network.eval())), dev))
    return folds

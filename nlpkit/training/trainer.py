"""The training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import clip_grad_norm_

from nlpkit.corpus.examples import Corpus
from nlpkit.errors import NlpkitError
from nlpkit.inference.batching import Array
from nlpkit.inference.model import Model
from nlpkit.tasks.base import Task
from nlpkit.training.checkpoint import Checkpoint, CheckpointContents, TrainerState
from nlpkit.training.distributed import DistributedContext
from nlpkit.training.environment import has_fast_bfloat16, seed_torch
from nlpkit.training.networks import TorchRunner, extract_weights
from nlpkit.training.objectives import Objective
from nlpkit.training.optimizer import AdamW
from nlpkit.training.progress import ThroughputMeter, logger

CHECKPOINT_INTERVAL_SECONDS = 45.0
_WARMUP_FRACTION = 0.04
_SCHEDULES: dict[str, Callable[[float], float]] = {
    "linear": lambda fraction: 1 - fraction,
    "cosine": lambda fraction: (1 + math.cos(math.pi * fraction)) / 2,
    "constant": lambda fraction: 1,
}


class DivergenceError(NlpkitError):
    """The loss or the weights are no longer finite."""


@dataclass
class Trainer:
    task: Task[Any]
    model: Model
    objective: Objective
    dev: Corpus | None  # without it, the schedule is fixed and the last epoch is selected
    context: DistributedContext
    checkpoint: Checkpoint | None = None
    is_logged: bool = True

    def __post_init__(self) -> None:
        self.settings, self.state = self.model.settings, TrainerState()
        self.best_weights: dict[str, Array] = {}
        self.objective.to(self.context.device)
        parameters = {k: p for k, p in self.objective.named_parameters() if p.requires_grad}
        self._optimizer = AdamW(
            parameters, self.objective.get_learning_rate_scale, self.settings.weight_decay or 0
        )
        self._compute_loss = self.context.wrap_ddp(self.objective)
        is_auto = self.settings.precision == "auto"
        self._uses_bfloat16 = is_auto and has_fast_bfloat16(self.context.device)

    def run(self, max_seconds: float, should_stop: Callable[[], bool]) -> bool:
        """Train, compressing the schedule into `max_seconds`. Return False if stopped early."""
        state, epochs = self.state, self.settings.epochs or 0
        dev_ratio = len(self.dev) / self.model.metadata.training["examples"] if self.dev else 0.5
        validation_interval = math.ceil(self.objective.validation_cost_ratio * dev_ratio)
        start_time, saved_seconds = time.monotonic() - state.seconds, state.seconds
        meter = ThroughputMeter(state.epoch / max(epochs, 1))
        with meter.bar:
            while state.epoch < epochs:
                rng = np.random.default_rng([self.settings.seed, state.epoch])
                batches, is_timed_out = self.objective.create_batches(rng), False
                while state.batch_index < len(batches) and not is_timed_out:
                    fraction = (state.epoch + (state.batch_index + 0.5) / len(batches)) / epochs
                    fraction = min(max(fraction, state.seconds / max_seconds), 1)
                    batch = batches[state.batch_index]
                    self.train_step(batch, fraction)
                    token_count = int(self.objective.sequences.lengths[batch].sum())
                    meter.update(fraction, state.epoch + 1, token_count)
                    state.batch_index += 1
                    state.seconds, is_stopped = self.context.all_reduce_max(
                        [time.monotonic() - start_time, should_stop()]
                    )
                    is_timed_out = state.seconds >= max_seconds
                    if is_stopped or state.seconds - saved_seconds >= CHECKPOINT_INTERVAL_SECONDS:
                        saved_seconds = self._save_checkpoint()
                    if is_stopped:
                        return False
                epoch = state.epoch + 1
                is_last = is_timed_out or epoch == epochs
                if is_last or epoch % validation_interval == 0:
                    summary = self._validate_epoch(epoch)
                    if self.is_logged:
                        logger.info("%s, %s", summary, meter.format_throughput())
                state.epoch, state.batch_index = epochs if is_last else epoch, 0
                saved_seconds = self._save_checkpoint()
        return True

    def train_step(self, batch: Array, fraction: float) -> None:
        """`fraction` is the completed part of the run, which determines the learning rate."""
        settings, state, context = self.settings, self.state, self.context
        scale = min(fraction / _WARMUP_FRACTION, _SCHEDULES[settings.schedule](fraction))
        rng = np.random.default_rng(
            [settings.seed, state.epoch, state.batch_index, context.rank, 1]
        )
        seed_torch(int(rng.integers(2**62)), context.device)

        with torch.autocast(context.device.type, torch.bfloat16, enabled=self._uses_bfloat16):
            loss = self._compute_loss(context.shard_batch(batch), rng)
        loss.backward()
        norm = clip_grad_norm_(self._optimizer.parameters, settings.clip_norm, foreach=True)
        # Gradients are already averaged over ranks, so every process raises here together.
        self._require_finite(bool(norm.isfinite()))
        self._optimizer.update_parameters(settings.learning_rate * scale)
        state.loss_sum += loss.item()
        state.loss_count += 1

    def _validate_epoch(self, epoch: int) -> str:
        """Score the dev set and update the best weights. Return the log line."""
        state, model, task, network = self.state, self.model, self.task, self.objective.network
        model.weights = extract_weights(network)
        self._require_finite(all(np.isfinite(array).all() for array in model.weights.values()))
        loss = state.loss_sum / max(state.loss_count, 1)
        state.history.append({"epoch": epoch, "loss": loss})
        state.loss_sum, state.loss_count = 0.0, 0
        summary = f"epoch {epoch}/{self.settings.epochs}: loss {loss:.3f}"
        if self.dev is None:
            self.best_weights, state.best_epoch = model.weights, epoch
            return summary
        pipeline = task.create_pipeline(model, TorchRunner(network.eval()))
        evaluation = task.validate_model(pipeline, self.dev)
        network.train()
        score = task.get_selection_score(evaluation)
        state.best_score = score if state.best_score is None else max(score, state.best_score)
        # An earlier epoch must be clearly better, since a small dev set favors some by chance.
        if is_selected := score >= state.best_score - task.get_score_tolerance(evaluation):
            self.best_weights, state.best_epoch = model.weights, epoch
        state.history[-1]["dev"] = evaluation.score
        marker = " (selected)" * is_selected
        return f"{summary}, dev {evaluation.metric} {evaluation.score:.4g}{marker}"

    def _require_finite(self, is_finite: bool) -> None:
        if not is_finite:
            raise DivergenceError(
                f"training diverged in epoch {self.state.epoch + 1}: the loss is not finite. "
                f"Try a learning_rate below {self.settings.learning_rate:g}."
            )

    def _save_checkpoint(self) -> float:
        """Return the run time in seconds that the checkpoint records."""
        if self.checkpoint:
            local_state = {name: t.cpu() for name, t in self.objective.recurrent_state.items()}
            states = self.context.all_gather(local_state)
            groups = {
                "objective": self.objective.state_dict(),
                "best": {
                    name: torch.from_numpy(array) for name, array in self.best_weights.items()
                },
                **{f"recurrent{rank}": tensors for rank, tensors in enumerate(states)},
                **{f"optimizer{i}": tensors for i, tensors in enumerate(self._optimizer.states)},
            }
            if self.context.is_main_process:
                tensors = {f"{g}/{name}": groups[g][name] for g in groups for name in groups[g]}
                self.checkpoint.save(self.state, tensors)
        return self.state.seconds

    def restore_state(self, contents: CheckpointContents) -> None:
        self.state, tensors = contents

        def get_group(group: str) -> dict[str, Tensor]:
            prefix = f"{group}/"
            return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}

        try:
            self.objective.load_state_dict(get_group("objective"))
        except RuntimeError:
            raise NlpkitError(
                "cannot resume: another version of nlpkit started this run. "
                "Finish it with that version, or delete its checkpoint to start a new run."
            ) from None
        self.best_weights = {name: tensor.numpy() for name, tensor in get_group("best").items()}
        self.objective.recurrent_state = get_group(f"recurrent{self.context.rank}")
        for index, optimizer_state in enumerate(self._optimizer.states):
            for name, tensor in get_group(f"optimizer{index}").items():
                optimizer_state[name].copy_(tensor)

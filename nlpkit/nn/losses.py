"""Losses: CRF likelihood, label smoothing, R-Drop and auxiliary language modeling."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, one_hot, pad

from nlpkit.inference.batching import Array
from nlpkit.inference.crf import Posterior
from nlpkit.nn.encoder import RecurrentLayer
from nlpkit.text.vocabulary import UNK_ID

_LM_WORD_COUNT, _LM_SHAPE_COUNT = 360, 40  # less frequent words are predicted by their shape
_LM_BOTTLENECK_SIZE = 40
_LM_BOUNDARY_ID = UNK_ID  # not the class of any token


def compute_crf_loss(emissions: Tensor, transitions: Tensor, tags: Array, lengths: Array) -> Tensor:
    """Return the summed negative log-likelihood of `tags`. Shapes are those of `Posterior`."""
    loss: Tensor = _CRFLoss.apply(emissions.float(), transitions, tags, lengths)
    return loss


class _CRFLoss(torch.autograd.Function):
    """The gradient is expected counts minus gold counts, far cheaper than autograd over steps."""

    @staticmethod
    def forward(
        context: Any, emissions: Tensor, transitions: Tensor, tags: Array, lengths: Array
    ) -> Tensor:
        scores = emissions.detach().cpu().numpy(), transitions.detach().cpu().numpy()
        step_count, batch_size, boundary = emissions.shape
        mask = np.arange(step_count)[:, None] < lengths
        gold_emissions = (*np.nonzero(mask), tags[mask])
        path = np.full((step_count + 2, batch_size), boundary)
        path[1:-1][mask] = tags[mask]
        transition_mask = np.arange(step_count + 1)[:, None] <= lengths
        gold_transitions = path[:-1][transition_mask], path[1:][transition_mask]

        with np.errstate(all="ignore"):  # the trainer reports a non-finite loss
            posterior = Posterior(*scores, lengths)
            gold_score = scores[0][gold_emissions].sum() + scores[1][gold_transitions].sum()
            loss = posterior.compute_log_partition().sum() - gold_score
            gradients = posterior.compute_marginals(), posterior.compute_expected_transitions()
        gradients[0][gold_emissions] -= 1
        np.subtract.at(gradients[1], gold_transitions, 1)
        context.gradients = [torch.from_numpy(gradient).to(emissions) for gradient in gradients]
        return emissions.new_tensor(loss)

    @staticmethod
    def backward(context: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        return *(grad_output * gradient for gradient in context.gradients), None, None


def compute_smoothed_cross_entropy(logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
    """Return the mean negative log-likelihood, with the gradient of the label-smoothed loss.

    `logits` is [rows, vocab_size]. Rows whose target is -1 are ignored.
    """
    loss: Tensor = _SmoothedCrossEntropy.apply(logits, targets, smoothing)
    return loss


class _SmoothedCrossEntropy(torch.autograd.Function):
    """torch's cross_entropy makes enough passes over the logits to take a quarter of a step."""

    @staticmethod
    def forward(context: Any, logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        weights = (targets >= 0)[:, None] / (targets >= 0).sum()
        target_indices = torch.arange(len(targets), device=targets.device), targets
        gradient = logits.softmax(dim=1)
        target_probabilities = gradient[target_indices].float()
        loss = -(target_probabilities.clamp(min=1e-30).log() * weights[:, 0]).sum()
        gradient[target_indices] = (target_probabilities - (1 - smoothing)).to(gradient)
        gradient -= smoothing / logits.shape[1]
        context.save_for_backward(gradient, weights)
        return loss

    @staticmethod
    def backward(context: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        gradient, weights = context.saved_tensors
        return gradient.mul_((grad_output * weights).to(gradient)), None, None


def compute_rdrop_loss(logits: Tensor, mask: Tensor) -> Tensor:
    """R-Drop (Liang et al., 2021): the symmetric KL divergence between a batch's two halves.

    `logits` is [steps * batch, vocab_size], and `mask` [steps, batch] is False in the padding.
    """
    first, second = logits.view(len(mask), 2, -1, logits.shape[1]).unbind(1)
    # Logits can replace log-probabilities, since the probability differences sum to zero.
    divergences = ((first.softmax(-1) - second.softmax(-1)) * (first - second)).sum(-1)
    return divergences[mask.chunk(2, dim=1)[0]].mean() / 2


def get_token_classes(features: Array) -> Array:
    """Return the auxiliary LM's target for each feature row, which starts with word and shape."""
    word_ids, shape_ids = features[:, 0], features[:, 1]
    is_frequent = (word_ids != UNK_ID) & (word_ids < _LM_WORD_COUNT)
    return np.where(is_frequent, word_ids, _LM_WORD_COUNT + shape_ids.clip(max=_LM_SHAPE_COUNT - 1))


class AuxiliaryLMLoss(nn.Module):
    """Auxiliary language-modeling loss (Rei, 2017): each RNN direction predicts its next token.

    `layer` must be the first layer, since each direction of a higher one has seen both sides.
    """

    def __init__(self, layer: RecurrentLayer) -> None:
        super().__init__()
        self.lm_heads = nn.ModuleList(
            nn.Sequential(
                nn.Linear(layer.hidden_size, _LM_BOTTLENECK_SIZE),
                nn.Tanh(),
                nn.Linear(_LM_BOTTLENECK_SIZE, _LM_WORD_COUNT + _LM_SHAPE_COUNT),
            )
            for _ in layer.directions
        )
        layer.register_forward_hook(self._capture_states)

    def _capture_states(self, layer: nn.Module, inputs: object, states: Tensor) -> None:
        self._states = states

    def forward(self, classes: Tensor, mask: Tensor) -> Tensor:
        """Return the loss for the layer's latest batch. Both arguments are [steps, batch]."""
        padded = pad(classes.where(mask, _LM_BOUNDARY_ID), (0, 0, 1, 1), value=_LM_BOUNDARY_ID)
        targets = [shifted.where(mask, -1).ravel() for shifted in (padded[2:], padded[:-2])]
        states = self._states.chunk(len(self.lm_heads), dim=2)
        losses = [
            cross_entropy(head(states[i]).flatten(0, 1), targets[i], ignore_index=-1)
            for i, head in enumerate(self.lm_heads)
        ]
        return sum(losses[1:], losses[0])


class LogitAdjustedLoss(nn.Module):
    """Cross-entropy on `logits - offsets`, so that the network learns to add the offsets."""

    def __init__(self, offsets: Array, smoothing: float) -> None:
        super().__init__()
        self.offsets = nn.Buffer(torch.from_numpy(offsets).float(), persistent=False)
        self.smoothing = smoothing

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        # Uniform smoothing would give a rare class more mass than its own examples do.
        prior, labels = (-self.offsets).softmax(0), one_hot(targets, len(self.offsets))
        smoothed = (1 - self.smoothing) * labels + self.smoothing * prior
        return cross_entropy(logits - self.offsets, smoothed)


class MultiLabelLoss(nn.Module):
    """Binary cross-entropy, summed over the labels. Targets are smoothed toward `frequencies`."""

    def __init__(self, frequencies: Array, smoothing: float) -> None:
        super().__init__()
        self.frequencies = nn.Buffer(torch.from_numpy(frequencies).float(), persistent=False)
        self.smoothing = smoothing

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        smoothed = (1 - self.smoothing) * targets + self.smoothing * self.frequencies
        return binary_cross_entropy_with_logits(logits, smoothed, reduction="sum") / len(logits)


def fit_linear_model(
    inputs: Tensor, output_size: int, compute_loss: Callable[[Tensor], Tensor], penalty: float
) -> tuple[Tensor, Tensor]:
    """Return the weight [input_size, output_size] and bias that L-BFGS finds.

    `compute_loss` maps outputs to their mean loss. `penalty` weights the squared weights against
    the summed loss.
    """
    from scipy.optimize import minimize  # torch.optim.LBFGS would import a compiler

    def unpack_parameters(values: Array) -> tuple[Tensor, Tensor]:
        matrix = torch.from_numpy(values).to(inputs).view(-1, output_size)
        return matrix[:-1].requires_grad_(), matrix[-1].requires_grad_()

    def compute_objective(values: Array) -> tuple[float, Array]:
        weight, bias = unpack_parameters(values)
        loss = compute_loss(inputs @ weight + bias) + penalty * weight.square().sum() / len(inputs)
        gradient = torch.vstack(torch.autograd.grad(loss, [weight, bias]))
        return loss.item(), gradient.flatten().cpu().double().numpy()

    initial_values = np.zeros((inputs.shape[1] + 1) * output_size)
    options = {"maxiter": 100, "maxcor": 5, "ftol": 1e-6, "gtol": 1e-7}
    result = minimize(compute_objective, initial_values, (), "L-BFGS-B", True, options=options)
    weight, bias = unpack_parameters(result.x)
    return weight.detach(), bias.detach()

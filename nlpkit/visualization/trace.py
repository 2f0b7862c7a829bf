"""Recording of one layer's gates, states and gradients on a text, with the reference cells."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from nlpkit.errors import NlpkitError, UsageError, create_unknown_name_error
from nlpkit.inference.batching import Array
from nlpkit.inference.featurizers import validate_text
from nlpkit.inference.pipeline import Pipeline
from nlpkit.nn.cells import written_out
from nlpkit.training.environment import configure_torch
from nlpkit.training.networks import restore_network

MAX_TOKENS = 120
DIRECTIONS = ("forward", "backward")
_UNIT_BATCH_SIZE = 128  # bounds the memory of a wide layer's Jacobian


class Trace(NamedTuple):
    """The activations of one direction of one layer. Arrays are in the text's order."""

    title: str
    tokens: list[str]
    values: dict[str, Array]  # each gate and state by name: [tokens, units]
    source_index: int  # the token that backpropagation starts from
    gradients: Array  # [tokens]: the norm of d(hidden state at source_index) / d(layer input)


def trace_layer(
    pipeline: Pipeline[Any],
    text: str,
    layer: int | None = None,
    direction: str = "forward",
    token: int | None = None,
    threads: int = 1,
) -> Trace:
    """Encode `text` as one sequence. `layer` and `token` are 1-based, and default to the last."""
    settings = pipeline.settings
    tokens, sequence = _tokenize_text(pipeline, validate_text(text))
    layer = settings.layers if layer is None else layer
    for name, value, count in ("layer", layer, settings.layers), ("token", token, len(tokens)):
        if value is not None and not 1 <= value <= count:
            raise UsageError(f"--{name} {value} is out of range: expected 1 to {count}")
    if direction not in DIRECTIONS:
        raise create_unknown_name_error("direction", direction, DIRECTIONS)
    if direction == "backward" and not settings.bidirectional:
        raise UsageError("this model is not bidirectional, so it has no backward direction")
    # With reverse_source, the forward direction reads the text from right to left.
    is_reversed = (direction == "backward") != settings.reverse_source
    order = list(range(len(tokens)))[:: -1 if is_reversed else 1]  # its own inverse
    source_index = order[-1] if token is None else token - 1
    sequence = sequence[:: -1 if settings.reverse_source else 1]

    with configure_torch(threads, 0, torch.device("cpu")):
        network = restore_network(pipeline.model)
        rows, indices = pipeline.featurizer.encode_features([sequence])
        embeddings = network.embed_tokens(torch.from_numpy(rows))[0][indices, None]
        # Capture the layer's input, which includes lower layers and residual connections.
        captured: list[Tensor] = []
        module: Any = network.encoder.layers[layer - 1]
        with module.register_forward_pre_hook(lambda _, arguments: captured.append(arguments[0])):
            network.encoder(embeddings, torch.tensor([len(embeddings)]))
        inputs = captured[0].detach().double()  # a vanishing gradient underflows in float32
        inputs = (inputs.flip(0) if direction == "backward" else inputs).requires_grad_()
        steps = written_out(module.directions[DIRECTIONS.index(direction)]).double()(inputs)
        gradients = _compute_jacobian_norms(steps[order[source_index]]["hidden"], inputs)

    values = {key: torch.cat([steps[i][key] for i in order]).detach().numpy() for key in steps[0]}
    title = (
        f"{settings.cell.upper()} of {settings.hidden_size} units, layer {layer} of "
        f"{settings.layers}, reading {'right to left' if is_reversed else 'left to right'}"
    )
    return Trace(title, tokens, values, source_index, gradients[order])


def _tokenize_text(pipeline: Pipeline[Any], text: str) -> tuple[list[str], list[Any]]:
    """Return the tokens to display, and the corresponding input sequence."""
    if pipeline.model.metadata.input_type == "frames":
        raise NlpkitError(f"inspect needs a text model. This {pipeline.task} model takes frames.")
    tokens, sequence = pipeline.tokenize_for_display(text)
    if not tokens:
        raise NlpkitError("the text is empty. Pass at least one token.")
    if len(tokens) > MAX_TOKENS:
        raise NlpkitError(f"the text has {len(tokens):,} tokens. Shorten it to {MAX_TOKENS}.")
    return tokens, sequence


def _compute_jacobian_norms(state: Tensor, inputs: Tensor) -> Array:
    """Return [steps]: the Frobenius norm of d(state) / d(each step's input)."""
    squares = inputs.new_zeros(len(inputs))
    identity = torch.eye(state.shape[1], dtype=state.dtype)[:, None]
    for units in torch.split(identity, _UNIT_BATCH_SIZE):
        rows = torch.autograd.grad(state, inputs, units, retain_graph=True, is_grads_batched=True)
        squares += rows[0].square().sum((0, 2, 3))  # of [units, steps, 1, input_size]
    return squares.sqrt().numpy()

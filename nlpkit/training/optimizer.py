"""AdamW on torch's fused kernel. `torch.optim.AdamW` would import a compiler, which takes 2 s."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class AdamW:
    def __init__(
        self,
        parameters: Mapping[str, Tensor],
        get_learning_rate_scale: Callable[[str], float],
        weight_decay: float,
    ) -> None:
        """`weight_decay` applies only to matrices."""
        self.parameters = list(parameters.values())
        self.states = [
            {
                "exp_avg": torch.zeros_like(parameter),
                "exp_avg_sq": torch.zeros_like(parameter),
                "step": parameter.new_zeros(()),
            }
            for parameter in self.parameters
        ]
        self._groups = defaultdict(list)  # from a scale and a decay to parameter indices
        for index, (name, parameter) in enumerate(parameters.items()):
            key = get_learning_rate_scale(name), weight_decay * (parameter.ndim > 1)
            self._groups[key].append(index)

    @torch.no_grad()
    def update_parameters(self, learning_rate: float) -> None:
        """Apply the gradients, and clear them. A parameter without a gradient is unchanged."""
        for (scale, weight_decay), members in self._groups.items():
            gradients = {i: g for i in members if (g := self.parameters[i].grad) is not None}
            adamw(
                params=[self.parameters[i] for i in gradients],
                grads=list(gradients.values()),
                exp_avgs=[self.states[i]["exp_avg"] for i in gradients],
                exp_avg_sqs=[self.states[i]["exp_avg_sq"] for i in gradients],
                max_exp_avg_sqs=[],
                state_steps=[self.states[i]["step"] for i in gradients],
                fused=True,
                amsgrad=False,
                maximize=False,
                lr=learning_rate * scale,
                weight_decay=weight_decay,
                beta1=0.9,
                beta2=0.98,
                eps=1e-8,
            )
        for parameter in self.parameters:
            parameter.grad = None

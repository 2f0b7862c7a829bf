import torch
from torch import nn

from nlpkit.training.optimizer import AdamW


def test_the_optimizer_equals_that_of_torch():
    torch.manual_seed(0)
    actual, expected, inputs = nn.Linear(3, 2), nn.Linear(3, 2), torch.randn(6, 3)
    expected.load_state_dict(actual.state_dict())
    optimizer = AdamW(dict(actual.named_parameters()), {"weight": 0.5, "bias": 1}.get, 0.3)
    groups = [
        {"params": [expected.weight], "lr": 0.05, "weight_decay": 0.3},
        {"params": [expected.bias], "lr": 0.1, "weight_decay": 0},
    ]
    reference = torch.optim.AdamW(groups, betas=(0.9, 0.98))
    for _ in range(5):
        reference.zero_grad()
        for layer in actual, expected:
            layer(inputs).square().sum().backward()
        optimizer.update_parameters(0.1)
        reference.step()
    torch.testing.assert_close(actual.state_dict(), expected.state_dict())

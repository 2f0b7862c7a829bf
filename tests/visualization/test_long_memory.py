import json

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from nlpkit.errors import UsageError
from nlpkit.inference.featurizers import create_featurizer
from nlpkit.nn import backpropagate, written_out
from nlpkit.settings import Settings
from nlpkit.tasks.classify import TASK
from nlpkit.training.environment import configure_torch
from nlpkit.visualization import long_memory
from nlpkit.visualization.gradient_flow import compute_flow
from nlpkit.visualization.recall import LANGUAGES, create_recall_corpus


def test_label_depends_only_on_the_cue():
    corpus = create_recall_corpus(3, 16, np.random.default_rng(0))
    for text, label in zip(corpus.inputs, corpus.targets, strict=True):
        assert LANGUAGES[text.split()[4]] == label
        assert len(text.split()) == 5 + 3 + 3
    assert sorted(corpus.targets) == sorted([*LANGUAGES.values()] * 2)


@pytest.mark.parametrize(("hidden_size", "layers"), [(32, 1), (100, 2)])
def test_the_cells_have_equal_parameter_counts(hidden_size, layers):
    settings = Settings(hidden_size=hidden_size, embedding_size=16, layers=layers)
    matched = [long_memory.match_parameter_count(settings, cell) for cell in long_memory.CELLS]
    counts = list(map(long_memory.count_parameters, matched))
    assert [settings.cell for settings in matched] == ["rnn", "lstm", "gru"]
    assert max(counts) / min(counts) < 1.02


@pytest.fixture
def rnn():
    corpus = create_recall_corpus(40, 16, np.random.default_rng(0))
    settings = Settings(cell="rnn", bidirectional=False, pooling="final", ngrams=False)
    with configure_torch(1, 0, torch.device("cpu")):
        model = TASK.create_model(corpus, settings)
        return model, TASK.build_network(model), corpus


def test_gradient_flow_matches_backpropagation_through_time(rnn):
    model, network, corpus = rnn
    rows, indices = create_featurizer(model).encode_features(list(map(str.split, corpus.inputs)))
    table = network.eval().embed_tokens(torch.from_numpy(rows))[0]
    embeddings = table[torch.tensor(indices.reshape(16, -1).T)]
    targets = torch.tensor(list(map(model.metadata.labels.index, corpus.targets)))
    layer, captured = network.encoder.layers[0], []
    with layer.register_forward_hook(lambda _, args, states: captured.extend([args[0], states])):
        (logits,) = network.encode_batch(embeddings, torch.full((16,), len(embeddings)))
    inputs, states = captured
    (grad_output,) = torch.autograd.grad(cross_entropy(logits, targets), states)
    grad_states = backpropagate(written_out(layer.directions[0]), inputs, grad_output).states
    expected = grad_states.double().flatten(1).norm(dim=1).flip(0)
    np.testing.assert_allclose(compute_flow(*rnn).norms, expected, rtol=1e-3)


def test_the_gradient_vanishes_explodes_and_is_clipped(rnn):
    small, large = compute_flow(*rnn, gain=0.5), compute_flow(*rnn, gain=4)
    assert small.norms[-1] < 1e-6 * small.norms[0]
    assert large.norms[-1] > 1e3 * large.norms[0]
    assert large.clipped.max() < 1
    np.testing.assert_allclose(large.clipped / large.norms, large.clipped[0] / large.norms[0])


def test_recipe_outputs_a_table_and_a_figure(run_cli, tmp_path):
    small = ["gaps=1,0", "examples=320", "epochs=5", "hidden_size=16", "learning_rate=0.02"]
    result = run_cli("recipe", "run", "long-memory", "--json", *(f"--set={s}" for s in small))
    report = json.loads(result.stdout)
    assert (report["metric"], report["gaps"], report["chance"]) == ("accuracy", [0, 1], 12.5)
    assert all(min(cell["accuracy"]) > 50 for cell in report["cells"].values())
    assert (tmp_path / "long-memory.png").read_bytes().startswith(b"\x89PNG")
    table = str(long_memory.RecallTable("accuracy", report["score"], report["examples"], report))
    assert [line.split()[0] for line in table.splitlines()[-4:]] == ["rnn", "lstm", "gru", "chance"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"gap": 3}, "'gap'.*'gaps'"),
        ({"gaps": "5,far"}, "gaps"),
        ({"gaps": []}, "gaps"),
        ({"cell": "gru"}, "'cell'"),
        ({"epochs": 0}, "epochs.*0"),
    ],
)
def test_invalid_settings_are_rejected(overrides, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        long_memory.run_experiment(str(tmp_path / "out.png"), overrides, 1)

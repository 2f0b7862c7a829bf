import shutil

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from synthetic_data import SYNTHETIC_TASKS, create_examples

from nlpkit.corpus.reader import read_corpus
from nlpkit.errors import NlpkitError, UsageError
from nlpkit.settings import Settings
from nlpkit.tasks.registry import get_task
from nlpkit.training.networks import TorchRunner, extract_weights, restore_network
from nlpkit.visualization.figures import save_figure
from nlpkit.visualization.trace import MAX_TOKENS, trace_layer
from nlpkit.visualization.trace_figure import plot_trace

TEXT = "The film is very great."
PANELS = {
    "lstm": ["forget", "input", "output", "cell", "hidden"],
    "gru": ["update", "reset", "hidden"],
    "rnn": ["hidden"],
}


def create_untrained(dataset, **settings):
    """Return a pipeline with random weights, which needs no training or export."""
    task = get_task(SYNTHETIC_TASKS[dataset].task)
    sizes = {"hidden_size": 6, "embedding_size": 5, "decoder_size": 4, "ngrams": False}
    corpus = read_corpus(task.schema, create_examples(dataset, 60))
    model = task.create_model(corpus, Settings(**task.defaults | sizes | settings))
    model.weights = extract_weights(task.build_network(model))
    return task.create_pipeline(model, TorchRunner(restore_network(model)))


def embed_sequence(pipeline, sequence):
    """Return the embeddings of `sequence`, and a function that runs the fused encoder on them."""
    network = restore_network(pipeline.model)
    rows, indices = pipeline.featurizer.encode_features([sequence])
    vectors = network.embed_tokens(torch.from_numpy(rows))[0][indices].detach()
    return vectors, lambda v: network.encoder(v[:, None], torch.tensor([len(v)]))[:, 0]


@pytest.mark.parametrize("cell", PANELS)
@pytest.mark.parametrize(
    ("direction", "units", "token", "source"),
    [
        ("forward", slice(6), None, 5),
        ("backward", slice(6, 12), None, 0),
        ("forward", slice(6), 3, 2),
        ("backward", slice(6, 12), 3, 2),
    ],
)
def test_states_and_gradients_match_the_fused_encoder(cell, direction, units, token, source):
    pipeline = create_untrained("classify", cell=cell)
    trace = trace_layer(pipeline, TEXT, direction=direction, token=token)
    vectors, encode = embed_sequence(pipeline, trace.tokens)
    jacobian = torch.autograd.functional.jacobian(lambda v: encode(v)[source, units], vectors)

    assert trace.tokens == ["The", "film", "is", "very", "great", "."]
    assert (list(trace.values), trace.source_index) == (PANELS[cell], source)
    assert_allclose(trace.values["hidden"], encode(vectors)[:, units].detach(), atol=1e-5)
    assert_allclose(trace.gradients, jacobian.square().sum((0, 2)).sqrt(), atol=1e-5)


def test_default_layer_is_the_top_layer():
    pipeline = create_untrained("ner", layers=2)
    top, bottom = trace_layer(pipeline, TEXT), trace_layer(pipeline, TEXT, layer=1)
    vectors, encode = embed_sequence(pipeline, top.tokens)
    assert_allclose(top.values["hidden"], encode(vectors)[:, :6].detach(), atol=1e-5)
    assert not np.allclose(top.values["hidden"], bottom.values["hidden"], atol=1e-3)


def test_a_reversed_source_is_shown_in_the_order_of_the_text():
    pipeline = create_untrained("translate", reverse_source=True)
    trace = trace_layer(pipeline, "One two three.")
    sequence = pipeline.featurizer.tokenize_input("One two three.")
    vectors, encode = embed_sequence(pipeline, sequence[::-1])
    assert_allclose(trace.values["hidden"], encode(vectors)[:, :6].detach().flip(0), atol=1e-5)
    assert trace.source_index == 0
    assert "right to left" in trace.title


@pytest.mark.parametrize(
    ("dataset", "text", "expected"),
    [
        ("ner", "Ada left Oslo.", "AdaleftOslo."),
        ("chinese", "小明买书。", "小明买书。"),
        ("regress", "Dull.", "Dull."),
        ("translate", "One  qué?", "▁One▁qué?"),
        ("lm", "Tom saw\nthe film", "<start>▁Tom▁saw▁the▁film"),
    ],
)
def test_every_text_model_gives_a_column_for_each_token(dataset, text, expected):
    trace = trace_layer(create_untrained(dataset), text)
    assert "".join(trace.tokens) == expected
    assert {values.shape for values in trace.values.values()} == {(len(trace.tokens), 6)}
    assert (trace.gradients > 0).all()


@pytest.mark.parametrize(
    ("dataset", "text", "options", "error", "message"),
    [
        ("motion", TEXT, {}, NlpkitError, "classify"),
        ("forecast", TEXT, {}, NlpkitError, "forecast"),
        ("transcribe", TEXT, {}, NlpkitError, "transcribe"),
        ("ner", " ", {}, NlpkitError, "empty"),
        ("lm", "", {}, NlpkitError, "empty"),
        ("ner", "a " * (MAX_TOKENS + 1), {}, NlpkitError, "121.*120"),
        ("ner", TEXT, {"layer": 0}, UsageError, "--layer 0.*1"),
        ("ner", TEXT, {"token": 7}, UsageError, "--token 7.*6"),
        ("ner", TEXT, {"direction": "back"}, UsageError, "'back'.*'backward'"),
        ("lm", TEXT, {"direction": "backward"}, UsageError, "bidirectional"),
    ],
)
def test_invalid_input_is_rejected(dataset, text, options, error, message):
    with pytest.raises(error, match=message):
        trace_layer(create_untrained(dataset), text, **options)


@pytest.mark.parametrize("cell", PANELS)
def test_figure_has_every_panel_and_literal_tokens(cell, tmp_path):
    trace = trace_layer(create_untrained("classify", cell=cell), "one two")
    trace.tokens[:] = [r"$\nothing{$", "\x1b"]
    *panels, gradients = plot_trace(trace).axes[: len(PANELS[cell]) + 1]
    assert [panel.get_ylabel().split()[0] for panel in panels] == PANELS[cell]
    assert [text.get_text() for text in gradients.texts] == [r"$\nothing{$", r"\x1b"]
    assert [bar.get_height() for bar in gradients.patches] == list(trace.gradients)
    save_figure(plot_trace(trace), tmp_path / "gates.svg")
    assert "<svg" in (tmp_path / "gates.svg").read_text("utf-8")


def test_inspect_command_saves_a_figure_and_reports_errors(
    run_cli, get_model_path, tmp_path, monkeypatch
):
    monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", list)
    shutil.copy(get_model_path("classify"), "m.nlpkit")
    result = run_cli(
        "inspect", "m.nlpkit", "great 书", "-o", "gates.png", "--direction", "backward"
    )
    assert "fonts-noto-cjk" in result.stderr
    assert (tmp_path / "gates.png").read_bytes().startswith(b"\x89PNG")
    assert "m.nlpkit" in run_cli("inspect", "m.nlpkit", "a", "-o", "m.nlpkit", status=2).stderr
    assert ".svg" in run_cli("inspect", "m.nlpkit", "a", "-o", "a.txt", status=2).stderr
    assert "m.nlpkit" in run_cli("inspect", "m.nlpkit", "a", "--font", "m.nlpkit", status=1).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["gates.png", "m.nlpkit"]

"""The start of a run: data-dependent defaults, batches, precision and argument validation."""

import numpy as np
import pytest
import torch
from synthetic_data import (
    SYNTHETIC_TASKS,
    create_examples,
)
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only
from untrained_models import create_model, create_objective, create_tiny_objective

import nlpkit
from nlpkit import NlpkitError
from nlpkit.corpus.reader import read_corpus
from nlpkit.errors import UsageError
from nlpkit.tasks.registry import get_task
from nlpkit.text.vocabulary import hash_strings
from nlpkit.training import preprocessing
from nlpkit.training.batching import create_shuffled_batches
from nlpkit.training.environment import has_fast_bfloat16
from nlpkit.training.trainer import Trainer


@pytest.mark.parametrize(
    ("name", "has_span_labels", "predicts_word_boundaries", "tokenizer"),
    [
        ("ner", True, False, "words"),
        ("pos", False, False, "words"),
        ("chinese", False, True, "characters"),
    ],
)
def test_tagging_mode_is_detected_from_the_data(
    name, has_span_labels, predicts_word_boundaries, tokenizer
):
    metadata = create_model("tag", create_examples(name)).metadata
    assert (
        metadata.has_span_labels,
        metadata.predicts_word_boundaries,
        metadata.settings.tokenizer,
    ) == (
        has_span_labels,
        predicts_word_boundaries,
        tokenizer,
    )


def test_alphabetic_singletons_fill_a_small_vocabulary(monkeypatch):
    data = [(["ada@example.org", "AB-12", "Oslo", "in", "Lima", "in"], list("xxxyxy"))]
    entries = create_model("tag", data).vocabularies["word"]
    assert entries == [*hash_strings(["in"]), *sorted(hash_strings(["oslo", "lima"]))]
    monkeypatch.setattr(preprocessing, "MIN_VOCAB_SIZE", 2)
    assert create_model("tag", data).vocabularies["word"] == entries[:2]


def test_label_smoothing_defaults_to_zero_without_ngrams():
    def get_smoothing(name, **settings):
        return create_model("classify", create_examples(name), **settings).settings.label_smoothing

    assert (
        get_smoothing("classify")
        > 0
        == get_smoothing("classify", ngrams=False)
        == get_smoothing("motion")
    )
    assert get_smoothing("classify", label_smoothing=0.05) == 0.05


def test_sentence_splitting_and_metric_are_detected_from_the_pairs():
    story = create_model("translate", [("Ada left. Tom came. Who left?", "Ada")] * 3).settings
    sentence = create_model(
        "translate", [("Ada left Oslo.", "Ada ging aus Oslo fort.")] * 3
    ).settings
    assert (story.split_sentences, story.metric) == (False, "exact")
    assert (sentence.split_sentences, sentence.metric) == (True, "bleu")


def test_long_training_sentence_is_split_between_entities():
    tokens, tags = ["New", "York", "City"] * 400, ["B-LOC", "I-LOC", "I-LOC"] * 400
    objective = create_objective("tag", [(tokens, tags), (["a"], ["O"])])
    assert objective.sequences.lengths.tolist() == [402, 402, 396, 1]


def test_series_is_split_by_time_and_scaled_from_its_training_split():
    task = get_task("forecast")
    settings = task.create_settings("default", {"window": 4, "horizon": 2})
    series = read_corpus(task.schema, [*range(90), *range(1000, 11_000, 1000)])
    train, dev = task.split_corpus(series, settings)
    assert train.targets == list(range(90))
    assert dev.targets[:5] == [86, 87, 88, 89, 1000]
    assert task.create_model(train, settings).tables["target_scale"][1] < 2


def test_epoch_contains_each_example_once_with_little_padding():
    lengths = np.random.default_rng(0).integers(1, 60, 5000)
    batches = create_shuffled_batches(lengths, 32, np.random.default_rng(1))
    assert sorted(np.concatenate(batches)) == list(range(5000))
    assert sum(len(batch) * lengths[batch].max() for batch in batches) < 1.1 * lengths.sum()


def test_sampled_softmax_approximates_the_full_softmax():
    rng = np.random.default_rng(0)
    lines = [" ".join(f"w{i}x" for i in rng.integers(3000, size=10)) for _ in range(1500)]
    settings = {"subwords": 3000, "embedding_size": 8, "hidden_size": 8, "bptt": 20}
    objective = create_objective("lm", lines, **settings).eval()
    network, predicts_word_boundaries = objective.network, []
    network.embedder.register_forward_pre_hook(
        lambda _, inputs: predicts_word_boundaries.append(inputs[0])
    )
    objective.create_batches(rng)

    def compute_loss(segment_index):
        objective.recurrent_state.clear()
        return objective(np.array([segment_index]), rng).item()

    sampled_losses = [compute_loss(0) for _ in range(30)]
    compute_loss(1)  # its first input is the last target of segment 0
    token_ids = torch.cat([predicts_word_boundaries[0], predicts_word_boundaries[-1][:1]])
    state = torch.zeros(1, *network.encoder.state_shape)
    log_probabilities, _ = network.decode_step(token_ids[:-1], state)
    full_loss = torch.nn.functional.nll_loss(log_probabilities[:, 0], token_ids[1:, 0])
    assert len(network.head.bias) > 2000
    assert len(set(sampled_losses)) > 1
    assert np.mean(sampled_losses) == pytest.approx(full_loss.item(), abs=0.03)


@pytest.mark.parametrize(
    ("task", "data", "options", "error", "pattern"),
    [
        ("classify", [("a", "x"), ("b", "x")], {}, NlpkitError, "'x'.*--label-column"),
        ("tag", [(["a"], ["O"]), (["b"], ["O"])], {}, NlpkitError, "'O'.*--tag-column"),
        ("regress", [("a", 1), ("b", 1)], {}, NlpkitError, "--value-column"),
        ("forecast", [1, 2, 3], {}, NlpkitError, "window=30.*horizon=7.*37"),
        ("tagg", [], {}, UsageError, "'tagg'.*'tag'"),
        ("tag", [], {"hiden_size": 3}, UsageError, "'hiden_size'.*'hidden_size'"),
        ("tag", [], {"cell": "lsmt"}, UsageError, "'lsmt'.*'lstm'"),
        ("tag", [], {"word_dropout": 0.1}, UsageError, "'word_dropout'.*'word_dropout_alpha'"),
        ("tag", [], {"dropout": 1.5}, UsageError, r"dropout.*1\.5"),
        ("tag", [], {"beam": 2}, UsageError, "tag.*beam"),
        ("tag", [], {"preset": "quick"}, UsageError, "preset.*quick"),
        ("tag", [], {"resume": True}, UsageError, "--resume.*output"),
        ("tag", [], {"output": "no/such/directory/m"}, NlpkitError, "no/such/directory"),
        (
            "tag",
            create_examples("ner"),
            {"dev": create_examples("pos")},
            NlpkitError,
            "--tag-column",
        ),
    ],
)
def test_invalid_arguments_raise_before_training(monkeypatch, task, data, options, error, pattern):
    monkeypatch.delattr(Trainer, "run")
    with pytest.raises(error, match=pattern):
        nlpkit.train(task, data, **options)


@pytest.mark.parametrize(
    ("has_instructions", "has_onednn_support"), [(True, True), (True, False), (False, True)]
)
def test_bfloat16_requires_cpu_and_onednn_support(
    monkeypatch, has_instructions, has_onednn_support
):
    assert isinstance(has_fast_bfloat16(torch.device("cpu")), bool)  # torch has both probes
    assert isinstance(torch.ops.mkldnn._is_mkldnn_bf16_supported(), bool)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_instructions})
    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: has_onednn_support)
    assert has_fast_bfloat16(torch.device("cpu")) == (has_instructions and has_onednn_support)


class EmulatedBfloat16LSTM(TorchDispatchMode):
    """oneDNN's bfloat16 LSTM on any CPU: the same types in and out, and float32 within."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if "mkldnn_rnn_layer" not in str(function):
            return function(*args, **kwargs or {})

        def cast_tensors(values, source_dtype, target_dtype):
            return tree_map_only(
                torch.Tensor, lambda t: t.to(target_dtype) if t.dtype == source_dtype else t, values
            )

        outputs = function(*cast_tensors(args, torch.bfloat16, torch.float32))
        return cast_tensors(outputs, torch.float32, args[0].dtype)


@pytest.mark.parametrize("cell", ["lstm", "gru", "rnn"])
@pytest.mark.parametrize("name", SYNTHETIC_TASKS)
def test_bfloat16_gives_nearly_the_same_loss_and_gradients(name, cell):
    objective = create_tiny_objective(name, cell=cell, dropout=0)
    batch, losses, gradients = objective.create_batches(np.random.default_rng(0))[0], [], []
    for uses_bfloat16 in False, True:
        objective.recurrent_state.clear()
        with EmulatedBfloat16LSTM():
            with torch.autocast("cpu", torch.bfloat16, enabled=uses_bfloat16):
                loss = objective(batch, np.random.default_rng(0))
            tensors = torch.autograd.grad(loss, list(objective.network.encoder.parameters()))
        losses.append(loss.item())
        gradients.append(torch.cat([tensor.flatten() for tensor in tensors]))
    assert losses[0] != losses[1] == pytest.approx(losses[0], rel=0.03)
    assert torch.cosine_similarity(*gradients, dim=0) > 0.9

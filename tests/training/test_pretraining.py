import random
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from sklearn.decomposition import PCA
from synthetic_data import create_examples

import nlpkit
from nlpkit.errors import Interrupted, NlpkitError, UsageError
from nlpkit.text.tokenizer import find_word_spans, tokenize_words
from nlpkit.training.networks import TorchRunner, restore_network
from nlpkit.training.pretraining.config import TeacherConfig
from nlpkit.training.pretraining.segments import (
    MAX_SEGMENT_LENGTH,
    create_segments,
    segment_passages,
)
from nlpkit.training.pretraining.targets import fit_principal_components
from nlpkit.training.pretraining.teacher import EncoderTeacher
from nlpkit.training.trainer import Trainer

REVIEWS = [text for text, _ in create_examples("classify", 300)]
CHINESE_TEXTS = ["".join(words) for words, _ in create_examples("chinese", 300)]
SETTINGS = {"hidden_size": 14, "embedding_size": 16, "epochs": 3, "learning_rate": 0.02}
OPTIONS = SETTINGS | {"quiet": True, "device": "cpu"}


@pytest.fixture(scope="module")
def teacher_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("teacher")
    words = {word for text in REVIEWS for word in tokenize_words(text.lower())}
    letters = "abcdefghijklmnopqrstuvwxyz"
    entries = {*words, *letters, *(f"##{letter}" for letter in letters), *"".join(CHINESE_TEXTS)}
    entries = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(entries | {"'"})]
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=len(entries),
        hidden_size=16,
        num_hidden_layers=3,
        num_attention_heads=1,
        intermediate_size=16,
        max_position_embeddings=32,
        initializer_range=0.2,
    )
    transformers.BertModel(config).save_pretrained(directory)
    vocabulary = {entry: index for index, entry in enumerate(entries)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(directory)
    return directory


@pytest.fixture(scope="module")
def base_path(teacher_directory, tmp_path_factory):
    path = tmp_path_factory.mktemp("base") / "base.nlpkit"
    nlpkit.pretrain(REVIEWS, teacher=teacher_directory, output=path, **OPTIONS)
    return path


def test_segments_keep_every_token_and_are_sorted_by_length():
    rng = random.Random(0)
    passages = [" ".join(rng.choices(REVIEWS, k=rng.randint(1, 9))) for _ in range(40)]
    passages += ["", "   ", " ".join(f"w{index}" for index in range(250))]
    segments = segment_passages(passages, "words", seed=0)
    lengths = np.diff(segments.offsets)
    tokens = [segments.types[type_id] for type_id in segments.type_ids]
    assert sorted(tokens) == sorted(word for text in passages for word in tokenize_words(text))
    assert list(lengths) == sorted(lengths)
    assert 0 < lengths[0] <= lengths[-1] <= MAX_SEGMENT_LENGTH
    texts = np.repeat(segments.texts, lengths)
    assert [text[a:b] for text, (a, b) in zip(texts, segments.spans, strict=True)] == tokens


def test_a_token_state_is_the_mean_of_its_overlapping_pieces(teacher_directory):
    texts = ["It isn't zebra", "very", "The qwertyuiop is very very abc."]
    segments = create_segments((text, find_word_spans(text)) for text in texts)
    teacher = EncoderTeacher(TeacherConfig(str(teacher_directory)), torch.device("cpu"))
    states = teacher.compute_states(segments, np.arange(len(texts)))
    model = transformers.BertModel.from_pretrained(teacher_directory)
    expected_tokens, expected_sentences = [], []
    for text in texts:
        inputs = teacher.tokenizer(text, return_offsets_mapping=True, return_tensors="pt")
        starts, ends = inputs.pop("offset_mapping")[0].T
        layer = model(**inputs, output_hidden_states=True).hidden_states[2][0]
        expected_sentences.append(layer.mean(0))
        expected_tokens += [
            layer[(starts < b) & (ends > a)].mean(0) for a, b in find_word_spans(text)
        ]
    assert torch.allclose(states.tokens, torch.stack(expected_tokens), atol=1e-4)
    assert torch.allclose(states.sentences, torch.stack(expected_sentences), atol=1e-4)


def test_principal_components_match_scikit_learn():
    rng = np.random.default_rng(0)
    states = rng.normal(size=(500, 6)) @ rng.normal(size=(6, 6))
    states = states / states.std(axis=0) + 3
    affine_map = fit_principal_components(torch.from_numpy(states), 3).numpy()
    components, expected = states @ affine_map[:-1] + affine_map[-1], PCA(3).fit_transform(states)
    assert np.allclose(abs(components), abs(expected / expected.std()), atol=1e-4)


def test_a_base_learns_the_sentence_vectors_and_removes_its_cache(base_path):
    assert nlpkit.load(base_path).model.metadata.scores["dev"]["score"] > 0.8
    assert list(base_path.parent.iterdir()) == [base_path]


def test_encode_returns_unit_vectors_that_do_not_depend_on_the_batch(base_path):
    base, texts = nlpkit.load(base_path), [*REVIEWS[:5], "An unseen wörd", "word " * 4500]
    vectors = base.encode(iter([*texts, ""]))
    assert vectors.dtype == np.float32
    assert np.allclose(np.linalg.norm(vectors, axis=1), [1] * len(texts) + [0], atol=1e-5)
    assert np.allclose(vectors[:-1], [base(text).vector for text in texts], atol=1e-4)
    assert base.encode([]).shape == (0, vectors.shape[1])
    torch_base = type(base)(base.model, TorchRunner(restore_network(base.model)))
    assert np.vecdot(torch_base.encode(texts), vectors[:-1]).min() > 0.99
    with pytest.raises(UsageError):
        base.encode("one text")


def test_both_layers_of_a_base_run_in_int8(base_path):
    graph = nlpkit.load(base_path).model.graphs["encode_batch"].onnx
    assert graph.count(b"\x22\x13DynamicQuantizeLSTM") == 2  # the field op_type of a node


def test_an_interrupted_run_resumes_to_the_same_weights(
    teacher_directory, base_path, tmp_path, monkeypatch
):
    arguments = {"teacher": teacher_directory, "output": tmp_path / "base.nlpkit", **OPTIONS}
    run = Trainer.run
    with monkeypatch.context() as patch:
        patch.setattr(
            Trainer, "run", lambda self, limit, _: run(self, limit, lambda: self.state.epoch)
        )
        with pytest.raises(Interrupted):
            nlpkit.pretrain(REVIEWS, **arguments)
    (cache_path,) = tmp_path.glob("*.targets/0/tokens.0")
    cache_path.write_bytes(cache_path.read_bytes()[:10_001])  # as if the teacher had been stopped
    with pytest.raises(NlpkitError, match="--resume"):
        nlpkit.pretrain(REVIEWS, **arguments)
    weights = nlpkit.pretrain(REVIEWS, resume=True, **arguments).model.weights
    for name, expected in nlpkit.load(base_path).model.weights.items():
        assert np.allclose(weights[name], expected, atol=1 if "codes" in name else 0.01), name


def test_a_chinese_base_uses_bigrams_and_probes(teacher_directory, tmp_path):
    probes = {
        "pos": ("tag", create_examples("chinese")),
        "reviews": ("classify", create_examples("classify")),
    }
    teacher = {
        "name": str(teacher_directory),
        "sentence_size": 8,
        "probes": {"pos": 0.5, "reviews": 0.1},
    }
    base = nlpkit.pretrain(
        CHINESE_TEXTS, teacher=teacher, probes=probes, output=tmp_path / "base.nlpkit", **OPTIONS
    )
    assert "喜欢" in base.model.vocabularies["base_bigram"]
    assert base.encode(["小明喜欢猫"]).shape == (1, 8 + 2)
    assert base.model.metadata.scores["dev"]["score"] > 0.8


@pytest.mark.parametrize(
    ("arguments", "status", "fact"),
    [
        ("-o base.nlpkit --set crf=true", 2, "crf"),
        ("-o text.txt", 2, "text.txt"),
        ("-o base.nlpkit missing.txt", 1, "missing.txt"),
        ("-o base.nlpkit", 1, "3 segments"),
    ],
)
def test_invalid_input_fails_before_a_teacher_is_loaded(run_cli, arguments, status, fact):
    Path("text.txt").write_text("One\nTwo\nThree\n")
    command = "pretrain", "text.txt", "--teacher", "unused", *arguments.split()
    assert fact in run_cli(*command, status=status).stderr


@pytest.mark.parametrize(
    "fields", [{"token_layer": 4}, {"token_size": 0}, {"layer": 1}, {"probes": {"missing": 1}}]
)
def test_an_invalid_teacher_is_a_usage_error(teacher_directory, tmp_path, fields):
    teacher = {"name": str(teacher_directory), **fields}
    with pytest.raises(UsageError):
        nlpkit.pretrain(REVIEWS, teacher=teacher, output=tmp_path / "base.nlpkit", **OPTIONS)


def test_commands_on_a_base(run_cli, base_path):
    vector = np.array(run_cli("encode", "-m", base_path, REVIEWS[0]).stdout.split(), dtype=float)
    assert np.allclose(vector, nlpkit.load(base_path).encode(REVIEWS[:1])[0], atol=1e-5)
    Path("text.txt").write_text("\n".join(REVIEWS))
    assert "--base" in run_cli("evaluate", base_path, "text.txt", status=2).stderr
    assert "pretrain" in run_cli("train", "encode", "text.txt", "-o", "out.nlpkit", status=2).stderr

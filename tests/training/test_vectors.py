import gzip
import random

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file
from synthetic_data import (
    create_examples,
    get_train_arguments,
)
from torchtext import vocab

import nlpkit
from nlpkit import NlpkitError
from nlpkit.errors import UsageError
from nlpkit.settings import Settings
from nlpkit.text.vocabulary import Vocabulary, hash_strings
from nlpkit.text.wordpiece import get_piece_ids
from nlpkit.torchtext import from_torchtext, to_torchtext
from nlpkit.training.vectors import load_vectors

ROWS = "the 1 0 0\ncat 0 1 0\nNew York 0 0 1\n"


def load_test_vectors(source, words=("the",), **settings):
    return load_vectors(source, words, Settings(**settings))


def test_unseen_words_get_their_vectors(tmp_path):
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefgh", k=7)) for _ in range(200)]
    labels = {word: index % 2 for index, word in enumerate(words)}
    rows = (f"{w} {labels[w]} {1 - labels[w]} {rng.random():.3f}\n" for w in words)
    (tmp_path / "vectors.txt").write_text("".join(rows))
    examples = [(f"it is {word}", str(label)) for word, label in labels.items()]
    settings = get_train_arguments(
        "classify", data=examples[:120], dev=examples[120:150], ngrams=False
    )
    nlpkit.train(**settings, vectors=tmp_path / "vectors.txt", output=tmp_path / "m.nlpkit")
    (tmp_path / "vectors.txt").unlink()
    assert nlpkit.evaluate(tmp_path / "m.nlpkit", examples[150:]).score > 95
    assert nlpkit.load(tmp_path / "m.nlpkit").model.metadata.data["vectors"] == "vectors.txt"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", ROWS.encode()),
        ("word2vec.txt", b"3 3\n" + ROWS.encode()),
        ("fasttext.vec", b"3 3\n" + ROWS.replace("\n", " \n").encode()),
        ("windows.txt", ROWS.replace("\n", "\r\n").encode("utf-8-sig")),
        ("compressed.txt.gz", gzip.compress(ROWS.encode())),
    ],
)
def test_file_formats(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    vectors = load_test_vectors(tmp_path / name)
    assert vectors.entries == ["the", "cat", "New York"]
    assert vectors.values.argmax(axis=1).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("content", "pattern"),
    [
        ("the 1 2\ncat 1\n", "line 2"),
        ("the 1 2\ncat 1 nan\n", "line 2"),
        ("the 1 2\ncat one two\n", "line 2"),
        ("the\n", "line 1"),
        ("3 2\nthe 1 2\n", r"v\.txt.* 3 .* 1 "),
        ("dog 1 2\n", r"v\.txt.*--vectors"),
        ("", r"v\.txt.*--vectors"),
    ],
)
def test_invalid_files_are_rejected(tmp_path, content, pattern):
    (tmp_path / "v.txt").write_text(content)
    with pytest.raises(NlpkitError, match=pattern):
        load_test_vectors(tmp_path / "v.txt")


def test_vocabulary_has_frequent_and_training_words_but_no_dev_words(tmp_path):
    rows = ["a 1 2", "b 2 1", "film 3 1", "devonly 1 3", "rare 0 1"]
    (tmp_path / "v.txt").write_text("\n".join(rows))
    dev = [*create_examples("classify", 10), ("devonly", "positive")]
    settings = get_train_arguments("classify", dev=dev, epochs=1, vector_words=2)
    model = nlpkit.train(**settings, vectors=tmp_path / "v.txt").model
    assert model.vocabularies["pretrained"] == ["a", "b", *hash_strings(["film"])]


def test_hugging_face_table_is_reduced_to_its_principal_axes(tmp_path):
    rng = np.random.default_rng(0)
    table = (rng.normal(size=(20, 3)) @ rng.normal(size=(3, 16))).astype(np.float32)
    save_file({"bert.embeddings.word_embeddings.weight": table}, tmp_path / "model.safetensors")
    (tmp_path / "vocab.txt").write_text("the\n" + "".join(f"w{i}\n" for i in range(19)))
    values = load_test_vectors(tmp_path, vector_size=3).values
    centered = table - table.mean(axis=0)
    centered /= np.linalg.norm(centered, axis=1, keepdims=True)
    assert values.shape == (20, 3)
    assert values @ values.T == pytest.approx(centered @ centered.T, abs=1e-4)


@pytest.mark.parametrize(
    ("word", "pieces"),
    [
        ("cat", ["cat"]),
        ("JAPAN", ["Japan"]),
        ("Cat", ["cat"]),
        ("JAPANESES", ["Japan", "##ese", "##s"]),
        ("cateseeseeses", ["cat", "##ese", "##ese", "##s"]),
    ],
)
def test_wordpiece_segmentation(word, pieces):
    entries = Vocabulary(["The", "cat", "Japan", "Ja", "##ese", "##e", "##s"])
    assert [entries.entries[i - 1] for i in get_piece_ids(entries, word) if i] == pieces


def test_torchtext_vectors_by_object_and_by_name(tmp_path, monkeypatch):
    monkeypatch.setenv("NLPKIT_CACHE", str(tmp_path))
    directory = tmp_path / "vectors"
    directory.mkdir()
    (directory / "glove.6B.100d.txt").write_text(
        "the 1 0 0\ncat 0 1 0\n"
    )  # so nothing is downloaded
    from_file = load_test_vectors(directory / "glove.6B.100d.txt")
    for source in "glove.6B.100d", vocab.Vectors("glove.6B.100d.txt", cache=str(directory)):
        vectors = load_test_vectors(source)
        assert vectors.entries == from_file.entries
        assert torch.equal(torch.tensor(vectors.values), torch.tensor(from_file.values))
    with pytest.raises(NlpkitError, match=r"1000d.*'glove\.6B\.100d'"):
        load_test_vectors("glove.6B.1000d")


def test_vocabularies_convert_to_and_from_torchtext():
    vocabulary = Vocabulary(["the", "cat", "猫"])
    torchtext_vocabulary = to_torchtext(vocabulary)
    words = ["猫", "the", "never seen", "cat"]
    assert (
        [torchtext_vocabulary[word] for word in words]
        == list(vocabulary.get_ids(words))
        == [3, 1, 0, 2]
    )
    assert from_torchtext(torchtext_vocabulary).entries == vocabulary.entries


def test_subword_models_reject_vectors(tmp_path):
    with pytest.raises(UsageError, match="--vectors"):
        nlpkit.train(**get_train_arguments("translate"), vectors=tmp_path / "v.txt")

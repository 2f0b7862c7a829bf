"""Hugging Face checkpoints, as sources of vectors and as teachers."""

import json

import httpx2
import huggingface_hub
import numpy as np
import pytest
import torch
import transformers
from safetensors.numpy import save_file
from tokenizers import pre_tokenizers

from nlpkit import NlpkitError
from nlpkit.settings import Settings
from nlpkit.text.vocabulary import Vocabulary
from nlpkit.text.wordpiece import get_piece_ids
from nlpkit.training.distillation.hub_teacher import HubTeacher
from nlpkit.training.vectors import load_vectors

UNIGRAM_TOKENS = ["▁", "▁The", "s", "▁cat", "▁a", "a", "▁好", "ж", "▁,", ",", "北京", "好", "吃"]


def write_checkpoint(directory, tokens, is_unigram=False, normalizer=None, key="wte.weight"):
    """The table is one-hot, so that the argmax of a vector is the id of its token."""
    vocabulary = [[t, -1.0] for t in tokens] if is_unigram else {t: i for i, t in enumerate(tokens)}
    tokenizer = {"model": {"vocab": vocabulary}, "normalizer": normalizer}
    (directory / "tokenizer.json").write_text(json.dumps(tokenizer))
    save_file({key: np.eye(len(tokens), dtype=np.float32)}, directory / "model.safetensors")


def look_up_tokens(directory, tokens, word, training_words=("The",), **settings):
    vectors = load_vectors(directory, training_words, Settings(**settings))
    ids = get_piece_ids(Vocabulary(vectors.entries), word)
    return [tokens[vectors.values[index - 1].argmax()] for index in ids if index]


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("cats", ["▁cat", "s"]),
        ("a", ["▁a"]),
        ("ж", ["ж"]),
        (",", [","]),
        ("好", ["好"]),
        ("北京", ["北京"]),
        ("好吃", ["好", "吃"]),
    ],
)
def test_sentencepiece_tokens(tmp_path, word, expected):
    write_checkpoint(tmp_path, UNIGRAM_TOKENS, is_unigram=True)
    assert look_up_tokens(tmp_path, UNIGRAM_TOKENS, word) == expected


def test_characters_with_high_ids_are_kept(tmp_path):
    tokens = ["▁The", "s", *(f"▁word{index}" for index in range(20)), "好", "吃"]
    write_checkpoint(tmp_path, tokens, is_unigram=True)
    assert look_up_tokens(tmp_path, tokens, "好吃", ["好吃"], vector_words=5) == ["好", "吃"]
    settings = {"vector_words": 5, "tokenizer": "characters"}
    assert look_up_tokens(tmp_path, tokens, "吃", ["好"], **settings) == ["吃"]


@pytest.mark.parametrize("has_tokenizer_json", [True, False])
def test_byte_level_tokens_match_the_reference_encoding(tmp_path, has_tokenizer_json):
    encoder = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    texts = [" The", "s", " café", "中", " día", " привет", "😀"]
    tokens = [encoder.pre_tokenize_str(text)[0][0] for text in texts] + ["ä¸", "Ġ", "Ċ"]
    write_checkpoint(tmp_path, tokens)
    if not has_tokenizer_json:
        (tmp_path / "tokenizer.json").unlink()
        (tmp_path / "vocab.json").write_text(json.dumps({t: i for i, t in enumerate(tokens)}))
    for text, token in zip(texts, tokens, strict=False):
        assert look_up_tokens(tmp_path, tokens, text.strip()) == [token]


@pytest.mark.parametrize(
    ("normalizer", "is_stripped"),
    [
        ({"type": "BertNormalizer", "lowercase": True, "strip_accents": None}, True),
        ({"type": "BertNormalizer", "lowercase": True, "strip_accents": False}, False),
        ({"type": "BertNormalizer", "lowercase": False, "strip_accents": None}, False),
        ({"type": "Sequence", "normalizers": [{"type": "NFKD"}, {"type": "StripAccents"}]}, True),
        (None, False),
    ],
)
def test_accents_are_stripped_if_the_tokenizer_strips_them(tmp_path, normalizer, is_stripped):
    tokens = ["the", "##s", "caf", "cafe"]
    write_checkpoint(tmp_path, tokens, normalizer=normalizer)
    expected = ["cafe" if is_stripped else "caf", "##s"]
    assert look_up_tokens(tmp_path, tokens, "Cafés") == expected


def test_entries_kept_for_training_words_follow_the_public_ones(tmp_path):
    write_checkpoint(tmp_path, ["the", "ｔhe", "##s", "unused", "zoe"])
    (tmp_path / "tokenizer.json").unlink()
    (tmp_path / "vocab.txt").write_text("the\nｔhe\n##s\nunused\nzoe\n", encoding="utf-8")
    (tmp_path / "tokenizer_config.json").write_text('{"do_lower_case": true}')
    vectors = load_vectors(tmp_path, ["the", "Zoë"], Settings(vector_words=3))
    assert vectors.entries[vectors.public_count :] == ["zoe"]
    assert len(vectors.values) == len(vectors.entries)


def test_sharded_modernbert_checkpoint(tmp_path):
    tokens = ["ĠThe", "Ġcat", "s"]
    write_checkpoint(tmp_path, tokens, key="model.embeddings.tok_embeddings.weight")
    first, second = (f"model-0000{number}-of-00002.safetensors" for number in (1, 2))
    (tmp_path / "model.safetensors").rename(tmp_path / second)
    index = {"weight_map": {"head": first, "model.embeddings.tok_embeddings.weight": second}}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(NlpkitError, match=first):
        look_up_tokens(tmp_path, tokens, "cats")
    save_file({"head": np.ones(2, np.float32)}, tmp_path / first)
    assert look_up_tokens(tmp_path, tokens, "cats") == ["Ġcat", "s"]


@pytest.mark.parametrize("file_name", ["tokenizer.json", "model.safetensors"])
@pytest.mark.parametrize("is_missing", [False, True])
def test_truncated_or_missing_file_is_named(tmp_path, file_name, is_missing):
    write_checkpoint(tmp_path, ["the", "##s"])
    path = tmp_path / file_name
    path.write_bytes(path.read_bytes()[:-5])
    if is_missing:
        path.unlink()
    with pytest.raises(NlpkitError, match=file_name):
        load_vectors(tmp_path, ["the"], Settings())


def test_interrupted_download_raises_a_one_line_error(monkeypatch):
    def interrupt_download(*args, **kwargs):
        raise httpx2.RemoteProtocolError("peer closed connection\nwithout a complete body")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", interrupt_download)
    with pytest.raises(NlpkitError, match=r"\Aowner/model.*RemoteProtocolError.*\Z"):
        load_vectors("owner/model", ["the"], Settings())


def test_sharded_sentencepiece_teacher_receives_word_markers(tmp_path):
    torch.manual_seed(0)
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "▁good", "▁film", "good", "film", "<mask>"]
    transformers.XLMRobertaTokenizer(vocab=[(t, -1.0) for t in tokens]).save_pretrained(tmp_path)
    config = transformers.XLMRobertaConfig(
        vocab_size=len(tokens),
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=8,
        max_position_embeddings=16,
        initializer_range=0.5,
    )
    model = transformers.XLMRobertaForSequenceClassification(config).eval()
    model.save_pretrained(tmp_path, max_shard_size="2KB")
    assert not (tmp_path / "model.safetensors").exists()
    with torch.no_grad():
        expected, unmarked = model(torch.tensor([[0, 4, 5, 2], [0, 6, 7, 2]])).logits.softmax(-1)
    (actual,) = HubTeacher(str(tmp_path), torch.device("cpu")).predict_probabilities(["good film"])
    assert actual == pytest.approx(expected.tolist(), abs=5e-3)
    assert actual != pytest.approx(unmarked.tolist(), abs=5e-3)

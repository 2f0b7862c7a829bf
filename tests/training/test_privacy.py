"""A model file stores no rare string, address or long number in readable form."""

import zipfile

import pytest
from synthetic_data import (
    NOUNS,
    VERBS,
    create_examples,
    get_train_arguments,
)

import nlpkit
from nlpkit.text.privacy import is_identifier, remove_identifiers
from nlpkit.text.vocabulary import UNK_ID, Vocabulary, hash_strings

SENTENCES = ["Ask Zyxwarp now", "Call 欧阳锋 now"] + [
    f"Write {word} to qorvath@blixmail.example or 4929173550628841 {word}" for word in VERBS + NOUNS
]
FRAGMENTS = ["zyx", "warp", "欧阳", "阳锋", "qorv", "blix", "4929173"]


@pytest.mark.parametrize("name", ["pos", "classify", "translate", "lm"])
def test_private_strings_are_not_readable(tmp_path, name):
    examples = {
        "pos": [(text.split(), ["NOUN"] * len(text.split())) for text in SENTENCES],
        "classify": [(text, "positive") for text in SENTENCES],
        "translate": [(text, text) for text in SENTENCES],
        "lm": SENTENCES,
    }
    data, path = create_examples(name) + examples[name], tmp_path / "model.nlpkit"
    nlpkit.train(**get_train_arguments(name, data=data, epochs=1, output=path))
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.namelist() if not member.endswith(".safetensors")]
        content = b"".join(map(archive.read, members)).lower()
    assert [fragment for fragment in FRAGMENTS if fragment.encode() in content] == []


@pytest.mark.parametrize(
    "identifier",
    ["a.b@c.org", "https://c.org/?id=1", "www.c.org", "4111 1111 1111", "555-123-4567"],
)
def test_identifiers_are_detected(identifier):
    assert is_identifier(identifier)
    assert remove_identifiers(f"in 2024 see {identifier} now").split() == [
        "in",
        "2024",
        "see",
        "now",
    ]


@pytest.mark.parametrize("hashed_count", range(4))
def test_hashed_entries_have_the_ids_of_their_strings(hashed_count):
    strings = ["the", "猫", "oslo"]
    vocabulary = Vocabulary([*hash_strings(strings[:hashed_count]), *strings[hashed_count:]])
    assert list(vocabulary.get_ids([*strings, "lima"])) == [1, 2, 3, UNK_ID]

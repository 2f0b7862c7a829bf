import pytest

from nlpkit.text.base_features import BASE_PIECE_COUNT, encode_base_features, encode_pieces
from nlpkit.text.features import get_token_keys
from nlpkit.text.vocabulary import Vocabulary

PIECES = Vocabulary(["play", "p", "##ing", "##in", "##s", "-", "off", "u.s.", "##a"])


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("playings", ["play", "##ing", "##s"]),
        ("play-offs", ["play", "-", "off", "##s"]),
        ("u.s.", ["u.s."]),
        ("pxs", ["p", None, "##s"]),
        ("paaaaaaas", ["p", "##a", "##a", "##a", "##a", "##s"]),
        ("", []),
    ],
)
def test_pieces_are_longest_matches_within_each_part(word, expected):
    expected = expected + [None] * (BASE_PIECE_COUNT - len(expected))
    assert [[None, *PIECES.entries][index] for index in encode_pieces(PIECES, word)] == expected


def test_an_emoji_is_encoded_as_its_unicode_name():
    pieces = Vocabulary(["thumbs", "up", "down", "sign"])
    assert encode_pieces(pieces, "👍")[:3] == [1, 2, 4]
    assert encode_pieces(pieces, "👎")[:3] == [1, 3, 4]


def test_only_the_shape_depends_on_case():
    vocabularies = {"base_shape": Vocabulary(["xxx", "XXX"]), "base_piece": PIECES}
    lower, upper = encode_base_features(vocabularies, ["plays", "PLAYS"]).tolist()
    assert (lower[0], upper[0], lower[1:]) == (1, 2, upper[1:])


def test_a_character_has_its_left_and_right_bigram():
    entries = {"base_shape": ["o"], "base_piece": ["北", "京"], "base_bigram": ["北京"]}
    vocabularies = {name: Vocabulary(values) for name, values in entries.items()}
    features = encode_base_features(vocabularies, get_token_keys("characters", list("北京人")))
    assert features.tolist() == [[1, 1, 0, 1], [1, 2, 1, 0], [1, 0, 0, 0]]

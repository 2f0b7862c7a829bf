import os
import runpy
import unicodedata
from pathlib import Path

import pytest
import sentencex
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nlpkit.evaluation.metrics import score_segmentation
from nlpkit.text.sentences import find_sentence_spans
from nlpkit.text.tokenizer import (
    compute_cjk_ratio,
    find_grapheme_spans,
    find_word_spans,
    normalize_text,
    split_graphemes,
    tokenize_words,
)

FAMILY_EMOJI = "👨\u200d👩\u200d👧"
TAG_FLAG = "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"
FRAGMENTS = ["It", "Mr.", "don't", "café", "É", "한국", "が", "好", "。", "3.5", "a@b.com"]
FRAGMENTS += ["👍🏽", "≠", " ", " ", ". ", "\n", *".!?'\"-("]
SPECIAL = [*"\u200b\u200d\xad\ufeff\x00\x7f\u0301\ufe0f\xa0\r\ud800’“🇩", FAMILY_EMOJI]

ordinary_text = st.lists(st.sampled_from(FRAGMENTS), max_size=15).map("".join)
any_fragment = st.sampled_from(FRAGMENTS + SPECIAL) | st.characters()
unicode_text = st.lists(any_fragment, max_size=15).map("".join)
property_settings = settings(derandomize=True, deadline=None, database=None)


def get_substrings(text, find_spans):
    return [text[start:end] for start, end in find_spans(text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I don't, can’t and cannot.", "I do n't , ca n’t and can not ."),
        ("O'Neil's dogs' we’ll", "O'Neil 's dogs ' we ’ll"),
        ("Dr. J. Li left the U.S. in Jan.", "Dr. J. Li left the U.S. in Jan ."),
        ("$1,200.50 (5%) at 10:30pm", "$ 1,200.50 ( 5 % ) at 10:30 pm"),
        ("well-known e-mail -- wow!!! :)", "well - known e-mail -- wow !!! :)"),
        ("(http://a.org/x?y=1), a.b@c.org.", "( http://a.org/x?y=1 ) , a.b@c.org ."),
        ("@ada_l #nlp #1", "@ada_l #nlp # 1"),
        ("我用iPhone12，すごい", "我 用 iPhone12 ， す ご い"),
        ("नमस्ते, 한국어 Cafe\u0301!", "नमस्ते , 한국어 Cafe\u0301 !"),
        (
            f"{FAMILY_EMOJI}🇩🇪🇫🇷👍🏽❤\ufe0f{TAG_FLAG}ok",
            f"{FAMILY_EMOJI} 🇩🇪 🇫🇷 👍🏽 ❤\ufe0f {TAG_FLAG} ok",
        ),
        ("\ufeffNew\xa0York \u200b co\xadop\x00", "New York co\xadop"),
        (" \u200d\ufe0f\t", ""),
    ],
)
def test_tokenize_words(text, expected):
    assert tokenize_words(text) == expected.split()


def test_graphemes_include_combining_marks():
    assert split_graphemes(f"ae\u0301 好\u200b{FAMILY_EMOJI}") == [
        "a",
        "e\u0301",
        "好",
        FAMILY_EMOJI,
    ]


def test_normalize_text():
    assert normalize_text("“Ｃafe\u200b\u0301’s”\xa0ﬁ\tx\x00\ud800") == '"Café\'s" fi x\ufffd'


def test_compute_cjk_ratio():
    assert compute_cjk_ratio(["我爱你", "you"]) == 0.75
    assert compute_cjk_ratio([]) == 0


@pytest.mark.parametrize(
    "sentences",
    [
        [],
        ["One line, no stop"],
        ["Mr.\xa0Li paid 3.5 euros.", "“Now. Please.”", "Why?"],
        ["Write to Ada.Lovelace@example.org today!", "Thanks."],
        ["他说：“好。走吧。”", "她笑了！", "好"],
        ["A lone \ud800 came.", "It left."],
        ["“Stop. Wait.”", "He sat down.", "Dr. Li (who knew. Or not) left."] * 200,
        ["好。"] * 3000,
        ["So " + "very " * 2000 + "long.", "Yes."],
    ],
    ids=range(9),
)
def test_find_sentence_spans(sentences):
    assert get_substrings(f" {' '.join(sentences)}\n", find_sentence_spans) == sentences


@pytest.mark.parametrize("separator", ["\n\n", "\r\n\r\n", "\r\r", "\n \t\n"])
def test_blank_line_ends_a_sentence_and_a_line_break_does_not(separator):
    text = f"Title{separator}one\r\ntwo"
    assert get_substrings(text, find_sentence_spans) == ["Title", "one\r\ntwo"]


def test_sentencex_returns_blank_segments_and_rejects_surrogates():
    assert "\n\n" in [s["text"] for s in sentencex.get_sentence_boundaries("en", "a\n\nb")]
    with pytest.raises(UnicodeEncodeError):
        sentencex.get_sentence_boundaries("en", "\ud800")


@property_settings
@given(unicode_text)
@example("\x08")  # the skeleton's code for an invisible character
def test_spans_are_ordered_and_cover_the_text(text):
    assert tokenize_words(text) == get_substrings(text, find_word_spans)
    assert split_graphemes(text) == get_substrings(text, find_grapheme_spans)
    for find_spans in (find_word_spans, find_grapheme_spans, find_sentence_spans):
        bounds = [bound for span in find_spans(text) for bound in span]
        assert bounds == sorted(bounds)
        assert all(
            fragment == fragment.strip() and normalize_text(fragment)
            for fragment in get_substrings(text, find_spans)
        )
        covered = {i for start, end in find_spans(text) for i in range(start, end)}
        assert all(i in covered or not normalize_text(c).strip() for i, c in enumerate(text))
    assert {end for _, end in find_sentence_spans(text)} <= {
        end for _, end in find_word_spans(text)
    }


@property_settings
@given(ordinary_text, st.sampled_from("\u200b\u200c\u2060\xad\ufeff\x00\x1b"))
def test_unicode_variants_give_the_same_normalized_tokens(text, invisible):
    variants = [
        invisible + invisible.join(text) + invisible,
        unicodedata.normalize("NFD", text),
        text.replace(" ", "\xa0").replace("'", "’").replace('"', "”"),
    ]
    for find_spans in (find_word_spans, find_grapheme_spans, find_sentence_spans):
        expected = list(map(normalize_text, get_substrings(text, find_spans)))
        for variant in variants:
            assert list(map(normalize_text, get_substrings(variant, find_spans))) == expected


@pytest.mark.parametrize(
    "fragment", ["!", "a", "a.", "a-", "a@", "a'", "1,", "e\u0301\u200b", FAMILY_EMOJI]
)
def test_long_runs_without_whitespace_lose_no_characters(fragment):
    text = fragment * 20_000
    assert "".join(tokenize_words(text)) == text.rstrip("\u200b")


@pytest.mark.skipif("NLPKIT_DATA" not in os.environ, reason="needs the corpora")
def test_words_match_the_english_web_treebank():
    benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "tokenizer.py"))
    path = Path(os.environ["NLPKIT_DATA"], "ud-english-ewt", "en_ewt-ud-test.conllu")
    texts, gold = zip(*benchmark["read_treebank"](path), strict=True)
    predicted = [find_word_spans(text) for text in texts]
    assert score_segmentation(gold, predicted)["segmentation_f1"] >= 98

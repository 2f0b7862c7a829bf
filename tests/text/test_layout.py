import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nlpkit.text.layout import find_segment_spans
from nlpkit.text.tokenizer import find_word_spans, tokenize_words

PARAGRAPH = (
    "The committee, chaired by Maria Jensen of the Royal Danish Academy, met Peter Novak and "
    "David Miller in New York City to review the budget of the United Nations Children's Fund."
)


def get_segments(text):
    return [text[start:end] for start, end in find_segment_spans(text)]


@pytest.mark.parametrize("separator", ["\n", "\r\n", " \n  ", "\t", " \t\t", "\u2028"])
@pytest.mark.parametrize(
    "lines",
    [
        ["Maria Jensen", "Peter Novak", "David Miller"],
        ["maria jensen", "peter novak"],
        ["MARIA JENSEN", "ACME CORPORATION", "BOSTON"],
        ["Ludwig van Beethoven", "Vincent van Gogh"],
        ["Dear Maria", "Peter asked me to write to you."],
        ["From: Maria Jensen", "To: Peter Novak", "Subject: The invoice is late."],
        ["- a call with Maria", "- Peter is away."],
        ["Maria Jensen, Director of Sales, Acme Corporation", "Peter Novak, Engineer, Initech"],
        ["张伟", "李娜", "王明是老师。"],
    ],
)
def test_list_items_and_cells_are_separate_segments(lines, separator):
    assert get_segments(separator.join(lines)) == lines


@pytest.mark.parametrize("width", [24, 30, 40, 60, 72])
@pytest.mark.parametrize("transform", [str, str.lower])
def test_a_wrapped_sentence_is_one_segment(width, transform):
    text = textwrap.fill(transform(PARAGRAPH), width)
    assert get_segments(text) == [text]


@pytest.mark.parametrize(
    "text",
    [
        "We met Maria\nJensen on Monday.",
        "It was hot. We met Maria\r\n\tJensen there.",
        "PLEASE SEND THE INVOICE TO DAVID\nMILLER IN CHICAGO.",
        "Angela\nMerkel visited Paris.",
        "I met Zoë\nO'Neil at the conference on the last day of the spring term in Dublin.",
        "the University of\nTexas",
        "we will send the signed contract next week to Maria\nJensen",
        "请在下周一之前把发票寄给王\n小明。",
    ],
)
def test_a_wrapped_name_stays_in_one_segment(text):
    assert any("\n" in segment for segment in get_segments(text))


@pytest.mark.parametrize(
    "sentences",
    [
        ["They drove to Ft. Worth and Pt. Reyes.", "It was hot."],
        ["THEY DROVE TO FT. WORTH."],
        ["they drove to ft. worth."],
        ["It is 6 ft.", "It fits."],
        ["He lives in the U.S.", "Maria lives in Spain."],
        ["We flew to the U.K.", "Peter Novak was there."],
        ["She works at Acme Inc.", "David doesn't."],
        ["It is on Main St.", "Peter lives there."],
        ["He said the U.S. Army was ready."],
        ["A plant of the U.S. Steel was closed."],
        ["He works at the U.S. Embassy in Spain."],
        ["It opens at 5 p.m. Eastern unless it rains."],
    ],
)
def test_abbreviations(sentences):
    assert get_segments(" ".join(sentences)) == sentences


def test_a_final_acronym_keeps_its_period():
    assert tokenize_words("in the U.S.") == ["in", "the", "U.S."]


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([*"\n\r\t\v\x1c \u200b\u0301好.", "Ab", "of", "U.S."])).map("".join)
)
def test_segments_contain_every_word(text):
    words = [
        (start + a, start + b)
        for start, end in find_segment_spans(text)
        for a, b in find_word_spans(text[start:end])
    ]
    assert words == sorted(words)
    assert "".join(text[a:b] for a, b in words) == "".join(tokenize_words(text))

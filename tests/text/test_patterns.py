"""Built-in patterns. In each case, «...» marks the expected entities."""

import re

import phonenumbers
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nlpkit.tasks.tag.redaction import ScoredSpan, find_matches, merge_spans
from nlpkit.text.matching import PhraseMatcher

CASES = {
    "EMAIL": [
        "Mail «maria.jensen+x@mail.example.co.uk», '«o'neil@x.org»' or «josé@exämple.de».",
        "Ask «bob [at] example [dot] com» or «bob at example dot com».",
        "邮箱«zhang@qq.com»或：«张伟@example.cn»",
    ],
    "URL": [
        "See «https://example.com/a?b=1&c=(2)». Or («www.x.org/p»), «example.com/maria»!",
        "On «Example.com» and «192.168.1.10:8080».",
        "见«https://example.com/item/王明»，访问«https://example.com/a»联系",
    ],
    "PHONE": [
        "«+1 (415) 555-2671 ext. 12», «415.555.2671», «555-1234», «4155552671» or «1-800-FLOWERS»",
        "«(415) 555-2671» «(415) 555-2672»",
        "«020 7946 0958», «06.12.34.56.78», «+49 30 12-10-2020», «41 23 45 67»",
        "My number is «713-793-2000». It wraps: «+1 415\n555 2671».",
        "«4155552671»\n«4155552672»",
        "打«13812345678»，座机«010-12345678转123»，«+86 138 1234 5678»，客服«95588»",
        "«一三八一二三四五六七八»",
    ],
    "ID_NUMBER": [
        "«123-45-6789», «4111 1111 1111 1111», «4111-1111-1111-1112» and «E12345678»",
        "«GB82 WEST 1234 5698 7654 32», «BE68 5390 0754 7034» NOW, «QQ 12 34 56 C»",
        "order #«48213», invoice «INV-2024-00123», card ending in «1234»",
        "是«11010519491231002X»，«6222 0212 3456 7890 123»，车牌«京A12345»，工号«A2041»",
    ],
    "DATE": [
        "«2024-03-05», «3/5/24», «05.03.2024», «5-Mar-20», «2024-03-05T10:20:30Z» and «20240305»",
        "«March 5th, 2024»; «Sunday, 5 March 2024»; the «5th of March»",
        "«Mar. 2020»; «5 March\n2024»",
        "in «1887», in «May», in «March 2020», on «3/5», the «2012» election, «1990-1995»",
        "«2024年3月5日»，«二〇二四年三月五日»，«3月5号»，«2024年»，«正月初五»",
    ],
    "MONEY": [
        "«$1,200.50», «US$5 million», «30 €», «EUR 1.200,50», «£3.5bn», «$5-10», «20 USD»",
        "«500 dollars» or «five hundred dollars»",
        "«5000元»，«3.5万元»，«人民币壹万贰仟元整»，«¥1，200»，«五百块钱»，«1亿2000万美元»",
    ],
}
FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F) if chr(code) not in ",;!?"}
VARIANTS = {
    "plain": lambda text: text,
    "full_width": lambda text: text.translate(FULL_WIDTH),
    "no_break_space": lambda text: text.replace(" ", "\xa0").replace("-", "\u2011"),
    "zero_width": lambda text: re.sub(r"(?<=\w)(?=\w)", "\u200b", text),
    "crlf": lambda text: text.replace("\n", "\r\n"),
}


def find_entities(text):
    return [(text[s.start : s.end], s.label) for s in merge_spans(find_matches(text, True, None))]


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(("label", "case"), [(k, case) for k in CASES for case in CASES[k]])
def test_patterns_find_the_marked_entities(label, case, variant):
    case = VARIANTS[variant](case)
    expected = [(value, label) for value in re.findall("«([^»]*)»", case)]
    assert find_entities(re.sub("[«»]", "", case)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Pi is 3.14159265, and 1,234,567 people ran 100000km with version 1.2.3 at 10:30.",
        "COVID-19, 1920x1080, pages 100-120, 1000-2000 items, 3-2, 24/7, 1/2 cup, 2000 people",
        "Open file.py and meet@5pm. It may rain, so march on. 60.23 (64.75)",
        "我们一块去，住了三个月，有八十个人。",
    ],
)
def test_ordinary_numbers_and_words_are_not_entities(text):
    assert find_entities(text) == []


def test_a_date_is_separate_from_the_phone_number_after_it():
    expected = [("2024-03-05", "DATE"), ("13812345678", "PHONE")]
    assert find_entities("2024-03-05 13812345678") == expected


def test_international_example_numbers_of_every_region():
    for region in sorted(phonenumbers.SUPPORTED_REGIONS):
        number = phonenumbers.example_number(region)
        value = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.INTERNATIONAL)
        assert find_entities(f"It is {value}.") == [(value, "PHONE")]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 20), st.integers(1, 6), st.sampled_from("AB"))))
def test_merged_spans_are_disjoint_and_cover_the_union(triples):
    spans = [ScoredSpan(start, start + length, label, 1) for start, length, label in triples]
    merged = merge_spans(spans)
    covered = [index for span in merged for index in range(span.start, span.end)]
    assert covered == sorted({index for span in spans for index in range(span.start, span.end)})
    for union in merged:
        parts = [span for span in spans if union.start <= span.start < union.end]
        assert union.label == max(parts, key=lambda span: span.end - span.start).label


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.text("甲乙", min_size=1, max_size=3), max_size=4), st.text("甲乙丙", max_size=12)
)
def test_phrase_matcher_equals_brute_force(phrases, text):
    expected = {
        (start, start + len(phrase), phrase)
        for phrase in phrases
        for start in range(len(text))
        if text.startswith(phrase, start)
    }
    assert set(PhraseMatcher(zip(phrases, phrases, strict=True)).find_spans(text)) == expected

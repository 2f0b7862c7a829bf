"""Slots, text rules and segmentation, without a network."""

import random

import pytest

from nlpkit.tasks.translate.rules import TextRules, fit_text_rules
from nlpkit.tasks.translate.segments import SourceText, join_clauses

ENGLISH = TextRules(is_translation=True)
CHINESE = TextRules(is_translation=True, script="CJK")
RUSSIAN = TextRules(is_translation=True, script="CYRILLIC")


def get_slot_texts(rules, text):
    return [slot.text for slot in rules.find_copied_slots(text)]


def iter_sentences(rules, text):
    source = SourceText(text, rules, lambda source: False)
    for layout, span in source.iter_sentences(split_sentences=True):
        yield layout, source.split_clauses(span)


def echo_text(rules, text):
    """Translate `text` with a network that repeats its input."""
    sentences = [
        (layout or " ") + join_clauses(clauses, [c.source for c in clauses], " ", ())
        for layout, clauses in iter_sentences(rules, text)
    ]
    return "".join(sentences)[1:]


@pytest.mark.parametrize(
    "value",
    [
        *(
            "412",
            "3.14",
            "1,234.50",
            "10:30",
            "2024-03-05",
            "555-0142",
            "-5",
            "４１２",
            "€5",
            "A380",
        ),
        *("https://example.com/a?b=1&c=2#d", "www.example.org", "example.com/help"),
        *("https://en.wikipedia.org/wiki/Mars_(planet)", "mira.o+x@mail.example.com"),
        *("{total}", "{0}", "{}", "{{user name}}", "${HOME}", "%s", "%.2f", "%1$s", "%(count)d"),
        *("<b>", "</b>", "<br/>", '<a href="a.html?x=1. Y">', "&amp;", "[/url]", "@mira"),
        *("😊", "👨‍👩‍👧", "👍🏽", "🇯🇵", "❤️", "1️⃣", "Ελλάδα", "\ue001"),
    ],
)
def test_a_value_is_one_slot_in_every_script(value):
    assert get_slot_texts(ENGLISH, f"Please use {value}, thanks.") == [value]
    assert get_slot_texts(CHINESE, f"请使用{value}，谢谢。") == [value]
    assert get_slot_texts(RUSSIAN, f"Возьми {value}.") == [value]


@pytest.mark.parametrize(
    ("rules", "text", "expected"),
    [
        (ENGLISH, "Zoë didn't go, e.g. to the café.", []),
        (ENGLISH, "She lives in 北京 or Нижний Новгород.", ["北京", "Нижний Новгород"]),
        (CHINESE, "我在Google工作，用iPhone 15 Pro和C++。", ["Google", "iPhone 15 Pro", "C++"]),
        (CHINESE, "有1，2两种", ["1", "2"]),
        (RUSSIAN, "Я работаю в Café Müller.", ["Café Müller"]),
        (TextRules(), "Room 412 at example.com", []),
    ],
)
def test_slots_depend_on_the_source_script(rules, text, expected):
    assert get_slot_texts(rules, text) == expected


def test_training_pairs_decide_what_is_copied():
    digits = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
    pairs = [(f"Take {n} now.", f"Nimm {word} jetzt.") for n, word in enumerate(digits, 1)]
    pairs += [(f"Take {n}.5 now.", f"Nimm {n},5 jetzt.") for n in range(9)]
    pairs += [(f"Take {n} now.", f"Nimm {n} jetzt.") for n in range(100, 130)]
    pairs += [(f"Take {n} dozen.", f"Nimm {12 * n} Stück.") for n in range(100, 106)]
    text = "Take 7 or 12.25 or 864 or 500 dozen from {shop}."
    assert get_slot_texts(fit_text_rules(pairs), text) == ["864", "{shop}"]


def test_a_rare_reformatting_is_not_learned():
    pairs = [(f"Take {n} now.", f"Nimm {n} jetzt.") for n in range(100, 300)]
    pairs += [(f"Take {n}000 now.", f"Nimm {n}.000 jetzt.") for n in range(1, 8)]
    assert get_slot_texts(fit_text_rules(pairs), "Take 9000 now.") == ["9000"]


@pytest.mark.parametrize(
    "pairs",
    [
        [(f"Ada went to room {n}. {'Tom left. ' * (n % 5)}Who went?", "Ada") for n in range(20)],
        [(f"{n} {n + 1}", f"{n + 1} {n}") for n in range(20)],
    ],
)
def test_answers_and_formulas_have_no_slots(pairs):
    assert get_slot_texts(fit_text_rules(pairs), "See 12 at example.com") == []


def test_traditional_characters_are_folded_only_in_chinese_sources():
    traditional, simplified = "他們在裡面看著電視", "他们在里面看着电视"
    chinese = fit_text_rules([("我很累。", "I am very tired.")])
    assert chinese.normalize_source(f"{traditional}。") == chinese.normalize_source(simplified)
    for pair in ("私は疲れた。", "I am very tired."), ("我很累。", "我很累了。"):
        assert fit_text_rules([pair]).normalize_source(traditional) == traditional


@pytest.mark.parametrize(
    ("rules", "text", "expected"),
    [
        (CHINESE, "我很累，我想睡觉；明天见。", ["我很累", "我想睡觉", "明天见"]),
        (CHINESE, "他说：“我很累。我想睡觉。”", ["他说", "我很累", "我想睡觉"]),
        (CHINESE, "早上好\r\n我很累\t明天见😊", ["早上好", "我很累", "明天见"]),
        (ENGLISH, "<p>It is late.</p> <p>- Go home!</p>", ["It is late", "Go home!"]),
        (ENGLISH, "apple\nbanana", ["apple", "banana"]),
        (ENGLISH, f"{'very ' * 12}long\nline.", [f"{'very ' * 12}long line"]),
    ],
)
def test_clause_sources(rules, text, expected):
    sentences = iter_sentences(rules, text)
    assert [clause.source for _, clauses in sentences for clause in clauses] == expected


@pytest.mark.parametrize("seed", range(4))
def test_segmentation_keeps_every_word_and_slot_once_and_in_order(seed):
    rng = random.Random(seed)
    templates = ["{}", "{{v{}}}", "<t{}>", "</t{}>", "u{}@x.org", "http://x.org/{}", "%{}$s"]
    fillers = [
        "猫",
        "狗",
        "，",
        "。",
        "；",
        "“",
        "”",
        "（",
        "）",
        "！",
        "😊",
        "\n",
        "- ",
        "：",
        "…",
    ]
    for _ in range(100):
        values = [rng.choice(templates).format(index) for index in range(rng.randint(0, 9))]
        gaps = ["".join(rng.choices(fillers, k=rng.randint(0, 4))) for _ in range(len(values) + 1)]
        text = " ".join(part for pair in zip(gaps, [*values, ""], strict=True) for part in pair)
        output = echo_text(CHINESE, text)
        assert [c for c in output if c.isalnum() or c == "😊"] == [
            c for c in text if c.isalnum() or c == "😊"
        ]
        assert all(value in output for value in values)
        assert output.count("\n") == text.strip().count("\n")


def test_tags_and_printf_fields_keep_their_order():
    ((_, (clause,)),) = iter_sentences(ENGLISH, "a <b> b </b> c %s d %d e {x} f {y} g")
    reversed_source = " ".join(clause.source.split()[::-1])
    actual = join_clauses([clause], [reversed_source], " ", ())
    assert actual == "g {y} f {x} e %s d %d c <b> b </b> a"


def test_a_clause_loses_its_capital_unless_it_starts_with_a_name():
    targets = [
        f"{name} said that she and Tom left {n}." for name in ("She", "Tom") for n in range(5)
    ]
    rules = fit_text_rules([("他们说过他们已经走了。", target) for target in targets])
    ((_, clauses),) = iter_sentences(rules, "我来，她走，汤姆留下。")
    outputs = ["I come.", "She goes!", "Tom stays."]
    assert join_clauses(clauses, outputs, " ", rules.common_words) == "I come, she goes, Tom stays."

"""zh-en on ordinary text, with its default min_score."""

import json

import pytest

import nlpkit


@pytest.fixture(scope="module")
def translator():
    return nlpkit.load("zh-en")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("我的房间号是412。", "412"),
        ("我今年23岁。", "23"),
        ("这本书要285元。", "285"),
        ("我的电话号码是5550142。", "5550142"),
        ("3.14", "3.14"),
        ("请访问https://example.com/help。", "https://example.com/help"),
        ("我的邮箱是mira@example.com。", "mira@example.com"),
        ("我在Google工作。", "Google"),
        ("我爱你😊", "😊"),
        ("我很累。😴 我想睡觉。", "😴"),
        ("😊", "😊"),
    ],
)
def test_a_value_is_copied_once(translator, text, value):
    assert translator(text).translation.count(value) == 1


def test_a_single_word_gets_a_word(translator):
    expected = {
        "猫": "cat",
        "苹果": "apple",
        "医生": "doctor",
        "北京": "Beijing",
        "長頸鹿": "giraffe",
    }
    assert {word: translator(word).translation for word in expected} == expected


@pytest.mark.parametrize("separator", ["。", "，", "；", "\n"])
def test_every_clause_is_translated(translator, separator):
    translation = translator(separator.join(["我很累", "我想睡觉", "明天见"])).translation
    assert all(word in translation for word in ("tired", "sleep", "tomorrow"))
    assert translation.count("\n") == 2 * (separator == "\n")


@pytest.mark.parametrize(
    ("simplified", "traditional"),
    [("我们在学习汉语", "我們在學習漢語"), ("这个问题很难", "這個問題很難")],
)
def test_script_and_final_stop_do_not_matter(translator, simplified, traditional):
    expected = translator(f"{simplified}。").translation
    assert expected
    assert [translator(text).translation for text in (simplified, traditional)] == [expected] * 2


def test_news_is_withheld_unless_min_score_is_zero(run_cli):
    news = "美联储周三宣布加息，以遏制持续高企的通货膨胀。"
    assert run_cli("translate", news, "我爱你。").stdout == "\nI love you.\n"
    assert json.loads(run_cli("translate", news, "--format", "jsonl").stdout)["translation"] is None
    assert run_cli("translate", news, "--min-score", 0).stdout.strip()

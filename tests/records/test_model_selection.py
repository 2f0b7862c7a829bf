"""The choice of a bundled model for each text, when there is no -m."""

import pytest

import nlpkit
from nlpkit.text.scripts import detect_script

ENGLISH, CHINESE = "Angela Merkel lives in Berlin.", "乔布斯创立了苹果公司。"


@pytest.mark.parametrize(
    ("text", "script"),
    [
        ("Xi Jinping (习近平) visited Zürich.", "Latin"),
        ("ｆｕｌｌ ｗｉｄｔｈ", "Latin"),
        ("ok ¯\\_(ツ)_/¯ ಠ_ಠ", "Latin"),
        ("我的iPhone 15 Pro很好用", "Han"),
        ("好 https://example.com/a @maria", "Han"),
        ("奈雪の茶很好喝", "Han"),
        ("私は東京に住んでいます。", "other"),
        ("Он купил новый iPhone вчера", "other"),
        ("서울에 살아요", "other"),
        ("वह दिल्ली में रहता है", "other"),
        ("ฉันรักเมืองไทย", "other"),
        ("12:30 👍 π", None),
        ("", None),
    ],
)
def test_detect_script(text, script):
    assert detect_script(text) == script


def test_each_line_gets_the_model_for_its_script(run_cli):
    english, chinese = (
        run_cli("tag", "-m", name, text).stdout
        for name, text in (("en-ner", ENGLISH), ("zh-ner", CHINESE))
    )
    actual = run_cli("tag", stdin=f"{ENGLISH}\n{CHINESE}\n\n{ENGLISH}\n").stdout
    assert actual == f"{english}{chinese}\n{english}"


def test_only_the_model_that_is_needed_is_loaded(run_cli, monkeypatch):
    loaded_names = []

    def load_model(path):
        loaded_names.append(path.stem)
        return nlpkit.load(path)

    monkeypatch.setattr("nlpkit.cli.predict.load", load_model)
    run_cli("tag", CHINESE, CHINESE, "--format", "csv")
    assert loaded_names == ["zh-ner"]


@pytest.mark.parametrize(
    ("command", "first_text", "text", "suggested_model"),
    [
        ("tag", ENGLISH, "Он живёт в Москве.", "zh-ner"),
        ("translate", "123", "Good morning.", "zh-en"),
        ("encode", ENGLISH, CHINESE, "zh-base"),
    ],
)
def test_text_without_a_model_is_an_error(run_cli, command, first_text, text, suggested_model):
    result = run_cli(command, stdin=f"{first_text}\n\n{text}\n", status=2)
    assert suggested_model in result.stderr
    assert "standard input:3" in result.stderr
    assert result.stdout == ""


def test_a_latin_line_does_not_stop_a_chinese_document(run_cli):
    assert run_cli("translate", "我爱你。", "OK").stdout.count("\n") == 2

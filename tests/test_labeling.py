"""`check --labels` and `suggest`."""

import csv
import json
import random
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from sklearn.kernel_ridge import KernelRidge
from synthetic_data import create_examples

import nlpkit
from nlpkit import NlpkitError
from nlpkit.corpus.reader import read_corpus
from nlpkit.errors import UsageError
from nlpkit.tasks.classify import TASK
from nlpkit.tasks.classify.label_issues import compute_held_out_features
from nlpkit.training.selection import maximize_coverage

TOPICS = {
    "en": (
        [
            "I like the {}",
            "We saw a {} today",
            "Where is the {}?",
            "That {} is mine",
            "The {} is old",
        ],
        [
            ["dog", "cat", "horse", "rabbit"],
            ["car", "bus", "truck", "train"],
            ["cake", "soup", "bread", "pie"],
        ],
    ),
    "zh": (
        ["我喜欢{}", "今天看到了{}", "{}在哪里？", "那个{}是我的", "这个{}很好"],
        [
            ["小狗", "小猫", "白马", "兔子"],
            ["汽车", "公交车", "卡车", "火车"],
            ["蛋糕", "米饭", "面包", "面条"],
        ],
    ),
    "no base": (
        ["Pidän {}", "Näimme tänään {}", "Missä {}?", "Tuo {} omani", "Vanha {}"],
        [
            ["koira", "kissa", "hevonen", "kani"],
            ["auto", "bussi", "rekka", "juna"],
            ["kakku", "keitto", "leipä", "piirakka"],
        ],
    ),
}


def create_topic_examples(language):
    templates, topics = TOPICS[language]
    return [
        (t.format(word), label)
        for label, words in enumerate(topics)
        for word in words
        for t in templates
    ]


def write_table(path, rows):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


@pytest.mark.parametrize("language", TOPICS)
def test_flipped_labels_are_the_first_suspects(language):
    examples = create_topic_examples(language)
    examples[3], examples[47] = (examples[3][0], 1), (examples[47][0], 0)
    suspects = nlpkit.check("classify", examples, labels=True)["suspects"]
    assert {(x["text"], x["label"], x["predicted"]) for x in suspects[:2]} == {
        (*examples[3], 0),
        (*examples[47], 2),
    }
    assert sorted(suspects, key=lambda suspect: -suspect["score"]) == suspects


def test_the_command_gives_each_copy_of_an_error_its_line(run_cli):
    error = "I saw the\ndog \x1b[31m", "1"
    write_table("data.csv", [("text", "label"), *create_topic_examples("en"), *[error] * 3])
    report = json.loads(run_cli("check", "classify", "data.csv", "--labels", "--json").stdout)
    assert [(x["text"], x["label"], x["predicted"], x["line"]) for x in report["suspects"][:3]] == [
        (*error, "0", line) for line in (62, 64, 66)
    ]
    output = run_cli("check", "classify", "data.csv", "--labels").stdout
    assert "line 62" in output
    assert "\x1b" not in output
    assert "suspects" not in json.loads(run_cli("check", "classify", "data.csv", "--json").stdout)


def test_a_large_corpus_is_checked_in_blocks(monkeypatch):
    monkeypatch.setattr("nlpkit.tasks.classify.label_issues.MAX_BLOCK_SIZE", 70)
    examples = [
        (f"{text} {i}", label) for text, label in create_topic_examples("en") for i in range(3)
    ]
    examples += [(f"Rain and snow {i}", 3) for i in range(3)] + [("I like the cat a lot", 2)]
    suspects = nlpkit.check("classify", examples, labels=True)["suspects"]
    assert [suspect["text"] for suspect in suspects] == ["I like the cat a lot"]


def test_multi_label_errors_are_found():
    examples = [(text, [label][:label]) for text, label in create_topic_examples("en")]
    examples[25] = examples[25][0], [1, 2]
    suspect = nlpkit.check("classify", examples, labels=True)["suspects"][0]
    assert (suspect["label"], suspect["predicted"]) == ([1, 2], [1])


@pytest.mark.parametrize(
    "examples", [[("a", "x")], [("a", "x"), ("b", "x")], [("a", []), ("b", [])]]
)
def test_one_class_has_no_suspects(examples):
    multi_label = examples[0][1] == []
    assert (
        nlpkit.check("classify", examples, labels=True, multi_label=multi_label)["suspects"] == []
    )


@pytest.mark.parametrize(("task", "name"), [("regress", "regress"), ("classify", "motion")])
def test_other_data_is_a_usage_error(task, name):
    with pytest.raises(UsageError, match="--labels"):
        nlpkit.check(task, create_examples(name, 10), labels=True)


def test_held_out_features_match_refitting_without_each_example():
    rng = np.random.default_rng(0)
    vectors, targets = rng.normal(size=(20, 6)), np.eye(3, dtype=bool)[np.arange(20) % 3]
    features = compute_held_out_features([vectors @ vectors.T], targets)
    for index, vector in enumerate(vectors):
        others, other_targets = (np.delete(array, index, axis=0) for array in (vectors, targets))
        expected = KernelRidge().fit(others, other_targets.astype(float)).predict([vector])[0]
        assert features[0, index] == pytest.approx(expected, abs=1e-4)
        sums = other_targets.T @ others
        assert features[1, index] == pytest.approx(sums @ vector / np.linalg.norm(sums, axis=1))


def test_lazy_selection_matches_plain_greedy_selection():
    values, expected = np.random.default_rng(0).random((40, 60)), []
    for _ in range(8):
        expected.append(max(range(40), key=lambda row: values[[*expected, row]].max(axis=0).sum()))
    assert maximize_coverage(values, 8) == expected


def test_suggestions_are_uncertain_and_distinct(get_model_path):
    classifier = nlpkit.load(get_model_path("classify"))
    classifier.settings = replace(classifier.settings, min_score=1.0)
    texts = [text for text, _ in create_examples("classify", 60)]
    unsure_texts = ["The hotel is near the station.", "Where is my parcel?"]
    texts += [*unsure_texts, *map(str.upper, unsure_texts), "", None]
    random.Random(0).shuffle(texts)
    records = nlpkit.suggest(classifier, texts, 2)
    assert {record["text"].lower() for record in records} == set(map(str.lower, unsure_texts))
    assert all(record["label"] in classifier.labels for record in records)
    assert len(nlpkit.suggest(classifier, ["a", "b", "A"], 5)) == 2


def test_many_suggestions_are_selected_in_blocks(get_model_path, monkeypatch):
    monkeypatch.setattr("nlpkit.training.selection.MAX_BLOCK_SIZE", 7)
    rows = [{"id": i, "text": f"The film {i} is great."} for i in range(30)]
    for count in 11, 29, 31:
        records = nlpkit.suggest(get_model_path("classify"), rows, count)
        assert len({record["id"] for record in records}) == len(records) == min(count, 30)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "xlsx"])
def test_train_reads_the_output_and_labeled_rows_are_skipped(run_cli, get_model_path, suffix):
    rows = [(7, "A dull, dull book", ""), (8, "Done", "positive"), (9, "A great film", "")]
    write_table("pool.csv", [("id", "text", "Label"), *rows])
    run_cli(
        "suggest", get_model_path("classify"), "-i", "pool.csv", "-n", 5, "-o", f"next.{suffix}"
    )
    corpus = read_corpus(TASK.schema, f"next.{suffix}")
    expected = {"A dull, dull book": "negative", "A great film": "positive"}
    assert dict(zip(corpus.inputs, corpus.targets, strict=True)) == expected


def test_suggest_rejects_what_it_cannot_do(run_cli, get_model_path):
    write_table("pool.csv", [("text", "label"), ("Good", "positive")])
    arguments = "suggest", get_model_path("classify"), "-i", "pool.csv"
    assert "'label'" in run_cli(*arguments, status=1).stderr
    assert "topic" in run_cli(*arguments, "--label-column", "topic", status=2).stderr
    with pytest.raises(NlpkitError, match=r"pool\.csv"):
        nlpkit.suggest(get_model_path("classify"), Path("pool.csv"), output="pool.csv")
    for name in "regress", "motion":
        assert (
            "suggest" in run_cli("suggest", get_model_path(name), "-i", "pool.csv", status=2).stderr
        )


def test_neither_function_imports_torch(run_python, get_model_path):
    code = f"""
import sys, nlpkit
examples = {create_topic_examples("en")!r}
nlpkit.check("classify", examples, labels=True)
nlpkit.suggest({get_model_path("classify")!r}, [text for text, _ in examples], 3)
print("torch" in sys.modules)
"""
    assert run_python("-c", code).strip() == "False"

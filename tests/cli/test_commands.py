import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import click
import conllu
import numpy as np
import pytest
import soundfile
import synthetic_data

import nlpkit
from nlpkit.cli.main import cli
from nlpkit.corpus.options import ReadOptions
from nlpkit.corpus.reader import read_corpus
from nlpkit.inference.model_file import load_model
from nlpkit.recipe import PretrainingRecipe, Recipe, get_recipe_names, load_recipe
from nlpkit.tasks.registry import get_task

CONLLU = (
    "# sent_id = 1\n"
    "1\tAda\tAda\t_\tNNP\t_\t2\tnsubj\t_\t_\n"
    "2-3\tsawthe\t_\t_\t_\t_\t_\t_\t_\t_\n"
    "2\tsaw\tsee\t_\tVBD\t_\t0\troot\t_\tSpaceAfter=No\n"
    "3\tthe\tthe\t_\tDT\t_\t4\tdet\t_\t_\n"
    "4\tfilm\tfilm\t_\tNN\t_\t2\tobj\t_\t_\n\n"
)
TAG_SCHEMA = get_task("tag").schema
TINY_OPTIONS = [f"--set={name}={value}" for name, value in synthetic_data.TINY_SETTINGS.items()] + [
    "--threads=1"
]


def parse_json_lines(result):
    return [json.loads(line) for line in result.stdout.split("\n")[:-1]]


@pytest.mark.parametrize("command", cli.list_commands(click.Context(cli)))
def test_every_command_has_help(run_cli, command):
    assert f" {command} " in run_cli(command, "--help").stdout


@pytest.mark.parametrize(
    ("command", "model_name", "keys"),
    [
        ("tag", "ner", ["text", "tokens", "entities"]),
        ("classify", "classify", ["text", "label", "score", "scores"]),
        ("translate", "translate", ["text", "translation", "score"]),
        ("regress", "regress", ["text", "value"]),
    ],
)
def test_each_input_line_gives_one_output_line(run_cli, get_model_path, command, model_name, keys):
    lines = ["Ada left Oslo.", "", "  ", "one\u2028two\x85 \x1b[31m\x0cgreat", "好"]
    stdin = "\r\n".join(lines).encode()
    actual = parse_json_lines(
        run_cli(command, "-m", get_model_path(model_name), "--format", "jsonl", stdin=stdin)
    )
    assert [list(record) for record in actual] == [keys] * 5
    assert actual == synthetic_data.predict_dicts(nlpkit.load(get_model_path(model_name)), lines)
    text = run_cli(command, "-m", get_model_path(model_name), stdin=stdin).stdout
    assert len(text.splitlines()) == 5
    assert "\x1b" not in text


def test_tag_formats(run_cli, get_model_path):
    ner = ["tag", "-m", get_model_path("ner"), "Mira Holt left Oslo. Ada saw Lima."]
    assert run_cli(*ner).stdout == "[Mira Holt PER] left [Oslo LOC]. [Ada PER] saw [Lima LOC].\n"
    for file_format in "conll", "conllu", "jsonl":
        run_cli(*ner, "--format", file_format, "-o", f"out.{file_format}")
        column = {"tag_column": "NER"} if file_format == "conllu" else {}
        corpus = read_corpus(TAG_SCHEMA, f"out.{file_format}", options=ReadOptions(**column))
        tags = [tag for sentence_tags in corpus.targets for tag in sentence_tags]
        assert tags == ["B-PER", "I-PER", "O", "B-LOC", "O", "B-PER", "O", "B-LOC", "O"]
    assert read_corpus(TAG_SCHEMA, "out.conll").inputs[1] == ["Ada", "saw", "Lima", "."]
    assert conllu.parse(Path("out.conllu").read_text())[0][3]["misc"]["NER"] == "B-LOC"
    pos = run_cli(
        "tag", "-m", get_model_path("pos"), "--pretokenized", stdin="Ada  saw the film.\n"
    )
    assert pos.stdout == "Ada/PROPN saw/VERB the/DET film./NOUN\n"


def test_conllu_output_changes_only_the_tags(run_cli, get_model_path):
    Path("in.conllu").write_text(CONLLU)
    tag = ["tag", "-i", "in.conllu", "--format", "conllu", "-m"]
    expected = CONLLU
    for upos, xpos in ("PROPN", "NNP"), ("VERB", "VBD"), ("DET", "DT"), ("NOUN", "NN"):
        expected = expected.replace(f"\t_\t{xpos}\t", f"\t{upos}\t{xpos}\t")
    assert run_cli(*tag, get_model_path("pos")).stdout == expected
    (words,) = conllu.parse(run_cli(*tag, get_model_path("ner")).stdout)
    assert words[2]["misc"] == {"SpaceAfter": "No", "NER": "O"}
    assert words[0]["upos"] == "_"


def test_csv_output_keeps_rows_and_escapes_formulas(run_cli, get_model_path):
    rows = [
        ["id", "Review", "label"],
        ["-5", "=1+1 great", "@x"],
        ["2", "so\nawful", ""],
        ["3", "", ""],
    ]
    with Path("in.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    result = run_cli(
        "classify", "-m", get_model_path("classify"), "-i", "in.csv", "--format", "csv"
    )
    actual = list(csv.reader(io.StringIO(result.stdout)))
    assert actual[0] == [*rows[0], "predicted_label", "predicted_score"]
    assert actual[1][:4] == ["-5", "'=1+1 great", "@x", "positive"]
    assert actual[2][:4] == [*rows[2], "negative"]
    assert actual[3] == ["3", "", "", "", ""]


@pytest.mark.parametrize(
    ("label_type", "labels", "expected"),
    [("int", ["0", "1"], 0), ("bool", ["false", "true"], False)],
)
def test_integer_and_boolean_labels_are_printed(
    run_cli, get_model_path, label_type, labels, expected
):
    pipeline = nlpkit.load(get_model_path("classify"))
    pipeline.model.metadata.labels, pipeline.model.metadata.label_type = labels, label_type
    pipeline.save("m")
    classify = ["classify", "-m", "m", "awful"]
    assert run_cli(*classify).stdout.startswith(f"{labels[0]}\t")
    assert f"awful,{labels[0]}," in run_cli(*classify, "--format", "csv").stdout
    (result,) = parse_json_lines(run_cli(*classify, "--format", "jsonl"))
    assert result["label"] is expected
    assert list(result["scores"]) == labels
    assert ", ".join(labels) in run_cli("info", "m").stdout


def test_translate_beam_and_n_best_options(run_cli, get_model_path):
    translate = ["translate", "-m", get_model_path("translate"), "Two."]
    (actual,) = parse_json_lines(run_cli(*translate, "--n-best", 3, "--format", "jsonl"))
    assert [list(record) for record in actual["alternatives"]] == [["translation", "score"]] * 3
    assert run_cli(*translate, "--beam", 1).stdout == "zwei.\n"
    message = run_cli(*translate, "--beam", 2, "--n-best", 3, status=2).stderr
    assert "n_best=3" in message
    assert "beam=2" in message


def test_frame_series_audio_and_prompt_inputs(run_cli, get_model_path):
    motion_examples = synthetic_data.create_examples("motion", 3, seed=4)
    np.savez("in.npz", *(frames for frames, _ in motion_examples))
    actual = parse_json_lines(
        run_cli("classify", "-m", get_model_path("motion"), "-i", "in.npz", "--format", "jsonl")
    )
    assert [record["label"] for record in actual] == [label for _, label in motion_examples]

    series = synthetic_data.create_examples("forecast", 23)
    rows = [
        f"2024-01-{day + 1:02};{value:.3f}".replace(".", ",") for day, value in enumerate(series)
    ]
    Path("in.csv").write_text("\n".join(["date;level", *reversed(rows[:20])]))
    forecast = run_cli(
        "forecast",
        "-m",
        get_model_path("forecast"),
        "in.csv",
        "--plot",
        "out.png",
        "--decimal=comma",
    )
    assert list(map(float, forecast.stdout.split())) == pytest.approx(series[20:], abs=2)
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")

    soundfile.write("high.wav", synthetic_data.create_tone("high"), 16000)
    assert run_cli("transcribe", "-m", get_model_path("transcribe"), "high.wav").stdout == "high\n"
    generate = ["generate", "-m", get_model_path("lm"), "--seed", 3]
    assert run_cli(*generate).stdout == run_cli(*generate).stdout != "\n"


def test_train_evaluate_and_info(run_cli):
    rows = [("review", "label"), *synthetic_data.create_examples("classify")]
    with Path("data.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    Path("config.toml").write_text('pooling = "mean"\nlayers = 3\npreset = "fast"\n')
    settings = ["--config", "config.toml", "--set", "layers=1", "--seed", 5, *TINY_OPTIONS]
    training = run_cli("train", "classify", "data.csv", "-o", "m", *settings)
    assert training.stdout == ""
    assert "data.csv: 200 " in training.stderr
    (scores,) = parse_json_lines(run_cli("evaluate", "m", "data.csv", "--json"))
    assert (scores["metric"], scores["score"], scores["examples"]) == ("accuracy", 100, 200)
    assert "negative" in run_cli("evaluate", "m", "data.csv").stdout
    (info,) = parse_json_lines(run_cli("info", "m", "--json"))
    assert [info["settings"][name] for name in ("pooling", "layers", "seed")] == ["mean", 1, 5]
    assert "negative, positive" in run_cli("info", "m").stdout


def test_recipe_stores_test_score_and_credit(run_cli):
    Path("corpora/sst2").mkdir(parents=True)
    for seed, split in enumerate(["train", "dev", "test"]):
        examples = synthetic_data.create_examples("classify", 100, seed)
        lines = [f"{int(label == 'positive')} {text}" for text, label in examples]
        Path(f"corpora/sst2/stsa.binary.{split}").write_text("\n".join(lines))
    (scores,) = parse_json_lines(
        run_cli("recipe", "run", "sst2", "--data-dir", "corpora", "--json", *TINY_OPTIONS)
    )
    assert scores["score"] == scores["baseline"]["score"] == 100
    (info,) = parse_json_lines(run_cli("info", "sst2.nlpkit", "--json"))
    assert "Socher" in info["data"]["credit"]
    assert info["scores"]["test"]["examples"] == 100


def test_recipe_applies_preset_and_excludes_overlapping_extra_examples(tmp_path):
    (tmp_path / "sst2").mkdir()
    for name, text in {
        "stsa.binary.train": "0 dull\n1 fine\n",
        "stsa.binary.dev": "0 so dull .\n1 so fine .\n",
        "stsa.binary.test": "0 too dull\n1 quite fine\n",
        "glue-phrases.train.tsv": "label\tsentence\n0\tso dull\n1\tQuite fine!\n1\tgood\n",
    }.items():
        (tmp_path / "sst2" / name).write_text(text)
    recipe = Recipe("custom", "sst2", extra=["sst2-phrases"], preset="fast")
    recipe.run({"epochs": 1}, str(tmp_path / "m"), str(tmp_path), threads=1, quiet=True)
    metadata = load_model(tmp_path / "m").metadata
    assert (metadata.training["examples"], metadata.settings.hidden_size) == (3, 14)


def test_every_recipe_is_listed_and_valid(run_cli):
    from nlpkit.datasets.baselines import BASELINES
    from nlpkit.datasets.catalog import get_dataset

    listed = [line.split()[0] for line in run_cli("recipe", "list").stdout.splitlines()]
    assert listed == get_recipe_names()
    assert {"sst2", "conll2003-ner", "multi30k-en-de", "gsd-zh-pos", "ptb-lm"} <= set(listed)
    for recipe in map(load_recipe, listed):
        assert recipe.summary in run_cli("recipe", "show", recipe.name).stdout
        assert recipe.baseline in (None, *BASELINES)
        if recipe.dataset:
            is_base = isinstance(recipe, PretrainingRecipe)
            task = get_task("encode" if is_base else get_dataset(recipe.dataset).task)
            assert task.validate_settings(recipe.settings) == recipe.settings


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("tag -m {classify} hello", 1, "nlpkit classify"),
        ("tag -m missing hello", 1, "missing: "),
        ("tag -m {ner} -i missing.txt", 1, "missing.txt: "),
        ("tag -m {ner} -i in.txt hello", 2, "-i"),
        ("tag -m {ner} -i in.txt -o ./in.txt", 2, "in.txt"),
        ("tag -m {ner} -i in.txt -o old.txt", 1, "in.txt:2"),
        ("train tag in.txt -o in.txt", 2, "in.txt"),
        ("train tag in.txt -o .", 1, ": . "),
        ("train tag in.txt -o m --set cell", 2, "KEY=VALUE"),
        ("train tag in.txt -o m --set layer=2", 2, "'layers'"),
        ("train tag in.txt -o m --config old.txt", 1, "old.txt"),
        ("recipe run sst3", 2, "'sst2'"),
        ("recipe run conll2003-ner --data-dir .", 1, "conll2003/eng.train"),
    ],
)
def test_errors_are_one_line_and_modify_no_files(
    run_cli, get_model_path, monkeypatch, command, status, message
):
    monkeypatch.setenv("NLPKIT_CACHE", "cache")
    Path("in.txt").write_bytes(b"fine\n\xff\n")
    Path("old.txt").write_text("earlier output")
    arguments = [
        argument.format(ner=get_model_path("ner"), classify=get_model_path("classify"))
        for argument in command.split()
    ]
    result = run_cli(*arguments, status=status)
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert {path.name for path in Path().iterdir() if path.is_file()} == {"in.txt", "old.txt"}
    assert Path("old.txt").read_text() == "earlier output"


def start_tagger(get_model_path, **options):
    command = [sys.executable, "-m", "nlpkit", "tag", "-m", get_model_path("ner")]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)


def test_output_is_flushed_per_line_in_an_ascii_locale(get_model_path):
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    with start_tagger(
        get_model_path, stdin=subprocess.PIPE, env=os.environ | ascii_locale
    ) as process:
        for name in "Ada", "Zoë van Berg":
            process.stdin.write(f"{name} left Oslo.\n".encode())
            process.stdin.flush()
            assert process.stdout.readline().decode() == f"[{name} PER] left [Oslo LOC].\n"


def test_broken_pipe_prints_no_error(get_model_path, tmp_path):
    (tmp_path / "in.txt").write_text("Ada left Oslo.\n" * 100_000)
    with (
        (tmp_path / "in.txt").open() as lines,
        start_tagger(get_model_path, stdin=lines) as process,
    ):
        assert process.stdout.readline().startswith(b"[Ada PER]")
        process.stdout.close()
        assert process.stderr.read() == b""

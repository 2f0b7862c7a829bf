"""Behavior when only the dependency group `predict` is installed."""

import configparser
import json
import pickle
import re
import tomllib
from pathlib import Path

import pytest
import soundfile
import synthetic_data

import nlpkit
from nlpkit.tasks.registry import get_task_names

ROOT = Path(__file__).parents[2]
IMPORT_NAMES = {"scikit-learn": "sklearn", "protobuf": "google"}
AUDIO_PACKAGES = {"soundfile", "soxr"}  # docs/predicting.md adds them for `transcribe`

PREAMBLE = """
import json, pickle, sys

class ImportBlocker:
    def find_spec(self, name, path=None, target=None):
        if name in sys.argv[1].split():
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

sys.meta_path.insert(0, ImportBlocker())
import nlpkit
from click.testing import CliRunner
from nlpkit.cli.main import cli

def run_cli(arguments):
    result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    return result.exit_code, result.stdout, result.stderr

cases = pickle.load(sys.stdin.buffer)
"""


def read_predict_group():
    pyproject = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    return set(pyproject["dependency-groups"]["predict"])


def read_install_requires():
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg", "utf-8")
    return set(re.findall(r"(?m)^[\w-]+", config["options"]["install_requires"]))


@pytest.fixture
def run_blocked(run_python, tmp_path, monkeypatch):
    """Evaluate an expression of `cases` in a process that cannot import the other packages."""
    monkeypatch.chdir(tmp_path)
    packages = read_install_requires() - read_predict_group() - AUDIO_PACKAGES
    names = [IMPORT_NAMES.get(name, name.replace("-", "_")) for name in packages]
    assert {"torch", "onnx", "sklearn", "scipy", "matplotlib"} <= set(names)

    def evaluate_expression(expression, cases, setup=""):
        code = f"{PREAMBLE}\n{setup}\nprint(json.dumps({expression}))"
        return json.loads(run_python("-c", code, " ".join(names), input=pickle.dumps(cases)))

    return evaluate_expression


def test_predict_group_is_a_subset_of_install_requires():
    assert set() < read_predict_group() < read_install_requires()


def test_every_task_predicts_from_python(run_blocked, get_model_path):
    cases, expected, task_names = [], [], set()
    for name in synthetic_data.SYNTHETIC_TASKS:
        pipeline, inputs = nlpkit.load(get_model_path(name)), synthetic_data.create_inputs(name, 2)
        cases.append((get_model_path(name), inputs, {"temperature": 0} if name == "lm" else {}))
        expected.append(synthetic_data.predict_dicts(pipeline, inputs))
        task_names.add(pipeline.task)
    cases.append(("en-base", ["A text"], {}))
    expected.append(synthetic_data.predict_dicts(nlpkit.load("en-base"), ["A text"]))
    assert task_names | {"encode"} >= set(get_task_names())
    expression = "[[r.to_dict() for r in nlpkit.load(p).pipe(x, **kw)] for p, x, kw in cases]"
    synthetic_data.assert_close(run_blocked(expression, cases), expected)


def test_every_task_predicts_from_the_command_line(run_blocked, run_cli, get_model_path):
    series = synthetic_data.create_examples("forecast", 20)
    Path("series.csv").write_text("\n".join(["level", *map(str, series)]))
    Path("reviews.csv").write_text("id,text\n1,The film is great.\n")
    soundfile.write("high.wav", synthetic_data.create_tone("high"), 16000)
    commands = [
        ["tag", "-m", get_model_path("ner"), "Ada left Oslo."],
        ["tag", "-m", get_model_path("pos"), "--format", "conllu", "Ada saw the film"],
        ["classify", "-m", get_model_path("classify"), "-i", "reviews.csv", "--format", "csv"],
        ["regress", "-m", get_model_path("regress"), "The film is great."],
        ["translate", "-m", get_model_path("translate"), "Two."],
        ["transcribe", "-m", get_model_path("transcribe"), "high.wav"],
        ["forecast", "-m", get_model_path("forecast"), "series.csv"],
        ["generate", "-m", get_model_path("lm"), "--seed", "1", "Ada"],
        ["info", get_model_path("ner")],
        ["models"],
        ["--help"],
    ]
    results = run_blocked("list(map(run_cli, cases))", commands)
    for command, (status, stdout, stderr) in zip(commands, results, strict=True):
        assert status == 0, stderr
        assert stdout == run_cli(*command).stdout != ""


def test_other_commands_print_one_line_with_the_install_command(run_blocked, get_model_path):
    Path("in.csv").write_text("text,label\ngreat,positive\nawful,negative\n")
    Path("in.tsv").write_text("source\ttarget\nTwo.\tzwei.\n")
    Path("sst2").mkdir()
    for split in "train", "dev", "test":
        Path(f"sst2/stsa.binary.{split}").write_text(f"0 dull {split}\n1 fine {split}\n")
    commands = [
        ["train", "classify", "in.csv", "-o", "model"],
        ["evaluate", get_model_path("classify"), "in.csv", "--report", "report.html"],
        ["evaluate", get_model_path("translate"), "in.tsv"],
        ["recipe", "run", "sst2", "--data-dir", "."],
        ["inspect", get_model_path("classify"), "great"],
    ]
    results = run_blocked("list(map(run_cli, cases))", commands)
    for command, (status, stdout, stderr) in zip(commands, results, strict=True):
        # A command that has already read its data also prints notices about the files.
        lines = [line for line in stderr.splitlines() if not line.startswith(("in.", "sst2"))]
        assert (status, stdout, len(lines)) == (1, "", 1), (command, stderr)
        assert "pip install ." in lines[0]


def test_train_exists_and_raises_with_the_install_command(run_blocked):
    setup = """
try:
    nlpkit.train("classify", cases)
except nlpkit.NlpkitError as error:
    message = str(error)
"""
    expression = "[hasattr(nlpkit, 'train'), hasattr(nlpkit, 'evaluate'), message]"
    *has_attributes, message = run_blocked(expression, [("good", "a"), ("bad", "b")], setup)
    assert has_attributes == [True, True]
    assert "pip install ." in message
    assert "\n" not in message

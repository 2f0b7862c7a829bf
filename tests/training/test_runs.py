"""Checkpoints, signals, epoch selection, write errors, time limits and distributed training."""

import errno
import itertools
import json
import math
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import threadpoolctl
import torch
from synthetic_data import (
    TINY_SETTINGS,
    create_examples,
    create_inputs,
    get_train_arguments,
    predict_dicts,
)

import nlpkit
from nlpkit import NlpkitError
from nlpkit.errors import Interrupted
from nlpkit.evaluation.metrics import score_labels
from nlpkit.inference.model_file import load_model
from nlpkit.tasks.classify import ClassifyTask
from nlpkit.training import trainer
from nlpkit.training.objectives import Objective
from nlpkit.training.optimizer import AdamW
from nlpkit.training.trainer import Trainer


def have_equal_weights(first, second):
    return all(np.array_equal(array, second.weights[key]) for key, array in first.weights.items())


def call_before_step(monkeypatch, step_number, callback):
    """Call `callback(trainer)` before step `step_number`, counting from 1."""
    train_step, step_numbers = Trainer.train_step, itertools.count(1)

    def run_step(self, *arguments):
        if next(step_numbers) == step_number:
            callback(self)
        train_step(self, *arguments)

    monkeypatch.setattr(Trainer, "train_step", run_step)


def interrupt_training(monkeypatch, name, output, step_number=37, signal_number=signal.SIGINT):
    with monkeypatch.context() as patch, pytest.raises(Interrupted, match="--resume"):
        call_before_step(patch, step_number, lambda _: signal.raise_signal(signal_number))
        nlpkit.train(**get_train_arguments(name), output=output)


@pytest.fixture
def output(tmp_path):
    return tmp_path / "model.nlpkit"


@pytest.fixture
def default_sighup():
    """The tests may run under nohup."""
    previous_handler = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, previous_handler)


@pytest.fixture
def tagged_file(tmp_path):
    rows = ({"tokens": tokens, "tags": tags} for tokens, tags in create_examples("ner", 300))
    (tmp_path / "train.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return tmp_path / "train.jsonl"


@pytest.mark.parametrize(
    ("name", "signal_number"),
    [("classify", signal.SIGINT), ("ner", signal.SIGHUP), ("lm", signal.SIGTERM)],
)
@pytest.mark.usefixtures("default_sighup")
def test_interrupted_run_resumes_to_the_same_model(monkeypatch, output, name, signal_number):
    output.write_bytes(b"an earlier model")
    interrupt_training(monkeypatch, name, output, signal_number=signal_number)
    assert output.read_bytes() == b"an earlier model"
    resumed = nlpkit.train(**get_train_arguments(name), output=output, resume=True)
    uninterrupted = nlpkit.train(**get_train_arguments(name))
    assert have_equal_weights(resumed.model, uninterrupted.model)
    assert predict_dicts(resumed, create_inputs(name)) == predict_dicts(
        uninterrupted, create_inputs(name)
    )
    assert list(output.parent.iterdir()) == [output]


def test_killed_run_resumes_to_the_same_model(tagged_file, output):
    settings = TINY_SETTINGS | {"epochs": 3, "seed": 7}
    command = [sys.executable, "-m", "nlpkit", "train", "tag", tagged_file, "-o", output]
    command += ["--threads=1", "--device=cpu", *(f"--set={k}={v}" for k, v in settings.items())]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not Path(f"{output}.checkpoint").exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert not output.exists()
    settings |= {"threads": 1, "device": "cpu", "quiet": True}
    resumed = nlpkit.train("tag", tagged_file, output=output, resume=True, **settings)
    assert have_equal_weights(resumed.model, nlpkit.train("tag", tagged_file, **settings).model)


def test_checkpoint_is_preserved_and_requires_the_same_data_and_settings(monkeypatch, output):
    interrupt_training(monkeypatch, "pos", output)
    checkpoint = Path(f"{output}.checkpoint")
    content = checkpoint.read_bytes()
    for overrides, pattern in [
        ({}, r"model\.nlpkit\.checkpoint.*--resume"),
        ({"resume": True, "cell": "gru"}, "cell.*lstm.*gru"),
        (
            {"resume": True, "data": create_examples("pos", seed=9)},
            r"\bdata\b.*model\.nlpkit\.checkpoint",
        ),
    ]:
        with pytest.raises(NlpkitError, match=pattern):
            nlpkit.train(**get_train_arguments("pos", **overrides), output=output)
        assert checkpoint.read_bytes() == content
    checkpoint.write_bytes(content[:100])
    with pytest.raises(NlpkitError, match=r"model\.nlpkit\.checkpoint"):
        nlpkit.train(**get_train_arguments("pos"), output=output, resume=True)


def test_resume_without_a_checkpoint_keeps_the_model(output):
    output.write_bytes(b"an earlier model")
    with pytest.raises(NlpkitError, match=r"model\.nlpkit\.checkpoint"):
        nlpkit.train(**get_train_arguments("pos"), output=output, resume=True)
    assert output.read_bytes() == b"an earlier model"


def test_training_defaults_to_one_thread_in_every_pool(monkeypatch):
    thread_counts = set()

    def record_thread_counts(_):
        thread_counts.update(pool["num_threads"] for pool in threadpoolctl.threadpool_info())
        thread_counts.add(torch.get_num_threads())
        raise KeyboardInterrupt

    call_before_step(monkeypatch, 1, record_thread_counts)
    with threadpoolctl.threadpool_limits(2), pytest.raises(KeyboardInterrupt):
        nlpkit.train(**get_train_arguments("classify", threads=None))
    assert thread_counts == {1}


def test_checkpoint_with_other_tensor_shapes_is_rejected(monkeypatch, output):
    interrupt_training(monkeypatch, "pos", output)
    checkpoint = Path(f"{output}.checkpoint")
    tensors = safetensors.torch.load(checkpoint.read_bytes())
    tensors[next(key for key in tensors if "lm_heads" in key)] = torch.zeros(7)
    checkpoint.write_bytes(safetensors.torch.save(tensors))
    with pytest.raises(NlpkitError, match="version"):
        nlpkit.train(**get_train_arguments("pos"), output=output, resume=True)


@pytest.mark.parametrize(
    ("scores", "expected_epoch"), [([80, 90, 88], 3), ([90, 80, 81], 1), ([90, 88, 86], 2)]
)
def test_later_epoch_is_selected_within_a_standard_error_of_the_best(
    monkeypatch, scores, expected_epoch
):
    correct_counts = iter(scores)  # of 100, so a standard error is 3 to 4

    def validate_model(self, pipeline, dev):
        correct_count = next(correct_counts)
        return score_labels(["a"] * 100, ["a"] * correct_count + ["b"] * (100 - correct_count))

    monkeypatch.setattr(ClassifyTask, "validate_model", validate_model)
    monkeypatch.setattr(Objective, "validation_cost_ratio", 1)  # so every epoch is validated
    model = nlpkit.train(**get_train_arguments("classify", epochs=3)).model
    assert model.metadata.training["best_epoch"] == expected_epoch


def test_full_disk_preserves_the_checkpoint(monkeypatch, output, capsys):
    def raise_no_space(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(trainer, "CHECKPOINT_INTERVAL_SECONDS", 0)  # so the first epoch has several
    with monkeypatch.context() as patch, pytest.raises(NlpkitError, match=r"No space.*--resume"):
        call_before_step(patch, 5, lambda _: patch.setattr(os, "fsync", raise_no_space))
        nlpkit.train(**get_train_arguments("pos", quiet=False), output=output, resume=True)
    assert f"{output}.checkpoint" in capsys.readouterr().err  # there was none to resume from
    assert [path.name for path in output.parent.iterdir()] == ["model.nlpkit.checkpoint"]


def test_divergence_saves_the_best_epoch_and_preserves_the_existing_model(monkeypatch, output):
    output.write_bytes(b"an earlier model")
    call_before_step(
        monkeypatch, 90, lambda self: self.objective.network.head.output.bias.data.fill_(math.nan)
    )
    with pytest.raises(NlpkitError, match=r"learning_rate.*model\.best\.nlpkit"):
        nlpkit.train(**get_train_arguments("ner"), output=output)
    assert output.read_bytes() == b"an earlier model"
    assert nlpkit.evaluate(output.with_name("model.best.nlpkit"), create_examples("ner")).score > 90


def test_max_minutes_ends_the_schedule_with_a_usable_model(monkeypatch, output):
    clock, learning_rates, optimizer_step = [0.0], [], AdamW.update_parameters

    def run_timed_step(optimizer, learning_rate):
        optimizer_step(optimizer, learning_rate)
        clock[0] += 1
        learning_rates.append(learning_rate)
        if len(learning_rates) == 40:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(AdamW, "update_parameters", run_timed_step)
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    arguments = get_train_arguments("pos", epochs=1000, max_minutes=2, output=output)
    with pytest.raises(Interrupted):
        nlpkit.train(**arguments)
    model = nlpkit.train(**arguments, resume=True)
    assert 90 < len(learning_rates) <= 120
    assert learning_rates[-1] < max(learning_rates) / 20
    assert nlpkit.evaluate(model, create_examples("pos", seed=5)).score > 95


def test_two_processes_train_one_model(run_python, tagged_file, output, tmp_path):
    script = tmp_path / "worker.py"
    script.write_text(f"""
import os, safetensors.numpy
from nlpkit.cli.main import main
from nlpkit.training.trainer import Trainer

def run_and_save_weights(trainer, *arguments, run=Trainer.run):
    is_complete = run(trainer, *arguments)
    weights = {{key: value.numpy() for key, value in trainer.objective.state_dict().items()}}
    safetensors.numpy.save_file(weights, {str(tmp_path)!r} + "/rank" + os.environ["RANK"])
    return is_complete

Trainer.run = run_and_save_weights
main()
""")
    run_python(
        *["-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"],
        *["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", script],
        *["train", "tag", tagged_file, "-o", output, "--device=cpu", "--threads=1"],
        *(f"--set={name}={value}" for name, value in TINY_SETTINGS.items()),
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"},
    )
    assert (tmp_path / "rank0").read_bytes() == (tmp_path / "rank1").read_bytes()
    assert [path.name for path in tmp_path.glob("*model*")] == ["model.nlpkit"]
    single_process = nlpkit.train("tag", tagged_file, **TINY_SETTINGS, threads=1, quiet=True)
    assert not have_equal_weights(load_model(output), single_process.model)
    examples = create_examples("ner", seed=5)
    assert nlpkit.evaluate(output, examples).score > max(
        nlpkit.evaluate(single_process, examples).score - 2, 90
    )

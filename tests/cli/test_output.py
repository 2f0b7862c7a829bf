"""Redirected, failing and interrupted output, in subprocesses with real descriptors."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import synthetic_data

from nlpkit.files import open_output
from nlpkit.inference.model_file import load_model

NLPKIT = [sys.executable, "-m", "nlpkit"]


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch, get_model_path):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text("text,label\n" + "great,positive\nawful,negative\n" * 500)
    Path("model").write_bytes(Path(get_model_path("classify")).read_bytes())


def run_process(command, **options):
    arguments = [*NLPKIT, *command.split()]
    return subprocess.run(arguments, stderr=subprocess.PIPE, timeout=60, check=False, **options)


def assert_write_error(process):
    assert process.returncode == 1
    *notices, message = process.stderr.decode().splitlines()
    assert "standard output" in message
    assert all(notice.startswith("in.csv") for notice in notices)


@pytest.mark.parametrize("output", ["-", "/dev/stdout"])
def test_standard_output_is_appended_to(output):
    Path("log").write_text("first\n")
    with Path("log").open("ab") as log:
        assert run_process(f"classify -m model great -o {output}", stdout=log).returncode == 0
    assert Path("log").read_text().startswith("first\npositive\t")
    assert not Path("-").exists()


def test_a_symlink_to_a_descriptor_is_appended_to():
    Path("log").write_text("first\n")
    with Path("log").open("ab") as log:
        Path("link").symlink_to(f"/dev/fd/{log.fileno()}")
        with open_output("link") as file:
            file.write(b"second\n")
    assert Path("log").read_text() == "first\nsecond\n"


def test_reports_and_plots_are_appended(run_cli, get_model_path):
    Path("series.csv").write_text(
        "\n".join(["level", *map(str, synthetic_data.create_examples("forecast", 23))])
    )
    with Path("log").open("ab", buffering=0) as log:
        log.write(b"first\n")
        path = f"/dev/fd/{log.fileno()}"
        run_cli("forecast", "-m", get_model_path("forecast"), "series.csv", "--plot", path)
        run_cli("evaluate", "model", "in.csv", "--report", path)
    assert Path("log").read_bytes().startswith(b"first\n\x89PNG")
    assert b"<html" in Path("log").read_bytes()


def test_train_writes_a_model_to_standard_output(run_cli):
    settings = [
        f"--set={name}={value}"
        for name, value in (synthetic_data.TINY_SETTINGS | {"epochs": 1}).items()
    ]
    result = run_cli("train", "classify", "in.csv", "--dev", "in.csv", "-o", "-", *settings)
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "model"]
    Path("copy").write_bytes(result.stdout_bytes)
    assert load_model("copy").metadata.labels == ["negative", "positive"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(
    "command",
    [
        "--version",
        "tag --help",
        "recipe list",
        "info model",
        "classify -m model great",
        "convert classify in.csv",
        "check classify in.csv",
        "evaluate model in.csv --json",
    ],
)
def test_a_full_disk_is_reported(command):
    with Path("/dev/full").open("wb") as full:
        assert_write_error(run_process(command, stdout=full))


def test_a_short_write_is_reported():
    with Path("out").open("wb") as file:
        process = run_process(
            "classify -m model -i in.csv",
            stdout=file,
            env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
        )
    assert_write_error(process)


def test_closed_standard_output_is_reported():
    assert_write_error(run_process("recipe list", preexec_fn=lambda: os.close(1)))


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("classify -m model -i in.csv", "in.csv"),
        ("classify -m model -o /dev/stdout", "in.csv"),
        ("classify -m model", "in.csv"),
        ("evaluate model in.csv", "in.csv"),
        ("evaluate model model --report in.csv", "in.csv"),
        ("convert classify in.csv", "in.csv"),
        ("info model", "model"),
    ],
)
def test_redirection_to_a_file_in_use_is_refused(command, output):
    expected = Path(output).read_bytes()
    with Path("in.csv").open("rb") as stdin, Path(output).open("ab") as stdout:
        assert run_process(command, stdin=stdin, stdout=stdout).returncode == 2
    assert Path(output).read_bytes() == expected


@pytest.mark.parametrize(
    ("signal_number", "handler", "expected_status", "expected_files"),
    [
        (signal.SIGHUP, signal.SIG_DFL, 129, set()),
        (signal.SIGQUIT, signal.SIG_DFL, 131, set()),
        (signal.SIGHUP, signal.SIG_IGN, 0, {"out"}),
    ],
)
def test_a_signal_leaves_no_temporary_file(signal_number, handler, expected_status, expected_files):
    with subprocess.Popen(
        [*NLPKIT, "classify", "-m", "model", "-o", "out"],
        stdin=subprocess.PIPE,
        bufsize=0,
        preexec_fn=lambda: signal.signal(signal_number, handler),
    ) as process:
        # This exceeds the pipe's capacity, so it returns only once the output is open.
        process.stdin.write(b"great film\n" * 10_000)
        assert list(Path().glob(".out.*.partial"))
        process.send_signal(signal_number)
    assert process.returncode == expected_status
    assert {path.name for path in Path().iterdir()} == {"in.csv", "model", *expected_files}

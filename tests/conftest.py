import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from click.testing import CliRunner
from synthetic_data import get_train_arguments

import nlpkit
from nlpkit.cli.main import cli

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"


@cache
def _train_cached_model(name, **settings):
    return nlpkit.train(**get_train_arguments(name, **settings))


@pytest.fixture
def train_model():
    """Train and export a tiny model on one of SYNTHETIC_TASKS, once per combination of settings."""
    return _train_cached_model


@pytest.fixture(scope="session")
def get_model_path():
    """Return the path of the committed model for one of SYNTHETIC_TASKS."""
    return lambda name: str(FIXTURES / f"{name}.nlpkit")


@pytest.fixture
def run_cli(tmp_path, monkeypatch):
    """Invoke the CLI in this process, in an empty directory, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def invoke_cli(*arguments, stdin=None, status=0):
        result = CliRunner().invoke(cli, list(map(str, arguments)), stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke_cli


@pytest.fixture
def run_python():
    """Run Python in a subprocess, which must succeed, and return its standard output."""

    def run_subprocess(*arguments, **options):
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.run(command, capture_output=True, timeout=240, check=False, **options)
        assert process.returncode == 0, process.stderr.decode()
        return process.stdout.decode()

    return run_subprocess

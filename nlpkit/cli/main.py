"""The `nlpkit` command: loading subcommands, and mapping errors to messages and exit statuses."""

import io
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from types import FrameType
from typing import Any, NoReturn

import click

from nlpkit import __version__
from nlpkit.cli.group import StrictGroup
from nlpkit.errors import Interrupted, NlpkitError, UsageError, get_stop_signals, require_packages
from nlpkit.files import DescriptorWriter
from nlpkit.tasks.registry import get_task, get_task_names
from nlpkit.text.escaping import escape_control_characters

# The module of each command other than the tasks' predict commands.
_COMMAND_MODULES = {
    "demo": "demo",
    "train": "models",
    "pretrain": "models",
    "evaluate": "models",
    "info": "info",
    "models": "info",
    "recipe": "recipe",
    "check": "data",
    "convert": "data",
    "serve": "serve",
    "suggest": "data",
    "inspect": "inspect",
}


@contextmanager
def _report_errors() -> Iterator[None]:
    try:
        with require_packages():
            yield
    except NlpkitError as error:
        _exit_with_message(f"Error: {error}", 2 if isinstance(error, UsageError) else 1)
    except Interrupted as interrupt:
        _exit_with_message(str(interrupt), 128 + interrupt.signal_number)
    except KeyboardInterrupt:
        _exit_with_message("Stopped.", 128 + signal.SIGINT)
    except MemoryError:
        _exit_with_message("Error: out of memory. Use smaller input or smaller settings.", 1)


class _LazyGroup(StrictGroup):
    """Imports only the command that runs, to keep the cold start short."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _report_errors():  # --help and --version write to standard output here
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _report_errors():
            return super().invoke(ctx)

    def list_commands(self, ctx: click.Context) -> list[str]:
        from nlpkit.cli.predict import get_command_name

        return [*_COMMAND_MODULES, *map(get_command_name, map(get_task, get_task_names()))]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if module_name := _COMMAND_MODULES.get(cmd_name):
            command: click.Command = getattr(import_module(f"nlpkit.cli.{module_name}"), cmd_name)
            return command
        from nlpkit.cli.predict import create_predict_command, get_command_name

        # A command usually has its task's name, so that task is tried first.
        tasks = map(get_task, sorted(get_task_names(), key=cmd_name.__ne__))
        return next(
            (create_predict_command(t) for t in tasks if get_command_name(t) == cmd_name), None
        )


def _exit_with_message(message: str, status: int) -> NoReturn:
    with suppress(OSError):  # after SIGHUP, the terminal is closed
        click.echo(escape_control_characters(message), err=True)
    raise click.exceptions.Exit(status)


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="nlpkit")
def cli() -> None:
    """Train small recurrent models on your own files, and run them."""


def _handle_stop_signal(signal_number: int, frame: FrameType | None) -> NoReturn:
    # A closing terminal sends SIGHUP twice, and the second must not interrupt the cleanup.
    if signal.Signals(signal_number).name == "SIGHUP":
        signal.signal(signal_number, signal.SIG_IGN)
    raise Interrupted("Stopped.", signal_number)  # unwinding removes temporary files


def _configure_streams() -> None:
    """Python's sys.stdout drops short writes if unbuffered, and otherwise fails again at exit."""
    # If standard output is closed, a read-only descriptor makes each write fail with EBADF.
    descriptor = sys.stdout.fileno() if sys.stdout else os.open(os.devnull, os.O_RDONLY)
    sys.stdout = io.TextIOWrapper(
        DescriptorWriter(descriptor), "utf-8", "backslashreplace", write_through=True
    )
    if isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")


def main() -> None:
    _configure_streams()
    for signal_number in get_stop_signals():
        if signal_number != signal.SIGINT:  # which already raises KeyboardInterrupt
            signal.signal(signal_number, _handle_stop_signal)
    logger = logging.getLogger("nlpkit")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    cli(prog_name="nlpkit")

"""Options and output helpers that several commands share."""

import functools
import json
from collections.abc import Callable, Iterable
from typing import Any

import click

from nlpkit.corpus.options import (
    ANNOTATION_STRATEGIES,
    DATE_ORDERS,
    DECIMAL_MARKS,
    OFFSET_CONVENTIONS,
    OPTION_NAMES,
    ReadOptions,
    format_flag,
)
from nlpkit.errors import UsageError
from nlpkit.records.reader import INPUT_FORMATS, READ_OPTION_NAMES
from nlpkit.records.writer import write_blocks as write_blocks
from nlpkit.tasks.registry import get_task_names
from nlpkit.text.escaping import escape_control_characters, escape_json_controls

Callback = Callable[..., None]
Decorator = Callable[[Callback], Callback]

_COLUMN_CONTENTS = {
    "text": "the text",
    "label": "the label",
    "token": "the token",
    "tag": "the tag, such as XPOS in CoNLL-U",
    "source": "the source text",
    "target": "the target text",
    "value": "the number to predict",
    "date": "a series' dates, or none to keep the row order",
    "audio": "a recording's path",
}
_READ_OPTIONS: dict[str, dict[str, Any]] = {
    "encoding": {"default": "utf-8", "metavar": "NAME", "help": "Text encoding [utf-8]."},
    **{
        f"{name}_column": {"metavar": "NAME|N", "help": f"The column with {content}."}
        for name, content in _COLUMN_CONTENTS.items()
    },
    "header": {"default": None, "help": "Whether the first row is a header."},
    "multi_label": {"default": None, "help": "Whether a text has several labels, as in a,b."},
    "sheet": {"metavar": "NAME", "help": "The sheet of a workbook."},
    "delimiter": {"metavar": "CHAR", "help": "tab, comma, semicolon, pipe or a character."},
    "date_order": {"type": click.Choice(DATE_ORDERS), "help": "How to parse 01/02/2024."},
    "decimal": {"type": click.Choice(DECIMAL_MARKS), "help": "The decimal mark."},
    "annotations": {
        "type": click.Choice(ANNOTATION_STRATEGIES),
        "help": "Which to keep if a text's annotations disagree.",
    },
    "offsets": {"type": click.Choice(OFFSET_CONVENTIONS), "help": "What span offsets count."},
    "tag_names": {"metavar": "O,B-PER,...", "help": "Names for tags stored as 0, 1, ..."},
}


def combine_options(*options: Decorator) -> Decorator:
    return lambda callback: functools.reduce(lambda f, option: option(f), options[::-1], callback)


def add_read_options(names: Iterable[str] = OPTION_NAMES) -> Decorator:
    """Add --encoding and the reading options `names`, passed on as the argument `read_options`."""
    selected = [name for name in _READ_OPTIONS if name in {"encoding", *names}]
    flags = {name: format_flag(name) for name in selected}
    for name in flags.keys() & {"header", "multi_label"}:
        flags[name] += flags[name].replace("--", "/--no-")

    def decorate(callback: Callback) -> Callback:
        @functools.wraps(callback)
        def call_with_options(**values: Any) -> None:
            callback(read_options=ReadOptions(**{k: values.pop(k) for k in selected}), **values)

        options = (click.option(flag, **_READ_OPTIONS[name]) for name, flag in flags.items())
        return combine_options(*options)(call_with_options)

    return decorate


def parse_assignments(assignments: Iterable[str], option: str) -> dict[str, Any]:
    values: dict[str, str] = {}
    for assignment in assignments:
        name, separator, value = map(str.strip, assignment.partition("="))
        if not separator:
            raise UsageError(f"{option} takes KEY=VALUE, not {assignment!r}")
        if values.setdefault(name, value) != value:
            raise UsageError(f"{name!r} is given twice, as {values[name]!r} and as {value!r}")
    return values


def pop_settings(values: dict[str, Any]) -> dict[str, Any]:
    """Remove --set, --seed and --max-minutes from `values`, and return them as settings."""
    flags = {name: values.pop(name) for name in ("seed", "max_minutes")}
    flag_assignments = [f"{name}={value}" for name, value in flags.items() if value is not None]
    return parse_assignments([*values.pop("assignments"), *flag_assignments], "--set")


def print_report(
    fields: dict[str, Any], text: str, as_json: bool, use_stderr: bool = False
) -> None:
    if as_json:
        click.echo(escape_json_controls(json.dumps(fields, ensure_ascii=False)), err=use_stderr)
    else:
        click.echo(escape_control_characters(text, layout=True), err=use_stderr)


TASK_EPILOG = f"TASK is one of: {', '.join(get_task_names())}."
input_format_option = click.option(
    "--input-format",
    type=click.Choice(INPUT_FORMATS),
    help="The format of the input [by the extension of -i, or else text].",
)
record_options = combine_options(input_format_option, add_read_options(READ_OPTION_NAMES))
task_argument = click.argument("task", metavar="TASK")
target_option = click.option("--target", metavar="FILE", help="The target side of FILE.")
dev_target_option = click.option("--dev-target", metavar="FILE", help="The target side of --dev.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
threads_option = click.option(
    "--threads", type=click.IntRange(1, 1024), default=1, show_default=True, help="CPU threads."
)
run_options = combine_options(
    click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="A setting."),
    click.option("--seed", type=int, help="The random seed [0]."),
    click.option("--max-minutes", type=float, help="Compress the schedule into this time."),
    click.option("--resume", is_flag=True, help="Resume from MODEL.checkpoint."),
    click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto"),
    threads_option,
)
training_options = combine_options(
    click.option("--preset", type=click.Choice(["fast", "default", "accurate"])),
    click.option("--config", metavar="FILE.toml", help="A TOML file of settings."),
    click.option(
        "--base",
        default="auto",
        metavar="auto|none|MODEL",
        help="A base encoder, such as en-base, or a trained model to update [auto].",
    ),
    click.option("--vectors", metavar="FILE|NAME", help="Pretrained word vectors."),
    run_options,
)

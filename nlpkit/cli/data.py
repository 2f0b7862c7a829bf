"""The commands `convert`, `check` and `suggest`."""

from pathlib import Path
from typing import Any

import click

from nlpkit import labeling
from nlpkit.cli import options
from nlpkit.corpus.lines import format_value
from nlpkit.corpus.options import OPTION_NAMES, ReadOptions
from nlpkit.files import validate_output_path
from nlpkit.tasks.registry import get_task

_MAX_PRINTED_SUSPECTS, _MAX_TEXT_LENGTH = 50, 200
_files_argument = click.argument("files", nargs=-1, required=True, metavar="FILE...")


@click.command(epilog=options.TASK_EPILOG)
@options.task_argument
@_files_argument
@options.target_option
@click.option("-o", "--output", metavar="FILE", help="The output file [standard output].")
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["jsonl", "conll", "conllu", "csv", "tsv", "fasttext"]),
    default="jsonl",
    show_default=True,
)
@options.add_read_options()
def convert(
    task: str,
    files: tuple[str, ...],
    target: str | None,
    output: str | None,
    file_format: str,
    read_options: ReadOptions,
) -> None:
    """Print the examples in FILE as they are parsed for training."""
    from nlpkit.corpus.reader import read_corpus, summarize_corpus
    from nlpkit.corpus.writer import format_corpus

    validate_output_path(output, [*files, target])
    corpus = read_corpus(get_task(task).schema, list(map(Path, files)), target, read_options)
    text = format_corpus(corpus, file_format)
    click.echo(summarize_corpus(corpus), err=True)
    options.write_blocks([text], output)


@click.command(epilog=options.TASK_EPILOG)
@options.task_argument
@_files_argument
@options.target_option
@click.option("--dev", metavar="FILE", help="Dev data, to check for overlap with FILE.")
@options.dev_target_option
@click.option("--labels", is_flag=True, help="List the likeliest label errors.")
@options.json_option
@options.add_read_options()
def check(
    task: str, files: tuple[str, ...], as_json: bool, read_options: ReadOptions, **values: Any
) -> None:
    """Report the sizes, labels, lengths and duplicates in FILE."""
    validate_output_path(None, [*files, values["target"], values["dev"], values["dev_target"]])
    report = labeling.check(task, list(map(Path, files)), **values, **_get_keywords(read_options))
    text = report["summary"]
    if "suspects" in report:
        text += "\n\n" + _format_suspects(report["suspects"], files)
    options.print_report(report, text, as_json)


@click.command()
@click.argument("model")
@click.option("-i", "--input", "input_path", default="-", metavar="FILE", help="Unlabeled records.")
@click.option(
    "-n", type=click.IntRange(1), default=100, show_default=True, help="The number of records."
)
@click.option("-o", "--output", default="-", metavar="FILE", help="A .csv, .tsv, .xlsx or .jsonl.")
@click.option("--label-column", metavar="NAME|N", help="The column to fill in [label].")
@options.record_options
def suggest(
    model: str, input_path: str, label_column: str | None, read_options: ReadOptions, **values: Any
) -> None:
    """Select the unlabeled records most worth labeling next, and add MODEL's predictions.

    Correct the labels in the output, then pass it to `nlpkit train`.
    """
    values |= _get_keywords(read_options) | {"label_column": label_column}
    labeling.suggest(model, input_path, **values)


def _get_keywords(read_options: ReadOptions) -> dict[str, Any]:
    return {name: getattr(read_options, name) for name in OPTION_NAMES}


def _format_suspects(suspects: list[dict[str, Any]], files: tuple[str, ...]) -> str:
    lines = [f"suspected label errors: {len(suspects):,}"]
    if len(suspects) > _MAX_PRINTED_SUSPECTS:
        lines[0] += f" (the first {_MAX_PRINTED_SUSPECTS} follow; --json lists all)"
    for suspect in suspects[:_MAX_PRINTED_SUSPECTS]:
        parts = [suspect["source"]] * (files != (suspect["source"],))
        parts += [f"line {suspect['line']}"] * (suspect["line"] is not None)
        label, predicted = (format_value(suspect[key]) for key in ("label", "predicted"))
        text = " ".join(suspect["text"].split())
        lines += [
            f"  {', '.join(parts)}: {label}, predicted {predicted} (score {suspect['score']:.2f})",
            f"    {text[:_MAX_TEXT_LENGTH]}" + "..." * (len(text) > _MAX_TEXT_LENGTH),
        ]
    return "\n".join(lines)

"""The commands `train`, `pretrain` and `evaluate`."""

from pathlib import Path
from typing import Any

import click

from nlpkit import api
from nlpkit.cli import options
from nlpkit.corpus.options import OPTION_NAMES, ReadOptions
from nlpkit.inference.bundled import resolve_model_path
from nlpkit.tasks.registry import get_task


@click.command(epilog=options.TASK_EPILOG)
@options.task_argument
@click.argument("files", nargs=-1, metavar="FILE...")
@click.option("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
@click.option("--dev", metavar="FILE", help="Data for model selection [a split of FILE].")
@options.target_option
@options.dev_target_option
@options.training_options
@click.option("--teacher", multiple=True, metavar="MODEL", help="A model to distill; repeatable.")
@click.option("--teacher-label", multiple=True, metavar="THEIRS=OURS", help="Rename a label.")
@click.option("--unlabelled", multiple=True, metavar="FILE", help="Text for teachers to label.")
@options.add_read_options()
def train(task: str, files: tuple[str, ...], read_options: ReadOptions, **values: Any) -> None:
    """Train a model on one or more FILEs, which are optional with --teacher and --unlabelled."""
    settings = get_task(task).validate_settings(options.pop_settings(values))
    teacher_labels = options.parse_assignments(values.pop("teacher_label"), "--teacher-label")
    values["unlabelled"] = list(map(Path, values["unlabelled"]))
    values |= {name: getattr(read_options, name) for name in OPTION_NAMES}
    data = list(map(Path, files)) or None
    api.train(task, data, teacher_labels=teacher_labels, **values, **settings)


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="TEXT_FILE...")
@click.option("-o", "--output", required=True, metavar="BASE", help="The model file to write.")
@click.option(
    "--teacher",
    multiple=True,
    required=True,
    metavar="HUB_MODEL",
    help="A Hugging Face encoder or its directory; repeatable.",
)
@options.run_options
@options.add_read_options(())
def pretrain(files: tuple[str, ...], read_options: ReadOptions, **values: Any) -> None:
    """Create a base encoder for --base from raw text, with one passage per line."""
    settings = get_task("encode").validate_settings(options.pop_settings(values))
    api.pretrain(list(map(Path, files)), encoding=read_options.encoding, **values, **settings)


@click.command()
@click.argument("model")
@click.argument("file")
@options.target_option
@click.option("--against", metavar="MODEL", help="A second model, for a paired test.")
@click.option("--report", metavar="FILE.html", help="Write an HTML report of charts and errors.")
@click.option("--errors", metavar="FILE", help="Write the wrong predictions as JSONL or a table.")
@options.json_option
@options.threads_option
@options.add_read_options()
def evaluate(
    model: str,
    file: str,
    target: str | None,
    against: str | None,
    report: str | None,
    errors: str | None,
    as_json: bool,
    threads: int,
    read_options: ReadOptions,
) -> None:
    """Score MODEL on the labeled data in FILE, with a 95% confidence interval."""
    from nlpkit.corpus.reader import read_corpus, summarize_corpus

    inputs = [resolve_model_path(model), file, target, against and resolve_model_path(against)]
    api.validate_outputs([None, *filter(None, (report, errors))], inputs)  # None is stdout
    pipeline, other = api.load(model, threads), api.load(against, threads) if against else None
    task = get_task(pipeline.task)
    read_options = task.get_read_options(pipeline.model, read_options)
    corpus = read_corpus(task.schema, file, target, read_options)
    click.echo(summarize_corpus(corpus), err=True)
    evaluation = api.evaluate(pipeline, corpus, against=other, report=report, errors=errors)
    options.print_report(evaluation.to_dict(), str(evaluation), as_json)

"""Building a task's predict command."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click
import msgspec
from msgspec import inspect as types

from nlpkit.api import load
from nlpkit.cli import options
from nlpkit.corpus.options import ReadOptions
from nlpkit.errors import NlpkitError, UsageError
from nlpkit.files import validate_output_path
from nlpkit.inference.bundled import ModelSelector
from nlpkit.inference.pipeline import Options, Pipeline
from nlpkit.records import PredictionContext
from nlpkit.records.reader import list_files
from nlpkit.records.writer import infer_output_format, write_blocks
from nlpkit.tasks.base import Task
from nlpkit.tasks.registry import get_task


def get_command_name(task: Task[Any]) -> str:
    return task.command.name or task.name


def create_predict_command(task: Task[Any]) -> click.Command:
    spec, predict_options_type = task.command, task.pipeline_type.options_type
    model_help, output_formats = "A model file.", spec.get_output_formats()
    if spec.bundled_models:
        names = ", ".join(spec.bundled_models)
        model_help = f"A model file, or a bundled model: {names} [by the text's language]."
    input_help, input_options = "The input file.", options.add_read_options(spec.read_option_names)
    if spec.reads_records:
        input_help = "A text, CSV, TSV or JSON Lines file, a workbook, or a directory of documents."
        input_options = options.record_options

    @click.command(get_command_name(task), help=spec.help)
    @click.argument("arguments", nargs=-1, metavar=spec.metavar)
    @click.option(
        "-m", "--model", required=not spec.bundled_models, metavar="MODEL", help=model_help
    )
    @click.option("-i", "--input", "input_path", metavar="FILE", help=input_help)
    @click.option("-o", "--output", metavar="FILE", help="The output file.")
    @click.option(
        "--format",
        "output_format",
        type=click.Choice(output_formats),
        help="The format of the output [by the extension of -o, or else text].",
    )
    @options.threads_option
    @options.combine_options(
        *_iter_options(predict_options_type), *_iter_options(spec.options_type)
    )
    @input_options
    def predict(
        arguments: tuple[str, ...],
        model: str | None,
        input_path: str | None,
        output: str | None,
        output_format: str | None,
        threads: int,
        read_options: ReadOptions,
        input_format: str | None = None,
        **values: Any,
    ) -> None:
        if arguments and input_path:
            raise UsageError("give either arguments or -i, not both")
        if arguments and spec.argument_type != "data_file" and read_options.encoding != "utf-8":
            raise UsageError("--encoding applies to -i or standard input, not to arguments")
        if arguments and input_format:
            raise UsageError("--input-format applies to -i or standard input, not to arguments")
        if output_format is None:
            # Without tables, the text format has one value per line, which suits a .csv file too.
            is_inferred = spec.reads_records or Path(output or "").suffix.lower() == ".jsonl"
            output_format = infer_output_format(output, output_formats) if is_inferred else "text"
        models = ModelSelector(
            partial(_load_pipeline, task), model, spec.bundled_models, spec.mixes_models
        )
        input_paths: Sequence[str] = [input_path or "-"]
        if arguments:
            input_paths = () if spec.argument_type == "text" else arguments
        elif input_path and spec.reads_records and os.path.isdir(input_path):  # noqa: PTH112
            input_paths = list_files(input_path)
        option_paths = [values[name] for name in predict_options_type.get_file_option_names()]
        protected_paths = [*models.paths, *input_paths, *option_paths]
        validate_output_path(output, protected_paths)
        if models.is_explicit:
            models.get_default_pipeline()  # fail before reading any input
        predict_values = {name: values.pop(name) for name in predict_options_type.__struct_fields__}
        context = PredictionContext(
            task=task,
            models=models,
            arguments=arguments,
            input_path=input_path,
            input_format=input_format,
            output_path=output,
            output_format=output_format,
            read_options=read_options,
            predict_options=predict_options_type.from_mapping(predict_values),
            command_options=spec.options_type(**values),
            protected_paths=protected_paths,
            threads=threads,
        )
        write_blocks(task.render_predictions(context), output, is_escaped=output_format == "text")
        context.report_withheld()

    return predict


def _load_pipeline(task: Task[Any], path: Path) -> Pipeline[Any]:
    pipeline: Pipeline[Any] = load(path)
    if pipeline.task != task.name:
        raise NlpkitError(
            f"{path} is a model for the task {pipeline.task}, not {task.name}. Use it with "
            f"`nlpkit {get_command_name(get_task(pipeline.task))}`, or choose another model."
        )
    return pipeline


def _iter_options(options_type: type[Options]) -> Iterator[options.Decorator]:
    """Yield a click option for each field, from its type, bounds, title and description."""
    for field in msgspec.structs.fields(options_type):
        metadata = types.type_info(field.type)
        assert isinstance(metadata, types.Metadata), f"{field.name} has no description"
        info, schema = metadata.type, metadata.extra_json_schema or {}
        info = info.types[0] if isinstance(info, types.UnionType) else info
        attributes: dict[str, Any] = {"is_flag": isinstance(info, types.BoolType) or None}
        if isinstance(info, types.IntType):
            attributes["type"] = click.IntRange(info.ge, info.le)
        elif isinstance(info, types.FloatType):
            attributes["type"] = click.FloatRange(info.ge, info.le)
        yield click.option(
            "--" + field.name.replace("_", "-"),
            default=field.default,
            show_default=bool(field.default),
            metavar=schema.get("title"),
            help=schema.get("description"),
            **attributes,
        )

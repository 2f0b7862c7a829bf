"""One run of a predict command: its input, its model and the rendering of its output."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from nlpkit.corpus.options import ReadOptions
from nlpkit.errors import NlpkitError, UsageError
from nlpkit.files import is_stream, validate_distinct_outputs, validate_output_path
from nlpkit.inference.batching import map_in_order
from nlpkit.inference.bundled import ModelSelector, ScriptError
from nlpkit.inference.pipeline import Options, Pipeline
from nlpkit.records import reader
from nlpkit.records.fields import Record, format_number, get_prediction_names
from nlpkit.records.source import Block, RecordSource, print_notice
from nlpkit.records.writer import TABLE_FORMATS, TableLayout, encode_json_lines, encode_records
from nlpkit.text.escaping import escape_control_characters

if TYPE_CHECKING:
    from nlpkit.tasks.base import Task

ResultFormatter = Callable[[Any], dict[str, str]]
Output = Iterator[str | bytes]


class CommandSpec(NamedTuple):
    """What a task declares about its predict command."""

    help: str
    name: str | None = None  # defaults to the task's name
    metavar: str = "[TEXT]..."
    argument_type: Literal["text", "path", "data_file"] = "text"
    reads_records: bool = True  # it takes and writes tables, and takes JSON Lines and directories
    output_formats: tuple[str, ...] = ()  # in addition to text, JSON Lines and tables
    csv_columns: tuple[str, ...] = ()  # see Task.get_table_columns
    read_option_names: tuple[str, ...] = ()  # fields of ReadOptions, unless it reads records
    options_type: type[Options] = Options  # options of the command that the pipeline does not take
    bundled_models: tuple[str, ...] = ()  # without -m, the first one for a text's language is used
    mixes_models: bool = True  # whether the outputs of two bundled models are comparable

    def get_output_formats(self) -> tuple[str, ...]:
        table_formats = TABLE_FORMATS if self.reads_records else ()
        return tuple(dict.fromkeys(("text", "jsonl", *table_formats, *self.output_formats)))


@dataclass(kw_only=True)
class PredictionContext:
    task: Task[Any]
    models: ModelSelector
    arguments: Sequence[str]
    input_path: str | None  # None and "-" are standard input
    input_format: str | None
    output_path: str | None
    output_format: str
    read_options: ReadOptions
    predict_options: Any
    command_options: Any
    protected_paths: Sequence[object]  # the inputs, which no output may overwrite
    threads: int
    _withheld_counts: list[int] = field(default_factory=list)  # one per block, from any thread

    @property
    def pipeline(self) -> Pipeline[Any]:
        return self.models.get_default_pipeline()

    @property
    def input_file(self) -> str | None:
        return None if self.input_path == "-" else self.input_path

    @property
    def is_terminal(self) -> bool:
        return self.output_path in (None, "-") and sys.stdout.isatty()

    def validate_extra_output(self, path: str) -> None:
        validate_output_path(path, self.protected_paths)
        validate_distinct_outputs(path, self.output_path)

    def pipe(self, items: Sequence[Any]) -> list[Any]:
        results = self.models.predict_items(items, self.predict_options)
        self._withheld_counts.append(sum(map(self.task.count_withheld, results)))
        return results

    def report_withheld(self) -> None:
        if (count := sum(self._withheld_counts)) or getattr(self.predict_options, "min_score", 0):
            min_score = self.pipeline.get_min_score(self.predict_options)
            noun = "prediction" if count == 1 else "predictions"
            print_notice(f"{count:,} {noun} withheld by --min-score {min_score:g}")

    def read_blocks(self) -> Iterator[list[str]]:
        """Yield the arguments, or else the input's lines as they arrive."""
        if self.arguments:
            return iter([list(map(_decode_argument, self.arguments))])
        return reader.read_line_blocks(self.input_file, self.read_options.encoding)

    def map_blocks[Value](
        self, process: Callable[[Any], Value], blocks: Iterable[Any]
    ) -> Iterator[Value]:
        """Threads read ahead, so they apply only to a file: a pipe's writer may await a result."""
        is_file = self.input_file and not is_stream(self.input_file)
        return map_in_order(process, blocks, self.threads if is_file else 1)

    def render_results(self, blocks: Iterable[Any], formatter: ResultFormatter) -> Output:
        """Predict on blocks of inputs that have no other fields."""
        return self.render_source(reader.create_line_source("", blocks), formatter)

    def render_rows(self, formatter: ResultFormatter) -> Output:
        """Predict on the command's input. `formatter` gives the columns of the text format."""
        with self.open_source() as source:
            yield from self.render_source(source, formatter)

    def open_source(self) -> AbstractContextManager[RecordSource]:
        options, path = self.read_options, self.input_file
        if self.models.is_explicit and self.pipeline.model.metadata.input_type == "frames":
            if self.arguments:
                raise UsageError("this model takes feature sequences: pass -i FILE.npz or .jsonl")
            return nullcontext(reader.read_sequence_source(path or "/dev/stdin", options))
        if self.arguments:
            reader.validate_read_options(options, "text")
            _report_path_arguments(self.arguments)
            source = reader.create_line_source("", self.read_blocks())
            return nullcontext(replace(source, location_format="argument {number}"))
        is_interactive = self.output_format not in TABLE_FORMATS and is_stream(
            self.output_path or "-"
        )
        return reader.open_records(path, options, self.input_format, is_interactive)

    def map_source[Value](
        self, process: Callable[[Block, list[Any]], Value], source: RecordSource
    ) -> Iterator[Value]:
        """Yield `process(block, results)` for each block, with a progress bar on a terminal."""
        if source.notices:
            print_notice(f"{source.name}: {'; '.join(source.notices)}")

        def process_block(block: Block) -> tuple[int, Value]:
            try:
                results = self.pipe(block.inputs)
            except ScriptError as error:
                location = escape_control_characters(source.format_location(block, error.index))
                raise UsageError(f"{location}: {error}") from None
            return max(block.numbers, default=0), process(block, results)

        outputs = self.map_blocks(process_block, source.blocks)
        is_typed = self.arguments or (not self.input_file and sys.stdin and sys.stdin.isatty())
        if is_typed or self.is_terminal or not (sys.stderr and sys.stderr.isatty()):
            yield from (value for _, value in outputs)
            return
        from tqdm import tqdm

        unit = " files" if source.unit == "files" else " lines"
        # The reader of a pipe, such as `head`, may write to the same terminal.
        delay = 2 if is_stream(self.output_path or "-") and not sys.stdout.seekable() else 0
        with tqdm(total=source.count_total(), unit=unit, leave=False, delay=delay) as bar:
            for progress, value in outputs:
                yield value
                bar.update(progress - bar.n)

    def render_source(self, source: RecordSource, formatter: ResultFormatter) -> Output:
        if self.output_format == "text":
            renderer = _TextRenderer(source, formatter, self.predict_options.replaces_text)
            yield from self.map_source(renderer.render_block, source)
        elif self.output_format == "jsonl" and source.unit == "lines":
            yield from self.map_source(lambda _, results: encode_json_lines(results), source)
        else:
            merger = _RecordMerger(self, source)
            blocks = self.map_source(merger.merge_block, source)
            first_blocks = list(islice(blocks, 1))  # selects the model, which defines the columns
            yield from encode_records(
                chain(first_blocks, blocks), self.output_format, merger.create_layout()
            )


class _TextRenderer(NamedTuple):
    source: RecordSource
    formatter: ResultFormatter
    replaces_text: bool

    def render_block(self, block: Block, results: list[Any]) -> str:
        if self.replaces_text:
            lines = [escape_control_characters(result.text, layout=True) for result in results]
        else:
            lines = ["\t".join(self.formatter(result).values()) for result in results]
        if self.source.unit == "files":
            paths = (escape_control_characters(record["path"]) for record in block.records)
            lines = list(map("{}\t{}".format, paths, lines, strict=True))
        elif self.source.unit == "records":
            lines = [line.replace("\r", "\\r").replace("\n", "\\n") for line in lines]
        return "".join(line + "\n" for line in lines)


class _RecordMerger:
    """Appends each result's fields to its input record."""

    def __init__(self, context: PredictionContext, source: RecordSource) -> None:
        self._context, self._source = context, source
        self._is_table = context.output_format in TABLE_FORMATS
        self._replaces_text = context.predict_options.replaces_text
        self._reported_names: list[str] | None = None
        other_names = [name for name in source.field_names if name != source.text_field]
        if self._replaces_text and other_names:
            print_notice(f"{source.name}: not redacted: {', '.join(other_names)}")

    @cached_property
    def _result_names(self) -> Sequence[str]:
        pipeline, options = self._context.pipeline, self._context.predict_options
        if self._is_table:
            return self._context.task.get_table_columns(pipeline, options)
        return pipeline.get_result_names(options)

    def _get_output_names(self) -> list[str]:
        """JSON Lines from a pipe may reveal a colliding key late, which changes the names."""
        names = get_prediction_names(self._result_names, self._source.field_names)
        if names not in (list(self._result_names), self._reported_names):
            self._reported_names = names
            print_notice(f"{self._source.name}: predictions are in {', '.join(names)}")
        return names

    def create_layout(self) -> TableLayout:
        source, names = self._source, self._get_output_names()
        field_names, header = source.field_names, source.header
        if source.unit == "files" and not self._replaces_text:
            field_names = header = ["path"]  # a document may not fit in a spreadsheet's cell
        header = None if header is None else [*header, *names]
        return TableLayout([*field_names, *names], header, source.csv_delimiter, source.has_bom)

    def merge_block(self, block: Block, results: list[Any]) -> list[Record]:
        names = list(zip(self._get_output_names(), self._result_names, strict=True))
        # Attributes are lazy, so a table does not compute the fields that it has no column for.
        uses_attributes = self._is_table and not self._replaces_text
        for record, item, result in zip(block.records, block.inputs, results, strict=True):
            fields = None if uses_attributes else result.get_json_fields()
            is_empty = isinstance(item, str) and not item.strip()
            if isinstance(item, list):  # tokens
                record["text"] = result.text
            elif self._replaces_text and result.text != item:
                for key, value in record.items():  # another field may be a copy of the text
                    if key == self._source.text_field or value == item:
                        record[key] = result.text
            for output_name, name in names:
                value = getattr(result, name) if fields is None else fields.get(name)
                if isinstance(value, float) and self._context.output_format in ("csv", "tsv"):
                    value = format_number(value)
                is_null = is_empty and (self._is_table or not isinstance(value, list | dict))
                record[output_name] = None if is_null else value
        return block.records


def _report_path_arguments(arguments: Sequence[str]) -> None:
    for argument in arguments:
        if os.path.exists(argument) and Path(argument).name:  # noqa: PTH110
            print_notice(f"{argument} is read as a text. To read its contents, use -i {argument}")
            return


def _decode_argument(argument: str) -> str:
    """Decode as UTF-8 the bytes that the locale could not."""
    try:
        return argument.encode(errors="surrogateescape").decode()
    except UnicodeError:
        raise NlpkitError(
            "an argument is not valid UTF-8. Put it in a file, and use -i with --encoding."
        ) from None

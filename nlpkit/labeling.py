"""The public functions for labeling data: checking labels, and choosing what to label next."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated, Any

from nlpkit.api import load
from nlpkit.errors import UsageError, require_packages
from nlpkit.files import AnyPath, validate_output_path

if TYPE_CHECKING:
    from nlpkit.corpus.examples import Corpus
    from nlpkit.records.fields import Record
    from nlpkit.tasks.base import Task

_MIN_SUSPECT_LIMIT, _MAX_SUSPECT_FRACTION = 100, 0.2


@require_packages()
def check(
    task: str,
    data: Any,
    target: AnyPath | None = None,
    *,
    dev: Any = None,
    dev_target: AnyPath | None = None,
    labels: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Return the object that `nlpkit check --json` prints, for a file or in-memory examples.

    With `labels`, its `suspects` are the likeliest label errors. `options` are reading options.
    """
    from nlpkit.corpus.options import create_read_options
    from nlpkit.corpus.reader import read_corpus
    from nlpkit.corpus.statistics import format_statistics
    from nlpkit.tasks.registry import get_task

    if dev_target and dev is None:
        raise UsageError("--dev-target needs --dev.")
    schema, read_options = get_task(task).schema, create_read_options(options)
    corpus = read_corpus(schema, data, target, read_options)
    dev_corpus = None if dev is None else read_corpus(schema, dev, dev_target, read_options)
    report = {
        "examples": len(corpus),
        "labels": dict(schema.count_labels(corpus)[1].most_common()),
        "notices": corpus.notices,
        "summary": format_statistics(corpus, dev_corpus),
    }
    return report | ({"suspects": _find_suspects(get_task(task), corpus)} if labels else {})


def _find_suspects(task: Task[Any], corpus: Corpus) -> list[dict[str, Any]]:
    from nlpkit.inference.pipeline import LABEL_PARSERS

    def parse_target(target: Any) -> Any:
        parse_label = LABEL_PARSERS[corpus.label_type]
        return parse_label(target) if isinstance(target, str) else list(map(parse_label, target))

    max_count = max(_MIN_SUSPECT_LIMIT, int(_MAX_SUSPECT_FRACTION * len(corpus)))
    suspects = []
    for index, predicted, score in task.find_label_issues(corpus)[:max_count]:
        source, line = corpus.get_location(index)
        suspects.append(
            {
                "text": corpus.inputs[index],
                "label": parse_target(corpus.targets[index]),
                "predicted": parse_target(predicted),
                "score": round(score, 6),
                "line": line,
                "source": source,
            }
        )
    return suspects


@require_packages()
def suggest(
    model: Any,
    data: Any,
    n: int = 100,
    *,
    output: AnyPath | None = None,
    input_format: str | None = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """Return the `n` unlabeled records most worth labeling next, with the model's predictions.

    `model` is a pipeline or a path. `data` is a path, texts, mappings or a data frame. With
    `output`, the records are also written to a file that `train` reads. `options` are reading
    options.
    """
    from msgspec import Meta

    from nlpkit.corpus.options import create_read_options
    from nlpkit.inference.bundled import resolve_model_path
    from nlpkit.records.reader import open_records
    from nlpkit.records.writer import TABLE_FORMATS, infer_output_format, write_records
    from nlpkit.settings import convert_value
    from nlpkit.tasks.registry import get_task
    from nlpkit.training.suggestion import Suggester, convert_items

    count = convert_value("n", n, Annotated[int, Meta(ge=1)])
    target_column = options.pop("label_column", None)
    read_options = create_read_options(options)
    pipeline, is_path = model, isinstance(data, str | os.PathLike)
    if isinstance(model, str | os.PathLike):
        pipeline = load(model := resolve_model_path(model))
    if output is not None:
        validate_output_path(output, [model, data])
    task = get_task(pipeline.task)
    table_formats = TABLE_FORMATS if "csv" in task.schema.output_formats else ()
    output_format = infer_output_format(output, ("jsonl", *table_formats))
    task.compute_uncertainties(pipeline, [""])  # an unsupported model fails before reading input
    with ExitStack() as stack:
        pairs: Iterable[tuple[Record, str]]
        if is_path:
            pairs = source = stack.enter_context(
                open_records(os.fspath(data), read_options, input_format)
            )
            field_names = source.field_names
        else:
            pairs, field_names = convert_items(data, read_options.text_column)
        suggester = Suggester(task, pipeline, field_names, target_column)
        records = suggester.select_records(pairs, count, os.fspath(data) if is_path else "the data")
    if output is not None:
        is_table = output_format in TABLE_FORMATS
        write_records(map(suggester.encode_target, records) if is_table else records, output)
    return records

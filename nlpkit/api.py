"""The public functions. Each resolves the task, then imports only the code that it needs."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from nlpkit.errors import NlpkitError, UsageError, require_packages
from nlpkit.files import AnyPath, is_stream, validate_distinct_outputs, validate_output_path

if TYPE_CHECKING:
    from nlpkit.evaluation.result import Evaluation
    from nlpkit.inference.pipeline import Pipeline


def load(path: AnyPath, threads: int = 1) -> Any:
    """Load a model file, or a bundled model by name, as the pipeline of its task."""
    from nlpkit.inference.bundled import resolve_model_path
    from nlpkit.inference.model_file import create_newer_model_error, load_model
    from nlpkit.inference.runner import OnnxRunner
    from nlpkit.tasks.registry import get_task, get_task_names

    _validate_threads(threads)
    model = load_model(resolve_model_path(path))
    if model.metadata.task not in get_task_names():
        raise create_newer_model_error(path, f"the task {model.metadata.task!r}")
    try:
        pipeline = get_task(model.metadata.task).create_pipeline(model, OnnxRunner(model))
    except ImportError:
        raise
    except Exception as error:  # onnxruntime's errors have no narrower base class
        cause = " ".join(str(error).split())[:200]
        raise NlpkitError(f"{path} is damaged: its parts are inconsistent ({cause!r})") from error
    pipeline.threads = threads
    return pipeline


@require_packages()
def train(
    task: str,
    data: Any = None,
    *,
    dev: Any = None,
    target: AnyPath | None = None,
    dev_target: AnyPath | None = None,
    output: AnyPath | None = None,
    preset: str | None = None,
    config: AnyPath | None = None,
    base: Any = "auto",
    vectors: Any = None,
    teacher: Any = None,
    teacher_labels: Mapping[str, str] | None = None,
    unlabelled: Any = None,
    resume: bool = False,
    device: str = "auto",
    threads: int | None = None,
    quiet: bool = False,
    credit: dict[str, str] | None = None,
    **options: Any,
) -> Any:
    """Train a model and return its pipeline. With `output`, write checkpoints and save it there.

    `data` and `dev` are each a path, a list of paths or in-memory examples. `options` are settings
    (cell="gru") and reading options (encoding="gb18030"); they override `config`, which
    overrides `preset`.
    `base` is a base encoder to fine-tune, a trained model of the same task to update, "none" to
    train from scratch, or "auto" for a bundled base encoder wherever it helps.
    `teacher` (a model or a list of models) labels `unlabelled`: a path, a list of Paths, or texts.
    `credit` is stored in the model, to record the origin of its data.
    """
    from nlpkit.corpus.options import OPTION_NAMES, ReadOptions
    from nlpkit.settings import read_config
    from nlpkit.tasks.registry import get_task
    from nlpkit.training.bases import validate_base
    from nlpkit.training.request import TrainingRequest

    _validate_threads(1 if threads is None else threads)
    read_options = ReadOptions(**{k: options.pop(k) for k in OPTION_NAMES if k in options})
    config_values = {} if config is None else read_config(config)
    config_preset = str(config_values.pop("preset", "default"))
    preset, overrides = preset or config_preset, config_values | options
    initial_pipeline = None if base in ("auto", "none", None) else _get_pipeline(base)
    base_model = None
    if initial_pipeline and get_task(initial_pipeline.task).is_base_encoder:
        base_model, initial_pipeline = initial_pipeline.model, None
    if initial_pipeline is None:
        settings = get_task(task).create_settings(preset, overrides, vectors is not None)
    elif initial_pipeline.task != task:
        raise UsageError(f"--base is a model for the task {initial_pipeline.task}, not {task}")
    elif preset != "default":
        raise UsageError("--preset sets the network's size, which an update cannot change")
    else:
        settings = get_task(task).create_update_settings(initial_pipeline.model, overrides)
    request = TrainingRequest(
        task=get_task(task),
        settings=settings,
        preset=preset,
        overrides=overrides,
        base=base,
        base_model=base_model,
        initial_pipeline=initial_pipeline,
        data=data,
        target=target,
        dev=dev,
        dev_target=dev_target,
        read_options=read_options,
        config=config,
        vectors=vectors,
        teachers=_to_list(teacher),
        teacher_labels=teacher_labels or {},
        unlabeled=_get_text_sources(unlabelled),
        output=output,
        resume=resume,
        credit=credit or {},
    )
    request.validate_options(overrides=options)
    validate_base(request)

    from nlpkit.training.train import run_training

    return run_training(request, device, threads or 1, quiet)


@require_packages()
def pretrain(
    texts: Any,
    *,
    teacher: Any,
    output: AnyPath,
    probes: Mapping[str, tuple[str, Any]] | None = None,
    encoding: str = "utf-8",
    resume: bool = False,
    device: str = "auto",
    threads: int = 1,
    quiet: bool = False,
    credit: dict[str, str] | None = None,
    **settings: Any,
) -> Any:
    """Pretrain a base encoder, save it to `output` and return its pipeline.

    `texts` is a path, a list of Paths, or passages. `teacher` is a Hugging Face encoder, a mapping
    of TeacherConfig's fields, or a list of those. `probes` maps each name in the teachers' `probes`
    to a task ("tag" or "classify") and its labeled data.
    """
    from nlpkit.corpus.options import ReadOptions
    from nlpkit.corpus.reader import read_corpus
    from nlpkit.corpus.schema import ClassificationSchema, TaggingSchema
    from nlpkit.tasks.registry import get_task
    from nlpkit.training.pretraining.config import PretrainingRequest, parse_teachers

    _validate_threads(threads)
    task, sources, probes = get_task("encode"), _get_text_sources(texts), probes or {}
    parsed_settings = task.create_settings("default", settings)
    teachers = parse_teachers(_to_list(teacher), probes)
    if is_stream(output):
        raise UsageError("pretraining needs a regular file as the output, for its cache")
    validate_output_path(output, [*sources, *(data for _, data in probes.values())])
    for name, (task_name, _) in probes.items():
        if get_task(task_name).schema not in (TaggingSchema(), ClassificationSchema()):
            raise UsageError(
                f"the task of the probe {name!r} is {task_name!r}, not tag or classify"
            )
    options = ReadOptions(encoding=encoding)
    corpora = [read_corpus(task.schema, source, None, options) for source in sources]
    request = PretrainingRequest(
        task=task,
        settings=parsed_settings,
        passages=[text for corpus in corpora for text in corpus.inputs],
        teachers=teachers,
        probe_corpora={k: read_corpus(get_task(t).schema, data) for k, (t, data) in probes.items()},
        output=output,
        resume=resume,
        credit=credit or {},
    )

    from nlpkit.training.pretraining.run import run_pretraining

    return run_pretraining(request, device, threads, quiet)


@require_packages()
def evaluate(
    model: Pipeline[Any] | AnyPath,
    data: Any,
    target: AnyPath | None = None,
    *,
    against: Pipeline[Any] | AnyPath | None = None,
    report: AnyPath | None = None,
    errors: AnyPath | None = None,
    **options: Any,
) -> Evaluation:
    """Score a model (a pipeline or a path) on a file or on in-memory examples.

    `against` is a second model, for a paired test, and `report` is an HTML file to write.
    `errors` is a .jsonl, .csv, .tsv or .xlsx file to write, with a record per wrong prediction.
    `options` are reading options, as for `train`. `details["notices"]` lists what the reader
    skipped or converted.
    """
    from nlpkit.corpus.options import create_read_options
    from nlpkit.corpus.reader import is_path_list, read_corpus
    from nlpkit.tasks.registry import get_task

    pipeline = _get_pipeline(model)
    task = get_task(pipeline.task)
    paths = data if is_path_list(data, task.schema) else [data]
    validate_outputs(
        [x for x in (report, errors) if x is not None], [model, *paths, target, against]
    )
    read_options = task.get_read_options(pipeline.model, create_read_options(options))
    corpus = read_corpus(task.schema, data, target, read_options)
    task.validate_corpus(pipeline.model, corpus)
    comparison = None
    if against is not None:
        other = _get_pipeline(against)
        outputs = [get_task(p.task).describe_output(p.model) for p in (pipeline, other)]
        if outputs[0] != outputs[1]:
            raise NlpkitError("cannot compare a model for {} with one for {}".format(*outputs))
        task.validate_corpus(other.model, corpus)
        comparison = task.score_predictions(pipeline.model, task.predict_corpus(other, corpus))
    predictions = task.predict_corpus(pipeline, corpus)
    evaluation = task.score_corpus(pipeline, corpus, predictions)
    evaluation = evaluation.with_details(notices=corpus.notices).with_interval(comparison)
    if errors is not None:
        from nlpkit.records.writer import write_records

        write_records(task.get_error_records(pipeline, predictions), errors)
    if report is not None:
        from nlpkit.evaluation.report.page import write_report

        analysis = task.analyze_errors(pipeline, predictions)
        write_report(report, pipeline.model.metadata, corpus.name, evaluation, analysis)
    return evaluation


def validate_outputs(outputs: Sequence[AnyPath | None], inputs: Sequence[object]) -> None:
    """Raise unless each output is writable, and distinct from `inputs` and the other outputs."""
    for index, output in enumerate(outputs):
        validate_output_path(output, inputs)
        for other in outputs[:index]:
            validate_distinct_outputs(output or "-", other)


def _get_pipeline(model: Pipeline[Any] | AnyPath) -> Any:
    return load(model) if isinstance(model, str | os.PathLike) else model


def _validate_threads(threads: object) -> None:
    if not isinstance(threads, int) or threads < 1:
        raise UsageError(f"threads must be a positive integer, not {threads!r}")


def _get_text_sources(texts: Any) -> list[Any]:
    """Strings in a list are texts, so that a text is never mistaken for a path."""
    items = _to_list(texts)
    return items if all(isinstance(item, os.PathLike) for item in items) else [texts]


def _to_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]

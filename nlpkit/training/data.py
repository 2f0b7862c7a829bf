"""Loading the training and dev corpora of a run."""

from dataclasses import replace
from typing import Any

from nlpkit.corpus.examples import Corpus
from nlpkit.corpus.options import ReadOptions
from nlpkit.corpus.reader import read_corpus, summarize_corpus
from nlpkit.corpus.schema import RecordSchema, TextSchema
from nlpkit.errors import NlpkitError
from nlpkit.training.distillation.ensemble import TeacherEnsemble
from nlpkit.training.overlap import remove_overlapping_texts
from nlpkit.training.progress import logger
from nlpkit.training.request import TrainingRequest

MAX_CROSS_VALIDATION_SIZE = 2000  # a larger corpus can spare a dev split


def load_corpora(
    request: TrainingRequest, teachers: TeacherEnsemble | None
) -> tuple[Corpus, Corpus | None]:
    """Return the training corpus, including pseudo-labeled examples, and the dev corpus.

    A small corpus is returned whole, with no dev corpus, if the task uses cross-validation.
    """
    task, settings = request.task, request.settings
    options, train, dev = request.read_options, None, None
    if request.initial_pipeline:
        model_options = task.get_read_options(request.initial_pipeline.model, options)
        options = replace(options, multi_label=model_options.multi_label)
    if request.data is not None:
        train = _read_and_log(task.schema, request.data, request.target, options)
        if train.is_multi_label:
            options = replace(options, multi_label=True)
    if request.dev is not None:
        dev = _read_and_log(task.schema, request.dev, request.dev_target, options)
    if train and dev and (train.is_multi_label or dev.is_multi_label):
        train, dev = train.to_multi_label(), dev.to_multi_label()
    if train and request.initial_pipeline:
        train = task.complete_corpus(request.initial_pipeline, train)
    if train and not dev:
        is_small = len(train) <= MAX_CROSS_VALIDATION_SIZE and settings.dev_share is None
        if task.uses_cross_validation and is_small and not teachers:
            return train, None
        train, dev = task.split_corpus(train, settings)
        logger.info("holding out %s examples as the dev set", f"{len(dev):,}")
    if teachers:
        pseudo_labeled = _create_pseudo_labels(request, teachers, train, dev)
        train = train + pseudo_labeled if train else pseudo_labeled
    assert train
    if not dev:
        train, dev = task.split_corpus(train, settings)
        logger.info("holding out %s: the dev score is agreement with the teacher", f"{len(dev):,}")
    return train, dev


def _read_and_log(schema: RecordSchema, data: Any, target: Any, options: ReadOptions) -> Corpus:
    corpus = read_corpus(schema, data, target, options)
    logger.info("%s", summarize_corpus(corpus))
    return corpus


def _create_pseudo_labels(
    request: TrainingRequest, teachers: TeacherEnsemble, train: Corpus | None, dev: Corpus | None
) -> Corpus:
    options = ReadOptions(encoding=request.read_options.encoding)
    corpora = [_read_and_log(TextSchema(), source, None, options) for source in request.unlabeled]
    if train and not corpora:
        inputs = teachers.distiller.augment_inputs(train, request.settings.seed)
    else:
        texts = [text for corpus in corpora for text in corpus.inputs if text.strip()]
        inputs = teachers.distiller.prepare_inputs(texts, teachers.teachers[0])
    selected = remove_overlapping_texts(list(filter(None, inputs)), dev.inputs if dev else [])
    counts = f"{len(selected):,}", f"{len(inputs) - len(selected):,}"
    logger.info(
        "labeling %s texts; %s duplicates of another text or a dev text are excluded", *counts
    )
    if not (pseudo_labeled := teachers.label_inputs(selected, train or dev)):
        raise NlpkitError("the teachers labeled no examples. Check them and --unlabelled.")
    return pseudo_labeled

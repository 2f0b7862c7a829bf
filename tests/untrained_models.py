"""The model and objective that a training run starts from."""

import torch
from synthetic_data import SYNTHETIC_TASKS, TINY_SETTINGS, create_examples

from nlpkit.corpus.reader import read_corpus
from nlpkit.tasks.registry import get_task


def create_model(task_name, examples, preset="default", **settings):
    task = get_task(task_name)
    corpus = read_corpus(task.schema, examples)
    return task.create_model(corpus, task.create_settings(preset, settings))


def create_objective(task_name, examples, **settings):
    """Equal arguments give equal initial weights."""
    task, model = get_task(task_name), create_model(task_name, examples, **settings)
    torch.manual_seed(0)
    network = task.build_network(model)
    return task.create_objective(model, network, read_corpus(task.schema, examples))


def create_tiny_objective(name, **settings):
    """Return the objective for 40 examples of one of SYNTHETIC_TASKS."""
    spec = SYNTHETIC_TASKS[name]
    settings = TINY_SETTINGS | spec.settings | settings
    return create_objective(spec.task, create_examples(name, 40), **settings)

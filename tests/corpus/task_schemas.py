"""The record schema of each task, by task name."""

from nlpkit.tasks.registry import get_task


def get_schema(task_name):
    return get_task(task_name).schema

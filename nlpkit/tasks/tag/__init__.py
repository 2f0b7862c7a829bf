"""Sequence labeling: parts of speech, entities and, over characters, word segmentation."""

from nlpkit.tasks.tag.task import TASK

__all__ = ["TASK"]

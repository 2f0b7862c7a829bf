"""Translation, and any other text-to-text task."""

from nlpkit.tasks.translate.task import TASK

__all__ = ["TASK"]

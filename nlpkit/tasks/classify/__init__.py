"""Classification of texts or feature sequences, with one label or several for each."""

from nlpkit.tasks.classify.task import TASK, ClassifyTask

__all__ = ["TASK", "ClassifyTask"]

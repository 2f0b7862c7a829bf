"""Small recurrent models for tagging, classification and translation."""

from nlpkit.api import evaluate, load, pretrain, train
from nlpkit.errors import NlpkitError
from nlpkit.labeling import check, suggest

__version__ = "0.1.0"
__all__ = ["NlpkitError", "check", "evaluate", "load", "pretrain", "suggest", "train"]

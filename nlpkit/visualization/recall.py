"""A synthetic long-range dependency task: recall a cue after a gap of unrelated words."""

from itertools import cycle, islice

import numpy as np

from nlpkit.corpus.examples import Corpus
from nlpkit.corpus.schema import ClassificationSchema

LANGUAGES = {
    "France": "French",
    "Spain": "Spanish",
    "Italy": "Italian",
    "Poland": "Polish",
    "Japan": "Japanese",
    "Turkey": "Turkish",
    "Greece": "Greek",
    "Sweden": "Swedish",
}
_PROMPT = "I speak fluent"
_FILLER = (
    "and then we moved to a small town by the sea where my father kept bees while "
    "mother taught music so years passed with school work friends rain books long walks"
)


def create_recall_corpus(gap: int, count: int, rng: np.random.Generator) -> Corpus:
    """Return `count` texts with `gap` filler words. Labels are balanced, so chance is 1 in 8."""
    countries, filler = list(islice(cycle(LANGUAGES), count)), np.array(_FILLER.split())
    texts = [" ".join(["I grew up in", c, *rng.choice(filler, gap), _PROMPT]) for c in countries]
    labels = [LANGUAGES[country] for country in countries]
    return Corpus(ClassificationSchema(), "long-memory", texts, labels)

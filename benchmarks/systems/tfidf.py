"""scikit-learn: logistic regression on TF-IDF of word 1-2-grams and character 2-5-grams."""

import pickle
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union

from benchmarks.systems import Predict, read_split


def train(directory: Path, variant: str) -> None:
    features = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    )
    model = make_pipeline(features, LogisticRegression(alpha=0.1, max_iter=1000))
    model.fit(*read_split(directory, "classify-train"))
    (directory / f"tfidf-{variant}").write_bytes(pickle.dumps(model))


def load(directory: Path, variant: str) -> Predict:
    model = pickle.loads((directory / f"tfidf-{variant}").read_bytes())
    return lambda texts: model.predict(texts).tolist()

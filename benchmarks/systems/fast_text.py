"""fastText's classifier, with word bigrams."""

from pathlib import Path

import fasttext

from benchmarks.systems import Predict, read_split

_LABEL_PREFIX = "__label__"


def train(directory: Path, variant: str) -> None:
    pairs = zip(*read_split(directory, "classify-train"), strict=True)
    path = directory / "fasttext.txt"
    path.write_text("".join(f"{_LABEL_PREFIX}{label} {text}\n" for text, label in pairs), "utf-8")
    model = fasttext.train_supervised(
        str(path), epoch=15, lr=0.3, wordNgrams=2, dim=20, bucket=200_000, thread=1, verbose=0
    )
    model.save_model(str(directory / f"fast_text-{variant}"))


def load(directory: Path, variant: str) -> Predict:
    model = fasttext.load_model(str(directory / f"fast_text-{variant}"))
    return lambda texts: [
        labels[0].removeprefix(_LABEL_PREFIX) for labels in model.predict(texts)[0]
    ]

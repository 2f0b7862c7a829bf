"""python-crfsuite over BIOES tags, with word, shape, affix and window features.

The variant "basic" has fewer and faster features than "full".
"""

import re
from functools import lru_cache
from pathlib import Path

import pycrfsuite

from benchmarks.systems import Predict, read_split
from nlpkit.text.tag_schemes import detect_scheme, to_bioes

_HYPERPARAMETERS = {"c1": 0.05, "c2": 0.05, "max_iterations": 100}
_WINDOW = (-2, -1, 1, 2)


@lru_cache(maxsize=1 << 16)
def _extract_word_features(word: str, is_full: bool) -> tuple[list[list[str]], str, str]:
    """Return the word's features at offset 0 and each of _WINDOW, its lower case and its shape."""
    lower = word.lower()
    classes = "".join("X" if c.isupper() else "x" if c.isalpha() else c for c in word)
    shape = re.sub(r"(.)\1+", r"\1\1", re.sub(r"\d", "0", classes))
    affixes = [f"p{n}={lower[:n]}" for n in (2, 3)] + [f"s{n}={lower[-n:]}" for n in (1, 2, 3, 4)]
    center = ["bias", f"w={lower}", f"h={shape}", *affixes]
    context = {offset: [f"{offset}w={lower}", f"{offset}h={shape}"] for offset in _WINDOW}
    if is_full:
        center += [f"W={word}", f"p1={lower[:1]}", f"p4={lower[:4]}"]
        for offset in -1, 1:
            context[offset].append(f"{offset}s={lower[-3:]}")
    return [center, *context.values()], lower, shape


def _extract_features(words: list[str], is_full: bool) -> list[list[str]]:
    padded = [_extract_word_features(word, is_full) for word in ["", "", *words, "", ""]]
    features, lowered, shapes = zip(*padded, strict=True)
    windows = zip(*(features[start:] for start in range(5)), strict=False)
    rows = [center[0] + a[1] + b[2] + c[3] + d[4] for a, b, center, c, d in windows]
    if is_full:
        for i, row in enumerate(rows, start=2):
            row += [
                f"<b={lowered[i - 1]} {lowered[i]}",
                f">b={lowered[i]} {lowered[i + 1]}",
                f"t={shapes[i - 1]} {shapes[i]} {shapes[i + 1]}",
            ]
    return rows


def train(directory: Path, variant: str) -> None:
    trainer = pycrfsuite.Trainer("lbfgs", _HYPERPARAMETERS, verbose=False)
    sentences, targets = read_split(directory, "tag-train")
    has_spans = detect_scheme(targets) is not None
    for words, tags in zip(sentences, targets, strict=True):
        features = _extract_features(words, variant == "full")
        trainer.append(features, to_bioes(tags) if has_spans else tags)
    trainer.train(str(directory / f"crf-{variant}"))


def load(directory: Path, variant: str) -> Predict:
    tagger, is_full = pycrfsuite.Tagger(), variant == "full"
    tagger.open(str(directory / f"crf-{variant}"))
    return lambda sentences: [tagger.tag(_extract_features(words, is_full)) for words in sentences]

"""Readers for dataset-specific formats. Each yields (input, target) pairs."""

import csv
import html
import io
import json
import re
import zipfile
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from nlpkit.corpus.formats.cluener import get_spans
from nlpkit.corpus.lines import read_lines
from nlpkit.datasets.chinese_english import read_cedict_glosses, read_english_first_pairs
from nlpkit.errors import NlpkitError
from nlpkit.text.tag_schemes import spans_to_iob2, to_iob2

Pairs = Iterator[tuple[Any, Any]]

_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_DENIAL = re.compile(
    r"\b(?:none|nothing|n/a|think of|so far|yet|complaints?|cons?|(?:find|found) (?:any|one))\b",
    re.IGNORECASE,
)


def _iter_zip_members(path: Path, pattern: str) -> Iterator[tuple[re.Match[str], bytes]]:
    """Yield the members whose names end in `pattern`, sorted by name."""
    with zipfile.ZipFile(path) as archive:
        for name in sorted(archive.namelist()):
            if match := re.search(f"(?:^|/){pattern}$", name):
                yield match, archive.read(name)


def _read_trec(path: Path, split: str) -> Pairs:
    for line in filter(None, read_lines(path, "latin-1")):
        label, question = line.split(" ", 1)
        yield question, label.partition(":")[0]


def _read_cluener(path: Path, split: str) -> Pairs:
    """As in the benchmark, each character is a token, and the last of overlapping spans wins."""
    for record in map(json.loads, filter(None, read_lines(path))):
        spans = [(span["start"], span["end"], span["label"]) for span in get_spans(record["label"])]
        yield list(record["text"]), spans_to_iob2(spans, len(record["text"]))


def _read_sst_values(path: Path, split: str) -> Pairs:
    for line in filter(None, read_lines(path)):
        value, sentence = line.split(" ", 1)
        yield sentence, float(value)


def _read_tatoeba(path: Path, split: str) -> Pairs:
    for line in filter(None, read_lines(path)):
        english, other, *_credit = line.split("\t")
        yield english, other


def _read_babi(path: Path, split: str) -> Pairs:
    """The source is the story so far, without its earlier questions, and then the question."""
    story: list[str] = []
    for line in filter(None, read_lines(path)):
        number, text = line.split(" ", 1)
        if number == "1":
            story = []
        if "\t" in text:
            question, answer, _supporting_line = text.split("\t")
            yield " ".join([*story, question.strip()]), answer
        else:
            story.append(text)


def _read_time_series(path: Path, split: str) -> Pairs:
    """sktime's .ts: each channel's values and then the label, separated by colons."""
    for line in read_lines(path):
        if line.strip() and line[0] not in "#@%":
            *channels, label = line.split(":")
            values = np.array([channel.split(",") for channel in channels], dtype=np.float32)
            yield np.ascontiguousarray(values.T), label


def _read_pros_cons(path: Path, split: str) -> Pairs:
    for match, content in _iter_zip_members(path, r"Integrated(Pros|Cons)\.txt"):
        for text in re.findall(f"<{match[1]}>(.*)</{match[1]}>", content.decode()):
            yield text, "positive" if match[1] == "Pros" else "negative"


def _read_pros_cons_opinions(path: Path, split: str) -> Pairs:
    """Skip an entry that denies having any content: "none so far" under Cons is not negative."""
    return (pair for pair in _read_pros_cons(path, split) if not _DENIAL.search(pair[0]))


def _read_movie_reviews(path: Path, split: str) -> Pairs:
    for match, content in _iter_zip_members(path, r"(pos|neg)/\w+\.txt"):
        yield content.decode(), match[1]


def _read_dynasent(path: Path, split: str) -> Pairs:
    for record in map(json.loads, filter(None, read_lines(path))):
        if record["gold_label"] in ("negative", "positive"):
            yield record["sentence"], record["gold_label"]


def _read_uci_sentences(path: Path, split: str) -> Pairs:
    for line in filter(None, read_lines(path)):
        sentence, label = line.rsplit("\t", 1)
        yield sentence, "positive" if int(label) else "negative"


def _read_wikitext(path: Path, split: str) -> Pairs:
    """Yield paragraphs without headings, with split markers (1 @,@ 000) removed."""
    for line in map(str.strip, read_lines(path)):
        if line and not line.startswith("="):
            yield re.sub(r" @(.)@ | ([,.;:])(?= |$)", r"\1\2", line), None


def _read_ag_news(path: Path, split: str) -> Pairs:
    with path.open(encoding="utf-8", newline="") as file:
        for topic, title, story in csv.reader(file):
            # Line breaks were saved as backslashes, and character references lost their &.
            text = re.sub(r" ?&?(#\d+;|quot;)", r"&\1", story.replace("\\", " "))
            yield f"{html.unescape(title)}\n{re.sub('<[^>]*>', '', html.unescape(text))}", topic


def _read_gigaword(path: Path, split: str) -> Pairs:
    stem = "train" if split == "train" else "valid"
    members = _iter_zip_members(path, rf"{stem}\.(?:article|title)(?:\.filter)?\.txt")
    articles, titles = (map(bytes.decode, content.splitlines()) for _, content in members)
    yield from zip(articles, titles, strict=True)


def _read_spoken_digits(path: Path, split: str) -> Pairs:
    from nlpkit.corpus.audio import read_frames

    for match, content in _iter_zip_members(path, r"(\d)_\w+_(\d+)\.wav"):
        if (int(match[2]) < 5) == (split == "test"):
            yield read_frames(io.BytesIO(content)), _DIGITS[int(match[1])]


def _read_passages(path: Path, split: str) -> Pairs:
    return ((line, None) for line in read_lines(path) if line.strip())


def _read_second_column(path: Path, split: str) -> Pairs:
    return ((line.partition("\t")[2], None) for line in read_lines(path) if line)


def _read_cedict(path: Path, split: str) -> Pairs:
    entries = (line.split(" ", 2) for line in read_lines(path) if line[:1] not in "#")
    return iter(dict.fromkeys(simplified for _, simplified, _ in entries).items())


def _read_token_lines(path: Path, split: str) -> Pairs:
    """A line starts with a token and ends with its tag. A blank line ends a sentence."""
    rows = (line.split() for line in read_lines(path) if not line.startswith("# id"))
    for _, group in groupby(rows, key=bool):
        if sentence := [row for row in group if len(row) > 1]:
            yield [row[0] for row in sentence], to_iob2([row[-1] for row in sentence])


def _read_weibo(path: Path, split: str) -> Pairs:
    """Each character is followed by its index in its word."""
    for tokens, tags in _read_token_lines(path, split):
        yield [token[0] for token in tokens], tags


ADAPTERS: dict[str, Callable[[Path, str], Pairs]] = {
    "ag-news": _read_ag_news,
    "babi": _read_babi,
    "cedict": _read_cedict,
    "cedict-glosses": read_cedict_glosses,
    "cluener": _read_cluener,
    "dynasent": _read_dynasent,
    "english-first": read_english_first_pairs,
    "gigaword": _read_gigaword,
    "lines": _read_passages,
    "movie-reviews": _read_movie_reviews,
    "pros-cons": _read_pros_cons,
    "pros-cons-opinions": _read_pros_cons_opinions,
    "second-column": _read_second_column,
    "spoken-digits": _read_spoken_digits,
    "sst-values": _read_sst_values,
    "tatoeba": _read_tatoeba,
    "time-series": _read_time_series,
    "token-lines": _read_token_lines,
    "trec": _read_trec,
    "uci-sentences": _read_uci_sentences,
    "weibo": _read_weibo,
    "wikitext": _read_wikitext,
}


def read_adapted(adapter: str, path: Path, split: str) -> list[tuple[Any, Any]]:
    """Return one split (train, dev, test or unsplit) of the file at `path`."""
    prefix = f"{path}: not in the {adapter} format"
    try:
        pairs = list(ADAPTERS[adapter](path, split))
    except (ValueError, zipfile.BadZipFile) as error:
        raise NlpkitError(f"{prefix}: {error}. Replace it with an unchanged copy.") from error
    if not pairs:
        raise NlpkitError(f"{prefix}: no examples were found. Replace it with an unchanged copy.")
    return pairs

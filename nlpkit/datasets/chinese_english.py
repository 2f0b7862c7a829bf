"""Readers for Chinese-English pairs. Each yields (Chinese, English)."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from nlpkit.corpus.lines import read_lines

_ENTRY = re.compile(r"\S+ ([\u3400-\u9fff]{1,4}) \[(.*?)\] /(.*)/")
_ANNOTATION = re.compile(r"\([^()]*\)|^ *(?:lit|fig)\. ")
_GLOSS = re.compile(r"[A-Za-z][A-Za-z'-]*(?: [A-Za-z'-]+){0,2}")
_NON_TRANSLATION = re.compile(r"\b(?:surname|variant|classifier|particle|prefix|suffix|sb|sth)\b")
_NAME_DESCRIPTION = re.compile(
    r"(?:,| (?:municipality|province|subprovincial|prefecture|city|county|district|town)).*"
)
_MAX_GLOSS_LENGTH = 24
_MAX_GLOSS_COUNT = 6


def read_english_first_pairs(path: Path, split: str) -> Iterator[tuple[str, str]]:
    for line in filter(None, read_lines(path)):
        english, chinese = line.split("\t")
        yield chinese, english


def read_cedict_glosses(path: Path, split: str) -> Iterator[tuple[str, str]]:
    """Yield the short glosses of each Simplified headword, those of its main reading first."""
    readings = defaultdict(list)
    for match in filter(None, map(_ENTRY.match, read_lines(path))):
        word, pinyin, senses = match.groups()
        is_name = pinyin[0].isupper()
        readings[word].append((is_name, list(_iter_glosses(senses, is_name))))
    for word, entries in readings.items():
        entries.sort(key=lambda entry: (entry[0], -len(entry[1])))
        glosses = dict.fromkeys(gloss for _, glosses in entries for gloss in glosses)
        yield from ((word, gloss) for gloss in list(glosses)[:_MAX_GLOSS_COUNT])


def _iter_glosses(senses: str, is_name: bool) -> Iterator[str]:
    for sense in re.split("[/;]", senses):
        gloss = " ".join(_ANNOTATION.sub("", sense).split()).removeprefix("to ")
        if is_name:  # a description follows: "Beijing, capital of ..."
            gloss = _NAME_DESCRIPTION.sub("", gloss)
        is_short = len(gloss) <= _MAX_GLOSS_LENGTH and _GLOSS.fullmatch(gloss)
        if is_short and not _NON_TRANSLATION.search(gloss):
            yield gloss

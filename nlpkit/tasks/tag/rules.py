"""The user's entity rules: a table of `label` and `phrase` or `regex`."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import re2  # type: ignore[import-untyped]

from nlpkit.corpus.columns import FieldSpec, normalize_column_name
from nlpkit.corpus.lines import InputFile, format_value
from nlpkit.corpus.options import ReadOptions
from nlpkit.corpus.table import Table, is_blank
from nlpkit.errors import NlpkitError
from nlpkit.text.graphemes import Skeleton
from nlpkit.text.matching import PhraseMatcher, fold_text, unfold_spans
from nlpkit.text.tag_schemes import Span

_COLUMN_NAMES = ("label", "phrase", "regex")
_FIELDS = FieldSpec("rule", "rules", "phrase regex"), FieldSpec("label", "rules", "label")


class EntityRules:
    def __init__(self, path: str) -> None:
        phrases: list[tuple[str, str]] = []
        self._regexes: list[tuple[Any, str]] = []
        for location, label, phrase, regex in _read_rows(path):
            if not label or not label.isprintable() or " " in label:
                raise NlpkitError(f"{location}: the label {format_value(label)} is not one word.")
            has_phrase = bool(fold_text(phrase).text.strip())
            if not has_phrase and not regex:
                raise NlpkitError(f"{location}: {label} has no phrase and no regex.")
            if has_phrase:
                phrases.append((phrase, label))
            if regex:
                self._regexes.append((_compile_regex(regex, location), label))
        if not phrases and not self._regexes:
            raise NlpkitError(f"{path}: the table has no rules. Add a row below the header.")
        self._phrases = PhraseMatcher(phrases)

    def find_spans(self, text: str, folded: Skeleton) -> list[Span]:
        """Return the matches in `text`. A regex is tried on both `text` and its folded form."""
        spans = [*self._phrases.find_spans(folded.text), *self._find_regexes(folded.text)]
        spans = unfold_spans(folded, spans)
        if self._regexes and folded.text != text:  # RE2 rejects lone surrogates
            spans += self._find_regexes(text.encode(errors="replace").decode())
        return spans

    def _find_regexes(self, text: str) -> Iterator[Span]:
        for regex, label in self._regexes:
            yield from ((m.start(), m.end(), label) for m in regex.finditer(text) if m.group())


def load_rules(path: str) -> EntityRules:
    """Return the rules in `path`, which is parsed again only after it changes."""
    status = Path(path).stat() if Path(path).is_file() else None
    return _load_cached_rules(path, status and (status.st_ino, status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=8)
def _load_cached_rules(path: str, version: object) -> EntityRules:
    return EntityRules(path)


def _read_rows(path: str) -> Iterator[tuple[str, ...]]:
    """Yield the location, label, phrase and regex of each row."""
    table = Table(InputFile(path, "utf-8"), _FIELDS, ReadOptions(header=True))
    names = list(map(normalize_column_name, table.names))
    counts = list(map(names.count, _COLUMN_NAMES))
    if counts[0] != 1 or max(counts[1:]) != 1:
        raise NlpkitError(
            f"{table.location}: the header must have the column label, and phrase or regex, once "
            f"each. It has: {', '.join(map(format_value, table.names))}"
        )
    for line_number, cells in table.iter_rows([names.index("label")]):
        if not is_blank(cells):
            row = dict(zip(names, cells, strict=True))
            yield f"{table.name}:{line_number}", *(row.get(n, "").strip() for n in _COLUMN_NAMES)


def _compile_regex(regex: str, location: str) -> Any:
    options = re2.Options()
    options.log_errors, options.never_capture = False, True
    try:
        return re2.compile(regex, options)
    except re2.error as error:
        cause = format_value(error.args[0].decode(errors="replace"))
        raise NlpkitError(
            f"{location}: the regex {format_value(regex)} is invalid: {cause}. "
            "Use RE2 syntax, which has no lookaround or backreferences."
        ) from None

"""TMX translation memories. No entity is expanded, and no DTD is loaded."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from xml.parsers import expat

from nlpkit.corpus.builder import CorpusBuilder, Record, format_count
from nlpkit.corpus.columns import create_column_error, find_selected_column
from nlpkit.corpus.lines import InputFile, format_value, open_binary
from nlpkit.corpus.options import DEFAULT_OPTIONS

_CODE_ELEMENTS = frozenset(["bpt", "ept", "it", "ph", "ut"])  # the original document's markup
_BLOCK_BYTES = 1 << 20  # expat rescans an incomplete token on each block


class _Parser:
    def __init__(self, builder: CorpusBuilder) -> None:
        self.units: list[tuple[int, dict[str, list[str]]]] = []  # line; segments by language
        self.source_language, self.code_count = "", 0
        self._builder, self._language, self._code_depth = builder, "", 0
        self._parts: list[str] | None = None  # inside a <seg>
        self._expat = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._start_element
        parser.EndElementHandler = self._end_element
        parser.CharacterDataHandler = self._add_text
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._reject_entity

    def parse_file(self, file: InputFile) -> None:
        try:
            if file.suffix == ".tmx" and file.encoding == DEFAULT_OPTIONS.encoding:
                with open_binary(file.path) as stream:  # the XML declaration names the encoding
                    for block in iter(partial(stream.read, _BLOCK_BYTES), b""):
                        self._expat.Parse(block)
            else:
                self._expat.Parse("\n".join(file))
            self._expat.Parse(b"", True)
        except (expat.ExpatError, LookupError, ValueError) as error:
            cause = expat.ErrorString(error.code) if isinstance(error, expat.ExpatError) else None
            message = f"not valid XML: {cause or 'unknown encoding'}. Fix it, or set --encoding."
            raise self._builder.create_error(self._expat.CurrentLineNumber, message) from None

    def _start_element(self, name: str, attributes: dict[str, str]) -> None:
        if self._parts is not None:
            self.code_count += name in _CODE_ELEMENTS
            self._code_depth += name in _CODE_ELEMENTS
        elif name == "header":
            self.source_language = _normalize_language(attributes.get("srclang", ""))
        elif name == "tu":
            self.units.append((self._expat.CurrentLineNumber, defaultdict(list)))
        elif name == "tuv":  # TMX 1.1 has lang
            language = attributes.get("xml:lang") or attributes.get("lang", "")
            self._language = _normalize_language(language)
        elif name == "seg" and self.units:
            self._parts = []

    def _end_element(self, name: str) -> None:
        if self._parts is None:
            return
        self._code_depth -= name in _CODE_ELEMENTS
        if name == "seg":
            self.units[-1][1][self._language].append("".join(self._parts))
            self._parts, self._code_depth = None, 0

    def _add_text(self, text: str) -> None:
        if self._parts is not None and not self._code_depth:
            self._parts.append(text)

    def _reject_entity(self, name: str, *_: object) -> None:
        message = f"the XML entity {format_value(name)} is not expanded. Replace it with its text."
        raise self._builder.create_error(self._expat.CurrentLineNumber, message)


def read_records(file: InputFile, builder: CorpusBuilder) -> Iterator[Record] | None:
    if file.suffix != ".tmx":
        head = "".join(line[:1000] for line in file.read_head(20)).lstrip()
        if not head.startswith("<") or not re.search(r"<tmx\s+\w", head):
            return None
    return _iter_records(file, builder)


def _iter_records(file: InputFile, builder: CorpusBuilder) -> Iterator[Record]:
    parser = _Parser(builder)
    parser.parse_file(file)
    if not parser.units:
        return
    builder.languages = source, target = _select_languages(parser, builder)
    builder.notices.append(f"TMX, {format_value(source)} to {format_value(target)}")
    if parser.code_count:
        builder.notices.append(f"{format_count(parser.code_count, 'inline code')} removed")
    for line_number, segments in parser.units:
        sources, targets = segments.get(source, [""]), segments.get(target, [""])
        if len(sources) > 1:
            builder.skip_row(line_number, "several source segments")
        else:
            yield from ((line_number, sources[0], text) for text in targets)


def _normalize_language(code: str) -> str:
    return code.strip().lower().replace("_", "-")


def _select_languages(parser: _Parser, builder: CorpusBuilder) -> tuple[str, str]:
    """Return the selected languages. By default, srclang is the source, or else the first."""
    languages = list({language: None for _, segments in parser.units for language in segments})
    location = builder.format_location(parser.units[0][0])

    def complete_code(code: str) -> str:
        matches = [x for x in languages if x.startswith(f"{_normalize_language(code)}-")]
        return matches[0] if len(matches) == 1 and code not in languages else code

    default_source = complete_code(parser.source_language)
    languages.sort(key=lambda language: language != default_source)
    fields = [
        replace(field, column=complete_code(field.column))
        if isinstance(field.column, str)
        else field
        for field in builder.fields
    ]
    source, target = (find_selected_column(field, languages, location) for field in fields)
    if source is None and target != 0 and default_source in languages:
        source = 0
    selected = [source, target]
    unused = [index for index in range(len(languages)) if index not in selected]
    if None in selected and len(unused) == selected.count(None):
        source, target = (unused.pop(0) if index is None else index for index in selected)
    if source is None or target is None or source == target:
        raise create_column_error(fields, languages, location)
    return languages[source], languages[target]

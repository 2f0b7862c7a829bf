"""The validation that applies to every example, from a file or from memory."""

import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable
from numbers import Number, Real
from typing import Any

from nlpkit.corpus.examples import Corpus, LabelType, RawExample, SourceLocation
from nlpkit.corpus.lines import InputFile, format_limit, format_value
from nlpkit.corpus.options import ReadOptions
from nlpkit.corpus.schema import RecordSchema
from nlpkit.corpus.split import get_duplicate_key
from nlpkit.errors import NlpkitError
from nlpkit.limits import MAX_DOCUMENT_CHARACTERS
from nlpkit.text.graphemes import is_invisible

Location = int | str  # a line number, or a complete description such as another file's name
Record = tuple[Location, Any, Any]  # with an input and a target that are not yet validated
Items = Iterable[tuple[Location, Any]]  # JSON values or Python objects
Source = InputFile | Items

_SURROGATE = re.compile("[\ud800-\udfff]")


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def is_missing(value: object) -> bool:
    """Return whether `value` is None, NaN, pandas' NA or NaT, or text with nothing visible."""
    if isinstance(value, str):
        if value[:1].isalnum() and value[0].isascii():  # the common case
            return False
        return all(character.isspace() or is_invisible(character) for character in value)
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    is_scalar = isinstance(value, Number) or getattr(value, "ndim", None) == 0
    return is_scalar and bool(value != value)


class CorpusBuilder:
    """The state of one `read_corpus` call: its options, examples and notices."""

    def __init__(self, schema: RecordSchema, name: str, options: ReadOptions) -> None:
        self.schema, self.name, self.options = schema, name, options
        self.fields = schema.get_fields(options)
        self.inputs: list[Any] = []
        self.targets: list[Any] = []
        self.locations: list[SourceLocation] = []
        self.notices: list[str] = []
        self.column: str | None = None
        self.raw_examples: dict[int, RawExample] = {}  # by index in `inputs`
        self.label_type: LabelType = "str"
        self.declares_label_sets = False  # whether even a list of one label is multi-label
        self.likely_offset_unit: str | None = None  # of the tool that exported the spans
        self.languages: tuple[str, str] | None = None
        self.implied_decimal_mark: str | None = None
        self._skip_counts: Counter[str] = Counter()
        self._first_skips: dict[str, Location] = {}
        self._spellings: dict[str, tuple[str, Location]] = {}

    def format_location(self, location: Location) -> str:
        return f"{self.name}:{location}" if isinstance(location, int) else location

    def create_error(self, location: Location, message: str) -> NlpkitError:
        return NlpkitError(f"{self.format_location(location)}: {message}")

    def add_example(self, location: Location, value: object, target: object) -> None:
        is_line = isinstance(location, int)
        self.locations.append((self.name, int(location)) if is_line else (str(location), None))
        self.inputs.append(value)
        self.targets.append(target)

    def skip_row(self, location: Location, reason: str) -> None:
        self._skip_counts[reason] += 1
        self._first_skips.setdefault(reason, location)

    def parse_text(
        self, location: Location, value: Any, noun: str, limit: int = MAX_DOCUMENT_CHARACTERS
    ) -> str:
        """Return `value` as a string. Numbers are accepted, since exports often unquote them."""
        if not isinstance(value, str):
            if isinstance(value, Real):
                return str(value).lower().removesuffix(".0")  # True as in JSON, 1.0 as 1
            if getattr(value, "ndim", None) == 0:  # a NumPy or torch scalar
                return self.parse_text(location, value.item(), noun, limit)
            raise self.create_error(location, f"the {noun} {format_value(value)} must be text.")
        if len(value) > limit:
            raise self.create_error(location, format_limit(noun, limit, "characters"))
        if not value.isascii() and _SURROGATE.search(value):
            raise self.create_error(location, f"the {noun} has a lone surrogate. Decode it again.")
        return str(value)

    def parse_label(self, location: Location, value: object, noun: str = "label") -> str:
        label = self.parse_text(location, value, noun).strip()
        return sys.intern(unicodedata.normalize("NFC", label))

    def validate_spelling(self, location: Location, label: str) -> None:
        """Reject a second spelling of a label, which would train as a separate class."""
        key = re.sub(r"(?<=\d)\.0+$|(?<=\w)\.$", "", get_duplicate_key(label))
        first, first_location = self._spellings.setdefault(key, (label, location))
        if first != label:
            raise self.create_error(
                location,
                f"the label {format_value(label)} is spelled {format_value(first)} at "
                f"{self.format_location(first_location)}. Use one spelling per label.",
            )

    def build_corpus(self) -> Corpus:
        skips = []
        for reason, count in self._skip_counts.items():
            first = self._first_skips[reason]
            location = f"line {first}" if isinstance(first, int) else first
            skips.append(f"{format_count(count, 'row')} skipped ({reason}, first at {location})")
        if not self.inputs:
            cause = "; ".join(skips) or "it is empty"
            raise NlpkitError(f"{self.name}: no examples: {cause}. Check its content.")
        raw_count = len(self.inputs) if self.raw_examples else 0
        raw_examples = [self.raw_examples.get(index) for index in range(raw_count)]
        return Corpus(
            self.schema,
            self.name,
            self.inputs,
            self.targets,
            notices=self.notices + skips,
            column=self.column,
            raw_examples=raw_examples,
            label_type=self.label_type,
            locations=self.locations,
            languages=self.languages,
        )

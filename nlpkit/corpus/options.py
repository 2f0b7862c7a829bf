"""The options that resolve ambiguities in a data file."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from nlpkit.errors import UsageError, create_unknown_name_error

Column = str | int | None  # a name or a 1-based number

DATE_ORDERS = ("day-first", "month-first")
DECIMAL_MARKS = ("point", "comma")
ANNOTATION_STRATEGIES = ("majority", "all")
OFFSET_CONVENTIONS = ("code-points", "inclusive", "utf-16", "utf-8", "lf", "crlf", "utf-16-lf")
DELIMITERS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|"}


@dataclass(frozen=True)
class ReadOptions:
    """An option that is None is detected from the file. If detection fails, an error names it."""

    encoding: str = "utf-8"
    text_column: Column = None
    label_column: Column = None
    tag_column: Column = None
    token_column: Column = None
    source_column: Column = None
    target_column: Column = None
    value_column: Column = None
    date_column: Column = None
    audio_column: Column = None
    header: bool | None = None  # whether a table's first row names its columns
    sheet: str | None = None  # of a workbook
    date_order: str | None = None  # how to read 01/02/2024
    decimal: str | None = None  # how to read 1,234
    tag_names: str | None = None  # "O,B-PER,I-PER", for tags stored as 0, 1, 2
    delimiter: str | None = None  # one character, or a name such as "tab"
    multi_label: bool | None = None  # whether a text has a set of labels, as in the cell "a,b"
    annotations: str | None = None  # which of a text's annotations to keep, if they disagree
    offsets: str | None = None  # what the offsets of spans count
    default_tag_column: str | None = None  # internal: the CoNLL-U column if tag_column is None

    def __post_init__(self) -> None:
        if self.date_order not in (None, *DATE_ORDERS):
            raise create_unknown_name_error("date order", str(self.date_order), DATE_ORDERS)
        if self.decimal not in (None, *DECIMAL_MARKS):
            raise create_unknown_name_error("decimal mark", str(self.decimal), DECIMAL_MARKS)
        if self.annotations not in (None, *ANNOTATION_STRATEGIES):
            raise create_unknown_name_error(
                "annotations value", str(self.annotations), ANNOTATION_STRATEGIES
            )
        if self.offsets not in (None, *OFFSET_CONVENTIONS):
            raise create_unknown_name_error("offsets value", str(self.offsets), OFFSET_CONVENTIONS)
        if self.delimiter is not None:
            delimiter = DELIMITERS.get(str(self.delimiter), str(self.delimiter))
            if len(delimiter) != 1 or delimiter in '"\r\n' or delimiter.isalnum():
                raise UsageError(
                    "--delimiter must be tab, comma, semicolon, pipe or one punctuation "
                    f"character other than a double quote, not {self.delimiter!r}."
                )
            object.__setattr__(self, "delimiter", delimiter)


DEFAULT_OPTIONS = ReadOptions()
OPTION_NAMES = tuple(f.name for f in fields(ReadOptions) if f.name != "default_tag_column")


def create_read_options(values: Mapping[str, Any]) -> ReadOptions:
    """Create options from keyword arguments. An unknown name is a UsageError."""
    for name in values:
        if name not in OPTION_NAMES:
            raise create_unknown_name_error("option", name, OPTION_NAMES)
    return ReadOptions(**values)


def format_flag(option_name: str) -> str:
    return f"--{option_name.replace('_', '-')}"


def get_explicit_options(options: ReadOptions) -> dict[str, str]:
    """Return the name and command-line flag of each option, except `encoding`, that is set."""
    names = (name for name in OPTION_NAMES if name != "encoding")
    return {name: format_flag(name) for name in names if getattr(options, name) is not None}

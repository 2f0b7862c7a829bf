"""The input of a predict command, as blocks of records."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nlpkit.records.fields import Record
from nlpkit.text.escaping import escape_control_characters

BLOCK_SIZE = 1 << 17  # characters or frame values
RECORD_OVERHEAD = 32  # added to each record's size


class Block(NamedTuple):
    inputs: list[Any]  # what the model reads: texts ("" for null), tokens or frames
    records: list[Record]  # parallel to `inputs`
    numbers: Sequence[int]  # of each record's line, array item or file, from 1


@dataclass
class RecordSource:
    """Its blocks can be iterated once."""

    name: str  # for messages
    blocks: Iterator[Block]
    field_names: list[str]  # of every record. For JSON Lines from a pipe, of those read so far.
    text_field: str | None  # None for feature sequences
    # A table's first row, in which names may be blank or repeated. None if it has no header.
    header: Sequence[str] | None
    # "lines" and "files" have no fields of the user's; a result's `text` completes their records.
    unit: str = "records"
    location_format: str = "{name}:{number}"  # of a record; it may also use `record`
    csv_delimiter: str = ","
    has_bom: bool = False
    notices: list[str] = field(default_factory=list)
    count_total: Callable[[], int | None] = lambda: None  # of the lines, items or files

    def format_location(self, block: Block, index: int) -> str:
        return self.location_format.format(
            name=self.name, number=block.numbers[index], record=block.records[index]
        )

    def __iter__(self) -> Iterator[tuple[Record, Any]]:
        """Yield each record with its text."""
        for block in self.blocks:
            yield from zip(block.records, block.inputs, strict=True)


def print_notice(message: str) -> None:
    print(escape_control_characters(message), file=sys.stderr)

"""The mapping from strings to ids."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from zlib import crc32

UNK_ID = 0


def hash_strings(strings: Iterable[str]) -> Iterator[int]:
    """Return the CRC-32 of each string's UTF-8 encoding."""
    return map(crc32, map(str.encode, strings))


class Vocabulary:
    """Assigns ids from 1 to `entries`. Any other string has the id UNK_ID.

    An integer entry is a hash from `hash_strings`, which matches a string without storing it.
    """

    def __init__(self, entries: Iterable[str | int]) -> None:
        self.entries = list(entries)
        self._ids = {entry: index for index, entry in enumerate(self.entries, start=1)}
        self._entry_types = set(map(type, self.entries))

    def __len__(self) -> int:
        return len(self.entries) + 1

    def __contains__(self, string: object) -> bool:
        if string in self._ids:
            return True
        return int in self._entry_types and crc32(str(string).encode()) in self._ids

    def get_ids(self, strings: Iterable[str]) -> Iterator[int]:
        get_id = self._ids.get
        if int not in self._entry_types:
            return map(get_id, strings, repeat(UNK_ID))
        if str not in self._entry_types:
            return map(get_id, hash_strings(strings), repeat(UNK_ID))
        return (get_id(string) or get_id(crc32(string.encode()), UNK_ID) for string in strings)

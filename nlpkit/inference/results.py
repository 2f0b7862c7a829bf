"""The base classes of prediction results."""

from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from typing import Any

import msgspec


@Mapping.register
class ResultMapping:
    """A read-only mapping of a result's JSON fields, which a data frame takes as one row."""

    __slots__ = ()

    def get_json_fields(self) -> dict[str, Any]:
        """Return the fields of the JSON output. A value may contain `Result` instances."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self.get_json_fields())
        return fields

    def __getitem__(self, key: str) -> Any:
        return msgspec.to_builtins(self.get_json_fields()[key])

    def __iter__(self) -> Iterator[str]:
        return iter(self.get_json_fields())

    def __len__(self) -> int:
        return len(self.get_json_fields())

    def get(self, key: str, default: Any = None) -> Any:
        return self.to_dict().get(key, default)

    def keys(self) -> KeysView[str]:
        return self.get_json_fields().keys()

    def items(self) -> ItemsView[str, Any]:
        return self.to_dict().items()

    def values(self) -> ValuesView[Any]:
        return self.to_dict().values()


class Result(ResultMapping, msgspec.Struct, frozen=True, omit_defaults=True):
    """Its attributes are the keys of the JSON output, except one that has its default value."""

    def get_json_fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields

"""Extraction of (input, target) records from tables, JSON values and Python objects."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from nlpkit.corpus.builder import CorpusBuilder, Items, Location, Record
from nlpkit.corpus.cells import ErrorCell
from nlpkit.corpus.columns import (
    find_language_columns,
    format_columns,
    normalize_column_name,
    resolve_columns,
    validate_text_column,
)
from nlpkit.corpus.formats.exports import convert_exports, is_export_header, normalize_header
from nlpkit.corpus.formats.workbook import WORKBOOK_SUFFIXES
from nlpkit.corpus.lines import InputFile, format_value
from nlpkit.corpus.table import Table


def get_value(item: Mapping[Any, Any], key: str, location: Location, builder: CorpusBuilder) -> Any:
    """Return the value of `key`, or of a key with the same normalized name."""
    if key in item:
        return item[key]
    for candidate in item:
        if normalize_column_name(candidate) == normalize_column_name(key):
            return item[candidate]
    keys = format_columns(list(map(str, item)))
    raise builder.create_error(location, f"the key {format_value(key)} is missing from: {keys}")


def unpack_pair(item: object, location: Location, builder: CorpusBuilder) -> tuple[Any, Any]:
    values = [item] if isinstance(item, str | bytes) or not isinstance(item, Iterable) else item
    try:
        value, target = values
    except TypeError, ValueError:
        names = ", ".join(field.name for field in builder.fields)
        message = f"expected ({names}) as a pair or by key, found {format_value(item)}."
        raise builder.create_error(location, message) from None
    return value, target


def parse_records(items: Items, builder: CorpusBuilder) -> Iterator[Record]:
    """Yield records from pairs, or from mappings. The first mapping determines the keys."""
    keys: list[str] = []
    for location, item in convert_exports(items, builder):
        if not isinstance(item, Mapping):
            yield location, *unpack_pair(item, location, builder)
            continue
        if isinstance(item.get("translation"), Mapping):  # {"translation": {"de": .., "en": ..}}
            item = item["translation"]
        if not keys:
            names, prefix = list(map(str, item)), builder.format_location(location)
            indices = resolve_columns(builder.fields, names, prefix)
            keys, value = [names[index] for index in indices], list(item.values())[indices[0]]
            cells = [str(value)] if isinstance(value, str | int | float) else []
            validate_text_column(builder.fields[0], indices[0], names, cells, prefix)
            _report_columns(list(map(format_value, keys)), builder)
        value = get_value(item, keys[0], location, builder)
        yield location, value, get_value(item, keys[1], location, builder)


def read_workbook(file: InputFile, builder: CorpusBuilder) -> Iterator[Record] | None:
    return read_table(file, builder) if file.suffix in WORKBOOK_SUFFIXES else None


def read_table(file: InputFile, builder: CorpusBuilder) -> Iterator[Record]:
    table = Table(file, builder.fields, builder.options)
    builder.implied_decimal_mark = table.infer_decimal_mark()
    builder.notices += table.notices
    if is_export_header(table.header, builder):
        yield from parse_records(table.iter_items(normalize_header(table.names)), builder)
        return
    input_index, target_index = indices = table.find_columns()
    _report_columns(list(map(table.format_column, indices)), builder)
    for line_number, cells in table.iter_rows(indices):
        if cells == table.header:
            builder.skip_row(line_number, "repeated header")
        elif cells and any(isinstance(cells[index], ErrorCell) for index in indices):
            builder.skip_row(line_number, "error cell")
        elif cells:
            yield line_number, cells[input_index], cells[target_index]


def _report_columns(column_names: list[str], builder: CorpusBuilder) -> None:
    field_names = [field.name for field in builder.fields]
    builder.declares_label_sets |= normalize_column_name(column_names[1]) == "labels"
    if len(find_language_columns(column_names)) == 2:
        source, target = map(normalize_column_name, column_names)
        builder.languages = source, target
    if column_names != list(map(format_value, field_names)):
        parts = map("{} from {}".format, field_names, column_names, strict=True)
        builder.notices.append(" and ".join(parts))

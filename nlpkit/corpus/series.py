"""A univariate time series in chronological order."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from typing import Any

from nlpkit.corpus import columns
from nlpkit.corpus.builder import CorpusBuilder, Record, Source, format_count
from nlpkit.corpus.cells import is_numeric, is_total_name, parse_numbers
from nlpkit.corpus.columns import DATE, create_column_error, is_id_column, normalize_column_name
from nlpkit.corpus.dates import is_date, is_period, parse_times
from nlpkit.corpus.formats.jsonl import read_items
from nlpkit.corpus.formats.workbook import WORKBOOK_SUFFIXES
from nlpkit.corpus.lines import InputFile, format_value
from nlpkit.corpus.options import ReadOptions
from nlpkit.corpus.records import get_value, parse_records
from nlpkit.corpus.table import Table, is_blank
from nlpkit.errors import NlpkitError


def collect_series(source: Source, builder: CorpusBuilder) -> None:
    options = builder.options
    ignores_dates = options.date_column == "none"
    if ignores_dates:
        builder.fields[0] = replace(builder.fields[0], column=None)
    if isinstance(source, InputFile) and source.suffix not in WORKBOOK_SUFFIXES:
        source = read_items(source, builder) or source
    if isinstance(source, InputFile):
        records = list(_read_table(Table(source, builder.fields, options), builder, ignores_dates))
    else:
        records = list(_parse_items(list(source), builder, ignores_dates))
    while records and records[-1][1:] == (None, ""):  # trailing blank lines
        records.pop()
    locations = [builder.format_location(record[0]) for record in records]
    timestamps, cells = [record[1] for record in records], [record[2] for record in records]
    values = parse_numbers(cells, locations, options.decimal, builder.implied_decimal_mark)
    if ignores_dates or all(timestamp is None for timestamp in timestamps):
        builder.notices.append("no dates, so the first row is read as the oldest")
        builder.inputs, builder.targets = [None] * len(values), values
        return
    times = parse_times(list(map(str, timestamps)), locations, options)
    if not isinstance(times[0], datetime):
        builder.notices.append("times are plain numbers, used only for ordering")
    order = sorted(range(len(times)), key=times.__getitem__)
    for earlier, later in pairwise(order):
        if times[earlier] == times[later]:
            raise NlpkitError(
                f"{locations[later]}: {format_value(timestamps[later])} is also the date at "
                f"{locations[earlier]}. Keep one series in the file, with one row per date."
            )
    if order != sorted(order):
        is_descending = order == sorted(order, reverse=True)
        builder.notices.append("newest first, so reversed" if is_descending else "sorted by date")
    intervals = Counter(_compute_interval(times[i], times[j]) for i, j in pairwise(order))
    if count := intervals.total() - max(intervals.values(), default=0):
        builder.notices.append(f"{format_count(count, 'irregular interval')} between dates")
    for i in order:
        time = times[i] if isinstance(times[i], datetime) else None
        builder.add_example(locations[i], time, values[i])


def attach_time_index(data: Any, options: ReadOptions) -> Any:
    """Turn the time index of a pandas Series or DataFrame into a column. Keep other data."""
    if not hasattr(data, "reset_index") or not len(data):
        return data
    index = data.index.to_timestamp() if hasattr(data.index, "to_timestamp") else data.index
    frame = data.to_frame("value") if data.ndim == 1 else data
    field = replace(DATE, column=options.date_column)
    if options.date_column == "none" or field.match_names(list(map(str, frame.columns))):
        return frame
    is_named = field.match_names(list(map(str, index.names)))
    if index.nlevels > 1:
        return frame.reset_index() if is_named else frame
    cells = [str(value) for value in index[:50]]
    # A RangeIndex contains row numbers, even if they look like years.
    is_years = not hasattr(index, "step") and all(re.fullmatch(r"(19|20)\d\d", c) for c in cells)
    if is_named or is_years or _is_majority(is_date, cells) or _is_majority(is_period, cells):
        return frame.set_axis(index).rename_axis(index.name if is_named else "date").reset_index()
    return frame


def _compute_interval(earlier: Any, later: Any) -> object:
    if not isinstance(earlier, datetime):
        return round(later - earlier, 9)
    days = (later - earlier).days
    return round(days / 30.44) if days >= 28 else later - earlier  # months differ in length


def _is_majority(predicate: Callable[[str], bool], cells: list[str]) -> bool:
    return sum(map(predicate, cells[:50])) * 2 >= len(cells[:50]) > 0


def _parse_items(items: list[Any], builder: CorpusBuilder, ignores_dates: bool) -> Iterator[Record]:
    first = items[0][1] if items else None
    if isinstance(first, Mapping) and ignores_dates:
        keys = list(map(str, first))
        keys = [key for i, key in enumerate(keys) if i not in builder.fields[0].match_names(keys)]
        prefix = builder.format_location(items[0][0])
        (index,) = columns.resolve_columns(builder.fields[1:], keys, prefix)
        for location, item in items:
            if isinstance(item, Mapping):
                item = get_value(item, keys[index], location, builder)
            yield location, None, item
    elif isinstance(first, Mapping | list | tuple) and len(first) > 1:
        yield from parse_records(items, builder)
    else:
        for location, item in items:
            row = list(item.values()) if isinstance(item, Mapping) else item
            yield location, None, row[0] if isinstance(row, list) and len(row) == 1 else item


def _read_table(table: Table, builder: CorpusBuilder, ignores_dates: bool) -> Iterator[Record]:
    if not table.sample:
        return
    value_index = columns.find_selected_column(table.fields[1], table.names, table.location)
    date_indices = _find_date_columns(table, value_index, ignores_dates)
    if value_index is None:
        value_index = _find_value_column(table, date_indices)
    builder.implied_decimal_mark = table.infer_decimal_mark()
    if table.header and table.column_count > len(date_indices) + 1:
        builder.column = table.header[value_index].strip()
    builder.notices += [*table.notices, f"values from {table.format_column(value_index)}"]
    date_indices = [] if ignores_dates else date_indices
    for line_number, cells in table.iter_rows([*date_indices, value_index]):
        # With dates, a total row fails date parsing, and another column may contain the word.
        if not date_indices and (total_name := next(filter(is_total_name, cells), None)):
            message = f"the row {format_value(total_name)} is not a time step. Remove it."
            raise builder.create_error(line_number, message)
        if not is_blank(cells):
            timestamp = " ".join(cells[i] for i in date_indices) if date_indices else None
            yield line_number, timestamp, cells[value_index]
        elif not date_indices:  # without dates, skipping the row would shift the series
            yield line_number, None, ""
        elif cells:
            builder.skip_row(line_number, "empty")


def _find_date_columns(table: Table, value_index: int | None, ignores_dates: bool) -> list[int]:
    """Return the date column, if any, followed by a separate time-of-day column."""
    field, names = table.fields[0], table.names
    selected = columns.find_selected_column(field, names, table.location)
    cells = {i: table.get_cells(i) for i in range(len(names)) if i != value_index and names[1:]}
    named = [i for i in field.match_names(table.header or []) if i in cells]
    dates = [i for i in cells if _is_majority(is_date, cells[i])]
    periods = [i for i in cells if _is_majority(is_period, cells[i])]
    if ignores_dates:
        return sorted({*named, *dates, *periods})
    matches = [i for i in named if i in dates] or dates or named or periods
    matches = matches if selected is None else [selected]
    if len(matches) > 1:
        raise create_column_error([field], names, table.location)
    times = [i for i in cells if normalize_column_name(names[i]) == "time" and i not in matches]
    return matches and matches + [i for i in times if _is_majority(lambda c: ":" in c, cells[i])]


def _find_value_column(table: Table, date_indices: list[int]) -> int:
    indices = [i for i in range(table.column_count) if i not in date_indices and table.get_cells(i)]
    indices = [i for i in indices if table.header and not is_id_column(table.header[i])] or indices
    indices = [i for i in indices if _is_majority(is_numeric, table.get_cells(i))] or indices
    indices = [i for i in indices if normalize_column_name(table.names[i]) == "value"] or indices
    if len(indices) != 1:
        raise create_column_error(table.fields[1:], table.names, table.location)
    return indices[0]

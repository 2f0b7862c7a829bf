"""Parsing of a series' time column, with one format per column, into sort keys."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any

from nlpkit.corpus.cells import is_numeric, parse_numbers
from nlpkit.corpus.lines import format_value
from nlpkit.corpus.options import ReadOptions
from nlpkit.errors import NlpkitError

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number for number, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)
}
_DATE_HINT = "Write dates as 2024-01-31, or set --date-column none for one series, oldest first."
_TIME_OF_DAY = re.compile(
    r"[ t,]+(\d{1,2})(:\d\d(?::\d\d(?:[.,]\d+)?)?) ?([ap]m)? ?(z|utc|gmt|[+-]\d\d(?::?\d\d)?)?$"
)
_DATE_PART = r"(?:\d{1,4}|[a-z]{3,9}|q[1-4])"
_DATE = re.compile(rf"{_DATE_PART}(?:[-/., 年月]+{_DATE_PART}){{1,2}}")
_MIN_UNIX_TIME = 10**8
_YEAR_AND_PERIOD = re.compile(r"(\d{4})[.,](\d\d?)")
# A year, a week or quarter number, a Chinese date unit, a clock time, or a day and a month.
_TIME_PART = re.compile(
    r"(?<![\d.])(?:19|20)\d\d(?!\d)|\b(?:w|wk|week|kw|q) ?\d|[\d一二三四五六七八九十] ?[年月周日季]"
    r"|\d:\d\d|^\d\d?[-/]\d\d?$"
)


def is_date(cell: str) -> bool:
    return any(_parse_date(cell, day_first) for day_first in (True, False))


def _parse_dates(cells: list[str], locations: list[str], order: str | None) -> list[datetime]:
    """Parse a column, all in one day/month order. `locations` has one entry per cell."""
    has_order = order is not None
    if order is None and re.match(r"\s*\d\d?\.\d\d?\.", cells[0]):
        order = "day-first"  # no locale puts the month first in a dotted date
    orders = [order == "day-first"] if order else [True, False]
    results = [[_parse_date(cell, day_first) for cell in cells] for day_first in orders]
    if None in (best := min(results, key=lambda dates: dates.count(None))):
        index = best.index(None)
        cause = f"{format_value(cells[index])} is not a date in the column's format"
        raise NlpkitError(f"{locations[index]}: {cause}. {_DATE_HINT}")
    candidates = [list(filter(None, dates)) for dates in results if None not in dates]
    first, last = candidates[0], candidates[-1]
    for location, date in zip(locations, first, strict=True):
        if (date.tzinfo is None) != (first[0].tzinfo is None):
            raise NlpkitError(f"{location}: only some dates have a time zone. Use one format.")
    if _has_ambiguous_years(cells, candidates, has_order):
        cause = f"the year of {format_value(cells[0])} is ambiguous"
        raise NlpkitError(f"{locations[0]}: {cause}. {_DATE_HINT}")
    if first == last:
        return first
    monotonic = [dates for dates in candidates if len({a < b for a, b in pairwise(dates)}) == 1]
    if len(monotonic) == 1:
        return monotonic[0]
    i = next(i for i in range(len(cells)) if first[i] != last[i])
    cause = f"{format_value(cells[i])} may be {first[i].date()} or {last[i].date()}"
    raise NlpkitError(f"{locations[i]}: {cause}. Set --date-order to day-first or month-first.")


def _has_ambiguous_years(cells: list[str], parses: list[list[datetime]], has_order: bool) -> bool:
    """Return whether the century, or the position of the year (23-12-30), is ambiguous."""
    if any(re.search(r"(?<![+:.\d])\d{4}|\.\d{4}\b", cell) for cell in cells):
        return False
    duration = min(max(dates) - min(dates) for dates in parses)
    year_first = [date for cell in cells if (date := _parse_date(f"20{cell.strip()}", False))]
    fits_year_first = len(year_first) == len(cells) and max(year_first) - min(year_first) < duration
    return duration.days > 50 * 365 or (fits_year_first and not has_order)


def _parse_date(cell: str, day_first: bool) -> datetime | None:
    text = unicodedata.normalize("NFKC", cell[:80]).strip().lower()
    iso_time = "00:00"
    if match := _TIME_OF_DAY.search(text):
        hour = int(match[1]) % 12 + 12 * (match[3] == "pm") if match[3] else int(match[1])
        iso_time = f"{hour:02}{match[2]}{re.sub('[a-z]+', 'Z', match[4] or '')}"
        text = text[: match.start()]
    text = re.sub(r"(?<=\d)q", " q", text.rstrip("日月"))  # 2024Q1
    if not _DATE.fullmatch(text) or re.fullmatch(r"\d+[.,]\d+", text):
        return None
    try:
        year, month, day = _parse_date_parts(re.findall(r"[\da-z]+", text), day_first)
        return datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}T{iso_time}")
    except ValueError, KeyError:
        return None


def _parse_date_parts(parts: list[str], day_first: bool) -> tuple[int, int, int]:
    """Return the year, month and day. Raises ValueError or KeyError if `parts` is not a date."""
    if len(parts[0]) == 4 and parts[0].isdigit():
        year, month, day = [*parts, "1"][:3]
    elif len(parts) == 2:
        (month, year), day = parts, "1"
    elif not parts[1].isdigit() or (day_first and parts[0].isdigit()):
        day, month, year = parts
    else:
        month, day, year = parts
    if len(year) != 4 and (len(year) != 2 or len(parts) == 2):  # "Jan-24" may be a day or a year
        raise ValueError(year)
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # as in POSIX
    if month[0] == "q":
        return century + int(year), 3 * int(month[1:]) - 2, int(day)
    return century + int(year), int(month) if month.isdigit() else _MONTH_NUMBERS[month], int(day)


def is_period(cell: str) -> bool:
    """Return whether `cell` names a time, even if it is not a full date: "Nov", "2024-W05"."""
    text = cell.strip().lower()
    if len(text) > 30 or is_numeric(text):
        return False
    words = re.findall(r"[^\W\d]+", text)
    return bool(_TIME_PART.search(text)) or (len(words) == 1 and words[0] in _MONTH_NUMBERS)


def parse_times(cells: list[str], locations: list[str], options: ReadOptions) -> Sequence[Any]:
    """Return a sort key for each cell: a datetime, or a number that only defines the order."""
    texts = [cell.strip().lower().removesuffix(".0") for cell in cells]
    if all(text in _MONTH_NUMBERS for text in texts):
        return _select_monotonic([[_MONTH_NUMBERS[text] for text in texts]], cells, locations)
    if not is_numeric(cells[0]) or is_date(cells[0]):
        return _parse_dates(cells, locations, options.date_order)
    if all(len(text) in (4, 8) and "1600" < text < "2200" for text in texts):
        iso_dates = [f"{text[:4]}-{text[4:6] or 1}-{text[6:] or 1}" for text in texts]
        if all(map(is_date, iso_dates)):  # 2024 or 20240131
            return _parse_dates(iso_dates, locations, None)
    numbers = parse_numbers(cells, locations, options.decimal, None)
    if min(numbers) >= _MIN_UNIX_TIME:
        return numbers
    candidates: list[Sequence[float]] = [numbers]
    matches = [match for cell in cells if (match := _YEAR_AND_PERIOD.fullmatch(cell.strip()))]
    if len(matches) == len(cells):  # 2023.10 is a decimal year, or the period after 2023.9
        period_count = max(12, *(int(match[2]) for match in matches))
        candidates.append([int(match[1]) * period_count + int(match[2]) for match in matches])
    return _select_monotonic(candidates, cells, locations)


def _select_monotonic(
    candidates: Sequence[Sequence[float]], cells: list[str], locations: list[str]
) -> Sequence[float]:
    """Return the candidate that is strictly increasing or decreasing.

    Month, week and hour numbers wrap around, so sorting by them could move rows across years.
    """
    ascending = [keys for keys in candidates if all(a < b for a, b in pairwise(keys))]
    descending = [keys for keys in candidates if all(a > b for a, b in pairwise(keys))]
    if ascending and (not descending or len(cells) == 1):
        return ascending[0]
    if descending and not ascending and len(cells) > 2:  # one decreasing step may be a wraparound
        return descending[0]
    steps = [b - a for a, b in pairwise(candidates[-1])]
    index = next((i for i, step in enumerate(steps, 1) if step * steps[0] <= 0), 1)
    cause = f"{format_value(cells[index])} follows {format_value(cells[index - 1])}"
    raise NlpkitError(f"{locations[index]}: {cause}, so the time order is ambiguous. {_DATE_HINT}")

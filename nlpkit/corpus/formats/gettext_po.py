"""gettext PO catalogs: each msgid with its msgstr."""

import re
from collections.abc import Iterator
from dataclasses import replace

from nlpkit.corpus.builder import CorpusBuilder, Record
from nlpkit.corpus.columns import resolve_columns
from nlpkit.corpus.lines import InputFile, format_value

_COLUMNS = ("msgid", "msgstr")
# Babel removes the first and last character of a string without checking that they are quotes.
_LINE = re.compile(r'(?:(msg[a-z_]++(?:\[\d\])?)\s*+)?("(?:[^"\\]|\\.)*+")')


def read_records(file: InputFile, builder: CorpusBuilder) -> Iterator[Record] | None:
    if file.suffix not in (".po", ".pot"):
        lines = (line for line in file.read_head(200) if not line.startswith("#"))
        if not re.match(r'msg(?:id|ctxt) "', next(lines, "")):
            return None
    builder.notices.append("gettext catalog")
    return _iter_records(file, builder)


def _iter_records(file: InputFile, builder: CorpusBuilder) -> Iterator[Record]:
    from babel.messages.pofile import PoFileError, read_po

    fields = [replace(x, aliases=name) for x, name in zip(builder.fields, _COLUMNS, strict=True)]
    source_index, target_index = resolve_columns(fields, _COLUMNS, file.name)
    try:
        catalog = read_po(list(_iter_lines(file, builder)), abort_invalid=True)
    except (PoFileError, ValueError, LookupError) as error:
        line_number = error.lineno + 1 if isinstance(error, PoFileError) else 1
        message = f"not a valid PO entry: {format_value(str(error))}. Check it with msgfmt -c."
        raise builder.create_error(line_number, message) from None
    for entry in catalog.obsolete.values():
        builder.skip_row(entry.lineno or 1, "obsolete")
    for entry in catalog:
        line_number, ids, strings = entry.lineno or 1, entry.id, entry.string or ""
        if not ids:  # the header
            continue
        if entry.fuzzy:
            builder.skip_row(line_number, "fuzzy")
        elif isinstance(ids, str):
            yield line_number, (ids, strings)[source_index], (ids, strings)[target_index]
        elif len(strings) > 2:  # no form corresponds to msgid_plural for every count
            builder.skip_row(line_number, "more than two plural forms")
        else:
            for pair in (ids[0], strings[0]), (ids[1], strings[-1]):
                yield line_number, pair[source_index], pair[target_index]


def _iter_lines(file: InputFile, builder: CorpusBuilder) -> Iterator[str]:
    for line_number, line in enumerate(map(str.strip, file), 1):
        if not line or line.startswith("#"):
            yield line
        elif match := _LINE.fullmatch(line):
            yield f"{match[1] or ''} {match[2]}"
        else:
            message = f"expected a keyword and a quoted string, found {format_value(line)}."
            raise builder.create_error(line_number, message)

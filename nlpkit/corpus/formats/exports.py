"""The JSON objects and table rows of annotation tools, converted to plain examples.

A tool's module has `is_export(item, builder)`, which recognizes one object, and
`convert_items(items, builder)`. To add a tool, write its module and list it here.
"""

from itertools import chain
from types import ModuleType

from nlpkit.corpus.builder import CorpusBuilder, Items
from nlpkit.corpus.columns import normalize_column_name
from nlpkit.corpus.formats import cluener, doccano, label_studio, prodigy, spacy_cats

_TOOLS = (prodigy, label_studio, doccano, spacy_cats, cluener)
_COLUMN_NAMES = {
    normalize_column_name(name): name for name in (*label_studio.METADATA_KEYS, *doccano.COLUMNS)
}


def convert_exports(items: Items, builder: CorpusBuilder) -> Items:
    """Convert the items that a tool exported, and pass other items through."""
    for tool in _TOOLS:
        items = _convert_if_recognized(tool, items, builder)
    return items


def normalize_header(header: list[str]) -> list[str]:
    """Restore the spelling of the tools' own column names, such as "Annotation ID"."""
    return [_COLUMN_NAMES.get(normalize_column_name(name), name.strip()) for name in header]


def is_export_header(header: list[str] | None, builder: CorpusBuilder) -> bool:
    item = dict.fromkeys(normalize_header(header or []), "")
    return label_studio.is_export(item, builder) or doccano.is_export(item, builder)


def _convert_if_recognized(tool: ModuleType, items: Items, builder: CorpusBuilder) -> Items:
    # Every item is tested, since an export may have been appended to other examples.
    for location, item in (items := iter(items)):
        if tool.is_export(item, builder):
            yield from tool.convert_items(chain([(location, item)], items), builder)
            return
        yield location, item

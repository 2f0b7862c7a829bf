"""A table with a text column, opened as prediction opens it."""

from dataclasses import replace

from nlpkit.corpus.columns import TEXT
from nlpkit.corpus.lines import InputFile
from nlpkit.corpus.options import ReadOptions
from nlpkit.corpus.table import Table


def read_text_table(path, text_column=None):
    """Return the header, the index of the text column, and the rows."""
    table = Table(InputFile(path, "utf-8"), [replace(TEXT, column=text_column)], ReadOptions())
    (index,) = table.find_columns()
    return table.header, index, [cells for _, cells in table.iter_rows([index]) if cells]

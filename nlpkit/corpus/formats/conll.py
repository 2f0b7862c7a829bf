"""CoNLL columns: one token per line, and a blank line between sentences."""

import re
from collections.abc import Iterator, Sequence

from nlpkit.corpus.builder import CorpusBuilder
from nlpkit.corpus.formats.delimited import Row, get_modal_length
from nlpkit.corpus.lines import InputFile, format_value
from nlpkit.corpus.tagging import Sentence, is_span_tag
from nlpkit.corpus.token_rows import parse_token_rows
from nlpkit.errors import NlpkitError

_METADATA = re.compile(r"#\s?(?:[\w.:-]+(?: [\w.:-]+)?[ \xa0]=(?:[ \xa0]|$)|new(?:doc|par)\b)")
_BRAT_ENTITY = re.compile(r"T\d+\t\S+ \d+ \d+[;\t]")
_NUMBERED_ROW = re.compile(r"\d+\t[^\t]*\t.")


def format_conll(tokens: Sequence[str], tags: Sequence[str]) -> str:
    """Return one sentence as tab-separated rows, with the closing blank line."""
    return "".join(f"{token}\t{tag}\n" for token, tag in zip(tokens, tags, strict=True)) + "\n"


def read_sentences(file: InputFile, builder: CorpusBuilder) -> Iterator[Sentence]:
    lines = [line for line in file.read_head(1000) if not line.startswith(("# ", "-DOCSTART-"))]
    if any(map(_BRAT_ENTITY.match, lines)):
        hint = 'Convert it to JSON Lines with "text" and "entities".'
        raise NlpkitError(f"{file.name}: brat annotations do not contain the text. {hint}")
    # If the tokens are numbered, no row starts with #. GermEval's comments contain tabs.
    rows = [line for line in lines if not line.startswith("#")]
    is_numbered = bool(rows) and all(map(_NUMBERED_ROW.match, rows))
    lines = rows if is_numbered else lines
    uses_tabs = sum("\t" in line.strip() for line in lines) * 2 >= len(lines) > 0
    column_count = get_modal_length(_split_line(x, uses_tabs) for x in lines or file.read_head(10))
    token_rows = _iter_rows(file, uses_tabs, is_numbered, max(column_count, 2), builder)
    return parse_token_rows(token_rows, builder.options.header, builder)


def _split_line(line: str, uses_tabs: bool) -> list[str]:
    if uses_tabs:
        return line.rstrip(" \t").split("\t")
    # str.split() would also split at a no-break or an ideographic space.
    cells = line.replace("\t", " ").split(" ")
    return list(filter(None, cells)) if "" in cells else cells


def _iter_rows(
    file: InputFile, uses_tabs: bool, is_numbered: bool, column_count: int, builder: CorpusBuilder
) -> Iterator[Row]:
    """Yield the token rows, and a row without cells after each sentence."""
    is_in_sentence = False
    for line_number, line in enumerate(file, 1):
        if not line or line.isspace() or line.startswith("-DOCSTART-"):
            if is_in_sentence:
                yield line_number, []
            is_in_sentence = False
            continue
        cells = _split_line(line, uses_tabs)
        may_be_comment = line[0] == "#" and not is_in_sentence
        if may_be_comment and (is_numbered or _is_comment(line, len(cells) == column_count)):
            continue
        if len(cells) != column_count:
            hint = f"Tag each token, with a {'tab' if uses_tabs else 'space'} between columns."
            if len(cells) > column_count and not uses_tabs:
                hint = "If a token contains a space, separate the columns with tabs."
            cause = f"expected {column_count} columns, found {len(cells)} in {format_value(line)}"
            raise builder.create_error(line_number, f"{cause}. {hint}")
        is_in_sentence = True
        yield line_number, cells


def _is_comment(line: str, fits_columns: bool) -> bool:
    """Distinguish a comment from a row whose token is # or a hashtag."""
    words = line.split()
    is_prose = "\t" not in line and len(words) > (1 if words[0] == "#" else 2)
    is_row = fits_columns or is_span_tag(words[-1])
    return bool(_METADATA.match(line)) or (is_prose and not is_row)

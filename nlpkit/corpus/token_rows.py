"""Rows of one token each: their columns, and their grouping into sentences."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise

from nlpkit.corpus.builder import CorpusBuilder
from nlpkit.corpus.columns import (
    create_column_error,
    find_selected_column,
    normalize_column_name,
)
from nlpkit.corpus.formats.delimited import Row
from nlpkit.corpus.lines import format_value
from nlpkit.corpus.tagging import TOKEN_LIMIT_MESSAGE, Sentence, is_span_tag
from nlpkit.limits import MAX_EXAMPLE_TOKENS

_PLACEHOLDERS = {"-", "_", "--"}
_SAMPLE_ROW_COUNT = 5000
_SENTENCE_NAME = re.compile(
    "(?:sentence|sent)(?:id|idx|index|no|nr|num|number)?|sid|句子(?:id|编号)?"
)
_DOCUMENT_NAME = re.compile("(?:document|doc|file)(?:id|idx|index|no|nr|num|number|name)?")


def find_sentence_columns(names: Sequence[str]) -> list[int]:
    """Return the indices of the sentence ID and then any document ID, or none without the first."""
    keys = [normalize_column_name(name[:100]) for name in names]
    indices = [i for i, key in enumerate(keys) if _SENTENCE_NAME.fullmatch(key)]
    return indices and indices + [i for i, key in enumerate(keys) if _DOCUMENT_NAME.fullmatch(key)]


def parse_token_rows(
    rows: Iterator[Row], has_header: bool | None, builder: CorpusBuilder
) -> Iterator[Sentence]:
    """Yield sentences, which end at a new sentence ID, or else at a row without cells."""
    head = list(islice(rows, _SAMPLE_ROW_COUNT))
    if (first_row := next((row for row in head if row[1]), None)) is None:
        return
    names = first_row[1]
    if has_header is None:
        has_names = all(field.match_names(names) for field in builder.fields)
        has_header = has_names and not any(map(is_span_tag, names))
    if has_header:
        head.remove(first_row)
    id_indices = find_sentence_columns(names) if has_header else []
    if not id_indices and _has_sentence_numbers(head, builder):
        id_indices = [0]
    sample = list(_group_rows(iter(head), id_indices, builder))
    token_index, tag_index = _find_columns(sample, first_row, has_header, id_indices, builder)
    builder.notices.append(
        f"tokens from column {token_index + 1} and tags from column {tag_index + 1}"
    )
    if id_indices:
        builder.notices.append(f"sentence IDs from column {id_indices[0] + 1}")
    for group in _group_rows(chain(head, rows), id_indices, builder):
        line_numbers = [line_number for line_number, _ in group]
        # Spaces around a token are padding, unless the token is a space.
        tokens = [cells[token_index].strip(" ") or cells[token_index] for _, cells in group]
        if "" in tokens:
            line_number = line_numbers[tokens.index("")]
            raise builder.create_error(line_number, "empty token. Remove the row.")
        yield line_numbers, tokens, [cells[tag_index] for _, cells in group]


def _group_rows(
    rows: Iterator[Row], id_indices: list[int], builder: CorpusBuilder
) -> Iterator[list[Row]]:
    group: list[Row] = []
    key = ("",) * len(id_indices)
    seen_keys: set[tuple[str, ...]] = set()
    for row in rows:
        line_number, cells = row
        is_boundary = not cells and not id_indices
        if cells and id_indices:  # an empty ID continues the sentence
            previous_key = key
            key = tuple(cells[i].strip() or x for i, x in zip(id_indices, key, strict=True))
            if (is_boundary := key != previous_key) and key in seen_keys:
                cause = f"the sentence {format_value(key[0])} resumes after another sentence"
                hint = "Give each sentence its own ID, and keep its rows together."
                raise builder.create_error(line_number, f"{cause}. {hint}")
            seen_keys.add(key)
        if is_boundary and group:
            yield group
            group = []
        if cells:
            group.append(row)
            if len(group) > MAX_EXAMPLE_TOKENS:
                raise builder.create_error(line_number, TOKEN_LIMIT_MESSAGE)
    if group:
        yield group


def _find_columns(
    sample: list[list[Row]],
    first_row: Row,
    has_header: bool,
    id_indices: list[int],
    builder: CorpusBuilder,
) -> tuple[int, int]:
    fields, names, location = builder.fields, first_row[1], builder.format_location(first_row[0])
    indices = [find_selected_column(field, names, location) for field in fields]
    for i, field in enumerate(fields):
        if has_header and indices[i] is None and len(matches := field.match_names(names)) == 1:
            indices[i] = matches[0]
    token_index, tag_index = indices
    rows = [cells for _, cells in chain(*sample)]
    columns = [i for i in range(len(names)) if i not in id_indices]
    if has_token_ids := len(columns) > 2 and _has_token_numbers(sample, columns[0]):
        del columns[0]
    spans = [i for i in columns if sum(is_span_tag(row[i].strip()) for row in rows) * 2 > len(rows)]
    if token_index is None:
        # The tag may precede the token, as in the MIT corpora.
        is_tag_first = spans == columns[:1] and tag_index is None
        candidates = [i for i in columns[is_tag_first:] if i != tag_index]
        if not candidates or (is_tag_first and len(candidates) > 1):
            raise create_column_error(fields, names, location)
        token_index = candidates[0]
    if tag_index is not None:
        return token_index, tag_index
    unused = [i for i in columns if i != token_index]
    filled = [i for i in unused if {row[i].strip() for row in rows} - _PLACEHOLDERS] or unused
    candidates = [i for i in filled if i in spans] or filled
    # By convention the tag is last, but files with token IDs put notes or nested tags after it.
    if not candidates or (has_token_ids and len(candidates) > 1):
        raise create_column_error(fields[1:], names, location)
    if len(sample) == 1 and not spans and _are_words([row[candidates[-1]] for row in rows]):
        raise builder.create_error(
            location,
            f"column {candidates[-1] + 1} has words rather than tags. Write a token and its tag "
            "on each line, or set --tag-column to confirm the column.",
        )
    return token_index, candidates[-1]


def _are_words(cells: list[str]) -> bool:
    """Tags are abbreviations or else recur, unlike the last words of untagged sentences."""
    word_count = sum(not re.fullmatch(r"[!-`{-~]+|[!-~]{1,3}", cell) for cell in set(cells))
    return len(cells) > 2 and word_count * 3 >= len(cells) * 2


def _has_sentence_numbers(rows: list[Row], builder: CorpusBuilder) -> bool:
    """Return whether the first of three or more columns has a number that mostly repeats."""
    ids = [cells[0].strip() for _, cells in rows if len(cells) > 2]
    if builder.fields[0].column_number == 1 or not all(map(str.isdecimal, ids)):
        return False
    pairs = [(a[0], b[0]) for (_, a), (_, b) in pairwise(rows) if a and b]
    return bool(ids) and sum(a == b for a, b in pairs) * 2 > len(pairs)


def _has_token_numbers(sample: list[list[Row]], index: int) -> bool:
    """Return whether column `index` numbers the tokens, from any start value."""
    columns = [[cells[index] for _, cells in rows] for rows in sample]
    if not all(cell.isdecimal() and len(cell) < 10 for cell in chain(*columns)):
        return False
    steps = [b - a for ids in columns for a, b in pairwise(map(int, ids))]
    return steps.count(1) * 2 > len(steps) or all(ids == ["1"] for ids in columns)

"""CoNLL-U: read for training, created from tokens, or copied with one column replaced."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from nlpkit.corpus.builder import CorpusBuilder
from nlpkit.corpus.columns import TAGS, TOKENS, FieldSpec, find_selected_column
from nlpkit.corpus.lines import InputFile, format_value
from nlpkit.corpus.options import Column
from nlpkit.corpus.tagging import TOKEN_LIMIT_MESSAGE, Sentence
from nlpkit.errors import NlpkitError
from nlpkit.limits import MAX_EXAMPLE_TOKENS

COLUMNS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
_FORM, _UPOS, _MISC = 1, 3, 9
ENTITY_KEY = "NER"  # a key in MISC, since CoNLL-U has no entity column
_ENTITY_TAG = re.compile(r"(?:^|\|)NER=([^|]*)", re.IGNORECASE)
_NON_WORD_ID = re.compile(r"\d+[-.]\d+")  # a multiword range or an empty node


@dataclass
class ConlluSentence:
    first_line_number: int
    lines: list[str] = field(default_factory=list)  # including the closing blank line
    words: list[str] = field(default_factory=list)
    line_indices: list[int] = field(default_factory=list)  # of each word in `lines`

    @classmethod
    def from_tokens(
        cls, tokens: Sequence[str], *, text: str | None = None, space_after: Sequence[bool] = ()
    ) -> ConlluSentence:
        """Create an untagged sentence. `space_after` has one flag per token."""
        lines = [] if text is None else [f"# text = {' '.join(text.split())}"]
        line_indices = list(range(len(lines), len(lines) + len(tokens)))
        for index, token in enumerate(tokens):
            misc = "SpaceAfter=No" if space_after and not space_after[index] else "_"
            lines.append("\t".join([str(index + 1), token, *"_______", misc]))
        return cls(1, [*lines, ""], list(tokens), line_indices)

    def with_tags(self, tags: Sequence[str], column: Column = None) -> str:
        """Return the sentence's text with `tags` in `column`, by default UPOS."""
        is_entity = str(column).upper() == ENTITY_KEY
        column_index = _MISC if is_entity else _find_column(TAGS, column, _UPOS)
        lines = list(self.lines)
        for index, tag in zip(self.line_indices, tags, strict=True):
            cells = lines[index].split("\t")
            if is_entity:
                misc = _ENTITY_TAG.sub("", cells[_MISC].rstrip()).lstrip("|")
                tag = f"{misc}|" * (misc not in ("", "_")) + f"{ENTITY_KEY}={tag}"
            cells[column_index] = tag
            lines[index] = "\t".join(cells)
        return "\n".join(lines) + "\n"


def _find_column(spec: FieldSpec, column: Column, default: int) -> int:
    index = find_selected_column(replace(spec, column=column), COLUMNS, "CoNLL-U")
    return default if index is None else index


def iter_conllu_sentences(lines: Iterable[str], name: str) -> Iterator[ConlluSentence]:
    """Yield sentences that cover every line, so a sentence may have no words."""
    sentence = ConlluSentence(1)
    for line_number, line in enumerate(lines, 1):
        sentence.lines.append(line)
        if not line.strip():
            yield sentence
            sentence = ConlluSentence(line_number + 1)
        elif line[0] != "#":
            cells = line.rstrip().split("\t")
            if len(cells) != len(COLUMNS):
                raise NlpkitError(
                    f"{name}:{line_number}: expected 10 columns, found {len(cells)}. "
                    "Separate them with tabs, and write _ for an empty value."
                )
            if cells[0] == str(len(sentence.words) + 1) and cells[_FORM]:
                sentence.words.append(cells[_FORM])
                sentence.line_indices.append(len(sentence.lines) - 1)
            elif not _NON_WORD_ID.fullmatch(cells[0]):
                raise NlpkitError(
                    f"{name}:{line_number}: expected word {len(sentence.words) + 1}, found "
                    f"{format_value(' '.join(cells[:2]))}. Number each sentence's words from 1, "
                    "and put a blank line between sentences."
                )
        if len(sentence.words) > MAX_EXAMPLE_TOKENS:
            raise NlpkitError(f"{name}:{line_number}: {TOKEN_LIMIT_MESSAGE}")
    if sentence.lines:
        yield sentence


def read_sentences(file: InputFile, builder: CorpusBuilder) -> Iterator[Sentence] | None:
    rows = [line.split("\t") for line in file.read_head(200) if not line.startswith("#")]
    words = [row for row in rows if len(row) == len(COLUMNS) and row[0][:1].isdigit()]
    if file.suffix != ".conllu" and len(words) * 2 <= len(rows):
        return None
    options = builder.options
    column = options.default_tag_column if options.tag_column is None else options.tag_column
    words = [row for row in words if row[0].isdecimal()]
    has_only_entities = all(row[_UPOS] == "_" and _ENTITY_TAG.search(row[_MISC]) for row in words)
    if column is None and words and has_only_entities:
        column = ENTITY_KEY
    is_entity = str(column).upper() == ENTITY_KEY
    tag_index = _MISC if is_entity else _find_column(TAGS, column, _UPOS)
    builder.column = ENTITY_KEY if is_entity else COLUMNS[tag_index]
    builder.notices.append(f"CoNLL-U, tags from {builder.column}")
    return _iter_tagged(file, builder, _find_column(TOKENS, options.token_column, _FORM), tag_index)


def _iter_tagged(
    file: InputFile, builder: CorpusBuilder, token_index: int, tag_index: int
) -> Iterator[Sentence]:
    hint = "Fill it in, or select another column, such as --tag-column XPOS."
    has_tags = False
    for sentence in iter_conllu_sentences(file, file.name):
        rows = [sentence.lines[index].split("\t") for index in sentence.line_indices]
        line_numbers = [sentence.first_line_number + index for index in sentence.line_indices]
        tags = [row[tag_index] for row in rows]
        if builder.column == ENTITY_KEY:
            tags = [match[1] if (match := _ENTITY_TAG.search(misc)) else "_" for misc in tags]
        # In other columns _ is a value, such as a word without features.
        if builder.column in ("UPOS", ENTITY_KEY) and "_" in tags:
            message = f"the word has no {builder.column} tag. {hint}"
            raise builder.create_error(line_numbers[tags.index("_")], message)
        has_tags = has_tags or any(tag != "_" for tag in tags)
        if rows:
            yield line_numbers, [row[token_index] for row in rows], tags
    if builder.inputs and not has_tags:
        raise NlpkitError(f"{file.name}: the {builder.column} column is empty. {hint}")

"""A sentence per line, written word/TAG (Brown, People's Daily) or word_TAG (Stanford)."""

import re
from collections.abc import Iterator

from nlpkit.corpus.builder import CorpusBuilder, Items
from nlpkit.corpus.lines import InputFile, format_value
from nlpkit.corpus.tagging import Sentence, parse_sentences

# People's Daily brackets a compound name: [中国/ns 政府/n]nt.
_COMPOUND = re.compile(r"(?<!\S)\[([^\s\[\]/][^\[\]]*+)(?<=[a-zA-Z])\]/?[a-z]+(?!\S)")


def read_sentences(file: InputFile, builder: CorpusBuilder) -> Iterator[Sentence] | None:
    if any(field.column is not None for field in builder.fields):
        return None
    lines = [line.split() for line in file.read_head(200)]
    items = [item for line in lines for item in line]
    for separator in "/_":
        # In CoNLL columns, the separator may be in every tag (B_PER), but not in most tokens too.
        tagged_count = sum(separator in item[1:-1] for item in items)
        first_count = sum(separator in line[0][1:-1] for line in lines)
        is_tagged = tagged_count > 0.7 * len(items) and first_count * 2 > len(lines)
        if is_tagged and len(items) > len(lines):
            builder.notices.append(f"word{separator}TAG lines")
            return parse_sentences(_iter_items(file, separator, builder), builder)
    return None


def _iter_items(file: InputFile, separator: str, builder: CorpusBuilder) -> Items:
    for line_number, line in enumerate(file, 1):
        tokens, tags = [], []
        for item in (_COMPOUND.sub(r"\1", line) if "]" in line else line).split():
            token, _, tag = item.rpartition(separator)
            if not token or not tag:
                message = f"{format_value(item)} is not word{separator}TAG. Tag each word."
                raise builder.create_error(line_number, message)
            tokens.append(token.replace("\\/", "/"))  # the Penn Treebank's escape
            tags.append(tag)
        if tokens:
            yield line_number, (tokens, tags)

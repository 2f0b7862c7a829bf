"""Tagged sentences: tag validation, and parsing from JSON values and Python objects."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from nlpkit.corpus.builder import CorpusBuilder, Items, Location, format_count, is_missing
from nlpkit.corpus.columns import (
    TEXT,
    create_column_error,
    find_selected_column,
    normalize_column_name,
)
from nlpkit.corpus.formats.exports import convert_exports
from nlpkit.corpus.lines import format_limit, format_value
from nlpkit.corpus.records import unpack_pair
from nlpkit.corpus.spans import SPAN_KEYS, SpanConverter
from nlpkit.limits import MAX_EXAMPLE_TOKENS
from nlpkit.text.tag_schemes import count_invalid_spans, detect_scheme, to_iob2

TOKEN_LIMIT_MESSAGE = format_limit("sentence", MAX_EXAMPLE_TOKENS, "tokens")
_TAG_PATTERNS = (
    re.compile("(?i)(?P<prefix>[BIESLUM])[-_](?P<label>.+)"),
    re.compile("(?P<label>.+)[-_](?P<prefix>[BIESLUM])"),
)

Sentence = tuple[Sequence[Location], list[str], list[str]]  # token locations, tokens, tags


def is_span_tag(tag: str) -> bool:
    return bool(re.fullmatch(r"O|[BIESLUM]-.+", tag))


def collect_sentences(sentences: Iterable[Sentence], builder: CorpusBuilder) -> None:
    """Add `sentences` to `builder`, with span tags of any scheme converted to IOB2."""
    tag_names = builder.options.tag_names.split(",") if builder.options.tag_names else []
    names = {str(index): name for index, name in enumerate(tag_names)}
    parsed_tags: dict[str, str] = {}
    first_locations: dict[str, Location] = {}
    for locations, tokens, tags in sentences:
        if all(map(is_missing, tokens)):
            builder.raw_examples.pop(len(builder.inputs), None)
            builder.skip_row(locations[0], "empty text")
            continue
        for location, tag in zip(locations, tags, strict=True):
            if tag in parsed_tags:
                continue
            if tag_names and tag not in names:
                raise builder.create_error(location, f"--tag-names lacks tag {format_value(tag)}.")
            parsed_tags[tag] = builder.parse_label(location, names.get(tag, tag), "tag")
            if not parsed_tags[tag]:
                raise builder.create_error(location, "the token has no tag. Add one, such as O.")
            first_locations.setdefault(parsed_tags[tag], location)
        tokens = list(map(sys.intern, tokens))
        builder.add_example(locations[0], tokens, [parsed_tags[tag] for tag in tags])
    _validate_span_tags(_normalize_prefixes(first_locations, builder), builder)
    if (scheme := detect_scheme(builder.targets)) is None:
        builder.notices.append("plain tags")
        return
    builder.notices.append("IOB2 tags" if scheme == "IOB2" else f"{scheme} tags read as IOB2")
    if count := sum(count_invalid_spans(tags, scheme) for tags in builder.targets):
        builder.notices.append(f"{format_count(count, 'invalid tag')} read by conlleval's rule")
    builder.targets = [list(map(sys.intern, to_iob2(tags))) for tags in builder.targets]


def _normalize_prefixes(
    locations: dict[str, Location], builder: CorpusBuilder
) -> dict[str, Location]:
    """Read B_PER, b-PER and PER-B as B-PER, if every tag except O is written that way."""
    for pattern in _TAG_PATTERNS:
        matches = {tag: match for tag in locations if (match := pattern.fullmatch(tag))}
        has_spans = any(match["prefix"] in "BIbi" for match in matches.values())
        if has_spans and locations.keys() - matches.keys() <= {"O", "o"}:
            break
    else:
        return locations
    normalized = dict.fromkeys(locations, "O")
    normalized |= {tag: f"{x['prefix'].upper()}-{x['label']}" for tag, x in matches.items()}
    if normalized.keys() == set(normalized.values()):
        return locations
    builder.notices.append("tag prefixes normalized as in B-X")
    builder.targets = [[normalized[tag] for tag in tags] for tags in builder.targets]
    return {normalized[tag]: location for tag, location in locations.items()}


def _validate_span_tags(locations: dict[str, Location], builder: CorpusBuilder) -> None:
    """Reject a typo among span tags, which would silently turn all of them into plain tags."""
    span_tags = [tag for tag in locations if tag != "O" and is_span_tag(tag)]
    plain_tags = [tag for tag in locations if not is_span_tag(tag)]
    if not plain_tags:
        for tag in span_tags:
            builder.validate_spelling(locations[tag], tag[2:])
    elif any(tag[0] in "BI" for tag in span_tags):
        counts = Counter(chain.from_iterable(builder.targets))
        plain_count = sum(counts[tag] for tag in plain_tags if tag not in ("0", "o", "_", "-"))
        if plain_count <= sum(counts[tag] for tag in span_tags):
            raise builder.create_error(
                locations[plain_tags[0]],
                f"the tag {format_value(plain_tags[0])} is not a span tag like "
                f"{format_value(span_tags[0])}. Use the letter O, or a prefix and an entity type.",
            )


def parse_sentences(items: Items, builder: CorpusBuilder) -> Iterator[Sentence]:
    """Yield sentences from pairs or mappings of tokens and tags, or of a text and its spans."""
    converter = SpanConverter(builder)
    for location, item in convert_exports(items, builder):
        unpack = _unpack_mapping if isinstance(item, Mapping) else unpack_pair
        tokens, tags = unpack(item, location, builder)
        if is_missing(tokens) or is_missing(tags):
            builder.skip_row(location, "empty text" if is_missing(tokens) else "no tags")
            continue
        if isinstance(tags, Mapping):  # spaCy's (text, {"entities": [...]})
            tags = tags.get("entities")
        tags, raw_example = _parse_list(tags, "tags", location, builder), None
        if isinstance(tokens, str) and not any(isinstance(tag, str) for tag in tags):
            text = builder.parse_text(location, tokens, "text")
            tokens, tags, raw_example = converter.convert_spans(text, tags, location)
        tokens = _parse_list(tokens, "tokens", location, builder)
        if len(tokens) > MAX_EXAMPLE_TOKENS:
            raise builder.create_error(location, TOKEN_LIMIT_MESSAGE)
        if len(tokens) != len(tags):
            cause = f"{format_count(len(tokens), 'token')} but {format_count(len(tags), 'tag')}"
            raise builder.create_error(location, f"{cause}. Provide one tag per token.")
        if not tokens:
            builder.skip_row(location, "no tokens")
            continue
        if any(not token if isinstance(token, str) else is_missing(token) for token in tokens):
            raise builder.create_error(location, "a token is empty. Remove it and its tag.")
        tokens = [builder.parse_text(location, token, "token") for token in tokens]
        tags = ["" if is_missing(tag) else builder.parse_text(location, tag, "tag") for tag in tags]
        if raw_example:
            builder.raw_examples[len(builder.inputs)] = raw_example
        yield [location] * len(tokens), tokens, tags
    converter.finalize()


def _parse_list(value: object, noun: str, location: Location, builder: CorpusBuilder) -> list[Any]:
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        raise builder.create_error(location, f"the {noun} {format_value(value)} must be a list.")
    return list(value)


def _unpack_mapping(item: Any, location: Location, builder: CorpusBuilder) -> tuple[Any, Any]:
    match item.get("tokens"):  # the output of the tag command
        case [{"text": _, "tag": _}, *_] as tokens if all(isinstance(t, dict) for t in tokens):
            return [token.get("text") for token in tokens], [token.get("tag") for token in tokens]
    fields, prefix = builder.fields, builder.format_location(location)
    names, values = list(map(str, item)), list(item.values())
    matches = []
    for field in fields:
        index = find_selected_column(field, names, prefix)
        matches.append(field.match_names(names) if index is None else [index])
    keys = list(map(normalize_column_name, names))
    if "nertags" in keys and len(matches[1]) > 1:  # CoNLL-2003 exports also have pos_tags
        matches[1] = [keys.index("nertags")]
    if len(matches[0]) == len(matches[1]) == 1:
        tokens, tags = values[matches[0][0]], values[matches[1][0]]
        has_ids = isinstance(tags, list) and any(isinstance(tag, int) for tag in tags)
        if has_ids and keys[matches[1][0]] == "nertags" and not builder.options.tag_names:
            hint = "Name them in order, such as --tag-names O,B-PER,I-PER."
            raise builder.create_error(location, f"integer tags do not mark entity starts. {hint}")
        return tokens, tags
    span_indices = [keys.index(key) for key in SPAN_KEYS if key in keys]
    span_indices = matches[1] if fields[1].column else span_indices
    if len(text_indices := TEXT.match_names(names)) == 1 and span_indices:
        return values[text_indices[0]], values[span_indices[0]]
    unresolved = [field for i, field in enumerate(fields) if len(matches[i]) != 1]
    hint = '. An object needs "tokens" and "tags", or "text" and "entities".'
    raise create_column_error(unresolved, names, prefix, hint)

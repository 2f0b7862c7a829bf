"""From a corpus to the network's examples: slots, dictionary entries and augmented pairs."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from nlpkit.settings import Settings
from nlpkit.tasks.translate.lexicon import Lexicon, hash_word, split_words
from nlpkit.tasks.translate.rules import FINAL_STOP, TextRules
from nlpkit.tasks.translate.slots import (
    MARKUP,
    NUMBER,
    SLOT_GROUPS,
    SLOT_PATTERN,
    SLOTS_PER_GROUP,
    UNSPACED,
    assign_tokens,
    find_copy,
    get_group_tokens,
)
from nlpkit.text.sentences import find_sentence_spans
from nlpkit.text.subwords import normalize_target_text

_SLOT_PAIR_FRACTION = 0.04  # of the pairs, per slot group
_MIN_SLOT_PAIR_COUNT = 300
_MIN_WORD_PAIR_FRACTION = 0.05  # a corpus with fewer one-word sources gets some from its lexicon
_LETTER = rf"[^\W{UNSPACED}]"


class Pair(NamedTuple):
    source: str  # as `TextRules.normalize_source` returns it
    target: str
    origin: str  # the source of the pair that it derives from; empty for an added word


def prepare_pairs(
    pairs: Sequence[tuple[str, str]], rules: TextRules, settings: Settings
) -> list[Pair]:
    if settings.split_sentences:
        pairs = [sentence_pair for pair in pairs for sentence_pair in _split_pair(*pair)]
    return [_prepare_pair(source, normalize_target_text(target), rules) for source, target in pairs]


def _split_pair(source: str, target: str) -> list[tuple[str, str]]:
    """Split a pair into sentences, as prediction does, if both sides have the same count."""
    source_spans = find_sentence_spans(source)
    if len(source_spans) < 2 or len(source_spans) != len(spans := find_sentence_spans(target)):
        return [(source, target)]
    return [
        (source[slice(*source_span)], target[slice(*target_span)])
        for source_span, target_span in zip(source_spans, spans, strict=True)
    ]


def _prepare_pair(source: str, target: str, rules: TextRules) -> Pair:
    """Replace each slot that `target` copies with a token on both sides."""
    if rules.final_stop and FINAL_STOP.search(source.rstrip()):
        target = FINAL_STOP.sub("", target).rstrip() or target
    parts, end = [], 0
    unused_tokens = [get_group_tokens(group) for group in SLOT_GROUPS]
    for slot in rules.find_copied_slots(source):
        if unused_tokens[slot.group] and (match := find_copy(slot.text, target)):
            token = unused_tokens[slot.group].pop(0)
            target = target[: match.start()] + token + target[match.end() :]
            parts += [source[end : slot.start], token]
            end = slot.end
    normalized = rules.normalize_source("".join(parts) + source[end:]) or source
    return Pair(normalized, target, normalized)


def build_dictionary(
    entries: Sequence[tuple[str, str]], pairs: Sequence[Pair], rules: TextRules
) -> dict[str, str]:
    """Give each word the gloss that `pairs` use most, or else its first. Frequent words lead."""
    glosses = defaultdict(list)
    for word, gloss in entries:
        glosses[rules.normalize_source(word)].append(normalize_target_text(gloss))
    hashes = set(map(hash_word, glosses))
    word_counts: Counter[str] = Counter()
    gloss_counts: Counter[tuple[str, str]] = Counter()
    sentence_words: dict[str, str] = {}
    for source, target, _ in pairs if entries else ():
        if source in glosses:  # a greeting, for example, which is a sentence on its own
            sentence_words.setdefault(source, target)
        padded_target = f" {' '.join(split_words(target.lower(), ()))} "
        for word in filter(glosses.__contains__, split_words(source, hashes)):
            word_counts[word] += 1
            gloss_counts.update(
                (word, g) for g in glosses[word] if f" {g.lower()} " in padded_target
            )
    # Hashes order the words of equal frequency as a random sample would.
    words = sorted(glosses, key=lambda word: (-word_counts[word], hash_word(word)))
    return {
        word: max(glosses[word], key=lambda g: gloss_counts[word, g]) for word in words
    } | sentence_words


def augment_pairs(
    pairs: Sequence[Pair], lexicon: Lexicon, seed: int, has_dictionary: bool
) -> list[Pair]:
    """Return pairs with slots and with single words, where `pairs` has too few to learn from."""
    rng, sentences = random.Random(seed), [lexicon.split_words(pair.source) for pair in pairs]
    word_counts = Counter(chain.from_iterable(sentences))
    translations = dict(_iter_word_translations(word_counts, lexicon))
    augmented = []
    quota = min(max(_SLOT_PAIR_FRACTION * len(pairs), _MIN_SLOT_PAIR_COUNT), len(pairs) / 4)
    function_words = dict(word_counts.most_common(max(len(word_counts) // 50, 20)))
    content_words = {k: v for k, v in translations.items() if k not in function_words}
    # Chinese numerals are numeric characters. Those for 1 also serve as articles.
    numerals = {k: v for k, v in translations.items() if k.isnumeric() and k != "一"}
    for group in SLOT_GROUPS:
        replaceable = (numerals if group == NUMBER else None) or content_words or translations
        missing_count = quota - sum(get_group_tokens(group)[0] in pair.source for pair in pairs)
        for index in rng.sample(range(len(pairs)), len(pairs)):
            if missing_count <= 0:
                break
            words = {w: replaceable[w] for w in sentences[index] if w in replaceable}
            if pair := _insert_slots(pairs[index], words, group, rng):
                augmented.append(pair)
                missing_count -= 1
    one_word_sources = {words[0].lower() for words in sentences if len(words) == 1}
    if not has_dictionary and len(one_word_sources) < _MIN_WORD_PAIR_FRACTION * len(pairs):
        words = {k: v for k, v in translations.items() if k.lower() not in one_word_sources}
        augmented += [Pair(word, words[word], "") for word in words][: len(pairs) // 4]
    return augmented


def _iter_word_translations(counts: Counter[str], lexicon: Lexicon) -> Iterator[tuple[str, str]]:
    """Yield the words that one target subword translates reliably, most frequent first."""
    for word, _ in counts.most_common():
        translation, count, next_count = lexicon.get_translation(word)
        if word.isalpha() and translation.isalpha() and count > max(0.4, 2 * next_count):
            yield word, translation


def _insert_slots(
    pair: Pair, translations: dict[str, str], group: int, rng: random.Random
) -> Pair | None:
    """Replace aligned words with slot tokens. Markup encloses a word instead, or follows it."""
    sides, replacements = (pair.source, pair.target), []
    if SLOT_PATTERN.search(pair.source):
        return None
    for aligned in translations.items():
        matches = [_find_word(word, side) for word, side in zip(aligned, sides, strict=True)]
        if all(len(spans) == 1 for spans in matches):
            replacements.append([spans[0] for spans in matches])
    count = min(rng.choice([1, 1, 1, 2, 2, 3, SLOTS_PER_GROUP]), len(replacements))
    replacements = sorted(rng.sample(replacements, count))
    tokens = iter(assign_tokens([group] * 2 * count))
    edits: tuple[list[tuple[int, int, str]], ...] = [], []
    for spans in replacements:
        is_enclosed = group == MARKUP and rng.random() < 0.7
        first, second = next(tokens), next(tokens) if is_enclosed else ""
        if first is None or second is None:
            break
        for side, (start, end), side_edits in zip(sides, spans, edits, strict=True):
            word = side[start:end] * (group == MARKUP)
            side_edits.append((start, end, first + word + second if second else word + first))
    source, target = map(_apply_edits, sides, edits, strict=True)
    # Two source words can have the same translation, whose edits would overlap.
    is_valid = edits[1] and len({start for start, _, _ in edits[1]}) == len(edits[1])
    return Pair(source, target, pair.origin) if is_valid else None


def _find_word(word: str, text: str) -> list[tuple[int, int]]:
    is_spaced = re.match(_LETTER, word)
    return [
        match.span()
        for match in re.finditer(rf"{_LETTER}+" if is_spaced else re.escape(word), text)
        if match[0] == word
    ]


def _apply_edits(text: str, edits: list[tuple[int, int, str]]) -> str:
    for start, end, replacement in sorted(edits, reverse=True):
        text = text[:start] + replacement + text[end:]
    return text

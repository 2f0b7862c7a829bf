"""How a translator prepares its source text, as learned from the training pairs."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import msgspec
import numpy as np

from nlpkit.inference.model import Model
from nlpkit.tasks.translate.slots import (
    SLOT_PATTERN,
    UNSPACED,
    Slot,
    find_copy,
    find_slots,
    get_script,
    get_slot_keys,
)
from nlpkit.text.tokenizer import compute_cjk_ratio, normalize_text

FINAL_STOP = re.compile(r"(?<![.。．｡।])[.。．｡।]$")  # not an ellipsis
FINAL_PUNCTUATION = re.compile(r"""[.。．｡।!?！？؟…:：;；,，]["'”’»」』)）]*$""")
_ONE_WORD = re.compile(rf"[{UNSPACED}]{{1,4}}|[^\W\d{UNSPACED}]+")
_SPACE_BESIDE_SLOT = re.compile(
    rf"(?<=[{UNSPACED}]) (?={SLOT_PATTERN.pattern})|(?<={SLOT_PATTERN.pattern}) (?=[{UNSPACED}])"
)
_MIN_KEY_COUNT = 5  # a rarer key is unreliable, and could reveal a name
# A Chinese comma usually joins independent clauses. In other languages it often sets off a list
# item or a relative clause, which is mistranslated alone, so splitting is preferred less often.
_MIN_CJK_CLAUSE_FRACTION, _MIN_CLAUSE_FRACTION = 0.2, 0.03
_MIN_REWRITE_COUNT = 50
_MIN_COPY_RATE = 0.25  # where translators vary, a copy is the safe choice
_MIN_CONTEXT_COPY_RATE = 0.1


class TextRules(msgspec.Struct, frozen=True, dict=True):
    """The defaults change nothing. A model without the table `text_rules` has them."""

    is_translation: bool = False  # the target renders all of the source, unlike a summary
    script: str = "LATIN"  # of the source
    has_cjk_target: bool = False
    is_copied: dict[str, bool] = {}  # by slot key; a slot with no listed key is copied
    final_stop: str = ""  # if set, a translation ends with it only if its source has a stop
    has_many_clauses: bool = False  # the network has seen many sentences with commas
    common_words: list[str] = []  # they often start a target, and are lowercase elsewhere
    variant_characters: str = ""  # each is read as the character at its index in the next field
    standard_characters: str = ""

    @classmethod
    def from_model(cls, model: Model) -> TextRules:
        table = model.tables.get("text_rules")
        return cls() if table is None else msgspec.json.decode(table.tobytes(), type=cls)

    def store_in_model(self, model: Model) -> None:
        model.tables["text_rules"] = np.frombuffer(msgspec.json.encode(self), np.uint8)

    @cached_property
    def _character_table(self) -> dict[int, int]:
        return str.maketrans(self.variant_characters, self.standard_characters)

    def find_copied_slots(self, text: str) -> list[Slot]:
        """Adjacent slots, as in `<b><i>` or `€5`, are merged."""
        slots: list[Slot] = []
        if not self.is_translation:
            return slots
        text = self.fold_variants(text) if self.variant_characters else text
        for slot in find_slots(text, self.script):
            decisions = (self.is_copied.get(key) for key in get_slot_keys(slot, text))
            is_copied = next((decision for decision in decisions if decision is not None), True)
            if not is_copied and not SLOT_PATTERN.match(slot.text):
                continue
            if slots and slots[-1].end == slot.start and _can_merge(slots[-1], slot):
                previous = slots.pop()
                kind = slot.kind if previous.kind == "symbol" else previous.kind
                slot = Slot(previous.start, slot.end, previous.text + slot.text, kind)
            slots.append(slot)
        return slots

    def fold_variants(self, text: str) -> str:
        return text.translate(self._character_table)

    def normalize_source(self, text: str) -> str:
        """Return `text`, in which slots are already tokens, without variants or its final stop."""
        text = self.fold_variants(normalize_text(text))
        if not self.is_translation:
            return text
        return _SPACE_BESIDE_SLOT.sub("", FINAL_STOP.sub("", " ".join(text.split())).rstrip())


def _can_merge(previous: Slot, slot: Slot) -> bool:
    """A tag stays apart from other kinds, since only tags are kept in order."""
    return (previous.kind == "tag") == (slot.kind == "tag") and "printf" not in (
        previous.kind,
        slot.kind,
    )


def is_one_word(source: str) -> bool:
    return _ONE_WORD.fullmatch(source) is not None


def fit_text_rules(pairs: Sequence[tuple[str, str]]) -> TextRules:
    sample = pairs[:: len(pairs) // 5000 + 1]
    sources, targets = zip(*sample, strict=True)
    script_counts: Counter[str] = Counter()
    for character, count in Counter(filter(str.isalpha, "".join(sources))).items():
        script = get_script(character)
        script_counts[script] += count * (4 if script == "CJK" else 1)  # letters per word
    script = max(script_counts, key=script_counts.__getitem__, default="LATIN")
    has_cjk_target = compute_cjk_ratio(targets) > 0.5
    is_chinese = script == "CJK" and not has_cjk_target and _is_chinese("".join(sources))
    variants = _get_chinese_variants() if is_chinese else {}
    rules = TextRules(
        is_translation=_is_translation(sources, targets),
        script=script,
        has_cjk_target=has_cjk_target,
        variant_characters="".join(variants),
        standard_characters="".join(variants.values()),
    )
    if not rules.is_translation:
        return rules
    is_copied = _learn_copied_keys([(rules.fold_variants(s), t) for s, t in pairs], script)
    clause_count = sum(re.search(", |，", source) is not None for source in sources)
    min_clause_fraction = _MIN_CJK_CLAUSE_FRACTION if script == "CJK" else _MIN_CLAUSE_FRACTION
    return msgspec.structs.replace(
        rules,
        is_copied=is_copied,
        final_stop=_learn_final_stop(sample),
        has_many_clauses=clause_count >= min_clause_fraction * len(sources),
        common_words=_find_common_words({target for _, target in pairs}),
    )


def _is_translation(sources: Sequence[str], targets: Sequence[str]) -> bool:
    """A summary or an answer is short whatever its source's length. A formula has no words."""
    if sum(any(map(str.isalpha, source)) for source in sources) < len(sources) / 2:
        return False
    x, y = (
        np.array([len(t.encode(errors="replace")) for t in side]) for side in (sources, targets)
    )
    covariance = (x - x.mean()) @ (y - y.mean()) / len(x)
    return bool(y.sum() > x.sum() / 2 or covariance > 0.7 * x.std() * y.std() > 0)


def _learn_copied_keys(pairs: Sequence[tuple[str, str]], script: str) -> dict[str, bool]:
    counts: Counter[str] = Counter()
    copy_counts: Counter[str] = Counter()
    for source, target in dict(pairs).items():
        copies = {
            key: find_copy(slot.text, target) is not None
            for slot in find_slots(source, script)
            for key in get_slot_keys(slot, source)
        }
        counts.update(copies.keys())
        copy_counts.update(key for key in copies if copies[key])
    is_copied = {}
    for key in sorted(key for key in counts if counts[key] >= _MIN_KEY_COUNT):
        rate = copy_counts[key] / counts[key]
        if key.startswith("symbol"):  # the network learns a frequent one, and where it belongs
            is_copied[key] = False
        elif " before " not in key:
            # From a few examples, the network would learn to garble a number, not to reformat it.
            is_learnable = counts[key] >= min(_MIN_REWRITE_COUNT, counts[key.split()[0]] / 10)
            is_copied[key] = rate >= _MIN_COPY_RATE or not is_learnable
        elif rate < _MIN_CONTEXT_COPY_RATE:  # as for the 3 of 3月, which is March
            is_copied[key] = False
    return is_copied


def _learn_final_stop(pairs: Sequence[tuple[str, str]]) -> str:
    """Return the targets' stop if the corpus has many phrases without one, as interfaces do."""
    phrases = [(source, target) for source, target in pairs if not is_one_word(source)]
    unpunctuated_count = sum(not any(map(FINAL_PUNCTUATION.search, pair)) for pair in phrases)
    if phrases and unpunctuated_count < 0.1 * len(phrases):
        return ""
    stops = Counter(match[0] for _, target in pairs if (match := FINAL_STOP.search(target)))
    default = "。" if compute_cjk_ratio(target for _, target in pairs) > 0.5 else "."
    return max(stops, key=stops.__getitem__, default=default)


def _find_common_words(targets: set[str]) -> list[str]:
    sentences = list(filter(None, map(re.compile(r"\w+").findall, targets)))
    first_counts = Counter(words[0] for words in sentences)
    counts = Counter(word for words in sentences for word in words[1:])
    frequent = (word for word in first_counts if first_counts[word] >= _MIN_KEY_COUNT)
    return sorted(word for word in frequent if counts[word.lower()] > counts[word])


def _is_chinese(text: str) -> bool:
    return len(re.findall("[\u3041-\u30ff\uac00-\ud7a3]", text)) < 0.05 * len(text)


def _get_chinese_variants() -> dict[str, str]:
    """Map Traditional characters, including Hong Kong's and Taiwan's, to Simplified ones."""
    from opencc import OpenCC

    characters = list(map(chr, range(0x3400, 0xA000)))
    variants: dict[str, str] = {}
    for name in "t2s", "hk2s", "tw2s":
        converted = OpenCC(name).convert("\n".join(characters)).split("\n")
        standard = set(variants.values())
        pairs = zip(characters, converted, strict=True)
        variants = {a: b for a, b in pairs if a != b and a not in standard} | variants
    return {variant: variants.get(standard, standard) for variant, standard in variants.items()}

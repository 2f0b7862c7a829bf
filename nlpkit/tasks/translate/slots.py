"""Finding the parts of a source that may be copied, and replacing them with slot tokens."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from nlpkit.text.graphemes import CharacterTable

# Each group has its own tokens, since its slots have their own role in the grammar.
NUMBER, NAME, MARKUP = SLOT_GROUPS = range(3)
SLOTS_PER_GROUP = 4
SLOT_TOKENS = [chr(0xE000 + index) for index in range(len(SLOT_GROUPS) * SLOTS_PER_GROUP)]
SLOT_PATTERN = re.compile(f"[{SLOT_TOKENS[0]}-{SLOT_TOKENS[-1]}]")
UNSPACED = "\u3005-\u3007\u3041-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"  # Han and kana

_CJK_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "IDEOGRAPHIC", "BOPOMOFO")
# The patterns run on a text of character classes. Printable ASCII is its own class.
_NATIVE, _FOREIGN, _MARK, _EMOJI, _SYMBOL, _OTHER = "\x01\x02\x03\x04\x05\x06"
_URL_PART = rf"(?:[!#-&*-;=?-~{_NATIVE}{_FOREIGN}{_MARK}]|\(\w{{1,100}}\))"
_WORD_START = "(?<![A-Za-z0-9])"
# By kind, in order of precedence. Every repeat is bounded or consumed, so the time is linear.
_PATTERNS = {
    "emoji": rf"(?:[0-9#*]{_MARK}{{2}}|{_EMOJI}{_MARK}*)+",
    "tag": r"</?\w[\w:.-]{0,40}(?: [^<>=\n]{0,100}=[^<>\n]{0,2000}| ?/?)>|<!--[^<>\n]{0,500}-->"
    r"|\[(?:/[a-z]{1,8}|[bisu]|[a-z]{1,8}=[^\[\]\s]{1,500})\]|\*\*|&#?\w{2,8};|\\[nt]",
    "printf": r"(?<!\d)%[-+#0]?\d{0,3}(?:\.\d{1,2})?l{0,2}[sdifuxXeEgGcr@]",
    "placeholder": r"\{\{[^{}\n]{1,100}\}\}|[$%#]?\{[^{}\n]{0,100}\}|`[^`\n]{1,200}`"
    rf"|{_WORD_START}(?:%[A-Z_]{{2,40}}%|%(?:\(\w{{1,40}}\)|\d\$)[-+#0.\d]{{0,5}}l{{0,2}}[a-z@]|%\d+"
    r"|[$@#][A-Za-z_]\w*)",
    "email": r"\w[\w.%+-]{0,63}@\w[\w-]{0,62}(?:\.\w[\w-]*)+",
    "url": rf"{_WORD_START}(?:(?:[a-z]{{2,8}}://|www\.)\w|(?:\w[\w-]{{0,62}}\.){{1,4}}"
    rf"(?:com|org|net|edu|gov|io|cn)\b)(?:{_URL_PART}*(?<![.,;:!?*]))?",
    "foreign": rf"{_FOREIGN}[{_FOREIGN}{_MARK}\d]*(?:[ '-]{_FOREIGN}[{_FOREIGN}{_MARK}\d]*)*",
    "latin": rf"{_WORD_START}\d*[A-Za-z][\w{_MARK}]*(?:[ '&./+-][\w{_MARK}]+)*(?:\+\+|#)?",
    "code": rf"{_WORD_START}(?:[A-Z]{{1,8}}-\d|[A-Za-z]+\d|\d+[A-Za-z])\w*(?:[.-]\d\w*)*",
    "number": rf"(?:{_WORD_START}[+-])?\d+(?:[.,:/-]\d+| \d{{3,4}}(?!\d))*",
    "symbol": rf"[$%&*+=<>@#^_|~\\{_SYMBOL}]{_MARK}*",
}
_GROUP_BY_KIND = {"emoji": MARKUP, "tag": MARKUP, "symbol": MARKUP, "number": NUMBER}
_CONTEXT = re.compile(rf"\s?([{UNSPACED}]|[^\W\d]{{1,20}}|)")


class Slot(NamedTuple):
    start: int
    end: int
    text: str
    kind: str

    @property
    def group(self) -> int:
        return _GROUP_BY_KIND.get(self.kind, NAME)


def get_script(character: str) -> str:
    """Return the first word of a letter's Unicode name. Chinese, Japanese and Korean are CJK."""
    name = unicodedata.name(unicodedata.normalize("NFKC", character)[0], "CJK")
    return "CJK" if name.startswith(_CJK_SCRIPTS) else name.partition(" ")[0]


def find_slots(text: str, script: str) -> Iterator[Slot]:
    """Yield everything that could be copied from `text`, whose language is written in `script`."""
    table, pattern = _compile_patterns(script)
    for match in pattern.finditer(text.translate(table)):
        yield Slot(*match.span(), text[slice(*match.span())], match.lastgroup or "")


def get_slot_keys(slot: Slot, text: str) -> list[str]:
    """Return the keys under which training counts copies of `slot`, the most specific first."""
    if slot.kind == "symbol":
        return [f"symbol {slot.text}"]
    if slot.kind == "foreign":
        return [f"script {get_script(slot.text[0])}"]
    if slot.kind not in ("number", "code"):
        return [slot.kind]
    shape = re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", slot.text))
    if shape == "0":
        shape = "round" if slot.text.endswith("000") else f"{min(len(slot.text), 7)} digits"
    context = _CONTEXT.match(text, slot.end)
    next_word = [f"{slot.kind} before {context[1].lower()}"] if context and context[1] else []
    return [*next_word, f"{slot.kind} {shape}", slot.kind]


def find_copy(value: str, target: str) -> re.Match[str] | None:
    """Find `value` in `target`, other than as a part of a longer word or number."""
    before = r"(?<![A-Za-z\d])" * value[0].isalnum() + r"(?<!\d[.,:/-])" * value[0].isdigit()
    after = r"(?![A-Za-z\d])" * value[-1].isalnum() + r"(?![.,:/-]\d)" * value[-1].isdigit()
    normalized = unicodedata.normalize("NFKC", value)  # as for full-width digits
    if value not in target and normalized not in target:  # compiling a pattern is slow
        return None
    return re.search(f"{before}(?:{re.escape(value)}|{re.escape(normalized)}){after}", target)


def assign_tokens(groups: Iterable[int]) -> list[str | None]:
    """Number the slots of each group in order. Those beyond SLOTS_PER_GROUP get None."""
    tokens = [iter(get_group_tokens(group)) for group in SLOT_GROUPS]
    return [next(tokens[group], None) for group in groups]


def get_group_tokens(group: int) -> list[str]:
    return SLOT_TOKENS[group * SLOTS_PER_GROUP : (group + 1) * SLOTS_PER_GROUP]


def fill_slots(translation: str, slots: Sequence[Slot]) -> str:
    """Replace the tokens of `slots`, each of which is in `translation` once, with their text.

    Tags and printf fields keep their source order, so tags stay nested and arguments still match.
    """
    slot_by_token = dict(zip(assign_tokens(slot.group for slot in slots), slots, strict=True))
    ordered = {kind: iter([s for s in slots if s.kind == kind]) for kind in ("tag", "printf")}
    parts, end = [], 0
    for match in SLOT_PATTERN.finditer(translation) if slots else ():
        slot = slot_by_token[match[0]]
        text = next(ordered[slot.kind]).text if slot.kind in ordered else slot.text
        parts += [translation[end : match.start()], text]
        end = match.end()
    result = ""
    for part in filter(None, [*parts, translation[end:]]):
        edges = result[-1:] + part[0]  # a number or a name must not merge with its neighbor
        result += " " * bool(re.fullmatch(rf"[^\W{UNSPACED}]{{2}}", edges)) + part
    return result


@cache
def _compile_patterns(script: str) -> tuple[CharacterTable, re.Pattern[str]]:
    unused_kind = "latin" if script == "LATIN" else "code"
    pattern = "|".join(f"(?P<{k}>{v})" for k, v in _PATTERNS.items() if k != unused_kind)
    return CharacterTable(partial(_classify_character, script)), re.compile(pattern, re.ASCII)


def _classify_character(script: str, character: str) -> str:
    category = unicodedata.category(character)
    if " " <= character <= "~" or character == "\n":
        return character
    if category[0] == "M" or character == "\u200d" or "\U000e0020" <= character <= "\U000e007f":
        return _MARK
    if category == "Nd":
        return "0"
    if category[0] == "L" and category != "Lm":
        letter_script = get_script(character)
        if letter_script == "LATIN" or letter_script.endswith("INE"):  # ª and º
            return "q"
        # Chinese has no space after a URL, so its characters end one.
        return _FOREIGN if letter_script != script else _OTHER if script == "CJK" else _NATIVE
    is_pictograph = "\u2600" <= character <= "\u27bf" or "\U0001f000" <= character <= "\U0001faff"
    if is_pictograph or (category == "So" and character >= "\u2190"):
        return _EMOJI
    return _SYMBOL if category in ("Sc", "Sm", "So", "Co") else _OTHER

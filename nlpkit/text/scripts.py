"""Detection of a text's writing system."""

import re
import unicodedata
from typing import Literal

Script = Literal["Latin", "Han", "other"]

_SAMPLE_LENGTH = 1000
_MIN_KNOWN_FRACTION = 1 / 3  # of the words, since names and terms are often in another script
_MAX_KANA_FRACTION = 0.2  # more kana than this among the Han characters is Japanese
_LATIN_LETTERS = "A-Za-z\xc0-\xd6\xd8-\xf6\xf8-\u02af\u1e00-\u1eff"
_ASCII_LETTER = re.compile("[A-Za-z]")
_ADDRESS = re.compile(r"(?:https?://|www\.|@)[!-~]+")
# These patterns are slow to compile, and ASCII text does not need them.
_HAN, _KANA = "\u3400-\u9fff\U00020000-\U000323af", "\u3041-\u3096\u30a1-\u30fa"
_WORD_PATTERNS = (
    f"[{_LATIN_LETTERS}][{_LATIN_LETTERS}!-~]*",
    f"[{_HAN}]",
    f"[{_KANA}]",
    rf"[^\W\d_{_LATIN_LETTERS}{_HAN}{_KANA}]{{2,}}",  # one letter is usually a symbol
)


def detect_script(text: str) -> Script | None:
    """Return the script of most words at the start of `text`, or None if it has no words.

    Each Han character counts as a word. URLs and handles do not count.
    """
    text = text.lstrip()[:_SAMPLE_LENGTH]
    if text.isascii():
        has_address = "@" in text or "://" in text or "www." in text
        return (
            "Latin"
            if _ASCII_LETTER.search(_ADDRESS.sub("", text) if has_address else text)
            else None
        )
    text = _ADDRESS.sub(" ", unicodedata.normalize("NFKC", text))
    latin_count, han_count, kana_count, other_count = (
        len(re.findall(pattern, text)) for pattern in _WORD_PATTERNS
    )
    if kana_count > max(_MAX_KANA_FRACTION * (han_count + kana_count), 1):
        han_count, other_count = 0, other_count + han_count + kana_count
    known_count = latin_count + han_count
    if known_count < _MIN_KNOWN_FRACTION * (known_count + other_count):
        return "other"
    return "Han" if han_count > latin_count else "Latin" if latin_count else None

"""Treebank-style word and grapheme tokenization, with offsets into the original text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import pairwise

from nlpkit.text.graphemes import CJK, STRAIGHT_QUOTES, CharacterTable, build_skeleton, is_invisible

# Abbreviations that precede a name.
NAME_PREFIXES = (
    "Mrs?|Ms|Mx|Messrs|Drs?|Prof|Pres|Gen|Sens?|Reps?|Gov|Lt|Col|Maj|Adm|Cmdr|Cpl|Pvt|Sgt|Capt"
    "|Det|Insp|Supt|Rev|Fr|Msgr|Mts?|Ft|Pt|Ste"
)
_ABBREVIATIONS = (
    f"(?i:{NAME_PREFIXES}|St)|Jr|Sr|Inc|Corp|Co|Ltd|Bros|Dept|Univ|Ave|Blvd"
    "|Jan|Feb|Aug|Sept?|Oct|Nov|Dec|vs|etc|ext|approx"
)
# The words that each clitic follows in contractions that are unambiguous without an apostrophe.
_HOSTS_BY_CLITIC = {
    "n't": "do|does|did|ca|wo|ai|is|are|was|were|has|have|had|would|could|should|must|need|might",
    "'s": "that|what|there",
    "'re": "you|they",
    "'ve": "you|they|would|could|should",
    "'ll": "you|they",
}
_BARE_CLITICS = {clitic.replace("'", ""): clitic for clitic in _HOSTS_BY_CLITIC}
_BARE_HOSTS = "|".join(
    rf"(?:{_HOSTS_BY_CLITIC[c]})(?={bare}\b)" for bare, c in _BARE_CLITICS.items()
)
_CLITIC = "(?i:s|m|d|re|ve|ll)"
_IRREGULAR_CLITICS = frozenset(
    variant
    for clitic in [*_BARE_CLITICS, "`s", "`m", "`d", "`re", "`ve", "`ll"]
    for variant in (clitic, clitic.upper())
)
_PREFIXES = "e|re|co|non|pre|post|anti|mid|ex|semi|pro|counter|multi|sub|over|inter|un|neo|mis|vice"
_URL_CHARACTER = r"[!#-;=?-~]"  # printable, except quotes and angle brackets
# Thai, Lao, Tibetan, Myanmar and Khmer
_UNSPACED_ABUGIDAS = re.compile("[\u0e00-\u109f\u1780-\u17ff]")
EMOJI_RANGES = "\u2600-\u27bf\U0001f000-\U0001faff"
_URL_END = r"[\w/=#]"

# Runs on skeletons. Every repeat is either bounded or consumed, so the time is linear.
_WORD = re.compile(
    rf"""
    \ ?+(?=[^ ])(
      [A-Za-z]++(?=[ ,)?!]|\.?\Z)(?<!(?i:nt|ot|na|ta|ts|es|re|ve|ll))  # fast path: no contraction
    | [,()"{CJK}] | [.!?]+
    | \b(?i: can(?=not\b) | gon(?=na\b) | wan(?=na\b) | got(?=ta\b) | {_BARE_HOSTS} )
    | [A-Za-z]++(?![^ ,)])
    | (?i:https?://|ftp://|mailto:|www\.)(?=\w){_URL_CHARACTER}*{_URL_END}
    | \w[\w.+-]{{0,63}}@\w[\w-]{{0,62}}(?:\.\w[\w-]*)*      # e-mail
    | (?:\w[\w-]{{0,62}}\.){{1,4}}(?:com|org|net|edu|gov|docx?|xlsx?|pdf|html?|jpg|txt)\b
      (?:/{_URL_CHARACTER}*{_URL_END})?                     # bare hosts and file names
    | (?<!\w)(?:@\w+|\#[A-Za-z]\w*)
    | \w+?(?=[nN]['`][tT]\b) | [nN]['`][tT]\b
    | (?:'|(?<=\w)`){_CLITIC}\b
    | (?:{_ABBREVIATIONS})\.(?!\.|\ *$)                     # a last period ends the sentence
    | (?:[A-Za-z]\.){{1,8}}[A-Za-z]\b(?:\.(?!\.))?
    | No\.(?=\ *\d) | [A-Z]{{1,2}}&[A-Z]\b | \d*0'?s\b
    | [A-HJ-Z]\.(?=\ +[A-Z])                                # initials
    | \d{{3}}[-/]\d{{3}}-\d{{4}}\b | \d{{1,3}}-\d{{4}}\b | \d{{4}}-\d\d-\d\d\b
    | \d\d?/\d\d?/\d{{2,4}}\b
    | \d+(?:[.,:]\d+)+
    | \d+(?=(?i:[ap]m|k|mm?|km|kg|lbs?|min|hrs?)\b)
    | (?i:(?:{_PREFIXES})-(?=[a-z]))?[A-Za-z\d]\w*(?:['`](?!(?:{_CLITIC}|[tT])\b)[A-Za-z]+)?
    | [:;=]-?[()DP](?!\w)
    | -+ | \*+ | _+ | =+ | \++ | ~+ | <+ | >+ | \$+ | \#+ | '' | ``
    | [^ ]
    )""",
    re.VERBOSE | re.ASCII,
)


def find_word_spans(text: str) -> list[tuple[int, int]]:
    """Return the (start, end) offsets of each word. Each Han or kana character is one word."""
    skeleton = build_skeleton(text)
    return skeleton.map_spans(match.span(1) for match in _WORD.finditer(skeleton.text))


def tokenize_words(text: str) -> list[str]:
    """Return the substrings at `find_word_spans`, unnormalized."""
    if text.isascii() and text.isprintable():  # such a text is its own skeleton
        return _WORD.findall(text)
    return [text[start:end] for start, end in find_word_spans(text)]


def restore_apostrophes(tokens: Sequence[str]) -> Sequence[str]:
    """Return `tokens` with standard clitics: ["do", "nt"] gives ["do", "n't"], and "`s", "'s"."""
    if _IRREGULAR_CLITICS.isdisjoint(tokens):
        return tokens
    return [
        _restore_apostrophe(host, token) if token in _IRREGULAR_CLITICS else token
        for host, token in pairwise(["", *tokens])
    ]


def _restore_apostrophe(host: str, token: str) -> str:
    clitic = _BARE_CLITICS.get(token.lower())
    if clitic and host.lower() in _HOSTS_BY_CLITIC[clitic].split("|"):
        return clitic.upper() if token.isupper() else clitic
    return token.replace("`", "'")


def find_grapheme_spans(text: str) -> list[tuple[int, int]]:
    """Return the (start, end) offsets of each grapheme cluster other than whitespace."""
    skeleton = build_skeleton(text)
    return skeleton.map_spans((i, i + 1) for i, code in enumerate(skeleton.text) if code != " ")


def split_graphemes(text: str) -> list[str]:
    """Return the substrings at `find_grapheme_spans`, unnormalized."""
    return [text[start:end] for start, end in find_grapheme_spans(text)]


def detokenize_cjk(tokens: list[str]) -> str:
    """Join Chinese tokens, with a space only between two ASCII letters or digits."""
    edges = ((a[-1:] + b[:1], b) for a, b in pairwise(["", *tokens]))
    return "".join(" " * (len(e) == 2 and e.isascii() and e.isalnum()) + b for e, b in edges)


def _normalize_character(character: str) -> str:
    if character.isspace():
        return " "
    if is_invisible(character):
        return ""
    if "\ud800" <= character <= "\udfff":
        return "\ufffd"
    # NFKC would turn an acute accent into a space and a combining mark.
    normalized = STRAIGHT_QUOTES.get(character) or unicodedata.normalize("NFKC", character)
    return "".join(STRAIGHT_QUOTES.get(c, c) for c in normalized)


_NORMALIZATION_TABLE = CharacterTable(_normalize_character)
_BACKTICK_IN_WORD = re.compile("`(?<=[A-Za-z]`)(?=[A-Za-z])")
# Skin tones and gender signs after an emoji.
_EMOJI_MODIFIERS = re.compile("(?<=[\u2600-\u27bf\U0001f000-\U0001faff])[\U0001f3fb-\U0001f3ff♀♂]+")


def normalize_text(text: str) -> str:
    """Apply NFKC, use ASCII spaces and quotes, and remove invisible characters and skin tones."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFKC", text.translate(_NORMALIZATION_TABLE))
        text = _EMOJI_MODIFIERS.sub("", text)
    return _BACKTICK_IN_WORD.sub("'", text) if "`" in text else text


def requires_character_tokens(texts: Sequence[str]) -> bool:
    """Return whether over 20% of `texts` is in scripts that do not separate words with spaces."""
    text = "".join(texts)
    return compute_cjk_ratio(texts) > 0.2 or len(_UNSPACED_ABUGIDAS.findall(text)) > 0.2 * len(text)


def compute_cjk_ratio(texts: Iterable[str]) -> float:
    """Return the fraction of the words in `texts` that are Han or kana characters."""
    cjk_count = word_count = 0
    for text in texts:
        words = _WORD.findall(build_skeleton(text).text)
        cjk_count += words.count(CJK)
        word_count += len(words)
    return cjk_count / max(word_count, 1)

"""Phone numbers and identification numbers.

Validation selects the label, but a long number that fails it is still reported: a mistyped card
number or a foreign phone number is as sensitive as a valid one.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

import phonenumbers
from stdnum import iban, luhn

from nlpkit.text.tag_schemes import Span

_PHONE, _ID = "PHONE", "ID_NUMBER"
_REGIONS = ("US", "CN", "GB", "AU", "HK")  # tried for a number without a country code
_MIN_DIGIT_COUNT, _MAX_PHONE_DIGIT_COUNT = 7, 15
_CUE_DISTANCE = 24  # in characters

# Groups of digits. A line break or a tab may be inside one number, or between two.
_CANDIDATE = re.compile(
    r"(?<!\d)(?:\(?\+ ?|\((?=\d{1,5}\)))?\d++(?:(?:\)?[ \n\t]{0,2}(?:[-/] ?\n?)?\(?|\.)\d++)*+"
)
_SEPARATORS = re.compile(r"[^\n\t]+"), re.compile(r"(?:\(\d{1,5}\) )?[^ /]+")
_EXTENSION = re.compile(r"(?i: ?,? ?(?:x|ext\.?|extension|转|分机) ?\d{1,6})")
_DIGIT, _NON_DIGIT = re.compile(r"\d"), re.compile(r"\D")
_QUANTITY = re.compile(
    r"\d+\.\d+(?:[ (/-]+[\d.]+)*|[1-9]\d{0,2}(?:\.\d{3})+|[1-9]\d{0,2}(?: \d00| 000)+"
    r"|[1-9]\d{0,3}0 ?- ?[1-9]\d{0,3}00|(?:(?:1\d|20)\d\d\W{0,3})+"
)
_SOCIAL_SECURITY_NUMBER = re.compile(r"\d{3}[- ]\d\d[- ]\d{4}")
_LOCAL_PHONE = re.compile(
    r"[+(0].*|\d{3,4}[- ]\d{4}|(?:1\W)?\d{3}\W+\d{3}\W+\d{4}"
    r"|\d{2,3}(?:[ .-]\d\d){2,4}|\d{2,3} \d{5,6}"
)
_PHONE_CUE = re.compile(
    r"(?:\b(?:(?:tele)?phone|tel|mobile|cell|fax|call|dial|whatsapp)\b"
    r"|电话|電話|手机|手機|传真|致电|拨打|热线|座机|客服)[^\d.。,，]*\.?\W*\Z",
    re.IGNORECASE | re.ASCII,
)
_ID_CUE = (
    r"\b(?i:id|ssn|passport|licen[cs]e|account|acct|card|order|invoice|ticket|policy|case|claim"
    r"|member|patient|employee|customer|tracking|serial|reference|ref|booking|mrn|pin|ending\ in)"
    r"(?i:\.?\ (?:id|number|no\.?|code))?(?:\ is)?|\b(?i:no\.|number)(?=\W{0,3}[\w-]{5})"
    r"|(?:身份证|护照|驾照|订单|账户|帐户|QQ)(?:号码?)?|[单账帐卡工学编证尾]号|代码|证件号码?"
)
_CUED_ID = re.compile(
    rf"(?:{_ID_CUE})[是为]?[\s:\#]{{0,4}}"
    r"((?=(?:[A-Za-z-]{0,12}\d){4})[A-Za-z\d]{1,40}+(?:-[A-Za-z\d]{1,40}+|\ \d{4}\b){0,8}+)"
    r"(?![.,/]\d)",
    re.VERBOSE | re.ASCII,
)
_ID_FORMAT = re.compile(
    r"""
    \b\d{6}\ ?\d{8}\ ?\d{3}[\dXx]\b                         # Chinese resident ID
    | \b[A-Z]{1,2}\d{6}\([\dA]\)                            # Hong Kong ID
    | \b[A-Z]{2}(?:\ \d\d){3}\ [A-D]\b                      # UK National Insurance number
    | [京津沪渝冀豫云辽黑湘皖鲁新苏浙赣鄂桂甘晋蒙陕吉闽贵粤青藏川宁琼]
      [A-Z][·\ ]?(?=[A-Z]{0,3}\d)[A-Z\d]{5,6}\b             # Chinese license plate
    """,
    re.VERBOSE | re.ASCII,
)
_IBAN = re.compile(r"\b[A-Z]{2}\d\d(?: [A-Z\d]{4}){2,7}(?: [A-Z\d]{1,3})?\b", re.ASCII)
_CODE = re.compile(r"(?<![A-Za-z\d])[A-Za-z\d]++(?:-[A-Za-z\d]++)*+")
_MEASUREMENT = re.compile(r"[\d-]+-?[a-z][a-z-]+|[\d-]+[a-z]|\d+x\d+")
_SPELLED_PHONE = re.compile(
    r"\b(?:1[-. ])?8(?:00|33|44|55|66|77|88)[-.](?=[\d-]{0,8}[A-Z])(?:[A-Z\d]-?){6,9}[A-Z\d]\b"
    r"|[零〇幺一二三四五六七八九]{7,}",
    re.ASCII,
)


def find_number_spans(text: str, other_spans: list[Span]) -> list[Span]:
    """Return the PHONE and ID_NUMBER spans. Digits in `other_spans` extend no unprefixed number."""
    spans = [(*match.span(), _PHONE) for match in _SPELLED_PHONE.finditer(text)]
    if not _DIGIT.search(text):
        return spans
    characters = list(text)
    for start, end, _ in other_spans:
        characters[start:end] = "\0" * (end - start)
    masked = "".join(characters)
    spans += [(*match.span(), _ID) for match in _ID_FORMAT.finditer(text)]
    spans += [(*m.span(1), _ID) for m in _CUED_ID.finditer(text) if not _is_grouped_phone(m[1])]
    spans += _find_ibans(text)
    for match in _CANDIDATE.finditer(masked):
        spans += _classify_candidate(text, *match.span())
    if other_spans:  # a part of a phone number may look like a date or an amount
        for match in _CANDIDATE.finditer(text):
            if "\0" in masked[match.start() : match.end()] and _is_prefixed_phone(match[0]):
                spans.append((*match.span(), _PHONE))
    return spans + [(*match.span(), _ID) for match in _CODE.finditer(masked) if _is_code(match[0])]


def _is_code(token: str) -> bool:
    """Return whether `token` mixes letters with five or more digits, as a passport number does."""
    if len(token) < 6 or token.replace("-", "").isdigit() or _MEASUREMENT.fullmatch(token[:60]):
        return False
    return sum(map(str.isdigit, token)) >= 5


def _find_ibans(text: str) -> Iterator[Span]:
    """Yield IBANs in groups of four. The checksum tells a last group from the next word."""
    for match in _IBAN.finditer(text):
        shorter = match[0].rpartition(" ")[0]
        valid = (
            value for value in (match[0], shorter) if iban.is_valid(value, check_country=False)
        )
        value = next(valid, match[0])
        yield match.start(), match.start() + len(value), _ID


def _classify_candidate(text: str, start: int, end: int) -> Iterator[Span]:
    value = text[start:end]
    digits = _NON_DIGIT.sub("", value)
    if len(digits) < _MIN_DIGIT_COUNT - 2:
        return
    has_cue = _PHONE_CUE.search(text, max(start - _CUE_DISTANCE, 0), start) is not None
    if not has_cue and (len(digits) < _MIN_DIGIT_COUNT or _QUANTITY.fullmatch(value[:200])):
        return
    if _SOCIAL_SECURITY_NUMBER.fullmatch(value):
        label = _ID
    elif len(digits) <= _MAX_PHONE_DIGIT_COUNT and _is_valid_phone(value):
        label = _PHONE
    elif 13 <= len(digits) <= 19 and value[0] != "+" and luhn.is_valid(digits):
        label = _ID
    elif parts := _split_candidate(text, start, end):
        for part in parts:
            yield from _classify_candidate(text, *part)
        return
    elif len(digits) <= _MAX_PHONE_DIGIT_COUNT and (has_cue or _has_phone_form(value)):
        label = _PHONE
    elif len(digits) >= 9 or " " not in value:
        label = _ID
    else:
        return
    extension = _EXTENSION.match(text, end) if label == _PHONE else None
    yield start, extension.end() if extension else end, label


def _split_candidate(text: str, start: int, end: int) -> list[tuple[int, int]]:
    """Return the parts of a candidate that spans lines, or that lists several long numbers."""
    lines, words = ([m.span() for m in part.finditer(text, start, end)] for part in _SEPARATORS)
    if len(lines) > 1:
        return lines
    is_list = all(sum(map(str.isdigit, text[a:b])) >= _MIN_DIGIT_COUNT for a, b in words)
    has_phone = 15 < end - start < 60 and any(_is_grouped_phone(text[a:b]) for a, b in words)
    return words if len(words) > 1 and (is_list or has_phone) else []


def _has_phone_form(value: str) -> bool:
    return not value.isdigit() and _LOCAL_PHONE.fullmatch(value) is not None


def _is_grouped_phone(value: str) -> bool:
    return "-" in value and _has_phone_form(value[:30]) and _is_valid_phone(value)


def _is_prefixed_phone(value: str) -> bool:
    return value[0] in "+(" and len(value) < 30 and _is_valid_phone(value)


@lru_cache(maxsize=1 << 12)
def _is_valid_phone(value: str) -> bool:
    if value.isdigit() and len(value) < 10:  # as likely to be an ID
        return False
    for region in _REGIONS[:1] if "+" in value else _REGIONS:
        with suppress(phonenumbers.NumberParseException):
            if phonenumbers.is_valid_number(phonenumbers.parse(" ".join(value.split()), region)):
                return True
    return False

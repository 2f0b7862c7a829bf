"""Entities that have a recognizable form, in English and Chinese text.

The patterns read the text of `matching.fold_text`. Each repeat in them is either bounded, or
possessive and anchored at the start of its run, so matching takes linear time.
"""

from nlpkit.text.patterns import addresses, dates, money, numbers
from nlpkit.text.tag_schemes import Span

_PATTERNS = (
    ("EMAIL", addresses.EMAIL),
    ("URL", addresses.URL),
    ("DATE", dates.DATE),
    ("MONEY", money.MONEY),
)


def find_pattern_spans(folded: str) -> list[Span]:
    """Return the EMAIL, URL, DATE, MONEY, PHONE and ID_NUMBER spans, which may overlap."""
    spans = [
        (*match.span(match.lastindex or 0), label)
        for label, pattern in _PATTERNS
        for match in pattern.finditer(folded)
    ]
    return spans + numbers.find_number_spans(folded, spans)

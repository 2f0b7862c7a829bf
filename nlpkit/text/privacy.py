"""Patterns for identifiers, which are excluded from every vocabulary that a model file stores."""

import re

# Every repeat is bounded or consumed, so matching takes linear time.
_IDENTIFIER = re.compile(
    r"[a-z0-9._%+-]{1,64} ?@ ?[a-z0-9-]{1,63}(?:\.[a-z0-9-]+)+"  # e-mail address
    r"|(?:[a-z]{2,8}://|www\.)[!-~]+"  # URL
    r"|\d(?:[ ./-]?\d){5,}",  # six or more digits
    re.IGNORECASE,
)


def is_identifier(token: str) -> bool:
    """Return whether `token` contains an e-mail address, a URL or a number of 6 or more digits."""
    return not token.isalpha() and _IDENTIFIER.search(token) is not None


def remove_identifiers(text: str) -> str:
    """Replace each e-mail address, URL and number of 6 or more digits in `text` with a space."""
    return _IDENTIFIER.sub(" ", text)

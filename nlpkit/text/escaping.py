"""Escaping of control characters in users' text, which a terminal would execute."""

import re

_NON_C0_CONTROLS = "\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069"
_CONTROLS = re.compile(f"[\x00-\x1f{_NON_C0_CONTROLS}\ud800-\udfff]")
_CONTROLS_EXCEPT_LAYOUT = re.compile(f"(?![\t\n]|\r\n){_CONTROLS.pattern}")
_CONTROLS_IN_JSON = re.compile(f"[{_NON_C0_CONTROLS}]")


def escape_control_characters(value: object, layout: bool = False) -> str:
    """Escape control characters, as in \\x1b. With `layout`, keep tabs and line breaks."""
    if (text := str(value)).isprintable():
        return text
    controls = _CONTROLS_EXCEPT_LAYOUT if layout else _CONTROLS
    return controls.sub(lambda match: ascii(match[0])[1:-1], text)


def get_display_width(text: str) -> int:
    """Return the number of terminal columns that printable `text` occupies."""
    from wcwidth import wcswidth

    return wcswidth(text)


def escape_json_controls(text: str) -> str:
    """Escape the terminal controls and line separators that JSON allows inside strings."""
    if text.isascii() and "\x7f" not in text:
        return text
    return _CONTROLS_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text)

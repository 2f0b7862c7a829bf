"""Font selection per token. matplotlib's default font has no CJK glyphs."""

import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from nlpkit.errors import NlpkitError
from nlpkit.files import AnyPath
from nlpkit.text.escaping import escape_control_characters

_STYLES = ("bold", "black", "italic", "oblique", "light", "thin", "serif", "mono")


class MissingFont(UserWarning):
    """No installed font has some of the characters to draw."""


def select_fonts(tokens: Sequence[str], font: AnyPath | None = None) -> list[tuple[str, Path]]:
    """Return the display text and the font file of each token. `font` has priority."""
    texts = list(map(escape_control_characters, tokens))
    default = Path(font_manager.findfont("DejaVu Sans"))
    if font is not None and _load_font(Path(font)) is None:
        raise NlpkitError(f"cannot read {font} as a font. Give a .ttf, .ttc or .otf file.")
    best: dict[str, tuple[set[str], Path]] = {}  # by text: missing characters, and the font
    for path in _iter_font_paths([default] if font is None else [Path(font), default]):
        if (face := _load_font(path)) is None:
            continue
        for text in texts:
            missing = {c for c in text if not face.get_char_index(ord(c))}
            if text not in best or len(missing) < len(best[text][0]):
                best[text] = missing, path
        if not any(missing for missing, _ in best.values()):
            return [(text, best[text][1]) for text in texts]
    characters = sorted(set().union(*(missing for missing, _ in best.values())))
    warnings.warn(_format_warning(characters), MissingFont, stacklevel=2)
    return [(_escape_missing(text, best[text][0]), best[text][1]) for text in texts]


def _iter_font_paths(preferred: list[Path]) -> Iterator[Path]:
    yield from preferred
    # Not matplotlib's cached list, which misses a font installed after its first run.
    installed = map(Path, font_manager.findSystemFonts())
    paths = (p for p in installed if "lastresort" not in p.name.lower())  # only placeholder glyphs
    yield from sorted(paths, key=lambda path: (sum(s in path.name.lower() for s in _STYLES), path))


def _load_font(path: Path) -> FT2Font | None:
    try:
        face = FT2Font(str(path))
    except OSError, RuntimeError:
        return None
    return face if face.scalable else None


def _escape_missing(text: str, missing: set[str]) -> str:
    return "".join(f"<{ord(c):04X}>" if c in missing else c for c in text)


def _format_warning(missing: list[str]) -> str:
    if any(unicodedata.name(c, "").startswith(("CJK", "HIRA", "KATA", "HANGUL")) for c in missing):
        font = "Noto Sans CJK (Debian and Ubuntu: apt install fonts-noto-cjk)"
    else:
        font = "a Noto font for them (Debian and Ubuntu: apt install fonts-noto-core)"
    examples = " ".join(missing[:5]) + " ..." * (len(missing) > 5)
    return (
        f"No installed font has {examples}, so code points are drawn instead. "
        f"Install {font}, or name a font file with --font."
    )

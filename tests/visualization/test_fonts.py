import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen

from nlpkit.visualization.fonts import MissingFont, select_fonts


@pytest.fixture
def system_fonts(monkeypatch):
    """Replace the system's font paths with a list that is initially empty."""
    paths = []
    monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", lambda: paths)
    return paths


@pytest.fixture
def chinese_font(tmp_path):
    builder, glyphs = FontBuilder(1000), [".notdef", "book"]
    builder.setupGlyphOrder(glyphs)
    builder.setupCharacterMap({ord("书"): "book"})
    builder.setupGlyf(dict.fromkeys(glyphs, TTGlyphPen(None).glyph()))
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Book", "styleName": "Regular"})
    builder.setupPost()
    builder.save(tmp_path / "book.ttf")
    return tmp_path / "book.ttf"


def test_system_font_is_selected_by_glyph_coverage(system_fonts, chinese_font, tmp_path):
    (tmp_path / "a-damaged.ttf").write_text("no font")
    system_fonts += [tmp_path / "a-damaged.ttf", chinese_font]
    latin, chinese = select_fonts(["book", "书"])
    assert (latin[0], latin[1].name) == ("book", "DejaVuSans.ttf")
    assert chinese == ("书", chinese_font)


def test_font_argument_need_not_be_installed(system_fonts, chinese_font):
    assert select_fonts(["书"], chinese_font) == [("书", chinese_font)]


@pytest.mark.parametrize(
    ("token", "expected", "package"),
    [("a书", "a<4E66>", "fonts-noto-cjk"), ("क", "<0915>", "fonts-noto-core")],
)
def test_missing_font_warning_names_the_package(system_fonts, token, expected, package):
    with pytest.warns(MissingFont, match=package):
        assert select_fonts([token])[0][0] == expected

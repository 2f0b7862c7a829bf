"""Rendering labeled text as HTML."""

from zlib import crc32

from nlpkit.text.escaping import escape_control_characters

LabeledSegments = list[tuple[str, str | None]]  # consecutive substrings, with a label or None


def format_segments_as_html(segments: LabeledSegments) -> str:
    from html import escape

    parts = []
    for text, label in segments:
        content = escape(escape_control_characters(text, layout=True))
        if label is not None:
            content = (
                f'<mark style="background:hsl({crc32(label.encode()) % 360} 80% 85%);color:#111;'
                f'padding:.15em .3em;border-radius:.3em">{content} '
                f"<small><b>{escape(escape_control_characters(label))}</b></small></mark>"
            )
        parts.append(content)
    return "".join(parts)

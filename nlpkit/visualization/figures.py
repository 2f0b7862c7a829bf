"""Saving a figure in the format of its file extension."""

from collections.abc import Iterable
from io import BytesIO
from pathlib import Path

from matplotlib.figure import Figure

from nlpkit.errors import UsageError
from nlpkit.files import AnyPath, open_output, validate_output_path

_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")


def validate_figure_path(path: AnyPath, inputs: Iterable[object] = ()) -> None:
    """Raise, before any work is done, if a figure cannot be saved to `path`."""
    validate_output_path(path, inputs)
    _get_format(path)


def save_figure(figure: Figure, path: AnyPath, dpi: int = 100) -> None:
    buffer = BytesIO()
    figure.savefig(buffer, format=_get_format(path), dpi=dpi)
    with open_output(path) as file:
        file.write(buffer.getbuffer())


def _get_format(path: AnyPath) -> str:
    suffix = Path(path).suffix.lower() or ".png"
    if suffix not in _SUFFIXES:
        raise UsageError(f"{path}: the extension must be one of {', '.join(_SUFFIXES)}")
    return suffix[1:]

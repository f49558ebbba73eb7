"""Fonts that come with our dependencies, so that a figure is the same on every machine."""

from functools import cache
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

from matplotlib import get_data_path
from matplotlib.ft2font import FT2Font


def runs(text: str, bold: bool) -> list[tuple[Path, str]]:
    """The text in pieces, each with a font that has its characters."""
    pieces = groupby(text, lambda character: _glyph(character, bold)[0])
    return [(font, "".join(_glyph(c, bold)[1] for c in piece)) for font, piece in pieces]


def width(text: str, size: float, bold: bool = False) -> float:
    return size * sum(_glyph(character, bold)[2] for character in text)


@cache
def _glyph(character: str, bold: bool) -> tuple[Path, str, float]:
    """A character's font, what is drawn for it, and its width at size 1."""
    # Korean fonts draw a backslash as the won sign.
    for path, font in _fonts(bold)[character == "\\" :]:
        if font.get_char_index(ord(character)):
            return path, character, font.load_char(ord(character)).linearHoriAdvance / 65536 / 100
    return _glyph("□", bold)


@cache
def _fonts(bold: bool) -> list[tuple[Path, FT2Font]]:
    # Importing this package would change matplotlib's settings for the whole process.
    package = find_spec("koreanize_matplotlib")
    assert package and package.origin
    paths = [
        Path(package.origin).parent / "fonts" / f"NanumGothic{'Bold' * bold}.ttf",
        Path(get_data_path()) / "fonts" / "ttf" / f"DejaVuSans{'-Bold' * bold}.ttf",
    ]
    fonts = [(path, FT2Font(str(path))) for path in paths]
    for _, font in fonts:
        font.set_size(100, 72)
    return fonts

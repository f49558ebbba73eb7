"""Okabe and Ito's colours, which the colour-blind tell apart. Shape always says the same."""

from promptablate.core.results import Verdict

BLUE = "#0072b2"
# Shape, colour, and whether the mark is hollow.
Look = tuple[str, str, bool]
VERDICTS: dict[Verdict, Look] = {
    "better": ("up", BLUE, False),
    "worse": ("down", "#c45200", False),
    "equivalent": ("square", "#007f5c", False),
    "unclear": ("circle", "#596273", True),
}
_COLOURS = (BLUE, "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#1c2330")
_SHAPES = ("circle", "up", "square", "diamond", "down", "star")


def series(number: int) -> Look:
    return _SHAPES[number % len(_SHAPES)], _COLOURS[number % len(_COLOURS)], number // 6 % 2 == 1


def tint(colour: str, strength: float) -> str:
    """The colour thinned with white."""
    channels = (round(255 - strength * (255 - channel)) for channel in bytes.fromhex(colour[1:]))
    return f"#{bytes(channels).hex()}"

"""A narrow sheet that grows downward, drawn by matplotlib's renderers.

Figures place everything themselves, in pixels from the top left. So long names wrap, 200 rows
are as legible as two, and neither pyplot's state nor the time that its axes take comes in.
"""

import hashlib
import io
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.colors import to_rgba
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.transforms import Affine2D
from PIL import Image

from promptablate.reports.document import Figure
from promptablate.reports.figures import fonts
from promptablate.reports.text import one_line, shortened, wrapped
from promptablate.store.code_version import code_version

# On a phone 360 pixels wide, 13-pixel text is shown at about 10.
WIDTH = 440
LEFT, RIGHT = 10, WIDTH - 10
TEXT, SMALL = 13.0, 12.0
INK, MUTED, RULE, BAND, PAPER = "#1c2330", "#4b5464", "#dfe3e9", "#e9ecf0", "#ffffff"

Point = tuple[float, float]
Align = Literal["left", "centre", "right"]
MARKS = {
    "circle": Path.unit_circle(),
    "up": Path.unit_regular_polygon(3).transformed(Affine2D().scale(1.4, -1.4).translate(0, 0.25)),
    "square": Path.unit_regular_polygon(4).transformed(Affine2D().rotate_deg(45).scale(1.25)),
    "diamond": Path.unit_regular_polygon(4).transformed(Affine2D().scale(1.3)),
    "down": Path.unit_regular_polygon(3).transformed(Affine2D().scale(1.4).translate(0, -0.25)),
    "star": Path.unit_regular_star(5).transformed(Affine2D().scale(1.5, -1.5)),
}
_SETTINGS: dict[Any, Any] = {
    "svg.fonttype": "path",
    "text.hinting": "no_hinting",
    "text.antialiased": True,
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


@dataclass(frozen=True)
class _Shape:
    path: Path
    fill: str | None
    edge: str | None
    thickness: float


@dataclass(frozen=True)
class _Text:
    x: float
    y: float
    text: str
    font: PurePath
    size: float
    colour: str


def fitted(name: str, room: float, size: float, most: int = 3, bold: bool = False) -> list[str]:
    """A name in at most so many lines, without its middle if need be."""
    name = unicodedata.normalize("NFC", one_line(name))
    length = min(len(name), int(most * room / size * 3))
    while True:
        lines = wrapped(shortened(name, length), room, lambda text: fonts.width(text, size, bold))
        if len(lines) <= most or length <= 4:
            return lines
        length -= max(1, length // 20)


class Canvas:
    def __init__(self, title: str) -> None:
        self.title = title
        # How far down the sheet is used.
        self.y = 10.0
        self._items: list[_Shape | _Text] = []
        self._said: list[str] = []
        self.write(title, 15.5, bold=True)

    def write(self, text: str, size: float = SMALL, colour: str = INK, bold: bool = False) -> None:
        """Lines across the sheet, under whatever is there."""
        for line in fitted(text, RIGHT - LEFT, size, bold=bold):
            self.text(LEFT, self.y + 0.7 * size, line, size, colour, bold)
            self.y += 1.4 * size

    def text(
        self,
        x: float,
        y: float,
        text: str,
        size: float = TEXT,
        colour: str = INK,
        bold: bool = False,
        align: Align = "left",
    ) -> None:
        """One line, centred on `y`. It is never read as mathtext."""
        self._said.append(text)
        x -= fonts.width(text, size, bold) * {"left": 0, "centre": 0.5, "right": 1}[align]
        for path, run in fonts.runs(text, bold):
            self._items.append(_Text(x, y + 0.35 * size, run, path, size, colour))
            x += fonts.width(run, size, bold)

    def lines(
        self, x: float, y: float, lines: Sequence[str], size: float = TEXT, align: Align = "left"
    ) -> None:
        """Several lines, centred together on `y`."""
        for number, line in enumerate(lines):
            self.text(x, y + 1.2 * size * (number - (len(lines) - 1) / 2), line, size, align=align)

    def line(self, points: Sequence[Point], colour: str, thickness: float = 1) -> None:
        self._items.append(_Shape(Path(points), None, colour, thickness))

    def area(self, points: Sequence[Point], colour: str) -> None:
        self._items.append(_Shape(Path([*points, points[0]], closed=True), colour, None, 0))

    def box(self, left: float, top: float, right: float, bottom: float, colour: str) -> None:
        self.area([(left, top), (right, top), (right, bottom), (left, bottom)], colour)

    def mark(
        self, x: float, y: float, shape: str, colour: str, hollow: bool = False, size: float = 4.5
    ) -> None:
        path = MARKS[shape].transformed(Affine2D().scale(size).translate(x, y))
        edge = (colour, 1.6) if hollow else (None, 0)
        self._items.append(_Shape(path, PAPER if hollow else colour, *edge))

    def legend(self, entries: Sequence[tuple[str, str, str, bool]]) -> None:
        """Names, each after its mark (shape, colour, hollow), flowing across the sheet."""
        x = float(LEFT)
        for name, shape, colour, hollow in entries:
            (line,) = fitted(name, RIGHT - LEFT - 18, SMALL, most=1)
            width = 18 + fonts.width(line, SMALL)
            if x + width > RIGHT and x > LEFT:
                x, self.y = LEFT, self.y + 18
            self.mark(x + 6, self.y + 9, shape, colour, hollow, 4)
            self.text(x + 17, self.y + 9, line, SMALL)
            x += width + 14
        self.y += 18

    def finish(self, name: str, caption: str) -> Figure:
        height = round(self.y + 10)
        paper = Path([(0, 0), (WIDTH, 0), (WIDTH, height), (0, height), (0, 0)], closed=True)
        self._items.insert(0, _Shape(paper, PAPER, None, 0))
        draw, said = partial(self._files, height), " ".join(self._said)
        return Figure(name, self.title, caption, draw, self._mark(), WIDTH, height, said)

    def _mark(self) -> bytes:
        mark = hashlib.sha256(code_version().encode())
        for item in self._items:
            if isinstance(item, _Text):
                mark.update(
                    ascii(
                        (item.x, item.y, item.text, item.font.name, item.size, item.colour)
                    ).encode()
                )
            else:
                mark.update(np.asarray(item.path.vertices).tobytes())
                mark.update(ascii((item.fill, item.edge, item.thickness)).encode())
        return mark.digest()

    def _files(self, height: int) -> tuple[bytes, bytes]:
        scale = 3 if height < 1200 else 2
        svg, png = io.StringIO(), io.BytesIO()
        with matplotlib.rc_context(_SETTINGS):
            vector = RendererSVG(WIDTH, height, svg, metadata=_NO_METADATA)
            self._draw(vector, height, 1)
            vector.finalize()
            raster = RendererAgg(WIDTH * scale, height * scale, 72 * scale)
            self._draw(raster, height, scale)
        image = Image.frombuffer("RGBA", (WIDTH * scale, height * scale), raster.buffer_rgba())
        image.save(png, "png", compress_level=2)
        return svg.getvalue().encode(), png.getvalue()

    def _draw(self, renderer: RendererBase, height: int, scale: int) -> None:
        upright = Affine2D().translate(0, -height).scale(scale, -scale)
        pen = renderer.new_gc()
        pen.set_snap(False)
        for item in self._items:
            if isinstance(item, _Text):
                pen.set_foreground(item.colour)
                font = FontProperties(fname=str(item.font), size=item.size)
                renderer.draw_text(pen, item.x * scale, item.y * scale, item.text, font, 0)
            else:
                pen.set_foreground(item.edge or PAPER)
                pen.set_linewidth(item.thickness)
                fill = to_rgba(item.fill) if item.fill else None
                renderer.draw_path(pen, item.path, upright, fill)

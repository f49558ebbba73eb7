"""A ruled table as rows of text."""

from itertools import pairwise

from promptablate.tasks.papers.lines import rows
from promptablate.tasks.papers.pages import EM, Box, Glyph
from promptablate.tasks.papers.prose import run_on
from promptablate.tasks.papers.shapes import NEAR, bounds


def table_rows(rules: list[Box], glyphs: list[Glyph]) -> list[Glyph]:
    """Each row as one wide glyph, "| a | b |". A merged cell is repeated in all that it spans."""
    box = bounds(rules)
    across = [rule for rule in rules if rule.width]
    down = [rule for rule in rules if not rule.width]

    def cell(x: float, y: float) -> str:
        xs = [rule.x for rule in down if rule.top < y < rule.bottom]
        ys = [rule.y for rule in across if rule.x0 < x < rule.x1]
        area = Box(
            max((at for at in xs if at < x), default=box.x0),
            max((at for at in ys if at < y), default=box.top),
            min((at for at in xs if at > x), default=box.x1),
            min((at for at in ys if at > y), default=box.bottom),
        )
        return run_on(rows(glyph for glyph in glyphs if area.holds(glyph)))

    xs = _middles([box.x0, box.x1, *(rule.x for rule in down)])
    return [
        Glyph(f"| {' | '.join(cell(x, y) for x in xs)} |", box.x0, box.x1, y + 0.35 * EM)
        for y in _middles([rule.y for rule in across])
    ]


def _middles(edges: list[float]) -> list[float]:
    return [(a + b) / 2 for a, b in pairwise(sorted(edges)) if b - a > 4 * NEAR]

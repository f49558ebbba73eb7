"""The heat map of scores, by strategy and model."""

from collections.abc import Sequence

from promptablate.reports.document import Figure
from promptablate.reports.figures import fonts
from promptablate.reports.figures.canvas import (
    INK,
    LEFT,
    MUTED,
    PAPER,
    RIGHT,
    SMALL,
    TEXT,
    Canvas,
    fitted,
)
from promptablate.reports.figures.palette import VERDICTS, tint
from promptablate.reports.phrasing import ABSENT
from promptablate.reports.subject import CellKey, Subject, is_settled

_MOST_COLUMNS = 6
_MOST_CELLS = 480
_WIDEST_LABEL = 168
_DARKEST = "#00497a"


def heat_figure(subject: Subject) -> Figure:
    """With one model, tasks take the models' place. The longer list gives the rows."""
    say = subject.say
    by_model = len(subject.models) > 1
    strategies = subject.strategies[: _MOST_CELLS // _MOST_COLUMNS]
    places = (subject.models if by_model else subject.tasks)[: _MOST_CELLS // len(strategies)]
    panels = subject.tasks[: _MOST_CELLS // len(strategies) // len(places)] if by_model else [""]
    is_turned = len(places) > len(strategies)
    rows, names = (places, strategies) if is_turned else (strategies, places)
    canvas = Canvas(say("figure.heat" if by_model else "figure.heat_tasks"))
    if subject.primary != "parts":
        canvas.write(say("figure.heat_key", baseline=subject.baseline), colour=MUTED)

    def key(task: str, row: str, column: str) -> CellKey:
        place, strategy = (row, column) if is_turned else (column, row)
        return (task, place, strategy) if by_model else (place, subject.models[0], strategy)

    labels = {row: fitted(row, _WIDEST_LABEL, TEXT) for row in rows}
    left = LEFT + 8 + max(fonts.width(line, TEXT) for lines in labels.values() for line in lines)
    strips = -(-len(names) // _MOST_COLUMNS)
    across = -(-len(names) // strips)
    width = (RIGHT - left) / across
    heads = {name: fitted(name, width - 6, SMALL, most=4) for name in names}
    # Names that would be chopped up stand in a key instead.
    if width < 80 and any(len(lines) > 2 for lines in heads.values()):
        heads = {name: [f"({number})"] for number, name in enumerate(names, 1)}
        canvas.y += 4
        for name in names:
            canvas.write(f"{heads[name][0]} {name}")

    for task in panels:
        canvas.y += 10
        if task and len(subject.tasks) > 1:
            canvas.write(task, TEXT, bold=True)
        for start in range(0, len(names), across):
            strip = names[start : start + across]
            _header(canvas, [heads[name] for name in strip], left, width)
            for row, label in labels.items():
                height = max(28, 16 * len(label) + 6)
                canvas.lines(LEFT, canvas.y + height / 2, label)
                for at, name in enumerate(strip):
                    _cell(subject, canvas, key(task, row, name), left + at * width, width, height)
                canvas.y += height
            canvas.y += 4
    shown = len(panels) * len(names) * len(rows)
    if shown < len(subject.scores):
        canvas.write(say("figure.first", shown=shown, n=len(subject.scores)), colour=MUTED)
    return canvas.finish("heat-map", say("figure.read_heat"))


def _header(canvas: Canvas, heads: Sequence[Sequence[str]], left: float, width: float) -> None:
    canvas.y += 6 + 14.4 * max(map(len, heads))
    for column, lines in enumerate(heads):
        y = canvas.y - 4 - 7.2 * len(lines)
        canvas.lines(left + (column + 0.5) * width, y, lines, SMALL, "centre")


def _cell(
    subject: Subject, canvas: Canvas, key: CellKey, x: float, width: float, height: float
) -> None:
    centre, middle = x + width / 2, canvas.y + height / 2
    score = subject.scores[key].score if key in subject.scores else None
    if score is None:
        canvas.text(centre, middle, ABSENT, colour=MUTED, align="centre")
        return
    # Always from 0 to 100: stretching the colours would make noise look like a difference.
    strength = 0.05 + 0.95 * score**1.5
    canvas.box(x + 1, canvas.y + 1, x + width - 1, canvas.y + height - 1, tint(_DARKEST, strength))
    colour = PAPER if strength > 0.62 else INK
    say = subject.say_of(key[0])
    label = say.score(score) if width >= 56 or say.scale else str(int(100 * score + 0.5))
    comparison = subject.comparisons.get(key)
    # A part's verdict is about the prompt with it, and this is the score without.
    settled = comparison is not None and is_settled(comparison) and not subject.is_part(comparison)
    canvas.text(centre - 5 * settled, middle, label, TEXT, colour, True, "centre")
    if comparison and settled:
        after = centre + fonts.width(label, TEXT, True) / 2 + 2
        canvas.mark(after, middle, VERDICTS[comparison.verdict][0], colour, size=3.2)

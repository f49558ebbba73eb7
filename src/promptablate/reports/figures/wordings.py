"""Each cell's score in each wording, where every question was asked in all of them."""

from itertools import groupby

from promptablate.reports.document import Figure
from promptablate.reports.figures.canvas import INK, LEFT, MUTED, RIGHT, RULE, SMALL, Canvas
from promptablate.reports.figures.palette import BLUE, tint
from promptablate.reports.figures.scale import Scale, tick_label
from promptablate.reports.subject import Subject, cell_key

_MOST_CELLS = 40
_RADIUS = 8


def wordings_figure(subject: Subject) -> Figure | None:
    say, rows = subject.say, subject.analysis.wordings
    if not (subject.study.design.every_wording and rows):
        return None
    canvas = Canvas(say("figure.wordings"))
    canvas.write(subject.scope, colour=MUTED)
    x = Scale.around((say.worst + say.span * row.score for row in rows), LEFT + 4, RIGHT - 4)
    cells = [(subject.scores[key], list(own)) for key, own in groupby(rows, cell_key)]
    for cell, own in cells[:_MOST_CELLS]:
        canvas.y += 8
        canvas.write(subject.cell_name(cell), bold=True)
        # Marks that would touch go to a lower lane.
        lanes: list[float] = []
        spots = []
        for row in sorted(own, key=lambda row: row.score):
            at = x(say.worst + say.span * row.score)
            lane = next((n for n, end in enumerate(lanes) if at - end > 2 * _RADIUS), len(lanes))
            lanes[lane : lane + 1] = [at]
            spots.append((at, canvas.y + (2 * _RADIUS + 1) * (lane + 0.5) + 2, str(row.wording)))
        bottom = canvas.y + (2 * _RADIUS + 1) * len(lanes) + 4
        for tick in x.ticks():
            canvas.line([(x(tick), canvas.y), (x(tick), bottom)], RULE, 0.8)
        mean = x(say.worst + say.span * (cell.score or 0))
        canvas.line([(mean, canvas.y - 2), (mean, bottom + 2)], INK, 2)
        for at, y, number in spots:
            canvas.mark(at, y, "circle", tint(BLUE, 0.3), size=_RADIUS)
            canvas.text(at, y, number, SMALL, align="centre")
        canvas.y = bottom
    for tick in x.ticks():
        canvas.text(x(tick), canvas.y + 12, tick_label(tick), SMALL, MUTED, align="centre")
    canvas.y += 22
    if len(cells) > _MOST_CELLS:
        canvas.write(say("figure.first", shown=_MOST_CELLS, n=len(cells)), colour=MUTED)
    return canvas.finish("wordings", say("figure.read_wordings"))

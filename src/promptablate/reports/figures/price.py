"""Each cell's score against its cost, or against its tokens where a price is unknown."""

from collections.abc import Sequence
from dataclasses import dataclass

from promptablate.core.results import Score
from promptablate.reports.document import Figure
from promptablate.reports.figures import fonts
from promptablate.reports.figures.canvas import LEFT, MUTED, RIGHT, RULE, SMALL, TEXT, Canvas
from promptablate.reports.figures.palette import BLUE, series, tint
from promptablate.reports.figures.scale import Scale, tick_label
from promptablate.reports.phrasing import sentences
from promptablate.reports.ranking import PER, frontier
from promptablate.reports.subject import Subject, trial_tokens
from promptablate.reports.text import shortened

_MOST_PANELS = 10
_MOST_NAMES = 24
_PLOT_LEFT, _PLOT_HEIGHT = LEFT + 30, 210
Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class _Dot:
    cell: Score
    spent: float
    score: float


def price_figure(subject: Subject) -> Figure | None:
    say = subject.say
    cells = [cell for cell in subject.analysis.scores if trial_tokens(cell) or cell.cost]
    priced = all(subject.trial_cost(cell) for cell in cells)
    dots = [
        _Dot(c, PER * (subject.trial_cost(c) or 0) if priced else trial_tokens(c), c.score)
        for c in cells
        if c.score is not None and (priced or trial_tokens(c))
    ]
    if len(dots) < 2:
        return None
    kind = "cost" if priced else "tokens"
    tasks = list(dict.fromkeys(dot.cell.task for dot in dots))[:_MOST_PANELS]
    models = _sides(subject) if subject.ranks_models else subject.models[:_MOST_NAMES]
    strategies = subject.strategies[:_MOST_NAMES]
    shown = [
        dot
        for dot in dots
        if dot.cell.task in tasks and dot.cell.model in models and dot.cell.strategy in strategies
    ]
    canvas = Canvas(say(f"figure.{kind}"))
    if len(models) > 1 and not subject.ranks_models:
        canvas.legend([(model, *series(number)) for number, model in enumerate(models)])
    numbered = False
    for task in tasks:
        if panel := [dot for dot in shown if dot.cell.task == task]:
            canvas.y += 8
            if len(subject.tasks) > 1:
                canvas.write(task, TEXT, bold=True)
            numbered |= _panel(subject, canvas, panel, say(f"figure.{kind}_axis"))
    for number, side in enumerate(_sides(subject) if numbered else (), 1):
        canvas.write(f"{number}: {side}")
    if len(shown) < len(dots):
        canvas.write(say("figure.first", shown=len(shown), n=len(dots)), colour=MUTED)
    caption = say("figure.read_cost", level=subject.level)
    return canvas.finish("cost", sentences(caption, say("figure.frontier") * subject.ranks_models))


def _sides(subject: Subject) -> list[str]:
    ranked = [row.model for row in subject.analysis.model_ranks] or subject.models
    return ranked[:_MOST_NAMES] if subject.ranks_models else subject.strategies[:_MOST_NAMES]


def _panel(subject: Subject, canvas: Canvas, dots: Sequence[_Dot], axis: str) -> bool:
    """Returns whether its dots bear numbers, for want of room for names."""
    say = subject.say_of(dots[0].cell.task)
    canvas.write(say("figure.scores"), colour=MUTED)
    top, bottom = canvas.y + 6, canvas.y + 6 + _PLOT_HEIGHT
    least, most = min(dot.spent for dot in dots), max(dot.spent for dot in dots)
    log = most > 20 * least
    low, high = (least / 1.6, most * 1.6) if log else (0, most * 1.15)
    x = Scale(low, high, _PLOT_LEFT, RIGHT - 8, log)
    ends = [end for dot in dots for end in (dot.cell.low, dot.cell.high) if end is not None]
    y = Scale.around((say.worst + say.span * end for end in ends), bottom, top)

    def at(dot: _Dot, share: float | None) -> tuple[float, float]:
        return x(dot.spent), y(say.worst + say.span * (share or 0))

    for tick in (tick for tick in y.ticks(34) if 0 <= tick - say.worst <= say.span):
        canvas.line([(_PLOT_LEFT, y(tick)), (RIGHT, y(tick))], RULE, 0.8)
        canvas.text(_PLOT_LEFT - 6, y(tick), tick_label(tick), SMALL, MUTED, align="right")
    canvas.line([(_PLOT_LEFT, bottom), (RIGHT, bottom)], MUTED)
    for tick in x.ticks(64):
        canvas.line([(x(tick), bottom), (x(tick), bottom + 4)], MUTED)
        half = fonts.width(tick_label(tick), SMALL) / 2
        canvas.text(
            min(x(tick) - half, RIGHT - 2 * half), bottom + 14, tick_label(tick), SMALL, MUTED
        )
    axis = subject.say("figure.log", axis=axis) if log else axis
    canvas.text((_PLOT_LEFT + RIGHT) / 2, bottom + 32, axis, SMALL, MUTED, align="centre")
    canvas.y = bottom + 44

    looks = [series(subject.models.index(dot.cell.model)) for dot in dots]
    best = frontier((dot, dot.spent, dot.score) for dot in dots) * subject.ranks_models
    if best:
        canvas.line([at(dot, dot.score) for dot in best], tint(BLUE, 0.6), 1.2)
        looks = [("circle", BLUE, False) if d in best else ("circle", MUTED, True) for d in dots]
    for dot, look in zip(dots, looks, strict=True):
        span = [at(dot, end) for end in (dot.cell.low, dot.cell.high)]
        canvas.line(span, tint(look[1], 0.35 if len(dots) <= 12 else 0.2), 1.4)
    spots = [at(dot, dot.score) for dot in dots]
    for spot, look in zip(spots, looks, strict=True):
        canvas.mark(spot[0], spot[1], *look, size=4.2)

    frame = (_PLOT_LEFT, top - 6, RIGHT, bottom)
    labels = [shortened(subject.side(dot.cell), 28) for dot in dots]
    # The line through the best for their price leaves room above and to the left of them.
    above = [dot in best for dot in dots]
    places = _place(labels, spots, frame, above)
    numbered = None in places or (len(dots) > 8 and len(set(labels)) < len(dots))
    if numbered:
        labels = [str(_sides(subject).index(subject.side(dot.cell)) + 1) for dot in dots]
        places = _place(labels, spots, frame, above)
    for label, place in zip(labels, places, strict=True):
        if place:
            canvas.text(place[0], (place[1] + place[3]) / 2, label, SMALL)
    return numbered


def _place(
    labels: Sequence[str], spots: Sequence[tuple[float, float]], frame: Box, above: Sequence[bool]
) -> list[Box | None]:
    """For each label, room beside its dot that hides no dot and no other label."""
    taken: list[Box] = [(x - 4, y - 4, x + 4, y + 4) for x, y in spots]
    places: list[Box | None] = []

    def free(box: Box) -> bool:
        inside = frame[0] <= box[0] and frame[1] <= box[1] and box[2] <= frame[2]
        return (inside and box[3] <= frame[3]) and not any(
            box[0] < other[2] + 2
            and other[0] - 2 < box[2]
            and box[1] < other[3]
            and other[1] < box[3]
            for other in taken
        )

    for label, (x, y), is_above in zip(labels, spots, above, strict=True):
        width = fonts.width(label, SMALL)
        corners = [(x + 8, y), (x - 8 - width, y), (x - width / 2, y - 13), (x - width / 2, y + 13)]
        corners += [(left, y + up) for up in (-11, 11) for left in (x + 4, x - 4 - width)]
        corners = [(x - 4 - width, y - 11)] * is_above + corners
        boxes = ((left, middle - 6, left + width, middle + 6) for left, middle in corners)
        places.append(place := next(filter(free, boxes), None))
        taken += [place] if place else []
    return places

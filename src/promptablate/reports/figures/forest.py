"""Rows of a mark and its interval: gains with their verdicts, and scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from promptablate.core.results import Estimate
from promptablate.reports.document import Figure
from promptablate.reports.figures import fonts
from promptablate.reports.figures.canvas import (
    BAND,
    INK,
    LEFT,
    MUTED,
    RIGHT,
    RULE,
    SMALL,
    TEXT,
    Canvas,
    fitted,
)
from promptablate.reports.figures.palette import BLUE, VERDICTS, Look
from promptablate.reports.figures.scale import Scale, tick_label
from promptablate.reports.ranking import place_range
from promptablate.reports.subject import Subject
from promptablate.reports.tables import caveat_footnote

_MOST_ROWS = 240
# With more rows than this, each takes one line and a legend gives the verdicts.
_MOST_ROOMY = 16
_WIDEST_LABEL = 168


@dataclass(frozen=True)
class _Entry:
    group: str
    label: str
    # The value, low and high.
    at: tuple[float | None, ...]
    look: Look
    value: str
    word: str = ""
    # It pools the rows under it.
    is_total: bool = False
    # The values that it pools, where they have no rows.
    dots: tuple[tuple[float, Look], ...] = ()


def gains_figure(subject: Subject, name: str) -> Figure:
    """The forest plot of the comparisons, pooled gains, effects or parts."""
    say, listed = subject.say, list(subject.listed(name))
    rows = [row for _, _, row in listed[:_MOST_ROWS]]
    roomy = len(rows) <= _MOST_ROOMY
    entries = [
        _Entry(
            group,
            label,
            _in_units(0, say.span, row.gain, row.low, row.high),
            VERDICTS[row.verdict],
            say.gain(row.gain) + subject.marks(row) * (not roomy),
            subject.marked_verdict(row) if roomy else "",
            is_total=bool(group and subject.by_place(row)),
            dots=() if group else tuple(_dots(subject, row)),
        )
        for group, label, row in listed[:_MOST_ROWS]
    ]
    of_parts = all(map(subject.is_part, rows))
    title = "parts" if of_parts and name == "comparisons" else name
    canvas = _sheet(subject, say(f"figure.{title}", baseline=subject.baseline))
    if any(entry.dots for entry in entries):
        canvas.write(say("figure.dots"), colour=MUTED)
    if not of_parts and any(map(subject.is_part, rows)):
        canvas.write(say("caption.parts"), colour=MUTED)
    if not roomy:
        words = {row.verdict: subject.verdict(row) for row in rows}
        canvas.legend([(words[v], *look) for v, look in VERDICTS.items() if v in words])
    margin = say.span * subject.study.design.margin
    ends = [end for entry in entries for end in entry.at if end is not None]
    ends += [value for entry in entries for value, _ in entry.dots]
    # Room on both sides of zero, so that it reads as a line to be crossed.
    least = max(margin, *(abs(end) / 5 for end in [0, *ends]))
    scale = Scale.around([-least, least, *ends], *_plot_area(entries))
    _plot(canvas, entries, scale, margin)
    prefix = "figure.part_" if of_parts else "figure."
    canvas.text(scale(0) - 6, canvas.y + 6, say(f"{prefix}left"), SMALL, MUTED, align="right")
    canvas.text(scale(0) + 6, canvas.y + 6, say(f"{prefix}right"), SMALL, MUTED)
    canvas.y += 18
    if footnote := caveat_footnote(subject, rows):
        canvas.write(footnote, colour=MUTED)
    _say_if_cut(subject, canvas, len(listed))
    return canvas.finish("gains" if name == "comparisons" else name, say("figure.read_gains"))


def _dots(subject: Subject, row: Estimate) -> Iterator[tuple[float, Look]]:
    for cell in subject.by_place(row):
        if cell.gain is not None:
            yield subject.say.span * cell.gain, VERDICTS[cell.verdict]


def ranks_figure(subject: Subject) -> Figure:
    say, ranks = subject.say, subject.analysis.model_ranks
    entries = [
        _Entry(
            "",
            row.model,
            _in_units(say.worst, say.span, row.score, row.low, row.high),
            ("circle", BLUE if row.best_rank == 1 else MUTED, bool(row.tied_with)),
            say.score(row.score),
            say("rank.place", range=place_range(row)),
        )
        for row in ranks[:_MOST_ROWS]
    ]
    canvas = _sheet(subject, say("figure.ranks"))
    _plot(canvas, entries, Scale(say.worst, say.worst + say.span, *_plot_area(entries)), None)
    _say_if_cut(subject, canvas, len(ranks))
    return canvas.finish("ranks", say("figure.read_ranks"))


def scores_figure(subject: Subject) -> Figure:
    say, design = subject.say, subject.study.design

    def look(strategy: str) -> Look:
        is_compared = strategy and (subject.ranks_models or design.baseline_of(strategy))
        return ("circle", MUTED, False) if is_compared else ("diamond", INK, False)

    entries = [
        _Entry(
            subject.group(row),
            subject.side(row),
            _in_units(say.worst, say.span, row.score, row.low, row.high),
            look(row.strategy),
            subject.say.score(row.score),
        )
        for row in subject.listed_scores[:_MOST_ROWS]
    ]
    canvas = _sheet(subject, subject.say("figure.scores"))
    if subject.comparisons:
        canvas.legend([(subject.say("word.baseline"), *look(""))])
    _plot(
        canvas, entries, Scale(say.worst, say.worst + say.span, *_plot_area(entries)), margin=None
    )
    _say_if_cut(subject, canvas, len(subject.analysis.scores))
    return canvas.finish("scores", subject.say("figure.read_scores", level=subject.level))


def _in_units(zero: float, span: float, *shares: float | None) -> tuple[float | None, ...]:
    return tuple(None if share is None else zero + span * share for share in shares)


def _sheet(subject: Subject, title: str) -> Canvas:
    canvas = Canvas(title)
    canvas.write(subject.scope, colour=MUTED)
    canvas.write(subject.say("figure.key", level=subject.level), colour=MUTED)
    return canvas


def _say_if_cut(subject: Subject, canvas: Canvas, rows: int) -> None:
    if rows > _MOST_ROWS:
        canvas.write(subject.say("figure.first", shown=_MOST_ROWS, n=rows), colour=MUTED)


def _plot_area(entries: Sequence[_Entry]) -> tuple[float, float]:
    """What is left between the labels and the values."""
    lines = (line for entry in entries for line in fitted(entry.label, _WIDEST_LABEL, TEXT))
    label = max(fonts.width(line, TEXT) for line in lines)
    value = max(max(fonts.width(e.value, TEXT, True), fonts.width(e.word, SMALL)) for e in entries)
    return LEFT + label + 14, RIGHT - value - 14


def _plot(canvas: Canvas, entries: Sequence[_Entry], scale: Scale, margin: float | None) -> None:
    """`margin` is None for scores, which have no line at zero."""
    ticks = scale.ticks()

    def axis() -> None:
        for tick in ticks:
            label = tick_label(tick, sign=margin is not None)
            canvas.text(scale(tick), canvas.y + 10, label, SMALL, MUTED, align="centre")
        canvas.y += 20

    canvas.y += 6
    groups: dict[str, list[_Entry]] = {}
    for entry in entries:
        groups.setdefault(entry.group, []).append(entry)
    since_axis, least = 0, 36 if entries[0].word or entries[0].dots else 23
    for group, members in groups.items():
        if since_axis >= 8:
            axis()
            since_axis = 0
        if group:
            canvas.y += 6
            canvas.write(group, bold=True)
            canvas.y += 2
        labels = [fitted(entry.label, _WIDEST_LABEL, TEXT) for entry in members]
        heights = [max(least, 16 * len(lines) + 7) for lines in labels]
        _grid(canvas, scale, ticks, margin, sum(heights))
        for entry, lines, height in zip(members, labels, heights, strict=True):
            _row(canvas, entry, lines, scale, canvas.y + height / 2)
            canvas.y += height
        since_axis += len(members)
    axis()


def _grid(
    canvas: Canvas, scale: Scale, ticks: Sequence[float], margin: float | None, height: float
) -> None:
    top, bottom = canvas.y, canvas.y + height
    if margin:
        canvas.box(scale(-margin), top, scale(margin), bottom, BAND)
    for tick in ticks:
        canvas.line([(scale(tick), top), (scale(tick), bottom)], RULE, 0.8)
    if margin is not None:
        canvas.line([(scale(0), top), (scale(0), bottom)], INK)


def _row(canvas: Canvas, entry: _Entry, label: Sequence[str], scale: Scale, y: float) -> None:
    if entry.is_total:
        canvas.text(LEFT, y, entry.label, bold=True)
    else:
        canvas.lines(LEFT, y, label)
    for value, look in entry.dots:
        canvas.mark(scale(value), y + 10, *look, size=2.2)
    colour = entry.look[1]
    gain, low, high = entry.at
    if gain is not None and low is not None and high is not None:
        canvas.line([(scale(low), y), (scale(high), y)], colour, 3 if entry.is_total else 2)
        canvas.mark(scale(gain), y, *entry.look, size=6 if entry.is_total else 4.5)
    canvas.text(RIGHT, y - 7 * bool(entry.word), entry.value, TEXT, colour, True, "right")
    canvas.text(RIGHT, y + 8, entry.word, SMALL, colour, align="right")

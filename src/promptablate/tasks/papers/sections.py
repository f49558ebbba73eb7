"""Deals a booklet's lines out to its questions and to the headings that they share."""

import re
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import groupby

from promptablate.tasks.papers.booklet import Booklet
from promptablate.tasks.papers.layout import Obstacle, lay_out
from promptablate.tasks.papers.lines import Line, squeezed, without
from promptablate.tasks.papers.pages import EM

_NUMBER = r"^(\d{1,2})\."
_RANGE = r"^\[(\d{1,2})\D{1,2}(\d{1,2})\]"
_POINTS = r"\[(\d)점\]"
_USUAL_POINTS = 2
# Boxes that speak to the candidate: the checklist, and the start and end of listening.
_NOTICE = re.compile(r"^\*?확인사항|번까지는듣고답하는문제|듣기.{0,4}문제가.?끝났습니다")
_LISTENING = re.compile(r"(\d+)번부터(\d+)번까지는듣고")


@dataclass
class Section:
    """A question, or a heading such as [41～42] with the passage under it."""

    numbers: range
    elective: str
    page: int
    is_heading: bool
    points: int = _USUAL_POINTS
    listening: bool = False
    heading: "Section | None" = None
    # Less its number, its points and any notice.
    lines: list[Line] = field(default_factory=list)
    obstacles: list[Obstacle] = field(default_factory=list)
    # Every character printed in its part of the page, counted before any was interpreted.
    printed: Counter[str] = field(default_factory=Counter)


def find_questions(booklet: Booklet) -> list[Section]:
    layout = lay_out(booklet)
    front = Section(range(0), "", 1, is_heading=True)
    sections, starts = [front], [(0, 0.0)]
    for line in layout.lines:
        if section := _opened_by(line, booklet):
            sections.append(section)
            starts.append((line.place[0], line.place[1] - 0.7 * EM))
        sections[-1].lines.append(line)
    for obstacle in layout.obstacles:
        sections[bisect_right(starts, obstacle.place) - 1].obstacles.append(obstacle)
    for index, column in enumerate(booklet.columns):
        for glyph in column.ink.glyphs:
            sections[bisect_right(starts, (index, glyph.y)) - 1].printed.update(glyph.text.strip())

    heard = _LISTENING.search(squeezed("".join(line.text for line in front.lines)))
    heading = front
    for section in sections[1:]:
        _drop_notices(section)
        _take(section, _RANGE if section.is_heading else _NUMBER)
        if section.is_heading:
            heading = section
            continue
        number = section.numbers[0]
        if points := _take(section, _POINTS):
            section.points = int(points[1])
        if number in heading.numbers and heading.elective == section.elective:
            section.heading = heading
        section.listening = bool(heard and int(heard[1]) <= number <= int(heard[2]))
    return [section for section in sections if not section.is_heading]


def _opened_by(line: Line, booklet: Booklet) -> Section | None:
    # Only numbers and headings hang out to the column's margin.
    if line.inside or line.indent > 0.4 * EM:
        return None
    text = squeezed(line.text)
    match = re.match(_RANGE, text) or re.match(_NUMBER, text)
    if not match:
        return None
    column = booklet.columns[line.place[0]]
    ends = [int(number) for number in match.groups()]
    return Section(range(ends[0], ends[-1] + 1), column.elective, column.page, len(ends) == 2)


def _drop_notices(section: Section) -> None:
    kept: list[Line] = []
    for inside, group in groupby(section.lines, key=lambda line: line.inside):
        lines = list(group)
        text = squeezed("".join(line.text for line in lines))
        if inside and _NOTICE.search(text):
            section.printed -= Counter(text)
        else:
            kept += lines
    section.lines = kept


def _take(section: Section, pattern: str) -> re.Match[str] | None:
    """Removes the first match from the section's lines."""
    for index, line in enumerate(section.lines):
        glyphs, match = without(line.glyphs, pattern)
        if match:
            rest = replace(line, glyphs=tuple(glyphs))
            section.lines[index : index + 1] = [rest] if rest.ink else []
            section.printed -= Counter(match[0])
            return match
    return None

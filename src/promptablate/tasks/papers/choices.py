"""A question's five choices: listed under it, or marked in its passage."""

import re
from dataclasses import replace

from promptablate.tasks.papers.checks import Incomplete
from promptablate.tasks.papers.lines import LABEL, MARKS, Line, cells, squeezed
from promptablate.tasks.papers.pages import EM
from promptablate.tasks.papers.prose import one_line

_COLUMN_GAP = 2.5 * EM
_MARK = f"[{MARKS}]"


def split_listed(lines: list[Line]) -> tuple[list[Line], list[str]]:
    """The lines before the list of choices, and the choices; none if they are not listed."""
    firsts = [i for i, line in enumerate(lines) if line.text.startswith(MARKS[0])]
    if not firsts:
        return lines, []
    body, listed = lines[: firsts[-1]], lines[firsts[-1] :]
    # A mark in a passage can begin a line by chance, but then the others will not.
    leading = "".join(line.text for line in listed if line.text[0] in MARKS)
    if "".join(re.findall(_MARK, leading)) != MARKS:
        return lines, []
    if any(line.inside != listed[0].inside for line in listed):
        if listed[0].inside:
            return lines, []
        raise Incomplete("has a box among or after its choices")
    if any(MARKS[-1] in line.text and not line.inside for line in body):
        raise Incomplete("has two sets of choices")
    choices = _cut_at_marks(listed)
    # Over choices with two or three parts stand their labels: (A) (B), maybe twice.
    if body and re.fullmatch(f"(?:{LABEL}){{2,}}", squeezed(body[-1].text)):
        labels = list(dict.fromkeys(re.findall(LABEL, squeezed(body[-1].text))))
        return body[:-1], [_labelled(choice, labels) for choice in choices]
    return body, [_whole(choice) for choice in choices]


def marked_in(text: str) -> list[str]:
    """Choices that are places in the passage: each mark, with the words that it marks."""
    if "".join(re.findall(_MARK, text)) != MARKS:
        raise Incomplete("does not show the five choices ① to ⑤ once each, in order")
    ways, choices = zip(*(_marked(text, mark) for mark in MARKS), strict=True)
    if len(set(ways)) > 1:
        raise Incomplete("has marks ① to ⑤ that are not all underlined, or all placed, alike")
    return list(choices)


def _marked(text: str, mark: str) -> tuple[int, str]:
    """In which way the mark is used, and the choice that it makes."""
    patterns = (
        rf"\( ?{mark} ?\)",  # a place for a sentence
        rf"{mark} ?<u>.*?</u>",  # underlined words
        rf"^.*{mark}$",  # a statement that leads to its mark
        rf"{mark}.*?(?:[.?!][”’]?(?= [A-Z“가-힣])|(?= ?{_MARK})|$)",  # a sentence
    )
    matches = (re.search(pattern, text, re.MULTILINE) for pattern in patterns)
    return next((way, match[0].lstrip("∙•◦ ")) for way, match in enumerate(matches) if match)


def _cut_at_marks(lines: list[Line]) -> list[list[Line]]:
    choices: list[list[Line]] = []
    shared_line = False
    for line in lines:
        starts = [i for i, glyph in enumerate(line.glyphs) if glyph.text in MARKS]
        if line.text[0] not in MARKS:
            if shared_line:
                raise Incomplete("has choices that wrap side by side")
            choices[-1].append(line)
            continue
        shared_line = len(starts) > 1
        for start, end in zip(starts, [*starts[1:], len(line.glyphs)], strict=True):
            first = replace(line, glyphs=line.glyphs[start + 1 : end])
            if not first.ink:
                raise Incomplete("has a choice with no text beside its number")
            choices.append([first])
    if len(choices) != len(MARKS):
        raise Incomplete("does not show the five choices ① to ⑤ once each, in order")
    return choices


def _whole(choice: list[Line]) -> str:
    parts = [cells(line.glyphs, _COLUMN_GAP) for line in choice]
    if all(len(row) == 1 for row in parts):
        return one_line(choice)
    if len(choice) > 1:
        raise Incomplete("has choices that wrap in columns")
    text = " | ".join(one_line([replace(choice[0], glyphs=tuple(cell))]) for cell in parts[0])
    # Arrows and dots already part the columns that they stand between.
    return re.sub(r"\| ([→…－]+)|([→…－]+) \|", r"\1\2", text)


def _labelled(choice: list[Line], labels: list[str]) -> str:
    parts = re.split(r" ?(?:…+|\|) ?", _whole(choice).strip("| "))
    if len(parts) != len(labels):
        raise Incomplete(f"has choices that do not line up under {', '.join(labels)}")
    return " …… ".join(f"{label} {part}" for label, part in zip(labels, parts, strict=True))

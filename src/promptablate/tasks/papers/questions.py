"""One section of a booklet as a complete question, or the reason why it cannot be one."""

import re
from dataclasses import dataclass

from promptablate.tasks.papers.checks import (
    PICTURE_WORDS,
    Incomplete,
    check_blanks,
    check_glyphs,
    check_references,
)
from promptablate.tasks.papers.choices import marked_in, split_listed
from promptablate.tasks.papers.lines import Line
from promptablate.tasks.papers.prose import one_line, paragraphs
from promptablate.tasks.papers.sections import Section

# How a stem or a heading ends, maybe with a proviso in brackets.
_ASKS = re.compile(r"(?:[가-힣]\?|시오\.)(?: ?\(.*\))?$")


@dataclass(frozen=True)
class QuestionText:
    stem: str
    text: str
    choices: list[str]
    shares_passage: bool
    # The captions of its passage's illustrations, which the question does not mention.
    omitted: list[str]


def word_question(section: Section, subject: str) -> QuestionText | str:
    """The question's wording, or a sentence that says why it is left out."""
    heading = section.heading
    stems = [_split_stem(part.lines)[0] for part in (heading, section) if part]
    heard = subject == "English" and any("듣고" in stem for stem in stems)
    if section.listening or heard:
        return "It is a listening question."
    try:
        instruction, passage, omitted = _shared(heading) if heading else ("", "", [])
    except Incomplete as reason:
        return f"Its passage {reason}."
    try:
        return _own(section, subject, instruction, passage, omitted)
    except Incomplete as reason:
        return f"It {reason}."


def _shared(heading: Section) -> tuple[str, str, list[str]]:
    for obstacle in heading.obstacles:
        if not obstacle.caption:
            raise Incomplete(obstacle.reason)
    instruction, rest = _split_stem(heading.lines)
    if not instruction:
        raise Incomplete("has a heading whose end was not found")
    omitted = [obstacle.caption for obstacle in heading.obstacles]
    passage = "\n".join([_text(rest, bare=True), *(f"({name} 생략)" for name in omitted)])
    check_glyphs(heading.printed, instruction + passage)
    return instruction, passage, omitted


def _own(
    section: Section, subject: str, instruction: str, passage: str, omitted: list[str]
) -> QuestionText:
    if section.obstacles:
        raise Incomplete(section.obstacles[0].reason)
    stem, rest = _split_stem(section.lines)
    if not passage:
        # A heading with nothing under it is the stem of each of its questions.
        stem = f"{instruction} {stem}".strip()
    if not stem:
        raise Incomplete("has no stem that ends as a question")
    body, listed = split_listed(rest)
    own = _text(body)
    choices = listed or marked_in(own or passage)
    text = "\n\n".join(part for part in (passage and instruction, passage, own) if part)
    whole = " ".join([stem, own, *choices])
    if omitted and PICTURE_WORDS.search(whole):
        raise Incomplete("refers to the picture in its passage")
    if subject == "English" and PICTURE_WORDS.search(stem) and "|" not in own:
        raise Incomplete("refers to a picture or a chart")
    # Only a question on words underlined in its choices can stand without a text.
    if not text and "<u>" not in "".join(choices):
        raise Incomplete("has no passage")
    check_glyphs(section.printed, whole)
    check_references(stem, text, choices)
    check_blanks(stem, own)
    return QuestionText(stem, text, choices, bool(passage), omitted)


def _split_stem(lines: list[Line]) -> tuple[str, list[Line]]:
    """The opening lines, up to the one that asks, and the rest."""
    for count, line in enumerate(lines, start=1):
        if line.inside:
            break
        if _ASKS.search(" ".join(line.text for line in lines[:count])):
            return one_line(lines[:count]), lines[count:]
        if not line.full:
            break
    return "", lines


def _text(lines: list[Line], bare: bool = False) -> str:
    if any(c.kind == "bracket" and not c.title for line in lines for c in line.inside):
        raise Incomplete("has a bracket with no label")
    return paragraphs(lines, bare)

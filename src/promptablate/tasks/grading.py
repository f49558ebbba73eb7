"""Settle how a task is graded, and so the form in which each question asks for its answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from promptablate.errors import InputError
from promptablate.tasks.answers import answer_format, grade_by_form
from promptablate.tasks.graders.custom import load_grader
from promptablate.tasks.graders.judge import Judge
from promptablate.tasks.graders.quantity import parse_number
from promptablate.tasks.items import Entry
from promptablate.tasks.question import AnswerForm, Item
from promptablate.tasks.sources import resolve
from promptablate.tasks.spec import TaskSpec
from promptablate.tasks.task import Grader
from promptablate.textfile import read_text

_FORMS: dict[str, AnswerForm] = {
    "choice": "choice",
    "choice-json": "choice-json",
    "number": "number",
    "math": "math",
    "exact": "text",
}
_LATEX = re.compile(
    r"\\(?:[dt]?frac|sqrt|pi|infty|cdot|times|left|circ|log|ln|pm)(?![a-z])|\w\^[\w{]"
)
# 3,5 or 1.234,5 or (7) or 7-: numbers as other countries and accountants write them, or text.
_FOREIGN_NUMBER = re.compile(r"[-+−(]?[0-9]+(?:[.,' \u00a0\u202f][0-9]{3})*(?:[.,][0-9]+)?[)-]?")


@dataclass(frozen=True)
class Grading:
    name: str
    grader: Grader
    # The form of the questions that have no choices.
    form: AnswerForm
    # The rubric or the grader's code, for the fingerprint.
    rules: str = ""
    # The whole reply is the answer, so no last line is asked for.
    free: bool = False
    notes: tuple[str, ...] = ()

    def prepare(self, entry: Entry) -> Item:
        item, form = entry.item, self.form
        if item.question.choices:
            form = "choice-json" if form == "choice-json" else "choice"
        elif form == "choice":
            raise InputError(
                f"{entry.place}: this question has no choices, which the grader 'choice' needs. "
                "Add 'choices', or remove 'grader' so that it follows from the keys."
            )
        elif form in ("number", "choice-json") and parse_number(item.answer) is None:
            raise InputError(
                f"{entry.place}: the key '{item.answer[:60]}' is not a number, which the grader "
                f"'{self.name}' needs. Write it like 1234.5, or choose another grader."
            )
        question = item.question
        wanted = "" if self.free else answer_format(form, question)
        return replace(item, question=replace(question, form=form, answer_format=wanted))


def choose_grading(spec: TaskSpec, entries: Sequence[Entry], workspace: Path) -> Grading:
    if spec.judge is not None:
        rubric = spec.rubric or ""
        if "\n" not in rubric and rubric.lower().endswith((".txt", ".md")):
            rubric = read_text(resolve(rubric, workspace))
        return Grading("judge", Judge(rubric), "text", rubric, free=bool(rubric))
    if spec.grader in _FORMS:
        return Grading(spec.grader, grade_by_form, _FORMS[spec.grader])

    short = [entry for entry in entries if not entry.item.question.choices]
    words = [entry for entry in short if not _is_quantity(entry.item.answer)]
    if spec.grader is not None:
        path = resolve(spec.grader, workspace)
        keyless = not all(entry.item.answer for entry in entries)
        form: AnswerForm = "text" if words else "number"
        return Grading(path.stem, load_grader(path), form, read_text(path), free=keyless)
    if not short:
        return Grading("choice", grade_by_form, "choice")
    name, notes = _grader_for_keys(short, words)
    shown = name if len(short) == len(entries) else f"choice+{name}"
    return Grading(shown, grade_by_form, _FORMS[name], notes=notes)


def _is_quantity(key: str) -> bool:
    """A code such as 007 is not."""
    return parse_number(key) is not None and not re.match(r"0[0-9]", key)


def _grader_for_keys(entries: list[Entry], words: list[Entry]) -> tuple[str, tuple[str, ...]]:
    """`words` are those of `entries` whose keys are not numbers."""
    if not words:
        return "number", ()
    keys = [entry.item.answer for entry in words]
    if 2 * sum(bool(_LATEX.search(key)) for key in keys) >= len(keys):
        return "math", ()
    if all(_FOREIGN_NUMBER.fullmatch(key) and parse_number(key) is None for key in keys):
        raise InputError(
            f"{words[0].place}: the key '{keys[0][:60]}' could be a number or text. "
            "Write numbers like -1234.5, or set 'grader: exact' in the task."
        )
    if 2 * len(words) <= len(entries):
        return "exact", (
            f"Answers are compared as text, because the key of question "
            f"{words[0].item.question.id}, '{keys[0][:60]}', is not a number.",
        )
    return "exact", ()

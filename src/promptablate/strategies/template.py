"""A user's template for the user message. It is filled as Python's `str.format` would."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from promptablate.core.errors import InputError, did_you_mean
from promptablate.core.question import Question
from promptablate.strategies.builtin import choices_text, documents_text
from promptablate.strategies.prompted import Turn

TOKEN = re.compile(r"\{\{|\}\}|\{(?P<name>[^\W\d][\w -]*)(?:\[(?P<index>\d{1,6})\])?\}|[{}]")
OWN_FIELDS = ("question", "text", "choices", "documents", "answer_format")
# AA-LCR's own name for it.
ALIASES = {"documents_text": "documents"}


@dataclass(frozen=True)
class Field:
    name: str
    index: int | None
    start: int
    end: int


class Template:
    def __init__(self, text: str, source: str) -> None:
        self.text, self.source = text, source
        self.fields: list[Field] = []
        for token in TOKEN.finditer(text):
            if token["name"]:
                name = ALIASES.get(token["name"], token["name"])
                index = int(token["index"]) if token["index"] else None
                self.fields.append(Field(name, index, token.start(), token.end()))
            elif len(token[0]) == 1:
                raise InputError(
                    f"{self._place(token.start())}: this '{token[0]}' is not part of a field such "
                    "as {question}. To send a brace, as in a JSON example, double it: {{ and }}."
                )
        for field in self.fields:
            if field.name.lower() == "answer":
                raise InputError(
                    f"{self._place(field.start)}: {{{field.name}}} would show the model the key. "
                    f"Remove it, or write {{{{{field.name}}}}} to send it as text."
                )
            if field.index is not None and field.name not in ("choices", "documents"):
                raise InputError(
                    f"{self._place(field.start)}: only choices and documents take a number, as in "
                    f"{{choices[0]}}. Write {{{field.name}}}."
                )

    def turns(self, question: Question) -> tuple[Sequence[Turn], str]:
        fields = iter(self.fields)
        return (), TOKEN.sub(
            lambda token: _value(next(fields), question) if token["name"] else token[0][0],
            self.text,
        )

    def outline(self, question: Question) -> tuple[Sequence[Turn], str]:
        return (), self.text

    def check(self, task: str, questions: Iterable[Question]) -> list[str]:
        """Raises `InputError` for a question that cannot fill it. Returns what it leaves out."""
        left_out: dict[str, None] = {}
        for question in questions:
            whose = f"question {question.id} of task {task}"
            for field in self.fields:
                self._check_field(field, question, whose)
            self._check_every_choice_is_shown(question, whose)
            shown = {f.name for f in self.fields}
            columns = [question.columns[name] for name in shown if name in question.columns]
            if "question" not in shown and question.question not in columns:
                raise InputError(
                    f"{self.source}: the template never uses {{question}}, so the model would not "
                    "see it. Add {question}, or name the file under 'system:' if it is a system "
                    "prompt."
                )
            held = {
                "text": question.text and question.text not in columns,
                "documents": question.documents,
                "choices": not question.choices_inline and set(question.choices) - set(columns),
            }
            left_out |= {name: None for name, has in held.items() if has and name not in shown}
        return [
            f"{self.source} has no {{{name}}}, so the model does not see the {name} of task {task}."
            for name in left_out
        ]

    def _check_field(self, field: Field, question: Question, whose: str) -> None:
        if field.name not in OWN_FIELDS and field.name not in question.columns:
            raise InputError(
                f"{self._place(field.start)}: {whose} has no '{field.name}'. "
                f"{did_you_mean(field.name, (*OWN_FIELDS, *question.columns))} To send braces as "
                "text, double them: {{ and }}."
            )
        if field.index is not None and field.index >= (n := len(getattr(question, field.name))):
            raise InputError(
                f"{self._place(field.start)}: {whose} has {n} {field.name}, so there is no "
                f"{{{field.name}[{field.index}]}} (they count from 0). Use {{{field.name}}}, which "
                "lists however many there are."
            )

    def _check_every_choice_is_shown(self, question: Question, whose: str) -> None:
        shown = {field.index for field in self.fields if field.name == "choices"}
        hidden = [i for i in range(len(question.choices)) if i not in shown]
        if shown and None not in shown and hidden:
            raise InputError(
                f"{self.source}: {whose} has {len(question.choices)} choices, but the template has "
                f"no {{choices[{hidden[0]}]}}. Add it, or use {{choices}}, which lists them all."
            )

    def _place(self, offset: int) -> str:
        line = self.text.count("\n", 0, offset) + 1
        return f"{self.source}, line {line}"


def _value(field: Field, question: Question) -> str:
    if field.name not in OWN_FIELDS:
        return question.columns[field.name]
    value = getattr(question, field.name)
    if field.index is not None:
        return str(value[field.index])
    if field.name == "choices":
        return choices_text(value)
    return documents_text(value) if field.name == "documents" else str(value)

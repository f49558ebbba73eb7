"""A prompt of several messages, each a template."""

from collections.abc import Sequence
from typing import Any

from promptablate.core.call import Message, Role
from promptablate.core.conversation import with_images, with_turns
from promptablate.core.errors import InputError, did_you_mean
from promptablate.core.question import Question
from promptablate.strategies.builtin import BuiltIn
from promptablate.strategies.template import Template, left_out, unfilled
from promptablate.strategies.template_kind import template_kind
from promptablate.tasks.turns import ROLES

# A message as written: its role, and its template.
Line = tuple[Role, Template]
_ROLES = {name: role for name, role in ROLES.items() if role != "tool"}


class ChatPrompt:
    """`then` asks the question, where the messages themselves do not."""

    def __init__(self, lines: Sequence[Line], source: str, then: BuiltIn | Template | None) -> None:
        self.lines, self.source, self.then = list(lines), source, then
        users = [at for at, (role, _) in enumerate(lines) if role == "user"]
        if not (users or then):
            raise InputError(f"{source} has no message with the role 'user'. Add one.")
        # Where the question's earlier turns and images go.
        self._asks_at = next(
            (at for at in reversed(users) if lines[at][1].fields), max(users or [0])
        )

    @property
    def field_names(self) -> list[str]:
        return [name for template in self._templates for name in template.field_names]

    @property
    def shows_examples(self) -> bool:
        return bool(self.then and self.then.shows_examples)

    def messages(self, question: Question) -> list[Message]:
        messages = [Message(role, template.filled(question)) for role, template in self.lines]
        if self.then:
            return with_turns(messages, len(messages), self.then.messages(question))
        messages[self._asks_at] = with_images(messages[self._asks_at], question)
        return with_turns(messages, self._asks_at, question.messages)

    def outline(self, question: Question) -> list[Message]:
        own = [Message(role, template.text) for role, template in self.lines]
        return own + (self.then.outline(question) if self.then else [])

    def check(self, task: str, questions: Sequence[Question]) -> list[str]:
        notes = []
        for template in self._templates:
            template.check_fields(task, questions)
            notes += unfilled(template.fixed_text, template.source, task, questions)
        if isinstance(self.then, BuiltIn):
            return notes + self.then.check(task, questions)
        return notes + left_out(self._templates, self.source, task, questions)

    @property
    def _templates(self) -> list[Template]:
        own = [template for _, template in self.lines]
        return [*own, self.then] if isinstance(self.then, Template) else own


def asks_the_question(lines: Sequence[Line]) -> bool:
    return lines[-1][0] == "user" or any(
        "question" in template.field_names or (role == "user" and template.fields)
        for role, template in lines
    )


def read_lines(written: Any, source: str, kind: type[Template] | None = None) -> list[Line]:
    if isinstance(written, dict) and list(written) == ["messages"]:
        written = written["messages"]
    if not isinstance(written, list) or not written:
        raise InputError(f"{source}: a chat prompt is a list of {{role, content}}.")
    places = [f"{source}, message {number}" for number in range(1, len(written) + 1)]
    lines = [(*_line(one, place), place) for one, place in zip(written, places, strict=True)]
    kind = kind or template_kind(text for _, text, _ in lines)
    return [(role, kind(text, place)) for role, text, place in lines]


def _line(written: Any, place: str) -> tuple[Role, str]:
    if not isinstance(written, dict):
        raise InputError(f"{place}: write it as {{role, content}}.")
    fields = {key.lower(): value for key, value in written.items()}
    if unknown := [key for key in fields if key not in ("role", "content")]:
        fix = did_you_mean(unknown[0], ("role", "content"))
        raise InputError(f"{place}: unknown key '{unknown[0][:40]}'. {fix}")
    role, content = str(fields.get("role", "")), fields.get("content", "")
    if role.strip().lower() not in _ROLES:
        raise InputError(f"{place}: there is no role '{role[:40]}'. {did_you_mean(role, _ROLES)}")
    if not isinstance(content, str) or not content.strip():
        raise InputError(
            f"{place}: 'content' should be text. In YAML, put quotes around text that starts with "
            'a field: "{question}".'
        )
    return _ROLES[role.strip().lower()], str(content)

"""A template with {{fields}}, as promptfoo, LangChain and MLflow write them: Jinja."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from jinja2 import StrictUndefined, TemplateSyntaxError, meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from promptablate.core.errors import InputError
from promptablate.core.question import Question
from promptablate.strategies.jinja_values import jinja_values
from promptablate.strategies.template import ALIASES, LISTS, Field, Template

# An unclosed one is a syntax error, and so is never searched for its end twice.
_TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}", re.DOTALL)


class _Absent(StrictUndefined):
    """A column that only some rows have may be tested with `if`, but not printed."""

    __slots__ = ()

    def __bool__(self) -> bool:  # type: ignore[override]
        return False


_SANDBOX = ImmutableSandboxedEnvironment(undefined=_Absent, keep_trailing_newline=True)
# These would make a new prompt, and so a new call, in every run.
del _SANDBOX.filters["random"], _SANDBOX.globals["lipsum"]


class JinjaTemplate(Template):
    _SPELLING = "{{%s}}"
    _AS_TEXT = "To send braces as text, put them between {% raw %} and {% endraw %}."

    def _find_fields(self) -> Iterator[Field]:
        try:
            tree = _SANDBOX.parse(self.text)
            given = meta.find_undeclared_variables(tree)
            self._compiled = _SANDBOX.from_string(self.text)
        except TemplateSyntaxError as error:
            raise InputError(
                f"{self.source}, line {error.lineno}: Jinja cannot read this: "
                f"{str(error.message).rstrip('.')}. {self._AS_TEXT}"
            ) from None
        except (RecursionError, SyntaxError):
            raise InputError(f"{self.source} is nested too deeply. Simplify it.") from None
        places = {
            id(item.node): item.arg.value
            for item in tree.find_all(nodes.Getitem)
            if isinstance(item.arg, nodes.Const) and isinstance(item.arg.value, int)
        }
        line_starts = [0, *(found.end() for found in re.finditer("\n", self.text))]
        for node in tree.find_all(nodes.Name):
            if node.name in given:
                start = line_starts[min(node.lineno, len(line_starts)) - 1]
                index = places.get(id(node)) if node.name in LISTS else None
                yield Field(ALIASES.get(node.name, node.name), index, start, start)

    @property
    def kept(self) -> list[tuple[int, int]]:
        tags = _TAG.finditer(self.text)
        return [tag.span() for tag in tags if tag[0].strip("{} ") != "answer_format"]

    @property
    def fixed_text(self) -> str:
        return _TAG.sub("", self.text)

    def filled(self, question: Question) -> str:
        try:
            return self._compiled.render(jinja_values(question, self.field_names))
        except Exception as error:  # A filter may raise anything.
            raise InputError(
                f"{self.source} cannot be filled for question {question.id}: {error}."
            ) from None

    def check_fields(self, task: str, questions: Sequence[Question]) -> None:
        for field in self.fields:
            if not any(field.name in question.columns for question in questions):
                self._check_field(replace(field, index=None), questions[0], f"task {task}")
        for question in questions:
            self.filled(question)

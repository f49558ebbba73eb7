"""A strategy ready to be asked."""

from dataclasses import dataclass
from typing import Any

from promptablate.core.question import Question
from promptablate.files.rows import column_key
from promptablate.strategies.modules import Inputs, reply_text
from promptablate.strategies.prompted import Prompted
from promptablate.strategies.template import Template


@dataclass(frozen=True, eq=False)
class Strategy:
    name: str
    # A `dspy.Module`.
    module: Any
    # For a user's module: where it came from, its code, and how it takes a question.
    source: str = ""
    code: str = ""
    inputs: Inputs | None = None
    # Its `code` reads nothing but its inputs.
    self_contained: bool = False
    # For a saved program: marks of the questions that it was trained on.
    trained_on: frozenset[str] = frozenset()

    @property
    def prompted(self) -> Prompted | None:
        """The module, if it is one prompt whose text is known without running it."""
        return self.module if isinstance(self.module, Prompted) else None

    def sees(self, column: str) -> bool:
        """By the column's `column_key`."""
        if self.inputs:
            return self.inputs.takes(column)
        layout = self.module.layout
        fields = layout.fields if isinstance(layout, Template) else ()
        return any(column_key(field.name) == column for field in fields)

    def basis(self, question: Question) -> object | None:
        """All that the output rests on but the model's replies. None where that cannot be known."""
        if prompt := self.prompted:
            return prompt.messages(question), prompt.ask.predict.config
        return (
            (self.code, self.inputs.of(question)) if self.inputs and self.self_contained else None
        )

    def reply(self, question: Question) -> str:
        if self.inputs is None:
            return reply_text(self.module(question))
        return reply_text(self.module(**self.inputs.of(question)))

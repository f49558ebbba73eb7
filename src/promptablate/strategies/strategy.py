"""A strategy ready to be asked."""

from dataclasses import dataclass
from typing import Any

from promptablate.strategies.modules import Inputs, reply_text
from promptablate.strategies.prompted import Prompted
from promptablate.tasks.question import Question


@dataclass(frozen=True, eq=False)
class Strategy:
    name: str
    # A `dspy.Module`.
    module: Any
    # For a user's module: where it came from, its code, and how it takes a question.
    source: str = ""
    code: str = ""
    inputs: Inputs | None = None
    # For a saved program: marks of the questions that it was trained on.
    trained_on: frozenset[str] = frozenset()

    @property
    def prompted(self) -> Prompted | None:
        """The module, if it is one prompt whose text is known without running it."""
        return self.module if isinstance(self.module, Prompted) else None

    def reply(self, question: Question) -> str:
        if self.inputs is None:
            return reply_text(self.module(question))
        return reply_text(self.module(**self.inputs.of(question)))

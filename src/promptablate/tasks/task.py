"""A task: questions, their keys and a grader."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from promptablate.tasks.question import Item

# Sends one user message to the task's judge and returns its reply. Raises if the call fails.
AskJudge = Callable[[str], str]


@dataclass(frozen=True)
class Grade:
    """`read` is None where the reply gives no single answer; `score` where the judge gave none."""

    score: float | None
    read: str | None


class Grader(Protocol):
    """Scores a reply. Called from many threads at once."""

    def __call__(self, item: Item, reply: str, ask_judge: AskJudge) -> Grade: ...


@dataclass(frozen=True)
class Task:
    name: str
    items: tuple[Item, ...]
    grader: Grader
    grader_name: str
    # A hash of the questions, keys, examples and grading rules.
    fingerprint: str
    # Where the questions came from, as the user wrote it, and the data's version if known.
    source: str = ""
    version: str = ""
    # How often an unreadable reply is asked for, the first time included.
    tries: int = 1
    # What the user should know about the data, such as questions left out.
    notes: tuple[str, ...] = ()
    # The solved questions given as `examples`; None where the task's own questions serve.
    example_pool: tuple[Item, ...] | None = field(default=None, repr=False)
    # How many examples a few-shot prompt shows.
    shots: int = 3

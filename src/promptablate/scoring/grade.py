"""What every grader returns."""

from collections.abc import Callable
from dataclasses import dataclass

# Sends one user message to the task's judge and returns its reply. Raises if the call fails.
AskJudge = Callable[[str], str]


@dataclass(frozen=True)
class Grade:
    # None where it cannot be known, for the reason in `error`.
    score: float | None
    # None where the reply gives no single answer.
    read: str | None
    error: str = ""

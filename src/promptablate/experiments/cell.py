"""One task × model × strategy."""

from dataclasses import dataclass

from promptablate.models.model import Model
from promptablate.scoring.choose import Grader
from promptablate.strategies.strategy import Strategy
from promptablate.tasks.task import Task


@dataclass(frozen=True, eq=False)
class Cell:
    task: Task
    model: Model
    strategy: Strategy
    grader: Grader
    judge: Model | None = None
    # Why none of its trials can be asked, as when its optimizer did not finish.
    failure: str = ""

"""Did this prompt change really help, or is it small-sample noise?

The names here are the whole Python API. Each is imported at first use, so commands start fast.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from promptablate.core.errors import InputError

if TYPE_CHECKING:
    from promptablate.api import Result, compare, run
    from promptablate.core.question import Question
    from promptablate.experiments.experiment import Experiment
    from promptablate.scoring.readers.table import read_answer
    from promptablate.strategies.builtin import builtin_strategy

__all__ = [
    "Experiment",
    "InputError",
    "Question",
    "Result",
    "builtin_strategy",
    "compare",
    "read_answer",
    "run",
]

_HOMES = {
    "Experiment": "experiments.experiment",
    "Question": "core.question",
    "Result": "api",
    "builtin_strategy": "strategies.builtin",
    "compare": "api",
    "read_answer": "scoring.readers.table",
    "run": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'promptablate' has no attribute '{name}'")
    return getattr(import_module(f"promptablate.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

"""A trial is one question asked once in a cell. Analysis starts from a table of them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import pandas as pd

Outcome = Literal["right", "partial", "wrong", "unparsed", "cut_off", "refused", "missing"]


@dataclass(frozen=True, slots=True)
class Trial:
    task: str
    model: str
    strategy: str
    id: str
    # Counts from 1.
    repeat: int
    outcome: Outcome
    # None exactly when the trial is missing.
    score: float | None
    read: str = ""
    answer: str = ""
    reply: str = ""
    group: str = ""
    category: str = ""
    points: float | None = None
    # The model's calls and tokens. Cached and reasoning tokens are part of input and output.
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    # Dollars, or None where the price is unknown.
    cost: float | None = None
    seconds: float = 0.0
    judge_calls: int = 0
    judge_cost: float | None = None
    # Why the trial is missing.
    error: str = ""
    # The question's, whatever its id and task. Empty where it is not known.
    identity: str = ""
    # The stored calls behind it, the judge's last, separated by spaces.
    call_keys: str = ""


def trials_table(trials: Sequence[Trial]) -> "pd.DataFrame":
    """One row a trial and one column a field, with NaN for None."""
    import pandas as pd  # Not needed to start the calls.

    columns = {field.name: [getattr(t, field.name) for t in trials] for field in fields(Trial)}
    optional = ("score", "points", "cost", "judge_cost")
    return pd.DataFrame(columns).astype(dict.fromkeys(optional, "float64"))

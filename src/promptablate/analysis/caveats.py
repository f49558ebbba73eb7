"""Whether something other than the answers' quality could explain a verdict.

Each check supposes other scores for the trials in doubt, and asks for the verdict again.
"""

from collections.abc import Callable, Sequence
from typing import cast

from promptablate.analysis.contrasts import Contrast
from promptablate.analysis.tallies import UNREAD, Tally
from promptablate.analysis.units import Floats
from promptablate.core.results import Caveat, Verdict

_DIRECTION = {"better": 1, "worse": -1}


def find_caveats(
    contrast: Contrast, verdict: Verdict, verdict_of: Callable[[Floats], Verdict]
) -> tuple[Caveat, ...]:
    """`verdict_of` judges other differences by the method that gave the verdict."""
    terms = contrast.terms
    direction = _DIRECTION.get(verdict, 0)

    def count(outcome: str, signs: Sequence[int] = (1, -1)) -> float:
        return sum(cell.totals[outcome] for cell, sign in terms if sign in signs)

    def changes(outcomes: Sequence[str], right_for: Sequence[int]) -> bool:
        """Had these trials been right on the sides with these signs, and wrong on the other."""

        def read(cell: Tally, sign: int) -> Floats:
            return cell.supposing(tuple(outcomes), sign in right_for)

        return verdict_of(contrast.differences(read)) != verdict

    def explains(outcomes: Sequence[str]) -> bool:
        if verdict == "equivalent":
            return changes(outcomes, [1]) or changes(outcomes, [-1])
        mostly = 2 * sum(count(outcome) for outcome in outcomes) >= count("scored")
        return (mostly and not direction) or changes(outcomes, [1, -1])

    # A gain cannot come from failures that the winner has as often as the loser.
    suspects = [
        outcome
        for outcome in UNREAD
        if (
            count(outcome, [-direction]) > count(outcome, [direction])
            if direction
            else count(outcome)
        )
    ]
    found = [outcome for outcome in suspects if explains([outcome])]
    if not found and len(suspects) > 1 and explains(suspects):
        found = suspects
    favoured = [-direction] if direction else [1, -1]
    if count("missing") and any(changes(["missing"], [sign]) for sign in favoured):
        found.append("missing")
    return cast("tuple[Caveat, ...]", tuple(found))

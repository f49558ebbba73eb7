"""Which of a result's caveats tell a reader something."""

from dataclasses import dataclass

from promptablate.core.design import Design
from promptablate.core.results import Analysis, Caveat, Effect, Estimate, ModelComparison, Score

FORMAT_CAUSES = ("unparsed", "cut_off", "refused")


@dataclass(frozen=True)
class Unread:
    """How many replies of a result's two sides could not be graded, for one cause."""

    own: int
    other: int
    are_even: bool
    are_most: bool


def telling(analysis: Analysis, design: Design, row: Estimate, turns: int) -> tuple[Caveat, ...]:
    """Failures that both sides have about as often explain no difference, unless they are most."""

    def tells(caveat: Caveat) -> bool:
        if caveat not in FORMAT_CAUSES or row.verdict in ("better", "worse"):
            return True
        counts = unread(analysis, design, row, caveat, turns)
        return counts.are_most or not counts.are_even

    return tuple(filter(tells, row.caveats))


def unread(analysis: Analysis, design: Design, row: Estimate, cause: str, turns: int = 1) -> Unread:
    """`turns` is how often each question was asked."""
    both = sides(analysis, design, row)
    own, other = (sum(getattr(score, cause) for score in side) for side in both)
    scores = [score for side in both for score in side]
    failed = sum(getattr(score, name) for score in scores for name in FORMAT_CAUSES)
    # No further apart than tosses of a coin would usually be.
    are_even = (own - other) ** 2 <= own + other and row.verdict not in ("better", "worse")
    return Unread(own, other, are_even, 2 * failed >= turns * sum(score.n for score in scores))


def sides(analysis: Analysis, design: Design, row: Estimate) -> tuple[list[Score], list[Score]]:
    """The cells whose scores add to the gain, and those whose scores are taken from it."""
    scores, about = analysis.scores, vars(row)
    if isinstance(row, ModelComparison):
        own, other = ([s for s in scores if s.model == name] for name in (row.model, row.other))
    elif isinstance(row, Effect):
        cells = [(s, design.factors[s.strategy]) for s in scores if s.strategy in design.factors]
        own = [score for score, on in cells if len({*row.factors} - {*on}) % 2 == 0]
        other = [score for score, on in cells if len({*row.factors} - {*on}) % 2 == 1]
    else:
        place = {name: about[name] for name in ("task", "model") if name in about}
        here = [score for score in scores if place.items() <= vars(score).items()]
        names = about["strategy"], design.baseline_of(about["strategy"])
        own, other = ([score for score in here if score.strategy == name] for name in names)
    return (other, own) if about.get("strategy") in design.parts else (own, other)

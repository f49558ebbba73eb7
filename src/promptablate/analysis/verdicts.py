"""From a table of contrasts to estimates, corrected together, each with its verdict."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from promptablate.analysis.caveats import find_caveats
from promptablate.analysis.contrasts import Contrast
from promptablate.analysis.fewest import FEWEST_UNITS
from promptablate.analysis.intervals import excludes_zero, gain_interval, gain_intervals
from promptablate.analysis.looks import share_of_alpha
from promptablate.analysis.power import Spread
from promptablate.analysis.rare_failures import cancelling_rate
from promptablate.analysis.significance import holm_array, holm_if, sign_flip_p
from promptablate.analysis.step_down import StepDown
from promptablate.analysis.units import Floats, Units
from promptablate.core.design import Design
from promptablate.core.results import Caveat, Estimate, Verdict

Key = TypeVar("Key")


@dataclass(frozen=True)
class Evidence:
    """What a method, ordinary or anytime-valid, makes of some differences."""

    units: Units
    gain: float | None = None
    low: float | None = None
    high: float | None = None
    p: float = 1.0
    p_adjusted: float = 1.0

    def verdict(self, design: Design) -> Verdict:
        if len(self.units) < FEWEST_UNITS or self.low is None or self.high is None:
            return "unclear"
        if self.p_adjusted < design.alpha and (self.low > 0 or self.high < 0):
            return "better" if self.low > 0 else "worse"
        return (
            "equivalent" if -design.margin < self.low and self.high < design.margin else "unclear"
        )


def estimate_table(
    contrasts: Mapping[Key, Contrast], design: Design, beside: Sequence[float] = ()
) -> dict[Key, Estimate]:
    """For a study whose size was fixed beforehand. `beside` are the family's other p values."""
    ps = np.array(
        [*(sign_flip_p(c.units().sums, design.test) for c in contrasts.values()), *beside]
    )
    # A p that comes from elsewhere cannot be flipped with the rest.
    steps_down = design.test == "mid-p" and len(ps) > 1 and not beside
    family = StepDown([c.unit_sums() for c in contrasts.values()], ps) if steps_down else None

    adjusted_ps = family.every_adjusted if family else holm_array(ps)

    shared = [(c.units(), c.reach) for c in contrasts.values() if len(c.units())]
    intervals = iter(gain_intervals(shared, design.alpha))

    def allowed(p: float) -> float:
        return min(1.0, float(p) / share_of_alpha(design.confirmation))

    def verdict_of(row: int, contrast: Contrast, differences: Floats) -> Verdict:
        """It works out only as much as the verdict turns on."""
        units = contrast.units(differences)
        if len(units) < FEWEST_UNITS:
            return "unclear"
        p = sign_flip_p(units.sums, design.test)
        if allowed(p) < design.alpha:
            p = family.adjusted(row, units.sums, p) if family else holm_if(ps, row, p)
        if allowed(p) < design.alpha and excludes_zero(units, design.alpha, contrast.reach):
            return "better" if units.mean > 0 else "worse"
        if abs(units.mean) >= design.margin:
            return "unclear"
        low, high = gain_interval(units, design.alpha, contrast.reach)
        return Evidence(units, units.mean, low, high).verdict(design)

    def estimate_row(row: int, contrast: Contrast) -> Estimate:
        evidence = Evidence(units := contrast.units())
        if len(units):
            low, high = next(intervals)
            p, adjusted = float(ps[row]), allowed(adjusted_ps[row])
            evidence = Evidence(units, units.mean, low, high, p, adjusted)
        return estimate(contrast, evidence, partial(verdict_of, row, contrast), design, len(ps))

    return {key: estimate_row(row, contrasts[key]) for row, key in enumerate(contrasts)}


def estimate(
    contrast: Contrast,
    evidence: Evidence,
    verdict_of: Callable[[Floats], Verdict],
    design: Design,
    comparisons: int,
) -> Estimate:
    """`verdict_of` judges the differences that a caveat supposes."""
    differences = contrast.differences()
    units, verdict = evidence.units, evidence.verdict(design)
    caveats: tuple[Caveat, ...] = ("few_units",) if len(units) < FEWEST_UNITS else ()
    caveats += find_caveats(contrast, verdict, verdict_of)
    wins, losses = int(np.count_nonzero(differences > 0)), int(np.count_nonzero(differences < 0))
    # Two modules may make different things of the same replies, and then they do differ.
    same_prompt = bool(len(units)) and not wins + losses and contrast.has_same_calls()
    needed = None
    if verdict == "unclear" and len(units) and not same_prompt:
        needed = Spread.of(units, design.test).questions_needed(
            design.target_gain, design.alpha / comparisons
        )
    return Estimate(
        n=units.questions,
        units=len(units),
        gain=evidence.gain,
        low=evidence.low,
        high=evidence.high,
        wins=wins,
        losses=losses,
        p=evidence.p,
        p_adjusted=evidence.p_adjusted,
        verdict=verdict,
        left_out=contrast.scored_anywhere() - units.questions,
        questions_needed=needed,
        caveats=() if same_prompt else caveats,
        same_prompt=same_prompt,
        cancelling_rate=cancelling_rate(contrast, units, verdict, design.alpha),
    )

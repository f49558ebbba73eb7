"""How many questions a gain needs, and what gain a number of questions can show.

Among several comparisons, a lone real gain must pass Holm's first step, alpha / comparisons.
The step-down correction asks no more than that.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import scipy
from scipy.special import bdtr, gammaln, ndtri, xlog1py, xlogy

from promptablate.analysis.fewest import fewest_to_pass
from promptablate.analysis.units import TIE, Floats, Ints, Units
from promptablate.core.design import Test

WANTED_POWER = 0.8
# Past this many units the normal formula is within 1 % of the exact sum, which grows slow.
_MOST_SUMMED = 200_000
_BLOCK = 64


def power(
    units: int,
    gain: float,
    *,
    disagreement: float,
    alpha: float = 0.05,
    comparisons: int = 1,
    test: Test = "exact",
) -> float:
    """The chance that McNemar's test shows a true gain, in the right direction.

    `disagreement` is the share of questions that one side gets right and the other wrong.
    """
    centre = units * disagreement
    reach = 7 * math.sqrt(centre * (1 - disagreement)) + 7
    differing = np.arange(max(1, int(centre - reach)), min(units, int(centre + reach)) + 1)
    agreeing = units - differing
    log_ways = gammaln(units + 1) - gammaln(differing + 1) - gammaln(agreeing + 1)
    chance = np.exp(log_ways + xlogy(differing, disagreement) + xlog1py(agreeing, -disagreement))
    blocks = range(differing.min(initial=units) // _BLOCK, differing.max(initial=0) // _BLOCK + 1)
    loss_rate = max(0.0, (1 - gain / disagreement) / 2)
    passing = [_passing(block, alpha / comparisons, test, loss_rate) for block in blocks]
    passes = np.concatenate([*passing, chance[:0]])[differing - blocks.start * _BLOCK]
    return min(1.0, float(chance @ passes))


@lru_cache(maxsize=256)
def _passing(block: int, level: float, test: Test, loss_rate: float) -> Floats:
    """For a block of counts of disagreements, the chance of few enough losses among them."""
    losses = _most_losses(block, level, test)
    return np.where(losses < 0, 0.0, bdtr(losses.clip(0), _counts(block), loss_rate))


def _counts(block: int) -> Ints:
    return np.arange(block * _BLOCK, (block + 1) * _BLOCK).clip(1)


@lru_cache(maxsize=1024)
def _most_losses(block: int, level: float, test: Test) -> Ints:
    """The most losses that leave p under the level, or -1 where none does."""
    differing = _counts(block)
    guess = np.floor((differing - 1 + ndtri(level / 2) * np.sqrt(differing)) / 2)
    losses: Ints = np.maximum(guess - 1, -1).astype(np.int64)

    def tail(count: Ints) -> Floats:
        exact = np.asarray(bdtr(count, differing, 0.5), dtype=np.float64)
        below = np.where(count > 0, bdtr(np.maximum(count - 1, 0), differing, 0.5), 0)
        return (exact + below) / 2 if test == "mid-p" else exact

    while (passes := tail(losses + 1) < level / 2 * (1 - TIE)).any():
        losses += passes
    return losses


@lru_cache(maxsize=4096)
def units_needed(
    gain: float,
    *,
    disagreement: float,
    alpha: float = 0.05,
    comparisons: int = 1,
    test: Test = "exact",
) -> int:
    """The right-or-wrong questions that show a gain with 80 % power."""
    # No gain is larger than the share of questions on which the two differ.
    disagreement = max(disagreement, gain)
    level = alpha / comparisons
    guess = math.ceil(_normal_units(gain, disagreement - gain**2, level) + 1 / gain)
    if guess > _MOST_SUMMED:
        return guess

    def enough(units: int) -> bool:
        return power(units, gain, disagreement=disagreement, alpha=level, test=test) >= WANTED_POWER

    return bisect_left(range(2 * guess), True, lo=guess // 2, key=enough)


def smallest_gain(
    units: int,
    *,
    disagreement: float,
    alpha: float = 0.05,
    comparisons: int = 1,
    test: Test = "exact",
) -> float | None:
    """The least gain that so many right-or-wrong questions show with 80 % power.

    None where even a win on every disagreement would too often fall short.
    """

    def excess(gain: float) -> float:
        found = power(units, gain, disagreement=disagreement, alpha=alpha / comparisons, test=test)
        return found - WANTED_POWER

    if units < 1 or disagreement <= 0 or excess(disagreement) < 0:
        return None
    return float(scipy.optimize.brentq(excess, 0.0, disagreement, xtol=1e-9))


def _normal_units(gain: float, variance: float, level: float) -> float:
    """Connor's (1987) formula. The sign-flip test's own variance holds the gain's square too."""
    null = -ndtri(level / 2) * math.sqrt(variance + gain**2)
    return float(((null + ndtri(WANTED_POWER) * math.sqrt(variance)) / gain) ** 2)


@dataclass(frozen=True)
class Spread:
    """How a finished comparison's differences vary, which is what a larger one would face."""

    questions_per_unit: float
    # The share of units on which the sides differ, and the usual size of such a difference.
    disagreement: float
    step: float
    variance: float
    right_or_wrong: bool
    test: Test

    @classmethod
    def of(cls, units: Units, test: Test = "exact") -> Self:
        differences = np.abs(units.sums[units.sums != 0]) / units.mean_size
        return cls(
            questions_per_unit=units.mean_size,
            disagreement=len(differences) / len(units),
            step=float(differences.mean()) if len(differences) else 1.0,
            variance=units.variance,
            right_or_wrong=bool(np.all(np.abs(differences - 1) < TIE)),
            test=test,
        )

    def questions_needed(self, gain: float, level: float) -> int:
        """With 80 % power, where p must be under the level."""
        if self.right_or_wrong:
            units = units_needed(gain, disagreement=self.disagreement, alpha=level, test=self.test)
        else:
            # A gain made of differences of the usual size brings this much variance with it.
            variance = max(self.variance, gain * (self.step - gain))
            fewest = fewest_to_pass(level, self.test)
            units = max(fewest, math.ceil(_normal_units(gain, variance, level)) + 2)
        return math.ceil(units * self.questions_per_unit - TIE)

    def smallest_gain(self, questions: int, level: float) -> float | None:
        """To a tenth of a point. None where no gain could be shown."""
        tenths = bisect_left(
            range(1001),
            True,
            lo=1,
            key=lambda t: self.questions_needed(t / 1000, level) <= questions,
        )
        return tenths / 1000 if tenths <= 1000 else None

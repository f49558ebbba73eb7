"""The gain as people would score it, from their labels for a random sample of the questions.

It is prediction-powered inference (Angelopoulos et al. 2023, PPI++): the labelled questions' gain,
plus a weight times how far the grader's gain on all questions lies from its gain on those.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from promptablate.analysis.contrasts import Contrast
from promptablate.analysis.draws import sampled, share_beyond
from promptablate.analysis.fewest import FEWEST_UNITS
from promptablate.analysis.intervals import gain_interval, unseen_differences
from promptablate.analysis.looks import share_of_alpha
from promptablate.analysis.significance import holm, sign_flip_p
from promptablate.analysis.stopped import Key
from promptablate.analysis.tallies import Tally
from promptablate.analysis.units import TIE, Floats, Ints, Units
from promptablate.analysis.verdicts import Evidence
from promptablate.core.design import Design, Test
from promptablate.core.metrics import LABEL
from promptablate.core.results import Corrected

# Units whose sums agree to this step are weighted together.
_STEP = 0.02
_POWER = 0.8


def corrected_rows(contrasts: Mapping[Key, Contrast], design: Design) -> Iterator[Corrected]:
    found = {}
    for key, contrast in contrasts.items():
        look = design.looks.get(key[0], {}).get(key[1], {}).get(key[2])
        if look is None:
            continue
        graded = contrast.differences()
        people = _labelled(contrast, key[2]).differences() + 0 * graded
        if not np.isnan(people).all():
            unit = contrast.terms[0][0].questions.unit
            found[key] = (
                look,
                people,
                weigh(graded, people, unit, design.alpha, contrast.reach, design.test),
            )
    adjusted = holm([evidence.p for _, _, evidence in found.values()])
    for (key, (look, people, evidence)), p in zip(found.items(), adjusted, strict=True):
        evidence = replace(
            evidence,
            p_adjusted=min(1.0, p / share_of_alpha(look) / share_of_alpha(design.confirmation)),
        )
        units, has = contrasts[key].units(), ~np.isnan(people)
        own, baseline = (_agreement(cell, has) for cell, _ in contrasts[key].terms)
        verdict = evidence.verdict(design)
        yield Corrected(
            task=key[0],
            model=key[1],
            strategy=key[2],
            baseline=contrasts[key].terms[1][0].strategy,
            n=units.questions,
            units=len(units),
            gain=evidence.gain,
            low=evidence.low,
            high=evidence.high,
            wins=int(np.count_nonzero(people > 0)),
            losses=int(np.count_nonzero(people < 0)),
            p=evidence.p,
            p_adjusted=evidence.p_adjusted,
            verdict=verdict,
            caveats=("few_units",) if len(evidence.units) < FEWEST_UNITS else (),
            labelled=int(has.sum()),
            look=max(look, 1),
            agreement=own,
            baseline_agreement=baseline,
        )


def weigh(
    graded: Floats,
    people: Floats,
    unit: Ints,
    alpha: float,
    reach: float = 1.0,
    test: Test = "exact",
) -> Evidence:
    """From each question's difference by the grader and by people, NaN where there is none."""
    labelled = Units.of(people, unit)
    if labelled.questions == np.count_nonzero(~np.isnan(graded)):
        p = sign_flip_p(labelled.sums, test)
        return Evidence(labelled, labelled.mean, *gain_interval(labelled, alpha, reach), p, p)
    kinds = _Kinds.of(graded, people, unit)
    gain = float(np.clip(kinds.gain(kinds.count[None, :])[0], -reach, reach))
    below, mirrored = unseen_differences(labelled, alpha, reach)
    above = tuple(-end for end in mirrored)
    lower = kinds.with_unseen(below, labelled.mean_size).draws()
    is_same = sorted(above) == sorted(below)
    upper = lower if is_same else kinds.with_unseen(above, labelled.mean_size).draws()
    low, high = np.quantile(lower, alpha / 2), np.quantile(upper, 1 - alpha / 2)
    p = min(1.0, 2 * share_beyond(-lower, 0), 2 * share_beyond(upper, 0))
    low, high = np.clip([min(low, gain), max(high, gain)], -reach, reach).tolist()
    return Evidence(labelled, gain, low, high, p, p)


def labels_needed(
    graded: Units, gain: float, alpha: float, disagreement: float
) -> tuple[int | None, float]:
    """The labelled questions that would show the gain, if any would; and the least that all show.

    People are supposed to vary as the grader does, and to differ from it on so many replies.
    """
    errors, size = 2 * disagreement, graded.mean_size
    z = float(ndtri(1 - alpha / 2) + ndtri(_POWER))
    floor = max(graded.variance, errors) / len(graded)
    room = (gain / z) ** 2 - floor + errors / len(graded)
    smallest = z * float(np.sqrt(floor))
    return (int(np.ceil(size * errors / room)) if abs(gain) >= smallest else None), smallest


@dataclass(frozen=True)
class _Kinds:
    """Units that are alike: how many there are, and their mean sums."""

    count: Floats
    # Over all of a unit's questions, and then over its labelled ones.
    size: Floats
    graded: Floats
    labelled: Floats
    graded_labelled: Floats
    people: Floats

    @classmethod
    def of(cls, graded: Floats, people: Floats, unit: Ints) -> "_Kinds":
        known = ~np.isnan(graded)
        graded, people, unit = graded[known], people[known], unit[known]
        has, (_, unit) = ~np.isnan(people), np.unique(unit, return_inverse=True)
        columns = (np.ones(len(has)), graded, has, graded * has, np.nan_to_num(people))
        sums = np.column_stack([np.bincount(unit, column) for column in columns])
        _, kind, count = np.unique(
            np.rint(sums / _STEP) + 0.0, axis=0, return_inverse=True, return_counts=True
        )
        means = (np.bincount(kind, column) / count for column in sums.T)
        return cls(count.astype(np.float64), *means)

    def with_unseen(self, ends: tuple[float, ...], size: float) -> "_Kinds":
        """Two labelled units on which people see a difference that the grader does not."""
        nothing, sizes = (0.0, 0.0), (size, size)
        more = ((1.0, 1.0), sizes, nothing, sizes, nothing, np.multiply(ends, size))
        return _Kinds(*map(np.append, vars(self).values(), more))

    def draws(self) -> Floats:
        """The Bayesian bootstrap. The weight is fitted anew in each, so its own error counts."""
        kinds = len(self.count)
        return sampled(
            kinds, lambda random, n: self.gain(random.gamma(self.count, size=(n, kinds)))
        )

    def gain(self, weights: Floats) -> Floats:
        labelled, own = weights @ self.labelled, self.graded_labelled
        people, graded = weights @ self.people / labelled, weights @ own / labelled
        each = own / np.maximum(self.labelled, 1)
        covariance = weights @ (each * self.people) / labelled - graded * people
        variance = weights @ (each * own) / labelled - graded**2
        trust = np.clip(covariance / np.maximum(variance, TIE), 0, 1) * (variance > TIE)
        gain: Floats = people + trust * (weights @ self.graded / (weights @ self.size) - graded)
        return gain


def _labelled(contrast: Contrast, strategy: str) -> Contrast:
    """Under a pairwise judge the baseline has no label of its own, and stays even."""

    def by_people(cell: Tally) -> Tally:
        is_even = cell.reach < 1 and cell.strategy != strategy
        return cell if is_even else cell.by_column(LABEL, cell.reach)

    return contrast.of_cells(by_people)


def _agreement(cell: Tally, has: NDArray[np.bool_]) -> float | None:
    labels = float(cell.sums[f"{LABEL} count"][has].sum())
    return float(cell.sums["agreed"][has].sum()) / labels if labels else None

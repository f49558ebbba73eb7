"""With repeats, how much of a gain's variance is the choice of questions and how much sampling."""

from collections.abc import Iterator

import numpy as np

from promptablate.analysis.contrasts import against_baseline
from promptablate.analysis.fewest import FEWEST_UNITS
from promptablate.analysis.tallies import Tallies, Tally
from promptablate.analysis.units import TIE
from promptablate.core.design import Design
from promptablate.core.results import Noise


def noise_rows(tallies: Tallies, design: Design) -> Iterator[Noise]:
    """For each comparison in which both sides have repeats."""
    for (task, model, strategy), contrast in against_baseline(tallies, design).items():
        if any(cell.sums["scored"].max() < 2 for cell, _ in contrast.terms):
            continue
        differences = contrast.differences()
        units = contrast.units(differences)
        if len(units) < FEWEST_UNITS:
            continue
        total = units.variance * units.mean_size * units.questions
        shared = ~np.isnan(differences)
        sampling = sum(_sampling_variance(cell, shared) for cell, _ in contrast.terms)
        share = min(1.0, sampling / max(total, TIE)) if sampling > TIE else 0.0
        yield Noise(
            task=task,
            model=model,
            strategy=strategy,
            question_share=1 - share,
            sampling_share=share,
            buy="repeats" if share > 0.5 else "questions",
        )


def _sampling_variance(cell: Tally, shared: np.ndarray) -> float:
    """Of the sum of the shared questions' means, from the spread within each question."""
    repeated = cell.sums["scored"] > 1
    repeats = cell.sums["scored"][repeated]
    squares = cell.sums["square"][repeated] - cell.sums["score"][repeated] ** 2 / repeats
    within = np.zeros(len(shared))
    within[repeated] = squares / (repeats - 1)
    within[~repeated] = within[repeated].mean()
    return float((within[shared] / cell.sums["scored"][shared]).sum())

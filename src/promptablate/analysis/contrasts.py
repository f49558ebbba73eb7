"""Every gain in the results is a contrast: some cells less some others, question by question."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations, product

import numpy as np
import pandas as pd

from promptablate.analysis.tallies import Questions, Tallies, Tally, ratio
from promptablate.analysis.units import Floats, Ints, Units, without_rounding_error
from promptablate.core.design import Design

# Cells of one task, each with its sign. It counts for a question only if all have a score.
Block = tuple[tuple[Tally, int], ...]
# A cell's score for each question, given its sign.
Reading = Callable[[Tally, int], Floats]


@dataclass(frozen=True)
class Contrast:
    """A question's difference is the mean over its blocks: more models or tasks add no weight."""

    blocks: tuple[Block, ...]

    @cached_property
    def by_task(self) -> Mapping[Questions, list[Block]]:
        blocks = defaultdict(list)
        for block in self.blocks:
            blocks[block[0][0].questions].append(block)
        return blocks

    @cached_property
    def terms(self) -> list[tuple[Tally, int]]:
        return [term for block in self.blocks for term in block]

    @cached_property
    def reach(self) -> float:
        """The largest difference that a question could show."""
        return len(self.blocks[0]) / 2 * max(cell.reach for cell, _ in self.terms)

    def differences(self, read: Reading | None = None) -> Floats:
        """One per question, NaN where no block is whole. By default, of the scores."""
        if read is None:
            return self._of_scores
        totals, counts = [], []
        for blocks in self.by_task.values():
            signs = np.array([[sign for _, sign in block] for block in blocks])[:, :, None]
            values = (signs * np.array([[read(*term) for term in b] for b in blocks])).sum(axis=1)
            if len(self.blocks) == 1 and len(self._places[0]) == len(self._places[1]):
                return without_rounding_error(values[0])
            known = ~np.isnan(values)
            totals.append(np.where(known, values, 0).sum(axis=0))
            counts.append(known.sum(axis=0))
        return without_rounding_error(ratio(self._by_question(totals), self._by_question(counts)))

    @cached_property
    def _of_scores(self) -> Floats:
        differences = self.differences(lambda cell, _: cell.scores)
        differences.flags.writeable = False
        return differences

    def of_cells(self, changed: Callable[[Tally], Tally]) -> "Contrast":
        return Contrast(tuple(tuple((changed(c), sign) for c, sign in b) for b in self.blocks))

    def side(self, sign: int) -> Floats:
        """The mean score of the cells with this sign, for the questions that have a difference."""
        return self.differences(lambda cell, own: cell.scores * (own == sign) * own)

    def units(self, differences: Floats | None = None) -> Units:
        return self._units if differences is None else Units.of(differences, self._places[1])

    @cached_property
    def _units(self) -> Units:
        return self.units(self.differences())

    def unit_sums(self) -> tuple[Ints, Floats]:
        """The units that differ, by their numbers across the study, and their sums."""
        sums = np.bincount(self._places[1], np.nan_to_num(self.differences())).astype(np.float64)
        sums = without_rounding_error(sums)
        return np.flatnonzero(sums), sums[sums != 0]

    def scored_anywhere(self) -> int:
        """The questions that at least one cell has a score for."""
        scored = [
            np.sum([cell.sums["scored"] for block in blocks for cell, _ in block], axis=0)
            for blocks in self.by_task.values()
        ]
        return int(np.count_nonzero(self._by_question(scored)))

    def has_same_calls(self) -> bool:
        """Whether the sides rest on the very same replies, wherever all of them have a score."""
        for block in self.blocks:
            whole = np.all([cell.sums["scored"] > 0 for cell, _ in block], axis=0)
            sent = np.array([sign * cell.sums["sent"][whole] for cell, sign in block])
            if not sent.all() or sent.sum(axis=0).any():
                return False
        return True

    @cached_property
    def _places(self) -> tuple[Ints, Ints]:
        """Where each task's questions stand among the distinct ones, and those ones' units."""
        return _places_in(tuple(self.by_task))

    def _by_question(self, by_task: Sequence[Floats]) -> Floats:
        values = np.concatenate(by_task)
        place, unit = self._places
        return values if len(unit) == len(place) else np.bincount(place, values).astype(np.float64)


@lru_cache(maxsize=4)
def _places_in(tasks: tuple[Questions, ...]) -> tuple[Ints, Ints]:
    """Every pair of models has the same."""
    place, _ = pd.factorize(np.concatenate([task.number for task in tasks]))
    unit = np.zeros(place.max() + 1, dtype=np.int64)
    unit[place] = np.concatenate([task.unit for task in tasks])
    return place, unit


def against_baseline(tallies: Tallies, design: Design) -> dict[tuple[str, str, str], Contrast]:
    """By task, model and strategy."""
    return {
        key: Contrast((((cell, 1), (tallies.cell(*key[:2], baseline, like=cell), -1)),))
        for key, cell in tallies.cells.items()
        if (baseline := design.baseline_of(cell.strategy)) is not None
    }


def pooled(tallies: Tallies, design: Design) -> dict[str, Contrast]:
    """By strategy. Empty where there is only one task and one model."""
    if len(tallies.tasks) * len(tallies.models) < 2:
        return {}
    blocks: dict[str, list[Block]] = {strategy: [] for strategy in tallies.strategies}
    for (_, _, strategy), contrast in against_baseline(tallies, design).items():
        blocks[strategy] += contrast.blocks
    return {strategy: Contrast(tuple(found)) for strategy, found in blocks.items() if found}


def factorial(tallies: Tallies, design: Design) -> dict[tuple[str, ...], Contrast]:
    """Each main effect, then each two-way interaction, averaged over the other factors."""
    strategy_with = {frozenset(on): strategy for strategy, on in design.factors.items()}
    fullest_first = sorted(design.factors.values(), key=len, reverse=True)
    factors = list(dict.fromkeys(factor for on in fullest_first for factor in on))
    settings = {(cell.task, cell.model): cell for cell in tallies.cells.values()}

    def blocks(effect: tuple[str, ...]) -> Iterable[Block]:
        corners = [on for size in range(len(effect) + 1) for on in combinations(effect, size)]
        for others, (setting, like) in product(sorted(strategy_with, key=sorted), settings.items()):
            if others.isdisjoint(effect) and all(others.union(c) in strategy_with for c in corners):
                yield tuple(
                    (
                        tallies.cell(*setting, strategy_with[others.union(on)], like=like),
                        -1 if (len(effect) - len(on)) % 2 else 1,
                    )
                    for on in corners
                )

    effects = [*combinations(factors, 1), *combinations(factors, 2)]
    return {effect: Contrast(found) for effect in effects if (found := tuple(blocks(effect)))}


def between_models(tallies: Tallies, model: str, other: str) -> Contrast:
    """One model over another, on the same tasks and strategies."""
    settings = {
        (c.task, c.strategy): c for c in tallies.cells.values() if c.model in (model, other)
    }
    return Contrast(
        tuple(
            (
                (tallies.cell(task, model, strategy, like), 1),
                (tallies.cell(task, other, strategy, like), -1),
            )
            for (task, strategy), like in settings.items()
        )
    )

"""Every gain in the results is a contrast: some cells less some others, question by question."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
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


def signed_sum(block: Block, read: Reading = lambda cell, _: cell.scores) -> Floats:
    total: Floats | float = 0.0
    for cell, sign in block:
        total = total + read(cell, sign) if sign > 0 else total - read(cell, sign)
    return np.asarray(total)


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
            values = np.array([signed_sum(block, read) for block in blocks])
            if len(self.by_task) == 1 and len(self._places[0]) == len(self._places[1]):
                total = values.sum(axis=0)
                if len(blocks) == 1 or not np.isnan(total).any():
                    return without_rounding_error(total / len(blocks))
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
        if differences is None:
            return self._units
        order = _order_if_ungrouped(tuple(self.by_task))
        return (
            Units.of(differences, self._places[1])
            if order is None
            else Units.of(differences[order])
        )

    @cached_property
    def _units(self) -> Units:
        return self.units(self.differences())

    def unit_sums(self) -> tuple[Ints, Floats]:
        """The units that differ, by their numbers across the study, and their sums."""
        sums = np.bincount(self._places[1], np.nan_to_num(self.differences())).astype(np.float64)
        sums = without_rounding_error(sums)
        return np.flatnonzero(sums), sums[sums != 0]

    def sums_of_rows(self, by_task: Sequence[Floats]) -> Floats:
        """Each unit's sum in each row of differences, NaN where it has none."""
        values, (place, unit) = np.concatenate(by_task, axis=1), self._places
        totals, counts = _known_sums(values, place)
        sums, counts = _known_sums(without_rounding_error(ratio(totals, counts)), unit)
        return np.where(counts > 0, without_rounding_error(sums), np.nan)

    def scored_anywhere(self) -> int:
        """The questions that at least one cell has a score for."""
        scored = [
            reduce(np.add, (cell.sums["scored"] for block in blocks for cell, _ in block))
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


def _known_sums(rows: Floats, place: Ints) -> tuple[Floats, Floats]:
    """For each row and place, the sum and the count of the values that are not NaN."""
    known, width = ~np.isnan(rows), int(place.max()) + 1
    slots, size = (np.arange(len(rows))[:, None] * width + place)[known], len(rows) * width
    sums, counts = np.bincount(slots, rows[known], size), np.bincount(slots, minlength=size)
    return sums.reshape(-1, width).astype(float), counts.reshape(-1, width).astype(float)


@lru_cache(maxsize=4)
def _places_in(tasks: tuple[Questions, ...]) -> tuple[Ints, Ints]:
    """Every pair of models has the same."""
    place, _ = pd.factorize(np.concatenate([task.number for task in tasks]))
    unit = np.zeros(place.max() + 1, dtype=np.int64)
    unit[place] = np.concatenate([task.unit for task in tasks])
    return place, unit


@lru_cache(maxsize=4)
def _order_if_ungrouped(tasks: tuple[Questions, ...]) -> Ints | None:
    """Where each question is a unit, there is nothing to add up."""
    _, unit = _places_in(tasks)
    return np.argsort(unit) if len(np.unique(unit)) == len(unit) else None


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

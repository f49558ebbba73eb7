"""Every gain in the results is a contrast: some cells less some others, question by question."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

import numpy as np

from promptablate.analysis.design import Design
from promptablate.analysis.grid import Cell, Grid, Questions, ratio
from promptablate.analysis.units import Floats, Ints, Units, without_rounding_error

# Cells of one task, each with its sign. It counts for a question only if all have a score.
Block = tuple[tuple[Cell, int], ...]
# A cell's score for each question, given its sign.
Reading = Callable[[Cell, int], Floats]


@dataclass(frozen=True)
class Contrast:
    """A question's difference is the mean over its blocks, so five models make it no heavier."""

    blocks: tuple[Block, ...]

    @cached_property
    def by_task(self) -> Mapping[Questions, list[Block]]:
        blocks = defaultdict(list)
        for block in self.blocks:
            blocks[block[0][0].questions].append(block)
        return blocks

    @property
    def terms(self) -> list[tuple[Cell, int]]:
        return [term for block in self.blocks for term in block]

    @property
    def reach(self) -> float:
        """The largest difference that a question could show."""
        return len(self.blocks[0]) / 2

    @property
    def unit(self) -> Ints:
        return np.concatenate([questions.unit for questions in self.by_task])

    def differences(self, read: Reading = lambda cell, _: cell.scores) -> Floats:
        """One per question, NaN where no block is whole."""
        means = []
        for blocks in self.by_task.values():
            values = np.array([sum(sign * read(c, sign) for c, sign in block) for block in blocks])
            known = ~np.isnan(values)
            means.append(ratio(np.where(known, values, 0).sum(axis=0), known.sum(axis=0)))
        return without_rounding_error(np.concatenate(means))

    def units(self, differences: Floats | None = None) -> Units:
        return Units.of(self.differences() if differences is None else differences, self.unit)

    def scored_anywhere(self) -> int:
        """The questions that at least one cell has a score for."""
        return sum(
            int(np.count_nonzero(sum(c.sums["scored"] for block in blocks for c, _ in block)))
            for blocks in self.by_task.values()
        )


def against_baseline(grid: Grid, design: Design) -> dict[tuple[str, str, str], Contrast]:
    """By task, model and strategy."""
    return {
        key: Contrast((((cell, 1), (grid.cell(*key[:2], design.baseline, like=cell), -1)),))
        for key, cell in grid.cells.items()
        if cell.strategy != design.baseline
    }


def pooled(grid: Grid, design: Design) -> dict[str, Contrast]:
    """By strategy. Empty where there is only one task and one model."""
    if len(grid.tasks) * len(grid.models) < 2:
        return {}
    blocks: dict[str, list[Block]] = {strategy: [] for strategy in grid.strategies}
    for (_, _, strategy), contrast in against_baseline(grid, design).items():
        blocks[strategy] += contrast.blocks
    return {strategy: Contrast(tuple(found)) for strategy, found in blocks.items() if found}


def factorial(grid: Grid, design: Design) -> dict[tuple[str, ...], Contrast]:
    """Each main effect, then each two-way interaction, averaged over the other factors."""
    strategy_with = {frozenset(on): strategy for strategy, on in design.factors.items()}
    fullest_first = sorted(design.factors.values(), key=len, reverse=True)
    factors = list(dict.fromkeys(factor for on in fullest_first for factor in on))
    settings = {(cell.task, cell.model): cell for cell in grid.cells.values()}

    def blocks(effect: tuple[str, ...]) -> Iterable[Block]:
        corners = [on for size in range(len(effect) + 1) for on in combinations(effect, size)]
        for others, (setting, like) in product(sorted(strategy_with, key=sorted), settings.items()):
            if others.isdisjoint(effect) and all(others.union(c) in strategy_with for c in corners):
                yield tuple(
                    (
                        grid.cell(*setting, strategy_with[others.union(on)], like=like),
                        -1 if (len(effect) - len(on)) % 2 else 1,
                    )
                    for on in corners
                )

    effects = [*combinations(factors, 1), *combinations(factors, 2)]
    return {effect: Contrast(found) for effect in effects if (found := tuple(blocks(effect)))}


def between_models(grid: Grid, model: str, other: str) -> Contrast:
    """One model over another, on the same tasks and strategies."""
    settings = {(c.task, c.strategy): c for c in grid.cells.values() if c.model in (model, other)}
    return Contrast(
        tuple(
            (
                (grid.cell(task, model, strategy, like), 1),
                (grid.cell(task, other, strategy, like), -1),
            )
            for (task, strategy), like in settings.items()
        )
    )

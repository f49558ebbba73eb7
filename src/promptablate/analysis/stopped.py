"""A study that stopped early. Ordinary intervals are invalid on such data, so none is used."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from promptablate.analysis.betting import Bets
from promptablate.analysis.contrasts import Contrast, against_baseline
from promptablate.analysis.scores import score_cell
from promptablate.analysis.sequential import Monitor, largest_unit
from promptablate.analysis.significance import SMALLEST_P
from promptablate.analysis.tallies import Questions, Tallies, Tally
from promptablate.analysis.units import Floats, Ints, Units
from promptablate.analysis.verdicts import Evidence, estimate
from promptablate.core.design import Design
from promptablate.core.results import BETTING, Estimate, Savings, Score, Stopping, Verdict

Key = tuple[str, str, str]
_PATH_POINTS = 40


@dataclass(frozen=True)
class _Turns:
    """A task's order of asking."""

    # Each question's unit, counted in that order.
    turn: Ints
    # The questions in the first 0, 1, 2, ... units.
    asked: Ints
    largest: int

    @classmethod
    def of(cls, task: str, questions: Questions, design: Design) -> "_Turns":
        order = design.order[task]
        turn = {id_: number for number, unit in enumerate(order) for id_ in unit}
        return cls(
            np.array([turn[id_] for id_ in questions.ids]),
            np.cumsum([0, *map(len, order)]),
            largest_unit(design, task),
        )

    def in_order(self, values: Floats) -> Units:
        """Every planned unit, with size 0 where it has no value."""
        known = ~np.isnan(values)
        turn, planned = self.turn[known], len(self.asked) - 1
        sums = np.bincount(turn, values[known], planned).astype(np.float64)
        return Units(sums, np.bincount(turn, minlength=planned).astype(np.float64))

    def bets(self, values: Floats, units: int | None = None) -> Bets:
        kept = values if units is None else np.where(self.turn < units, values, np.nan)
        return Bets(Units.of(kept, self.turn), self.largest)

    def cut(self, cell: Tally, units: int) -> Tally:
        return cell.only(self.turn < units)


class StoppedStudy:
    """Replays each comparison's `Monitor`, and sets aside whatever came after its stop.

    So neither replies that were already on their way, nor a baseline that went on for another
    strategy, change a result.
    """

    def __init__(self, tallies: Tallies, design: Design) -> None:
        self._grid, self._design = tallies, design
        tasks = {cell.task: cell.questions for cell in tallies.cells.values()}
        self._turns = {task: _Turns.of(task, found, design) for task, found in tasks.items()}
        whole = against_baseline(tallies, design)
        self._comparisons = len(whole)
        self._level = design.alpha / max(1, len(whole))
        self._monitors: dict[Key, Monitor] = {}
        self.contrasts: dict[Key, Contrast] = {}
        for key, contrast in whole.items():
            turns = self._turns[key[0]]
            monitor = self._monitors[key] = Monitor(design, key[0], len(whole))
            monitor.extend(turns.in_order(contrast.differences()))
            self.contrasts[key] = self.cut(key, contrast)

    def _units_used(self, cell: Tally) -> int:
        """A baseline is needed until the last of its comparisons stops."""
        users = [
            monitor.units_seen
            for (task, model, strategy), monitor in self._monitors.items()
            if (task, model) == (cell.task, cell.model)
            and cell.strategy in (strategy, self._design.baseline)
        ]
        return max(users, default=len(self._design.order[cell.task]))

    def score(self, cell: Tally) -> Score:
        turns = self._turns[cell.task]
        return score_cell(
            turns.cut(cell, self._units_used(cell)),
            lambda units: Bets(units, turns.largest, floor=0.0).interval(self._design.alpha),
        )

    def pooled(self, strategy: str) -> Contrast:
        found = (c for key, c in self.contrasts.items() if key[2] == strategy)
        return Contrast(tuple(block for contrast in found for block in contrast.blocks))

    def cut(self, key: Key, contrast: Contrast) -> Contrast:
        """Another metric's contrast, as it stood when this comparison stopped."""
        turns, seen = self._turns[key[0]], self._monitors[key].units_seen
        return contrast.of_cells(lambda cell: turns.cut(cell, seen))

    def of_family(self, rows: int) -> "StoppedStudy":
        """The same stops, with so many rows corrected together. They hold at any stop."""
        study = copy.copy(self)
        study._comparisons, study._level = rows, self._design.alpha / max(1, rows)
        return study

    def estimate(self, contrast: Contrast) -> Estimate:
        """For one of `contrasts`, or several pooled."""
        evidence = self._weigh(contrast)
        verdict = evidence.verdict(self._design)

        def verdict_of(supposed: Floats) -> Verdict:
            """A comparison stops the moment it has a verdict, so one changed trial would undo
            any. Here a verdict stands while half its gain does, or while it is within the margin.
            """
            gain = contrast.units(supposed).mean
            if verdict == "equivalent":
                return verdict if abs(gain) < self._design.margin else "unclear"
            if verdict != "unclear":
                seen = evidence.units.mean
                return verdict if gain * seen > seen**2 / 2 else "unclear"
            if len(contrast.blocks) > 1:
                return verdict
            return self._weigh_cell(contrast, supposed).verdict(self._design)

        return estimate(contrast, evidence, verdict_of, self._design, self._comparisons)

    def _turns_of(self, contrast: Contrast) -> _Turns:
        return self._turns[contrast.terms[0][0].task]

    def _weigh_cell(self, contrast: Contrast, differences: Floats) -> Evidence:
        bets = self._turns_of(contrast).bets(differences)
        if not bets.units:
            return Evidence(bets.units)
        low, high = bets.interval(self._level)
        p = bets.p
        return Evidence(bets.units, bets.units.mean, low, high, p, min(1.0, p * self._comparisons))

    def _weigh(self, contrast: Contrast) -> Evidence:
        """Cells that stopped at different times cannot pool their questions.

        But their intervals hold all at once, and so does the mean of their ends. Each weighs as
        much as its task has questions, however few of them it needed.
        """
        if len(contrast.blocks) == 1:
            return self._weigh_cell(contrast, contrast.differences())
        bets, weights = [], []
        for cell in (Contrast((block,)) for block in contrast.blocks):
            turns = self._turns_of(cell)
            if (found := turns.bets(cell.differences())).units:
                bets.append(found)
                weights.append(int(turns.asked[-1]))
        if not bets:
            return Evidence(contrast.units())
        gain = float(np.average([found.units.mean for found in bets], weights=weights))
        low, high = (_mean_bound(bets, weights, side, self._level) for side in (1, -1))
        level = _least_level(bets, weights, 1 if gain > 0 else -1)
        p, p_adjusted = (min(1.0, level * count) for count in (len(bets), self._comparisons))
        return Evidence(contrast.units(), gain, low, high, p, p_adjusted)

    def stopping(self, key: Key) -> Stopping:
        task, model, strategy = key
        turns, monitor = self._turns[task], self._monitors[key]
        differences = self.contrasts[key].differences()
        # A run that ended for another reason, such as its budget, has asked less than it planned.
        asked = monitor.units_seen if monitor.stopped else self._last_turn(self.contrasts[key])
        # Closer together at first, where the interval narrows fastest.
        looks = np.unique(np.rint(np.linspace(0, 1, _PATH_POINTS + 1) ** 2 * asked)).astype(int)
        seen = [turns.bets(differences, units) for units in looks.tolist()]
        path = {b.units.questions: b.interval(self._level) for b in seen if b.units}
        return Stopping(
            task=task,
            model=model,
            strategy=strategy,
            method=BETTING,
            stopped=monitor.stopped,
            questions_asked=int(turns.asked[asked]),
            questions_planned=int(turns.asked[-1]),
            path=tuple((questions, low, high) for questions, (low, high) in path.items()),
        )

    def _last_turn(self, contrast: Contrast) -> int:
        cell = contrast.terms[0][0]
        turns = self._turns[cell.task].turn[cell.sums["scored"] > 0]
        return int(turns.max(initial=-1)) + 1

    def savings(self) -> Savings:
        """Counts every call that was made once, the judge's and those after a stop included."""
        made = saved = money = 0.0
        priced = True
        for cell in self._grid.cells.values():
            totals, turns = cell.totals, self._turns[cell.task]
            calls = totals["paid_calls"]
            made += calls
            used = self._units_used(cell)
            asked_later = np.count_nonzero(cell.sums["scored"][turns.turn >= used])
            if spared := turns.asked[-1] - turns.asked[used] - asked_later:
                share = spared / np.count_nonzero(cell.sums["scored"])
                saved += share * calls
                money += share * totals["paid_cost"]
                priced &= not totals["unpriced"] + totals["judge_unpriced"]
        return Savings(
            calls_made=round(made),
            calls_saved=round(saved),
            cost_saved=float(money) if priced else None,
        )


def _mean_bound(bets: Sequence[Bets], weights: Sequence[int], side: int, level: float) -> float:
    return float(np.average([b.bound(side, level) for b in bets], weights=weights))


def _least_level(bets: Sequence[Bets], weights: Sequence[int], side: int) -> float:
    """The strictest level for each cell at which the pooled interval still excludes zero."""

    def excess(log_level: float) -> float:
        return side * _mean_bound(bets, weights, side, math.exp(log_level))

    if excess(0.0) <= 0:
        return 1.0
    strictest = math.log(SMALLEST_P)
    return (
        SMALLEST_P
        if excess(strictest) > 0
        else math.exp(scipy.optimize.brentq(excess, strictest, 0, xtol=1e-7))
    )

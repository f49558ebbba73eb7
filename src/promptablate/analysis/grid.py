"""The table of trials as arrays: one `Cell` per task, model and strategy, one entry a question."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from promptablate.analysis.design import Design
from promptablate.analysis.units import Floats, Ints

# Outcomes that say nothing of the answer's quality. The first three score 0.
UNREAD = ("unparsed", "cut_off", "refused")
_USAGE = ("input_tokens", "output_tokens", "seconds")


@dataclass(frozen=True, eq=False)
class Questions:
    """A task's questions, sorted by id."""

    ids: Sequence[str]
    # Numbered across the study, so that one task's group "A" is not another's.
    unit: Ints
    category: Sequence[str]
    points: Floats


@dataclass(frozen=True, eq=False)
class Cell:
    task: str
    model: str
    strategy: str
    questions: Questions
    # Sums over each question's repeats, named in `_summands`.
    sums: Mapping[str, Floats]

    @cached_property
    def scores(self) -> Floats:
        """Each question's mean over its repeats, NaN where none has a score."""
        return ratio(self.sums["score"], self.sums["scored"])

    @cached_property
    def totals(self) -> Mapping[str, float]:
        return {name: float(values.sum()) for name, values in self.sums.items()}

    def only(self, kept: NDArray[np.bool_]) -> "Cell":
        """The cell as if no other questions had been asked."""
        return replace(self, sums=_Masked(self.sums, kept))


@dataclass(frozen=True, eq=False)
class _Masked(Mapping[str, Floats]):
    """A view, since a copy for each comparison would outweigh the trials."""

    whole: Mapping[str, Floats]
    kept: NDArray[np.bool_]

    def __getitem__(self, name: str) -> Floats:
        return self.whole[name] * self.kept

    def __iter__(self) -> Iterator[str]:
        return iter(self.whole)

    def __len__(self) -> int:
        return len(self.whole)


@dataclass(frozen=True)
class Grid:
    tasks: tuple[str, ...]
    models: tuple[str, ...]
    strategies: tuple[str, ...]
    # By task, model and strategy, in the order of the results.
    cells: Mapping[tuple[str, str, str], Cell]

    def cell(self, task: str, model: str, strategy: str, like: Cell) -> Cell:
        """The cell, or where it has no trial an empty one with the questions of `like`."""
        if found := self.cells.get((task, model, strategy)):
            return found
        nothing = dict.fromkeys(like.sums, np.zeros(len(like.questions.ids)))
        return Cell(task, model, strategy, like.questions, nothing)


def ratio(top: Floats, bottom: Floats) -> Floats:
    """NaN where the bottom is zero."""
    result: Floats = np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom != 0)
    return result


def build_grid(trials: pd.DataFrame, design: Design) -> Grid:
    if trials.empty:
        return Grid((), (), (), {})
    task, tasks = _numbered(trials["task"], design.tasks)
    model, models = _numbered(trials["model"], design.models)
    strategy, strategies = _numbered(trials["strategy"], (*design.strategies, design.baseline))
    cell_codes, cell = _ranks((task * len(models) + model) * len(strategies) + strategy)
    question, questions = _questions(trials, task, tasks, design)

    places = np.transpose(np.unravel_index(cell_codes, (len(tasks), len(models), len(strategies))))
    starts = np.cumsum([0, *(len(questions[t].ids) for t in places[:, 0])])
    slot = starts[cell] + question
    # Repeats are added in one fixed order, so that rounding is the same however trials arrive.
    order = np.argsort(slot * (int(trials["repeat"].max()) + 1) + trials["repeat"].to_numpy())
    slot = slot[order]
    zeros = np.zeros(starts[-1])
    sums: dict[str, np.ndarray] = {
        name: np.bincount(slot, values[order], starts[-1]) if values.any() else zeros
        for name, values in _summands(trials)
    }
    cells = {}
    for (t, m, s), start, end in zip(places, starts, starts[1:], strict=False):
        key = (tasks[t], models[m], strategies[s])
        cells[key] = Cell(*key, questions[t], {k: v[start:end] for k, v in sums.items()})
    return Grid(tasks, models, strategies, cells)


def _summands(trials: pd.DataFrame) -> Iterable[tuple[str, np.ndarray]]:
    def numbers(column: str) -> Floats:
        return trials[column].to_numpy(dtype=np.float64, na_value=np.nan)

    outcome, outcomes = _numbered(trials["outcome"], ())
    has = {name: outcome == code for code, name in enumerate(outcomes)}
    never = np.zeros(len(trials), dtype=bool)
    scored = ~np.isnan(numbers("score")) & ~has.get("missing", never)
    score = np.where(scored, numbers("score"), 0.0)
    if score.min() < 0 or score.max() > 1:
        raise ValueError("Scores must lie between 0 and 1.")
    yield from {"score": score, "square": score**2, "scored": scored, "missing": ~scored}.items()
    for name in UNREAD:
        yield name, has.get(name, never) & scored
    for name in _USAGE:
        yield name, np.where(scored, np.nan_to_num(numbers(name)), 0.0)
    for payer in ("", "judge_"):
        calls, cost = np.nan_to_num(numbers(f"{payer}calls")), numbers(f"{payer}cost")
        yield f"{payer}calls", calls
        yield f"{payer}cost", np.nan_to_num(cost)
        yield f"{payer}unpriced", np.isnan(cost) & scored & ((calls > 0) | (not payer))


def _questions(
    trials: pd.DataFrame, task: Ints, tasks: Sequence[str], design: Design
) -> tuple[Ints, list[Questions]]:
    """Each trial's question, counted within its task, and each task's questions."""
    id_, ids = _numbered(trials["id"], ())
    codes, question = _ranks(task * len(ids) + id_)
    task_of, id_of = np.divmod(codes, len(ids))

    def label(column: str) -> tuple[Ints, tuple[str, ...]]:
        """A question's label is the one that any of its trials has; 0 stands for none."""
        code, names = _numbered(trials[column], ("",), keep=("",))
        found = np.zeros(len(codes), dtype=np.int64)
        np.maximum.at(found, question, code)
        return found, names

    group, groups = label("group")
    category, categories = label("category")
    points = np.full(len(codes), np.nan)
    np.fmax.at(points, question, trials["points"].to_numpy(dtype=np.float64, na_value=np.nan))

    source, _ = _numbered(pd.Series([design.same_questions.get(t, t) for t in tasks]), ())
    within_source = np.where(group > 0, len(ids) + group, id_of)
    _, unit = _ranks(source[task_of] * (len(ids) + len(groups)) + within_source)

    starts = np.searchsorted(task_of, np.arange(len(tasks) + 1))
    by_task = [
        Questions(
            ids=[ids[i] for i in id_of[start:end].tolist()],
            unit=unit[start:end],
            category=[categories[c] for c in category[start:end].tolist()],
            points=points[start:end],
        )
        for start, end in pairwise(starts)
    ]
    return question - starts[task], by_task


def _numbered(
    column: "pd.Series[str]", first: Sequence[str], keep: Sequence[str] = ()
) -> tuple[Ints, tuple[str, ...]]:
    """A number for each row's text, and the texts: those in `first`, then the rest sorted."""
    codes, values = pd.factorize(column)
    found = [str(value) for value in values.tolist()]
    if codes.min() < 0:
        found.append("")
    present = {*found, *keep}
    names = tuple(dict.fromkeys([*(name for name in first if name in present), *sorted(present)]))
    number = {name: index for index, name in enumerate(names)}
    return np.array([number[name] for name in found], dtype=np.int64)[codes], names


def _ranks(codes: Ints) -> tuple[Ints, Ints]:
    """The distinct codes in order, and each row's place among them."""
    places, distinct = pd.factorize(codes, sort=True)
    return distinct, places.astype(np.int64, copy=False)

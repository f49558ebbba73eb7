"""What a run would ask and cost, found without a call."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from statistics import fmean

from promptablate.analysis.power import smallest_gain
from promptablate.experiments.cell import Cell
from promptablate.experiments.checks import rehearse
from promptablate.experiments.grid import Grid
from promptablate.experiments.prefixes import SharedPrefixes
from promptablate.experiments.schedule import units_of
from promptablate.experiments.trial import run_trial
from promptablate.models.caching import cache_key, prefix_of
from promptablate.models.call import CallError, Fault, Reply, Usage
from promptablate.models.model import Model
from promptablate.models.prices import prices_of
from promptablate.models.store import Call, Store
from promptablate.models.tokens import estimated_input, estimated_tokens
from promptablate.strategies.optimizers import Optimizer
from promptablate.strategies.strategy import Strategy
from promptablate.tasks.question import Item

# Until a cell has stored replies to go by.
ASSUMED_OUTPUT_TOKENS = 300
ASSUMED_REASONING_TOKENS = 3000
JUDGE_PROMPT_TOKENS = 80
JUDGE_REPLY_TOKENS = 5
# The share of questions on which two strategies differ, for the smallest gain.
DISAGREEMENT = 0.2


@dataclass(frozen=True)
class CellPlan:
    """Tokens and cost are estimates for the calls still to make, the judge's included."""

    task: str
    model: str
    strategy: str
    trials: int
    calls_stored: int
    calls_to_make: int
    input_tokens: int
    output_tokens: int
    # None where a price is unknown.
    cost: float | None
    # Ids of the questions whose prompts seem too long for the model's context.
    too_long: tuple[str, ...]


@dataclass(frozen=True)
class TaskPlan:
    task: str
    questions: int
    units: int
    grader: str
    version: str
    # What one comparison on this task can show with 80 % power. None if no gain can be shown.
    smallest_gain: float | None
    # The same if the strategy never loses a question.
    smallest_gain_without_losses: float | None


@dataclass(frozen=True)
class Plan:
    tasks: tuple[TaskPlan, ...]
    cells: tuple[CellPlan, ...]
    notes: tuple[str, ...]

    @property
    def cost(self) -> float | None:
        costs = [cell.cost for cell in self.cells]
        return None if None in costs else sum(filter(None, costs))


def planned_cells(grid: Grid) -> list[Cell]:
    """An optimizer's cell holds the prompt that it starts from."""
    strategies = [
        s if isinstance(s, Strategy) else Strategy(s.name, s.start) for s in grid.strategies
    ]
    return [
        Cell(task, model, strategy, grid.judges.get(task.name))
        for task in grid.tasks
        for model in grid.models
        for strategy in strategies
    ]


def make_plan(grid: Grid) -> Plan:
    cells = planned_cells(grid)
    optimizers = {s.name for s in grid.strategies if isinstance(s, Optimizer)}
    with closing(Store(grid.workspace)) as store:
        dry = {
            model: _DryRun(grid, store, [cell for cell in cells if cell.model is model])
            for model in grid.models
        }
        plans = [dry[c.model].plan(c, is_final=c.strategy.name not in optimizers) for c in cells]
    comparisons = max(len(cells) - len(grid.tasks) * len(grid.models), 1)
    tasks = []
    for task in grid.tasks:
        units, alpha = len(units_of(task)), grid.design.alpha
        tasks.append(
            TaskPlan(
                task.name,
                len(task.items),
                units,
                task.grader_name,
                task.version,
                smallest_gain(
                    units, disagreement=DISAGREEMENT, alpha=alpha, comparisons=comparisons
                ),
                _smallest_clean_gain(units, alpha, comparisons),
            )
        )
    notes = [note for task in grid.tasks for note in task.notes]
    return Plan(tuple(tasks), tuple(plans), (*notes, *grid.notes))


def _smallest_clean_gain(units: int, alpha: float, comparisons: int) -> float | None:
    for points in range(1, 100):
        share = points / 100
        if smallest_gain(units, disagreement=share, alpha=alpha, comparisons=comparisons):
            return share
    return None


@dataclass
class _Tally:
    stored: int = 0
    stored_output: list[int] = field(default_factory=list)
    # Calls to make, by model and input usage.
    wanted: Counter[tuple[Model, Usage]] = field(default_factory=Counter)
    too_long: dict[str, None] = field(default_factory=dict)


class _DryRun:
    """Runs one model's trials as far as stored replies take them."""

    def __init__(self, grid: Grid, store: Store, cells: Sequence[Cell]) -> None:
        self._grid, self._store = grid, store
        self._prefixes = SharedPrefixes(cells, grid.spec.repeats)
        # Trials that send the same request share one call.
        self._seen: set[str] = set()
        self._cached: set[str] = set()

    def plan(self, cell: Cell, is_final: bool) -> CellPlan:
        tally = _Tally()
        calls_each = len(rehearse(cell.strategy, cell.model, cell.task.items[0].question))
        for item in cell.task.items:
            for repeat in range(1, self._grid.spec.repeats + 1):
                self._trial(cell, item, repeat, calls_each, tally, is_final)
        spec = cell.model.spec
        assumed = ASSUMED_REASONING_TOKENS if cell.model.reasons else ASSUMED_OUTPUT_TOKENS
        reply = round(fmean(tally.stored_output or [min(assumed, spec.max_tokens or assumed)]))
        wanted = [
            (model, replace(usage, output_tokens=reply), count)
            if model is cell.model
            else (model, _judging(model, usage, reply), count)
            for (model, usage), count in tally.wanted.items()
        ]
        costs = [(prices_of(m).of_usage(u, self._grid.batches(m)), n) for m, u, n in wanted]
        return CellPlan(
            task=cell.task.name,
            model=cell.model.name,
            strategy=cell.strategy.name,
            trials=len(cell.task.items) * self._grid.spec.repeats,
            calls_stored=tally.stored,
            calls_to_make=tally.wanted.total(),
            input_tokens=sum(usage.input_tokens * count for _, usage, count in wanted),
            output_tokens=sum(usage.output_tokens * count for _, usage, count in wanted),
            cost=None if any(c is None for c, _ in costs) else sum((c or 0) * n for c, n in costs),
            too_long=tuple(tally.too_long),
        )

    def _trial(
        self, cell: Cell, item: Item, repeat: int, calls_each: int, tally: _Tally, is_final: bool
    ) -> None:
        answered = 0

        def send(model: Model, call: Call) -> Reply:
            nonlocal answered
            is_new = call.key not in self._seen or not is_final
            self._seen.add(call.key)
            if is_final and (reply := self._store.reply(call.key)):
                answered += 1
                tally.stored += is_new
                if model is cell.model:
                    tally.stored_output.append(reply.usage.output_tokens)
                return reply
            if is_new:
                asks_judge = model is not cell.model
                sent = estimated_input(call.request.messages)
                if not asks_judge:
                    tally.wanted[model, self._usage(model, call)] += max(calls_each - answered, 1)
                if cell.judge:
                    asked = estimated_tokens(item.question.question + item.answer)
                    tally.wanted[cell.judge, Usage(JUDGE_PROMPT_TOKENS + asked)] += 1
                if sent > (prices_of(model).context or sent):
                    tally.too_long[item.question.id] = None
            raise CallError(Fault.REQUEST, "Not stored.")

        run_trial(cell, item, repeat, send, self._prefixes)

    def _usage(self, model: Model, call: Call) -> Usage:
        messages, shared = call.request.messages, call.request.shared_prefix
        sent, key = estimated_input(messages), cache_key(messages, shared)
        # In a batch the calls run in any order, so the cache cannot be counted on.
        if key is None or self._grid.batches(model):
            return Usage(sent)
        prefix = estimated_input(prefix_of(messages, shared))
        if key in self._cached:
            return Usage(sent, cache_read_tokens=prefix)
        self._cached.add(key)
        return Usage(sent, cache_write_tokens=prefix)


def _judging(judge: Model, usage: Usage, reply_tokens: int) -> Usage:
    verdict = ASSUMED_REASONING_TOKENS if judge.reasons else JUDGE_REPLY_TOKENS
    return Usage(usage.input_tokens + reply_tokens, verdict)

"""Runs every trial. Each model has its own threads, so a slow one holds up no other."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from promptablate.analysis.trials import Trial
from promptablate.experiments.cell import Cell
from promptablate.experiments.checks import VARYING_PROMPT
from promptablate.experiments.grid import Grid
from promptablate.experiments.prefixes import SharedPrefixes
from promptablate.experiments.progress import Progress
from promptablate.experiments.schedule import Job, Schedule
from promptablate.experiments.trial import run_trial
from promptablate.models.batch import Batches
from promptablate.models.call import CallError, Fault, Reply
from promptablate.models.model import Model
from promptablate.models.store import Call
from promptablate.models.switchboard import Switchboard


class Deferred(Exception):
    """The reply will come from a batch. The trial is then run again from its start."""


class Runner:
    def __init__(self, grid: Grid, board: Switchboard, progress: Progress) -> None:
        self.grid, self.board, self.progress = grid, board, progress
        self.began = time.time()
        # What each model's provider called it, and when the replies in use arrived.
        self.returned_ids: defaultdict[Model, set[str]] = defaultdict(set)
        self.days: set[str] = set()
        self._done: Counter[str] = Counter()
        self._totals: dict[str, int] = {}
        self._fatal: BaseException | None = None
        # A batch that an earlier run sent is paid for, even if `batch` is now off.
        self._in_jobs = {
            key
            for model in grid.every_model
            for job in board.store.jobs(model.identity)
            for key in job.keys
        }
        self._collecting = {model: threading.Lock() for model in grid.every_model}
        self._uncollected: dict[Model, CallError] = {}

    def send(self, model: Model, call: Call) -> Reply:
        """The stored reply, else a new one."""
        if call.key in self._in_jobs:
            self._collect_earlier(model, call.key)
        return self._noted(model, self.board.store.reply(call.key) or self.board.send(model, call))

    def _collect_earlier(self, model: Model, key: str) -> None:
        with self._collecting[model]:
            if error := self._uncollected.get(model):
                raise error
            if not self.board.store.reply(key):
                try:
                    Batches(model, self.board, self.progress.say).collect_earlier(key)
                except CallError as failure:
                    self._uncollected[model] = failure
                    raise

    def trials(self, cells: Sequence[Cell], meanwhile: Callable[[], object]) -> list[Trial]:
        """In the order of the cells and of their questions. `meanwhile` runs after the first."""
        trials: list[Trial] = []
        lanes = []
        for model in self.grid.models:
            own = [cell for cell in cells if cell.model is model]
            self._totals[model.name] = self.grid.spec.repeats * sum(len(c.task.items) for c in own)
            self.board.begin(model)
            lanes.append(partial(self._lane, model, own, trials))
        self.watch(lanes, meanwhile)
        rank = {(c.task.name, c.model.name, c.strategy.name): at for at, c in enumerate(cells)}
        row = {t.name: {i.question.id: at for at, i in enumerate(t.items)} for t in self.grid.tasks}
        trials.sort(key=lambda t: (rank[t.task, t.model, t.strategy], row[t.task][t.id], t.repeat))
        return trials

    def watch(
        self, work: Sequence[Callable[[], None]], meanwhile: Callable[[], object] | None = None
    ) -> None:
        """Runs the work in threads, and keeps this one free for the display and for Ctrl-C."""
        for thread in self._start(work):
            while thread.is_alive() and not self._fatal:
                thread.join(0.2)
                self.progress.show(self._done, self._totals)
                if meanwhile and self._done:
                    meanwhile()
                    meanwhile = None
                for model, caller in list(self.board.callers.items()):
                    if caller.stopped_by:
                        self.progress.say(f"{model.name} stopped. {caller.stopped_by}")
        if self._fatal:
            raise self._fatal

    def each(self, jobs: Iterable[Job], model: Model, work: Callable[[Job], None]) -> None:
        queue, lock = iter(jobs), threading.Lock()

        def worker() -> None:
            while not self._fatal and not self.board.closing.is_set():
                with lock:
                    job = next(queue, None)
                if job is None:
                    return
                work(job)

        # A few more than the slots, so that a request is ready whenever a slot comes free.
        count = self.board.slots[model.endpoint].most * 5 // 4 + 1
        for thread in self._start([worker] * count):
            thread.join()

    def _start(self, work: Sequence[Callable[[], None]]) -> list[threading.Thread]:
        def guarded(function: Callable[[], None]) -> None:
            try:
                function()
            except BaseException as error:
                self._fatal = self._fatal or error

        # Daemons, so that a strategy that never returns cannot keep the process alive.
        threads = [threading.Thread(target=guarded, args=(f,), daemon=True) for f in work]
        for thread in threads:
            thread.start()
        return threads

    def _lane(self, model: Model, cells: Sequence[Cell], trials: list[Trial]) -> None:
        schedule = Schedule(cells, self.grid.design, self.grid.spec.repeats)
        prefixes = SharedPrefixes(cells, self.grid.spec.repeats)
        failed: dict[str, CallError] = {}
        waiting: list[tuple[Job, Model, Call]] = []

        awaited: dict[Job, set[str]] = {}

        def work(job: Job) -> None:
            deferred: list[tuple[Job, Model, Call]] = []
            earlier = awaited.pop(job, None)
            asked_keys: set[str] = set()

            def send(asked: Model, call: Call) -> Reply:
                asked_keys.add(call.key)
                if self.grid.batches(asked) and not self.board.store.reply(call.key):
                    if call.key in failed:
                        raise failed[call.key]
                    if earlier and earlier.isdisjoint(asked_keys):
                        raise CallError(Fault.REQUEST, VARYING_PROMPT)  # It would never end.
                    deferred.append((job, asked, call))
                    raise Deferred
                return self.send(asked, call)

            trial = run_trial(job.cell, job.item, job.repeat, send, prefixes, self.began)
            if deferred:
                waiting.extend(deferred)
                awaited[job] = {call.key for _, _, call in deferred}
            else:
                trials.append(trial)
                self._done[model.name] += 1
                schedule.done(job, trial)

        self.each(schedule, model, work)
        while waiting and not self._fatal and not self.board.closing.is_set():
            waiting.sort(key=lambda entry: entry[0].unit)
            failed |= self._send_batches(waiting)
            again = dict.fromkeys(job for job, _, _ in waiting)
            waiting.clear()
            self.each(again, model, work)
        self.board.end(model)

    def _send_batches(self, waiting: Sequence[tuple[Job, Model, Call]]) -> dict[str, CallError]:
        calls: defaultdict[Model, dict[str, Call]] = defaultdict(dict)
        for _, model, call in waiting:
            calls[model][call.key] = call
        failed: dict[str, CallError] = {}
        for model, own in calls.items():
            failed |= Batches(model, self.board, self.progress.say).answer(list(own.values()))
        return failed

    def _noted(self, model: Model, reply: Reply) -> Reply:
        self.returned_ids[model].add(reply.model)
        self.days.add(time.strftime("%Y-%m-%d", time.gmtime(reply.received)))
        return reply

"""Schedules every trial. Each model has its own threads, so a slow one holds up no other."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from promptablate.core.trials import Trial
from promptablate.experiments.bad_requests import BadRequests
from promptablate.experiments.cell import Cell
from promptablate.experiments.grid import Grid
from promptablate.experiments.prefixes import SharedPrefixes
from promptablate.experiments.progress import Progress
from promptablate.experiments.rounds import Rounds
from promptablate.experiments.schedule import Job, Schedule
from promptablate.experiments.trial import Examiner
from promptablate.models.model import Model
from promptablate.models.supply import Supply

LOOK_SECONDS = 0.02


class Runner:
    def __init__(self, grid: Grid, supply: Supply, examiner: Examiner, progress: Progress) -> None:
        self.grid, self.supply, self.examiner, self.progress = grid, supply, examiner, progress
        self.board = supply.board
        self._done: Counter[str] = Counter()
        self._totals: dict[str, int] = {}
        self._fatal: BaseException | None = None

    def trials(self, cells: Sequence[Cell], meanwhile: Callable[[], object]) -> list[Trial]:
        """In the order of the cells and of their questions. `meanwhile` follows a first call."""
        trials: list[Trial] = []
        lanes = []
        for model in self.grid.models:
            own = [cell for cell in cells if cell.model is model]
            self._totals[model.name] = self.grid.turns * sum(len(c.task.items) for c in own)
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
                if meanwhile and any(
                    caller.calls_made for caller in list(self.board.callers.values())
                ):
                    meanwhile()
                    meanwhile = None
                for note in self.supply.store.notes:
                    self.progress.say(f"Note: {note}")
                for model, caller in list(self.board.callers.items()):
                    if caller.stopped_by:
                        self.progress.say(f"{model.name} stopped. {caller.stopped_by}")
        if self._fatal:
            raise self._fatal

    def each(self, jobs: Iterable[Job], cells: Sequence[Cell], work: Callable[[Job], None]) -> None:
        queue, lock = iter(jobs), threading.Lock()

        def worker() -> None:
            while self._goes_on:
                with lock:
                    job = next(queue, None)
                if job is None:
                    return
                work(job)

        # A few more than the slots, so that a request is ready whenever a slot comes free.
        endpoints = {cell.asked.endpoint for cell in cells}
        count = sum(self.board.slots[endpoint].most for endpoint in endpoints) * 5 // 4 + 1
        (first,) = self._start([worker])
        self._wait_while_busy(first)
        for thread in (first, *self._start([worker] * (count - 1) * first.is_alive())):
            thread.join()

    def _wait_while_busy(self, thread: threading.Thread) -> None:
        """Until something is waited for, more threads would only take turns, which is slower."""
        while thread.is_alive() and not self.board.callers:
            used = time.process_time()
            thread.join(LOOK_SECONDS)
            if time.process_time() - used < LOOK_SECONDS / 10:
                return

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
        schedule = Schedule(cells, self.grid.design, self.grid.turns)
        prefixes = SharedPrefixes(cells, self.grid.spec.repeats)
        rounds = Rounds(self.supply, self.grid.batches)
        bad_requests = BadRequests(cells, self.supply)

        def work(job: Job) -> None:
            run = partial(self.examiner.trial, job.cell, job.item, job.repeat, prefixes=prefixes)
            if trial := rounds.attempt(job, lambda send: run(bad_requests.begin(job, send))):
                bad_requests.end(job, trial)
                trials.append(trial)
                self._done[model.name] += 1
                schedule.done(job, trial)

        self.each(schedule, cells, work)
        while self._goes_on and (jobs := rounds.play()):
            self.each(jobs, cells, work)
        self.board.end(model)

    @property
    def _goes_on(self) -> bool:
        return not self._fatal and not self.board.closing.is_set()

"""Logs one study in the child process, as its pieces arrive."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path

from mlflow import MlflowClient

from promptablate.reports.mlflow.artifacts import log_cell_files, log_report
from promptablate.reports.mlflow.connect import connect, exclusive
from promptablate.reports.mlflow.experiment import open_experiment, sync_experiment
from promptablate.reports.mlflow.inbox import Inbox
from promptablate.reports.mlflow.prompts import register_prompts
from promptablate.reports.mlflow.records import (
    LOGGED,
    ExperimentRecord,
    Opening,
    TrialRecord,
    explain,
)
from promptablate.reports.mlflow.runs import sync_runs
from promptablate.reports.mlflow.traces import Traces, trace_writer
from promptablate.store.replies import Store

# A server that was down when a long run began gets a second chance at its end.
RETRY_AFTER_SECONDS = 20


class LoggingSession:
    def __init__(self, workspace: Path, opening: Opening, step: Callable[[], object]) -> None:
        self._workspace, self._opening, self._step = workspace, opening, step
        self.resources = ExitStack()
        # By the part that failed. A team's server may take runs and yet refuse the rest.
        self.problems: dict[str, str] = {}
        self.notes: list[str] = []
        self._failure: tuple[Exception, float] | None = None

    @cached_property
    def _client(self) -> MlflowClient:
        return connect(self._workspace, self._step)

    @cached_property
    def experiment_id(self) -> str:
        client = self._client
        with exclusive(self._workspace, self._step):
            return open_experiment(client, self._opening.name)

    @cached_property
    def _traces(self) -> Traces:
        id_ = self.experiment_id
        store = self.resources.enter_context(closing(Store(self._workspace)))
        # It reads what the run does not, so it may be first to meet damage.
        self.notes = store.notes
        writer = self.resources.enter_context(trace_writer(self._client, id_, self._step))
        return Traces(self._client, id_, self._opening, store, writer, self._step)

    def begin(self) -> None:
        """Does, while the calls wait, all that needs no result."""
        try:
            _ = self.experiment_id
        except Exception as error:
            self._failure = error, time.monotonic()
            return
        if self._has_registry:
            with self._part("prompts"), exclusive(self._workspace, self._step):
                self._client.search_prompts(max_results=1)

    def add(self, trials: Sequence[TrialRecord]) -> None:
        if not self._failure and "traces" not in self.problems:
            with self._part("traces"), exclusive(self._workspace, self._step):
                self._traces.add(trials)

    def finish(self, record: ExperimentRecord, inbox: Inbox) -> None:
        if self._failure and time.monotonic() - self._failure[1] < RETRY_AFTER_SECONDS:
            raise self._failure[0]
        self.problems.clear()
        client, step, id_ = self._client, self._step, self.experiment_id
        with exclusive(self._workspace, step):
            client.set_experiment_tag(id_, LOGGED, "unfinished")
            runs = sync_runs(client, id_, self._opening, record, step)
            sync_experiment(client, id_, record, runs)
            if self._has_registry:
                with self._part("prompts"):
                    register_prompts(client, self._opening.name, runs, step)
            for own, run in runs:
                trials = inbox.trials()
                if "artifacts" not in self.problems:
                    with self._part("artifacts"):
                        log_cell_files(client, own, run, trials, self._opening)
                if self._opening.traces and "traces" not in self.problems:
                    with self._part("traces"):
                        self._traces.sync(run, trials)
                step()
            if self._opening.traces and "traces" not in self.problems:
                with self._part("traces"):
                    self._traces.drop_loose()
            (folder,) = inbox.get()
            if folder and "artifacts" not in self.problems:
                log_report(client, [run for _, run in runs], folder, step)
            if folder and not self.problems:
                client.set_experiment_tag(id_, LOGGED, record.mark)

    @property
    def _has_registry(self) -> bool:
        """On Databricks a prompt's name is a place in the team's catalogue."""
        return not self._client.tracking_uri.startswith("databricks")

    @contextmanager
    def _part(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.problems[name] = explain(error)

"""One trace a trial: written while the calls go on, and at the end linked to its run."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import chain

from mlflow import MlflowClient
from mlflow.entities import Run

from promptablate.reports.mlflow import trace_table
from promptablate.reports.mlflow.inbox import TrialLists
from promptablate.reports.mlflow.internals import sqlite_file
from promptablate.reports.mlflow.records import Opening, TrialRecord, digest
from promptablate.reports.mlflow.runs import TRACES
from promptablate.reports.mlflow.spans import trial_trace
from promptablate.reports.mlflow.trace_client import TraceClient
from promptablate.store.replies import Store

Writer = trace_table.TraceTable | TraceClient


@contextmanager
def trace_writer(
    client: MlflowClient, experiment_id: str, step: Callable[[], object]
) -> Iterator[Writer]:
    if path := sqlite_file(client.tracking_uri):
        with closing(sqlite3.connect(path, timeout=20)) as database:
            if trace_table.fits(database):
                yield trace_table.TraceTable(database, experiment_id)
                return
    yield TraceClient(client, experiment_id, step)


class Traces:
    def __init__(
        self,
        client: MlflowClient,
        experiment_id: str,
        opening: Opening,
        store: Store,
        writer: Writer,
        step: Callable[[], object],
    ) -> None:
        self._client, self._experiment, self._opening = client, experiment_id, opening
        self._store, self._writer, self._step = store, writer, step
        # Written by this process, and not yet claimed by a run.
        self._loose: set[str] = set()

    def add(self, trials: Sequence[TrialRecord]) -> None:
        by_id = {self._id(trial): trial for trial in trials}
        self._write(by_id, list(by_id))
        self._loose |= by_id.keys()

    def sync(self, run: Run, trials: TrialLists) -> None:
        run_id, ids_by_list = run.info.run_id, [list(map(self._id, some)) for some in trials()]
        wanted = dict.fromkeys(chain.from_iterable(ids_by_list))
        version = digest(sorted(wanted))
        if run.data.tags.get(TRACES) != version:
            linked = self._writer.linked(run_id) if TRACES in run.data.tags else set()
            if TRACES not in run.data.tags or linked:
                self._client.set_tag(run_id, TRACES, "unfinished")
            for ids in self._batches(sorted(linked - wanted.keys())):
                self._writer.drop(ids, run_id)
            for ids, some in zip(ids_by_list, trials(), strict=True):
                if unwritten := [i for i in ids if i not in linked and i not in self._loose]:
                    self._write(dict(zip(ids, some, strict=True)), unwritten)
            for ids in self._batches([id_ for id_ in wanted if id_ not in linked]):
                self._writer.link(ids, run_id)
            self._client.set_tag(run_id, TRACES, version)
        self._loose -= wanted.keys()

    def drop_loose(self) -> None:
        """Those of trials that changed after they ended, as by a person's label."""
        for ids in self._batches(sorted(self._loose)):
            self._writer.drop(ids, "")

    def _id(self, trial: TrialRecord) -> str:
        """An id follows from the trial, so runs share a trace and nothing is written twice.

        The cost is no part of it, as a changed price should not rewrite every trace.
        """
        return f"tr-{digest(self._experiment, trial._replace(cost=None))}"

    def _write(self, trials: Mapping[str, TrialRecord], ids: list[str]) -> None:
        for batch in self._batches(ids):
            if new := self._writer.lacking(batch):
                self._writer.write(
                    [trial_trace(id_, trials[id_], self._opening, self._store) for id_ in new]
                )

    def _batches(self, ids: list[str]) -> Iterator[list[str]]:
        for start in range(0, len(ids), self._writer.batch):
            yield ids[start : start + self._writer.batch]
            self._step()

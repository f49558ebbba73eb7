"""Brings an experiment's runs up to date: one current run a cell, and the rest superseded."""

import json
import math
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, Run, RunTag

from promptablate.core.study import TaskRecord
from promptablate.reports.mlflow.experiment import DESCRIPTION, described
from promptablate.reports.mlflow.internals import EVALUATION, delete_metrics
from promptablate.reports.mlflow.records import (
    CORRECTED,
    METRIC,
    OUR_METRICS,
    SHOWN,
    ExperimentRecord,
    Opening,
    RunRecord,
    digest,
    shorten,
)

CELL = "promptablate.cell"
# A hash of the run's traces, once all are linked to it.
TRACES = "promptablate.traces"
NAME = "mlflow.runName"
_SUPERSEDED = re.compile(r"(?:old \d+ · )?(.*) \(superseded\)", re.DOTALL)
# Tags that only some cells have, and that a changed design can take away.
OPTIONAL_TAGS = ("factor.", "left_out", "superseded_by", METRIC, CORRECTED, *SHOWN)


def sync_runs(
    client: MlflowClient,
    experiment_id: str,
    opening: Opening,
    experiment: ExperimentRecord,
    step: Callable[[], object],
) -> list[tuple[RunRecord, Run]]:
    existing = sorted(_our_runs(client, experiment_id), key=lambda run: run.info.start_time)
    by_key = {run.data.tags[CELL]: run for run in existing}
    current = []
    for record in experiment.runs:
        run = by_key.get(record.key) or client.create_run(
            experiment_id,
            run_name=record.name,
            tags={CELL: record.key, "mlflow.source.name": "promptablate"},
        )
        _refresh(client, record, run, opening.tasks[record.task])
        current.append((record, run))
        step()

    successors = {_cell(record.params): (record, run) for record, run in current}
    current_ids = {run.info.run_id for _, run in current}
    seen: Counter[object] = Counter()
    for run in existing:
        seen[cell := _cell(run.data.params)] += 1
        if run.info.run_id not in current_ids:
            name = f"old {seen[cell]} · {_own_name(run)} (superseded)"
            # On a server, a trace that it shares may go with another run.
            tags = {"superseded": "true", NAME: name, TRACES: "unfinished"}
            if cell in successors:
                tags["superseded_by"] = successors[cell][1].info.run_id
            if run.data.tags.get("superseded") != "true":
                tags |= _epitaph(run, successors.get(cell, (None,))[0], experiment.words)
            if changed := _changed_tags(run, tags):
                client.log_batch(run.info.run_id, tags=changed)
            step()
    return current


def _own_name(run: Run) -> str:
    found = _SUPERSEDED.fullmatch(run.info.run_name)
    return str(found[1] if found else run.info.run_name)


def _epitaph(run: Run, successor: RunRecord | None, words: Mapping[str, str]) -> dict[str, str]:
    said = f"**{words['superseded']}**"
    if successor:
        names = [
            f"`{n}`" for n, value in successor.params.items() if run.data.params.get(n) != value
        ]
        said += f" {words['changed']} {', '.join(names or ['`dataset`'])}"
    return described(run.data.tags, f"{said}\n\n{run.data.tags.get(DESCRIPTION, '')}")


def _our_runs(client: MlflowClient, experiment_id: str) -> Iterator[Run]:
    token = None
    while True:
        page = client.search_runs([experiment_id], f"tags.`{CELL}` != ''", page_token=token)
        yield from page
        if not (token := page.token):
            return


def _refresh(client: MlflowClient, record: RunRecord, run: Run, task: TaskRecord) -> None:
    """Logs only what differs, so a rerun adds nothing to any metric's history."""
    run_id, now = run.info.run_id, int(time.time() * 1000)
    tags = {**record.tags, **EVALUATION, "superseded": "false", NAME: _own_name(run)}
    tags |= described(run.data.tags, record.description)
    values = dict(record.metrics)
    ours = (n for n in run.data.metrics if n in OUR_METRICS or n.startswith((METRIC, CORRECTED)))
    gone = [name for name in ours if name not in values]
    if gone and not delete_metrics(client.tracking_uri, run_id, gone):
        values |= dict.fromkeys(gone, math.nan)
    metrics = [
        Metric(name, value, now, 0)
        for name, value in values.items()
        if not _same(run.data.metrics.get(name), value)
    ]
    params = [Param(*item) for item in record.params.items() if item[0] not in run.data.params]
    changed = _changed_tags(run, tags)
    if metrics or params or changed:
        client.log_batch(run_id, metrics, params, changed)
    for name in run.data.tags.keys() - tags.keys():
        if name.startswith(OPTIONAL_TAGS):
            client.delete_tag(run_id, name)
    if not (run.inputs and run.inputs.dataset_inputs):
        client.log_inputs(run_id, [_dataset_input(task)])
    if run.info.status != "FINISHED":
        client.set_terminated(run_id)


def _dataset_input(task: TaskRecord) -> DatasetInput:
    dataset = Dataset(
        name=shorten(task.name, 500),
        digest=task.fingerprint[:12] or digest(list(task.questions))[:12],
        source_type="local",
        source=json.dumps({"uri": task.source}),
        profile=json.dumps({"num_rows": len(task.questions), "version": task.version}),
    )
    return DatasetInput(dataset, [InputTag("mlflow.data.context", "eval")])


def _changed_tags(run: Run, tags: Mapping[str, str]) -> list[RunTag]:
    return [RunTag(name, value) for name, value in tags.items() if run.data.tags.get(name) != value]


def _same(old: float | None, new: float) -> bool:
    return old is not None and (old == new or (math.isnan(old) and math.isnan(new)))


def _cell(params: Mapping[str, str]) -> tuple[str | None, ...]:
    return tuple(params.get(name) for name in ("task", "model", "strategy"))

"""All that we use of MLflow beyond its public API. A test fails when any of it moves."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Run, RunTag, Span
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.tracing.client import TracingClient
from mlflow.tracing.constant import SpanAttributeKey
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import SpanContext, Status, StatusCode

from promptablate.files.mlflow_setup import DATABASE
from promptablate.store.folder import stored

__all__ = ["SpanAttributeKey", "TracingClient"]

ROOT_SPAN = 1
TRACE_NAME = "mlflow.traceName"
NAME_COLUMN = "attributes.`Run Name`"
VIEW = "mlflow.sharedViewState.verdicts"
BASELINE_RUN = "mlflow.evaluation.baselineRunId"
LINKED_PROMPTS = "mlflow.linkedPrompts"
PROMPT_EXPERIMENTS = "_mlflow_experiment_ids"
EVALUATION = {"mlflow.runType": "genai_evaluate"}


def sqlite_file(uri: str) -> str | None:
    from sqlalchemy import make_url

    return make_url(uri).database if uri.startswith("sqlite:") else None


def delete_metrics(uri: str, run_id: str, names: Sequence[str]) -> bool:
    """Whether it could: MLflow itself has no way to."""
    if not (path := sqlite_file(uri)):
        return False
    with closing(sqlite3.connect(path, timeout=20)) as database, database:
        for table in ("metrics", "latest_metrics"):
            rows = [(run_id, name) for name in names]
            database.executemany(f"DELETE FROM {table} WHERE run_uuid = ? AND key = ?", rows)
    return True


def prompt_link(had: str | None, name: str, version: int) -> str:
    """What `link_prompt_version_to_run` would set, if it used the client's own store."""
    return json.dumps([*json.loads(had or "[]"), {"name": name, "version": str(version)}])


def create_database() -> None:
    """Migrates in memory: that is quicker, and a kill cannot leave half a schema behind."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    # The store writes this path into SQL unquoted, so the real one is set afterwards.
    store = SqlAlchemyStore("sqlite:///:memory:", "/mlruns")  # type: ignore[no-untyped-call]
    draft = stored(Path(), DATABASE)
    for leftover in (*Path().glob(f"{DATABASE}-*"), *draft.parent.glob(f"{DATABASE}*")):
        leftover.unlink()
    with store.engine.connect() as source, closing(sqlite3.connect(draft)) as target:
        memory = source.connection.driver_connection
        assert memory is not None
        memory.execute("UPDATE experiments SET artifact_location = ?", [f"{Path.cwd()}/mlruns/0"])
        memory.commit()
        memory.backup(target)
    draft.replace(DATABASE)


def follow_workspace(workspace: Path) -> None:
    """MLflow stores absolute paths, so a moved or copied workspace would write into the old one."""
    with closing(sqlite3.connect(DATABASE, timeout=20)) as database, database:
        ours = database.execute(
            "SELECT experiment_id, artifact_location FROM experiments "
            "JOIN experiment_tags USING (experiment_id) WHERE key = 'promptablate.format'"
        )
        for id, old in ours.fetchall():
            new = str(workspace / "mlruns" / str(id))
            if old != new and old.endswith(f"mlruns/{id}"):
                database.execute(
                    "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?",
                    (new, id),
                )
                database.execute(
                    "UPDATE runs SET artifact_uri = replace(artifact_uri, ?, ?) "
                    "WHERE experiment_id = ?",
                    (old, new, id),
                )


def saved_view(tags: Sequence[str], made: int) -> str:
    """The table of runs starts with no result among its columns."""
    columns = [f"tags.`{name}`" for name in tags]
    state = {
        "selectedColumns": columns,
        "columnOrder": [NAME_COLUMN, *columns],
        "columnWidths": {NAME_COLUMN: 280} | {c: 160 if "interval" in c else 90 for c in columns},
        "runsHiddenMode": "SHOW_ALL",
        "searchFilter": "tags.superseded = 'false'",
        "orderByKey": "attributes.start_time",
        "orderByAsc": True,
    }
    return json.dumps({"name": "Verdicts", "createdAt": made, "state": json.dumps(state)})


def table_tag(path: str) -> RunTag:
    """What `log_table` would set. It appends to a table, and so would repeat rows on a rerun."""
    return RunTag("mlflow.loggedArtifacts", json.dumps([{"path": path, "type": "table"}]))


def delete_artifacts(client: MlflowClient, run: Run, path: str) -> None:
    repository = get_artifact_repository(run.info.artifact_uri, client.tracking_uri)
    repository.delete_artifacts(path)  # type: ignore[no-untyped-call]


def finished_span(
    trace_id: str,
    number: int,
    name: str,
    nanoseconds: tuple[int, int],
    attributes: Mapping[str, str],
    error: str = "",
) -> Span:
    """The attributes are JSON. Only the first span of a trace takes its error."""
    trace = int(trace_id.removeprefix("tr-"), 16)
    error *= number == ROOT_SPAN
    return Span(
        ReadableSpan(
            name=name,
            context=SpanContext(trace, number, is_remote=False),
            parent=None if number == ROOT_SPAN else SpanContext(trace, ROOT_SPAN, is_remote=False),
            resource=Resource.get_empty(),
            attributes=attributes,
            status=Status(StatusCode.ERROR, error) if error else Status(StatusCode.OK),
            start_time=nanoseconds[0],
            end_time=nanoseconds[1],
        )
    )

"""Whether the workspace's own MLflow already holds a study, found without loading MLflow."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from promptablate.files.mlflow_setup import DATABASE
from promptablate.reports.mlflow.records import LOGGED, TABLE

_EXPERIMENT = """
    SELECT experiment_id, value FROM experiments JOIN experiment_tags USING (experiment_id)
    WHERE name = ? AND key = ? AND lifecycle_stage = 'active'
"""
_CURRENT_RUNS = """
    SELECT run_uuid, (
        SELECT count(*) FROM entity_associations JOIN trace_info ON request_id = source_id
        WHERE destination_type = 'run' AND destination_id = run_uuid
    ) FROM runs JOIN tags USING (run_uuid)
    WHERE experiment_id = ? AND lifecycle_stage = 'active'
    AND key = 'superseded' AND value = 'false'
"""


def has_logged(workspace: Path, name: str) -> bool:
    """Any study of this name."""
    return bool(_rows(workspace, _EXPERIMENT, name, LOGGED))


def logged_as(workspace: Path, name: str, mark: str, runs: int, traces: int) -> str:
    """The experiment's id, if it was logged whole under this mark and nothing of it is gone."""
    for id_, logged in _rows(workspace, _EXPERIMENT, name, LOGGED):
        current = _rows(workspace, _CURRENT_RUNS, id_) if logged == mark else []
        folders = [workspace / "mlruns" / str(id_) / str(run) / "artifacts" for run, _ in current]
        has_files = all((folder / TABLE).is_file() for folder in folders)
        has_traces = sum(int(count) for _, count in current) >= traces
        if (
            len(current) == runs
            and has_files
            and has_traces
            and any((f / "report").is_dir() for f in folders)
        ):
            return str(id_)
    return ""


def _rows(workspace: Path, query: str, *values: object) -> list[tuple[str | int, str | int]]:
    if not os.environ.get("MLFLOW_TRACKING_URI"):
        address = f"{(workspace / DATABASE).as_uri()}?mode=ro"
        with (
            suppress(sqlite3.Error, UnicodeError),
            closing(sqlite3.connect(address, uri=True)) as database,
        ):
            return database.execute(query, values).fetchall()
    return []

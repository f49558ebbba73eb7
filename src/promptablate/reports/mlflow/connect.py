"""Opens the workspace's own MLflow database, or the server that the user named."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from mlflow import MlflowClient

DATABASE = "mlflow.db"
TIMEOUT, RETRIES = "MLFLOW_HTTP_REQUEST_TIMEOUT", "MLFLOW_HTTP_REQUEST_MAX_RETRIES"


def connect(workspace: Path, step: Callable[[], object]) -> MlflowClient:
    if uri := os.environ.get("MLFLOW_TRACKING_URI"):
        with exclusive(workspace, step) if uri.startswith("sqlite:") else _impatient():
            client = MlflowClient(uri)
            client.search_experiments(max_results=1)
        return client
    # MLflow's defaults count from the working folder, whatever characters its path holds.
    os.chdir(workspace)
    with exclusive(workspace, step):
        if not Path(DATABASE).exists():
            _create_database()
        client = MlflowClient(f"sqlite:///{DATABASE}")
        _follow_workspace(workspace)
    return client


@contextmanager
def exclusive(workspace: Path, step: Callable[[], object]) -> Iterator[None]:
    """One run of a workspace writes at a time. Waiting for another counts as a step."""
    lock = FileLock(workspace / ".promptablate" / "mlflow.lock")
    while not lock.is_locked:
        with suppress(Timeout):
            lock.acquire(timeout=1)
        step()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _impatient() -> Iterator[None]:
    """MLflow would wait minutes for a server that is down. The user's own settings win."""
    os.environ.setdefault(RETRIES, "0")
    if TIMEOUT in os.environ:
        yield
        return
    os.environ[TIMEOUT] = "5"
    try:
        yield
    finally:
        # A server that has answered may take longer over a batch of traces.
        os.environ[TIMEOUT] = "15"


def _create_database() -> None:
    """Migrates in memory: that is quicker, and a kill cannot leave half a schema behind."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    # The store writes this path into SQL unquoted, so the real one is set afterwards.
    store = SqlAlchemyStore("sqlite:///:memory:", "/mlruns")  # type: ignore[no-untyped-call]
    draft = Path(".promptablate", DATABASE)
    for leftover in (*Path().glob(f"{DATABASE}-*"), *draft.parent.glob(f"{DATABASE}*")):
        leftover.unlink()
    with store.engine.connect() as source, closing(sqlite3.connect(draft)) as target:
        memory = source.connection.driver_connection
        assert memory is not None
        memory.execute("UPDATE experiments SET artifact_location = ?", [f"{Path.cwd()}/mlruns/0"])
        memory.commit()
        memory.backup(target)
    draft.replace(DATABASE)


def _follow_workspace(workspace: Path) -> None:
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

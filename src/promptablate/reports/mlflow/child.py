"""The child process. It opens MLflow while the calls go on, then logs what the parent sends.

Standard input brings an `ExperimentRecord`, then a list that holds the report's folder. Standard
output takes an empty line for each step done, then its problems and notes as a line of JSON.
"""

import gc
import importlib
import json
import os
import pickle
import queue
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import IO, Any

from promptablate.reports.mlflow.records import ExperimentRecord
from promptablate.store.replies import Store

# A server that was down when a long run began gets a second chance at its end.
RETRY_AFTER_SECONDS = 20
# MLflow imports these if it can, for features that are not used here.
NOT_NEEDED = ("numpy", "pandas", "polars", "pyarrow", "pyspark", "scipy")


def main(workspace: str) -> None:
    # Importing MLflow makes much that lasts and little garbage: collecting it only costs time.
    gc.disable()
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(sys.stdin.buffer, inbox), daemon=True).start()
    notes: list[str] = []
    try:
        _import_mlflow()
        problems = _serve(Path(workspace), inbox.get, lambda: answers.write(b"\n"), notes)
    except Exception as error:
        problems = [_explain(error)]
    answers.write(json.dumps({"problems": problems, "notes": notes}).encode() + b"\n")
    os._exit(0)


def _listen(pipe: IO[bytes], inbox: "queue.SimpleQueue[Any]") -> None:
    try:
        while True:
            inbox.put(pickle.load(pipe))
    finally:
        # The pipe closes when the parent dies, even by kill -9.
        os._exit(1)


def _import_mlflow() -> None:
    """As mlflow-skinny would be imported, which is quicker."""
    hidden: dict[str, Any] = dict.fromkeys(set(NOT_NEEDED) - sys.modules.keys())
    sys.modules.update(hidden)
    try:
        importlib.import_module("mlflow")
    except ImportError:
        # A release that does need one of them is imported afresh, in the ordinary way.
        for name in [name for name in sys.modules if name.partition(".")[0] == "mlflow"]:
            del sys.modules[name]
    finally:
        for name in hidden:
            del sys.modules[name]


def _serve(
    workspace: Path, receive: Callable[[], Any], step: Callable[[], object], notes: list[str]
) -> list[str]:
    from promptablate.reports.mlflow.artifacts import log_cell_files, log_report
    from promptablate.reports.mlflow.connect import connect, exclusive
    from promptablate.reports.mlflow.runs import sync_runs

    step()
    client, failure = None, None
    try:
        client = connect(workspace, step)
    except Exception as error:
        failure = error
    tried = time.monotonic()
    gc.freeze()
    gc.enable()

    experiment = receive()
    if not isinstance(experiment, ExperimentRecord):
        return []
    if failure and time.monotonic() - tried < RETRY_AFTER_SECONDS:
        raise failure
    client = client or connect(workspace, step)

    problems = []
    with exclusive(workspace, step):
        runs = sync_runs(client, experiment, step)
        # A team's server may take runs and yet refuse artifacts or traces.
        try:
            for record, run in runs:
                log_cell_files(client, record, run)
                step()
        except Exception as error:
            problems.append(f"artifacts: {_explain(error)}")
        artifacts_work = not problems
        if experiment.traces:
            from promptablate.reports.mlflow.traces import sync_traces

            try:
                with closing(Store(workspace)) as store:
                    try:
                        sync_traces(client, runs, store, step)
                    finally:  # It reads what the run does not, so it may be first to meet damage.
                        notes += store.notes
            except Exception as error:
                problems.append(f"traces: {_explain(error)}")
        (folder,) = receive()
        if folder and artifacts_work:
            log_report(client, [run for _, run in runs], folder, step)
    return problems


def _explain(error: BaseException) -> str:
    """The root cause, which is shorter and clearer than what the libraries wrap it in."""
    while cause := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
        error = cause
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")

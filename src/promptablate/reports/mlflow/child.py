"""The child process. It opens MLflow while the calls go on, then logs what the parent sends.

Standard input brings an `Opening`, lists of trials as they end, an `ExperimentRecord`, the trials
of each of its runs, and a tuple that holds the report's folder. Standard output takes an empty
line for each step done, then its problems and notes as a line of JSON.
"""

import gc
import importlib
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from promptablate.reports.mlflow.inbox import Inbox
from promptablate.reports.mlflow.records import ExperimentRecord, Opening, explain

# MLflow imports these if it can, for features that are not used here.
NOT_NEEDED = ("numpy", "pandas", "polars", "pyarrow", "pyspark", "scipy")


def main(workspace: str) -> None:
    # Importing MLflow makes much that lasts and little garbage: collecting it only costs time.
    gc.disable()
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    said: dict[str, Any] = {"problems": []}
    try:
        inbox = Inbox(sys.stdin.buffer)
        _import_mlflow()
        _serve(Path(workspace), inbox, lambda: answers.write(b"\n"), said)
    except Exception as error:
        said["problems"] = [explain(error)]
    answers.write(json.dumps(said).encode() + b"\n")
    os._exit(0)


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


def _serve(workspace: Path, inbox: Inbox, step: Callable[[], object], said: dict[str, Any]) -> None:
    from promptablate.reports.mlflow.session import LoggingSession

    step()
    if not isinstance(opening := inbox.get(), Opening):
        return
    session = LoggingSession(workspace, opening, step)
    with session.resources:
        session.begin()
        gc.freeze()
        gc.enable()
        while isinstance(message := inbox.get(), list):
            session.add(message)
        if isinstance(message, ExperimentRecord):
            try:
                session.finish(message, inbox)
            finally:
                said["notes"] = session.notes
            said["experiment"] = session.experiment_id
            said["problems"] = [f"{part}: {cause}" for part, cause in session.problems.items()]

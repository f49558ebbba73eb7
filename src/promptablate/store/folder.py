"""Where things stand under `.promptablate/`."""

from pathlib import Path

from filelock import FileLock

FOLDER = ".promptablate"


def stored(workspace: Path, name: str) -> Path:
    """The path of a file there, whose folder then exists."""
    path = workspace / FOLDER / name
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def lock(workspace: Path, name: str) -> FileLock:
    """For what only one process of a workspace may do at a time."""
    return FileLock(stored(workspace, f"{name}.lock"))

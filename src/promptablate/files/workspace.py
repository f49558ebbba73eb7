"""The folder that an experiment's paths count from, and that holds its results."""

from pathlib import Path

from promptablate.files.names import file_name


def find_workspace(experiment_file: Path) -> Path:
    """The folder that holds `experiments/`, else the file's own folder."""
    file = experiment_file.resolve()
    return next((up.parent for up in file.parents if up.name == "experiments"), file.parent)


def report_folder(workspace: Path, name: str) -> Path:
    """The folder that holds the report of the experiment with this name."""
    return workspace / "analysis" / file_name(name)


def resolve(written: str, workspace: Path) -> Path:
    """A path from the experiment's file, which may have been written on Windows."""
    return workspace / Path(written.replace("\\", "/")).expanduser()

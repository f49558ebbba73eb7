"""The folder that an experiment's paths count from, and that holds its results."""

from pathlib import Path


def find_workspace(experiment_file: Path) -> Path:
    """The folder that holds `experiments/`, else the file's own folder."""
    file = experiment_file.resolve()
    return next((up.parent for up in file.parents if up.name == "experiments"), file.parent)

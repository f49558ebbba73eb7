"""An experiment, from its file or from Python."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from promptablate.core.errors import InputError
from promptablate.experiments.spec import ExperimentSpec
from promptablate.files.validation import explain
from promptablate.files.workspace import find_workspace
from promptablate.files.yamlfile import read_yaml

# Where the given keys of an experiment stand, for an error.
Place = Callable[..., str]


class Experiment:
    """Takes an experiment file's keys as arguments. Paths count from `workspace`."""

    def __init__(self, *, workspace: str | PathLike[str] = ".", **keys: Any) -> None:
        try:
            self._spec = ExperimentSpec.model_validate(keys)
        except ValidationError as error:
            where, message = explain(error, ExperimentSpec)
            raise InputError(f"{_argument(*where[:2])}: {message}") from None
        self._place: Place = _argument
        self.workspace = Path(workspace).resolve()
        self.name = self._spec.name or "experiment"

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        file = read_yaml(Path(path))
        experiment = cls.__new__(cls)
        experiment._spec, experiment._place = file.validate(ExperimentSpec), file.place
        experiment.workspace = find_workspace(file.path)
        experiment.name = experiment._spec.name or file.path.stem
        return experiment

    def __repr__(self) -> str:
        return f"Experiment(name={self.name!r}, workspace={str(self.workspace)!r})"


def _argument(*keys: str | int) -> str:
    path = "".join(f"[{key!r}]" if at else str(key) for at, key in enumerate(keys))
    return f"Experiment({path})"


def run_name(experiment: Experiment, confirm: str | None, against: str | None) -> str:
    """Such runs have their own report, and leave the experiment's as it is."""
    return experiment.name + "-against" * (against is not None) + "-confirm" * (confirm is not None)

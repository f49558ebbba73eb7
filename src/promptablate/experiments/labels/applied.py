"""Puts people's labels into a study, as far as they are a finished random sample."""

import math
from dataclasses import replace
from pathlib import Path

from promptablate.core.design import Design
from promptablate.core.errors import InputError
from promptablate.core.metrics import LABEL
from promptablate.core.study import Study
from promptablate.experiments.experiment import Experiment
from promptablate.experiments.labels.sample import Sample
from promptablate.experiments.labels.sheet import read_sheet, sheet_path


def why_no_labels(design: Design) -> str:
    """Empty where labels can correct this kind of study."""
    if design.order:
        return "Labels cannot correct a study that stops early."
    return "Labels cannot correct the effects of factors." * bool(design.factors)


def with_labels(study: Study, workspace: Path) -> Study:
    """Only a whole draw counts. What survives an edit, or a sitting cut short, is not random."""
    labels: dict[int, float | None] = {}
    looks: dict[str, dict[str, dict[str, int]]] = {}
    notes = []
    for task in study.tasks if study.cells else ():
        sheet = read_sheet(sheet_path(workspace, study.name, task.name, task.labels))
        if (problem := why_no_labels(study.design)) and sheet:
            notes.append(problem)
        if problem or not (sheet or task.labels):
            continue
        sample, left = Sample(study, task.name, sheet), set()
        for model, strategy in sample.compared:
            for look, size in reversed(list(enumerate(sample.sizes, 1))):
                outputs = list(sample.outputs(model, strategy, sample.first(size)))
                if lacking := {one.mark for one in outputs if sample.label_of(one) is None}:
                    left |= lacking
                    continue
                labels |= {one.row: sample.label_of(one) for one in outputs}
                looks.setdefault(task.name, {}).setdefault(model, {})[strategy] = look
                break
        if left:
            notes.append(
                f"Replies left to label in task {task.name}: {len(left):,}. A sample corrects "
                "nothing until it is finished. Run `promptablate label`."
            )
        elif not sample.sizes:
            notes.append(f"Task {task.name} has no labels yet. Run `promptablate label`.")
    study = replace(study, notes=tuple(dict.fromkeys((*study.notes, *notes))))
    if not labels:
        return study
    given = map(labels.get, range(len(study.trials)))
    column = [math.nan if label is None else float(label) for label in given]
    trials = study.trials.assign(**{LABEL: column})
    return replace(study, trials=trials, design=replace(study.design, looks=looks))


def check_sheets(experiment: Experiment, design: Design) -> None:
    sheets: set[Path] = set()
    for at, (task, spec) in enumerate(zip(design.tasks, experiment._spec.tasks, strict=True)):
        path = sheet_path(experiment.workspace, experiment.name, task, spec.labels)
        problem = "Another task has this sheet." if path in sheets else why_no_labels(design)
        if spec.labels and problem:
            where = experiment._place("tasks", at, "labels")
            raise InputError(f"{where}: {problem} Remove or change 'labels'.")
        sheets.add(path)
        read_sheet(path)

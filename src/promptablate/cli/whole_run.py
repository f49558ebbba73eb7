"""What `run` does, from the terminal or from Python: check, ask, analyse and report."""

from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from promptablate.core.results import Analysis
from promptablate.core.study import Study
from promptablate.experiments.experiment import Experiment
from promptablate.experiments.labels.applied import with_labels
from promptablate.experiments.progress import Progress
from promptablate.files.workspace import report_folder
from promptablate.reports.mlflow import MlflowView, Opening, results_link

if TYPE_CHECKING:
    from promptablate.experiments.grid import Grid


class FinishedRun(NamedTuple):
    study: Study
    analysis: Analysis
    report: Path
    # How to see it in MLflow, if it is there.
    link: str


def run_and_report(
    experiment: Experiment,
    progress: Progress,
    lang: str = "en",
    hide_questions: bool = False,
    confirm: str | None = None,
    against: str | None = None,
) -> FinishedRun:
    from promptablate.experiments.grid import load_grid
    from promptablate.experiments.run import alone, ask_grid

    grid = load_grid(experiment, confirm, against)
    for model in grid.every_model:
        model.check_ready()
    with alone(grid, progress):
        view = MlflowView(grid.workspace, _opening(grid))
        try:
            meanwhile = partial(_load_libraries, len(grid.strategies) > 1)
            study = ask_grid(grid, progress, meanwhile, view.add)
            from promptablate.analysis.analyse import analyse
            from promptablate.experiments.loop.versions import remembered, start_history
            from promptablate.reports.write import write_report
            from promptablate.store.studies import save_study

            if not grid.design.confirmation:
                start_history(grid.workspace, grid.name)
                study, changes = remembered(study, grid.strategies, grid.workspace)
                for change in changes:
                    progress.say(change)
            save_study(study, grid.workspace)
            study = with_labels(study, grid.workspace)
            analysis = analyse(study.trials, study.design)
            # MLflow's process logs the runs while this one draws the figures.
            view.send(study, analysis, lang)
            folder = report_folder(grid.workspace, grid.name)
            write_report(study, analysis, folder, lang, hide_questions, grid.workspace)
            for warning in view.finish(folder):
                progress.say(f"Warning: {warning}")
        finally:
            view.abort()
    return FinishedRun(study, analysis, folder, results_link(grid.workspace, view.experiment_id))


def _opening(grid: "Grid") -> Opening:
    from promptablate.experiments.record import task_record

    tasks = {task.name: task_record(task, grid) for task in grid.tasks}
    identities = {(t.name, item.question.id): item.identity for t in grid.tasks for item in t.items}
    return Opening(grid.name, tasks, identities, grid.design.metrics, grid.spec.traces)


def _load_libraries(compares: bool) -> None:
    """pandas, SciPy and matplotlib take over a second to load, which calls need not wait for."""
    for name in ("analysis.analyse", "store.studies", "reports.write"):
        import_module(f"promptablate.{name}")
    if compares:  # SciPy would load it at the first interval of a gain.
        import_module("scipy.optimize")

"""What `run` does, from the terminal or from Python: check, ask, analyse and report."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from promptablate.core.results import Analysis
from promptablate.core.study import Study
from promptablate.experiments.experiment import Experiment, run_name
from promptablate.experiments.progress import Progress
from promptablate.files.workspace import report_folder
from promptablate.reports.mlflow import MlflowView, Opening, results_link
from promptablate.store.code_version import code_version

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
    name = run_name(experiment, confirm, against)
    # Its process loads MLflow while this one loads DSPy.
    view = MlflowView(experiment.workspace, name)
    try:
        from promptablate.experiments.grid import load_grid
        from promptablate.experiments.run import alone, ask_grid

        grid = load_grid(experiment, confirm, against)
        for model in grid.every_model:
            model.check_ready()
        with alone(grid, progress):
            view.open(_opening(grid))
            study = _remembered(ask_grid(grid, progress, _load_libraries, view.add), grid, progress)
            study, analysis, folder = _report(study, grid.workspace, view, lang, hide_questions)
            for warning in view.finish(folder):
                progress.say(f"Warning: {warning}")
    finally:
        view.abort()
    return FinishedRun(study, analysis, folder, results_link(grid.workspace, view.experiment_id))


def _remembered(study: Study, grid: "Grid", progress: Progress) -> Study:
    from promptablate.experiments.loop.versions import remembered, start_history

    if grid.design.confirmation:
        return study
    start_history(grid.workspace, grid.name)
    study, changes = remembered(study, grid.strategies, grid.workspace)
    for change in changes:
        progress.say(change)
    return study


def _report(
    asked: Study, workspace: Path, view: MlflowView, lang: str, hide_questions: bool
) -> tuple[Study, Analysis, Path]:
    """A study that is the same as last time is neither analysed nor drawn again."""
    from promptablate.experiments.labels.applied import with_labels
    from promptablate.store.results import keep_result, last_result
    from promptablate.store.studies import save_study, study_hash

    saved, study = save_study(asked, workspace), with_labels(asked, workspace)
    hashed = (
        saved if study.trials is asked.trials and study.notes == asked.notes else study_hash(study)
    )
    mark = f"{code_version()} {hashed} {lang} {hide_questions}"
    if last := last_result(workspace, study.name, mark):
        analysis = last.analysis
    else:
        from promptablate.analysis.analyse import analyse

        analysis = analyse(study.trials, study.design)
    # MLflow's process logs the runs while this one draws the figures.
    view.send(study, analysis, lang, mark)
    folder = report_folder(workspace, study.name)
    if not (last and last.has_report):
        from promptablate.reports.write import write_report

        files = write_report(study, analysis, folder, lang, hide_questions, workspace)
        keep_result(workspace, study.name, mark, analysis, files)
    return study, analysis, folder


def _opening(grid: "Grid") -> Opening:
    from promptablate.experiments.record import task_record

    tasks = {task.name: task_record(task, grid) for task in grid.tasks}
    identities = {(t.name, item.question.id): item.identity for t in grid.tasks for item in t.items}
    return Opening(grid.name, tasks, identities, grid.design.metrics, grid.spec.traces)


def _load_libraries() -> None:
    """pandas, SciPy and matplotlib take over a second to load, which calls need not wait for."""
    for name in (
        "analysis.analyse",
        "experiments.loop.versions",
        "store.results",
        "reports.write",
        "reports.terminal",
        "reports.mlflow.describe",
    ):
        import_module(f"promptablate.{name}")

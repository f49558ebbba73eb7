"""What follows the calls: the study is saved, analysed, reported and logged."""

from pathlib import Path

from promptablate.analysis.analyse import analyse
from promptablate.analysis.results import Analysis
from promptablate.analysis.study import Study
from promptablate.experiments.grid import Grid
from promptablate.reports.mlflow import MlflowView
from promptablate.reports.paths import report_folder
from promptablate.reports.saved import save_study
from promptablate.reports.write import write_report


def conclude(
    study: Study, grid: Grid, view: MlflowView, lang: str, hide_questions: bool
) -> tuple[Analysis, Path]:
    save_study(study, grid.workspace)
    analysis = analyse(study.trials, study.design)
    # MLflow's process logs the runs while this one draws the figures.
    view.send(study, analysis, traces=grid.spec.traces)
    folder = report_folder(grid.workspace, grid.name)
    write_report(study, analysis, folder, lang, hide_questions)
    return analysis, folder

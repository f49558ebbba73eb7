"""`promptablate run`: ask, grade, compare and report."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from promptablate.cli.gate import FailIf, Require, exit_status
from promptablate.cli.options import AsJson, HideQuestions, Language
from promptablate.reports.language import Lang

INTERRUPTED = 130


def command(
    experiment: Annotated[Path, typer.Argument(help="The experiment's YAML file.")],
    lang: Language = Lang.en,
    hide_questions: HideQuestions = False,
    as_json: AsJson = False,
    fail_if: FailIf = None,
    require: Require = None,
) -> None:
    """Run an experiment. Only replies that are not stored are asked for."""
    from rich.console import Console

    from promptablate.experiments.experiment import Experiment
    from promptablate.experiments.progress import Progress

    loaded = Experiment.load(experiment)
    try:
        from promptablate.cli.whole_run import run_and_report

        # Users' modules and graders may print.
        with redirect_stdout(sys.stderr):
            study, analysis, folder = run_and_report(loaded, Progress(), lang, hide_questions)
    except KeyboardInterrupt:
        typer.echo("Stopped. Every reply that arrived is stored: run again to go on.", err=True)
        raise typer.Exit(INTERRUPTED) from None
    if as_json:
        typer.echo(json.dumps(analysis.to_dict(), indent=2, ensure_ascii=False))
        for note in study.notes:
            typer.echo(f"Note: {note}", err=True)
    else:
        from promptablate.reports.terminal import print_result

        print_result(study, analysis, Console(), lang)
    shown = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
    typer.echo(f"Report: {shown / 'report.html'}", err=True)
    raise typer.Exit(exit_status(analysis, fail_if, require))

"""A whole run: check, call, analyse, report."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from importlib import import_module
from pathlib import Path

from filelock import FileLock, Timeout

from promptablate.analysis.results import Analysis
from promptablate.analysis.study import OptimizerRecord, Study
from promptablate.experiments.cell import Cell
from promptablate.experiments.experiment import Experiment
from promptablate.experiments.grid import Grid, load_grid
from promptablate.experiments.optimize import compiled_cells, silenced
from promptablate.experiments.progress import Progress
from promptablate.experiments.record import make_study
from promptablate.experiments.runner import Runner
from promptablate.models.budget import Budget
from promptablate.models.store import Store
from promptablate.models.switchboard import Switchboard
from promptablate.reports.mlflow import MlflowView
from promptablate.reports.paths import file_name
from promptablate.strategies.optimizers import Optimizer


def run_experiment(
    experiment: Experiment, progress: Progress, lang: str = "en", hide_questions: bool = False
) -> tuple[Study, Analysis, Path]:
    """The study, what was found in it, and its report's folder."""
    grid = load_grid(experiment)
    for model in grid.every_model:
        model.check_ready()
    with _alone(grid, progress), closing(Store(grid.workspace)) as store:
        view = MlflowView(grid.workspace)
        try:
            study = ask_grid(grid, store, progress)
            from promptablate.experiments.conclude import conclude

            analysis, folder = conclude(study, grid, view, lang, hide_questions)
            for warning in view.finish(folder):
                progress.say(f"Warning: {warning}")
        except BaseException:
            view.abort()
            raise
    return study, analysis, folder


def ask_grid(grid: Grid, store: Store, progress: Progress) -> Study:
    """Gets every trial, from the store or from the models."""
    cells: list[Cell] = []
    optimizers: list[OptimizerRecord] = []
    board = Switchboard(grid.every_model, store, Budget(grid.spec.budget))
    with closing(board), progress:
        runner = Runner(grid, board, progress)

        def compile_cells() -> None:
            cells[:], optimizers[:] = compiled_cells(runner)

        for note in grid.notes:
            progress.say(f"Note: {note}")
        optimizing = any(isinstance(strategy, Optimizer) for strategy in grid.strategies)
        with silenced() if optimizing else nullcontext():
            runner.watch([compile_cells])
        # pandas, SciPy and matplotlib take a second to load, which the calls need not wait for.
        trials = runner.trials(cells, meanwhile=partial(import_module, f"{__package__}.conclude"))
    made = sum(caller.calls_made for caller in board.callers.values())
    spent = f", spending ${board.budget.spent:.4f} of the budget" if board.budget.is_set else ""
    progress.say(f"Made {made:,} new call{'' if made == 1 else 's'}{spent}.")
    return make_study(runner, cells, trials, optimizers)


@contextmanager
def _alone(grid: Grid, progress: Progress) -> Iterator[None]:
    """A second run of one experiment would pay for the same calls, so it waits for the first."""
    folder = grid.workspace / ".promptablate" / "running"
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / f"{file_name(grid.name)}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        progress.say(f"Another run of {grid.name} is going. Waiting to use its replies.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()

"""Tries a strategy with empty replies, to see what it sends before any call is paid for."""

from dataclasses import replace

from promptablate.core.call import Call, Reply, Request, Usage
from promptablate.core.errors import InputError
from promptablate.core.question import Question
from promptablate.experiments.asking import Asking
from promptablate.experiments.cell import Cell
from promptablate.experiments.grid import Grid
from promptablate.files.user_code import explain
from promptablate.models.engine import Engine
from promptablate.models.model import Model
from promptablate.store.transcripts import Transcripts

VARYING_PROMPT = (
    "The module's prompt for one question varies, so a stored reply is not found again. "
    "Seed any randomness in it by the question."
)


def rehearse(cell: Cell, question: Question) -> list[Request]:
    """Nothing is sent or stored."""
    strategy = cell.strategy
    requests: list[Request] = []

    def send(model: Model, call: Call) -> Reply:
        requests.append(call.request)
        return Reply("", "end", Usage(), model.id)

    try:
        Engine(cell.model, send, limited=True).run(
            lambda: strategy.reply(question), strategy.source
        )
    except InputError:
        raise
    except Exception as error:
        # After a call, the empty reply may be to blame.
        if not requests:
            where = explain(error, strategy.source or strategy.name)
            raise InputError(f"{where} It failed on question {question.id}.") from error
    return requests


def sample_requests(cell: Cell, transcripts: Transcripts) -> list[Request]:
    """For the cell's first question: those that were sent, else a rehearsal's."""
    sent = _sent(cell, transcripts)
    return rehearse(cell, cell.task.items[0].question) if sent is None else sent


def with_modules_tried(grid: Grid, transcripts: Transcripts) -> Grid:
    """Raises `InputError` for a module that cannot work, and notes what the user may not expect."""
    notes = list(grid.notes)
    for task in (*grid.tasks, *grid.training.values()):
        for cell in (grid.cell(task, grid.models[0], strategy) for strategy in grid.strategies):
            if not cell.strategy.source or _sent(cell, transcripts) is not None:
                continue
            if rehearse(cell, task.items[0].question) != rehearse(cell, task.items[0].question):
                if any(map(grid.batches, grid.every_model)):
                    raise InputError(
                        f"{cell.strategy.source} cannot run in a batch. {VARYING_PROMPT}"
                    )
                notes.append(f"{cell.strategy.name} is paid for on every run. {VARYING_PROMPT}")
    return replace(grid, notes=tuple(dict.fromkeys(notes)))


def _sent(cell: Cell, transcripts: Transcripts) -> list[Request] | None:
    asking = Asking(cell.strategy, cell.model, cell.task.items[0].question, 1)
    first = next(asking.stored(transcripts), None)
    return [transcripts.store.call(key)[0] for key, _ in first.calls] if first else None

"""Keeps the questions that a prompt was trained on out of every score."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from promptablate.core.errors import InputError
from promptablate.strategies.optimizers import Optimizer
from promptablate.strategies.saved import training_marks
from promptablate.strategies.strategy import Strategy
from promptablate.tasks.split import split_task
from promptablate.tasks.task import Task

# An optimizer copies whole prompts into its examples and its proposer's messages.
LONGEST_TRAINING_DOCUMENTS = 20_000


def hold_out(
    tasks: Sequence[Task], strategies: Sequence[Strategy | Optimizer], share: float, seed: int
) -> tuple[tuple[Task, ...], dict[str, Task], list[str]]:
    """The tasks to score on, their training parts if there is an optimizer, and notes."""
    notes: list[str] = []
    training: dict[str, Task] = {}
    scored = list(tasks)
    if any(isinstance(strategy, Optimizer) for strategy in strategies):
        for at, task in enumerate(tasks):
            training[task.name], scored[at] = split_task(task, share, seed)
            _check_trainable(training[task.name])
    # A question in one task's training part may stand in another task too. Each task has its own
    # compiled program, so that leaks nothing.
    for strategy in strategies:
        if isinstance(strategy, Strategy) and strategy.trained_on:
            scored = [_without_trained(task, strategy, notes) for task in scored]
    return tuple(scored), training, notes


def _check_trainable(task: Task) -> None:
    if len(task.items) < 2:
        raise InputError(
            f"Task {task.name} leaves {len(task.items)} question to train on, and an optimizer "
            "needs at least 2. Add questions, or raise 'train'."
        )
    for item in task.items:
        if sum(map(len, item.question.documents)) > LONGEST_TRAINING_DOCUMENTS:
            raise InputError(
                f"Task {task.name}, question {item.question.id}: an optimizer copies prompts into "
                f"examples, so it takes documents of at most {LONGEST_TRAINING_DOCUMENTS:,} "
                "characters. Remove the optimizer or this task."
            )


def _without_trained(task: Task, program: Strategy, notes: list[str]) -> Task:
    seen = [item for item in task.items if training_marks(item) & program.trained_on]
    if not seen:
        return task
    ids = {item.question.id for item in seen}
    unseen = {id_ for unit in task.units if ids.isdisjoint(unit) for id_ in unit}
    items = tuple(item for item in task.items if item.question.id in unseen)
    if not items:
        raise InputError(
            f"Strategy {program.name} was trained on every question of task {task.name}, so its "
            "score there would mean nothing. Use other questions."
        )
    notes.append(
        f"{len(task.items) - len(items)} questions of task {task.name} are left out for every "
        f"strategy, because {program.name} was trained on them or on their passage."
    )
    kept = "\0".join((task.fingerprint, *(item.question.id for item in items)))
    digest = hashlib.sha256(kept.encode()).hexdigest()[: len(task.fingerprint)]
    return replace(task, items=items, fingerprint=digest)

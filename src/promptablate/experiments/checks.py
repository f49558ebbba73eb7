"""Finds what would go wrong with strategies and spending, before any call is paid for."""

from collections.abc import Callable, Sequence

from promptablate.core.errors import InputError
from promptablate.experiments.experiment import Place
from promptablate.experiments.spec import ExperimentSpec
from promptablate.models.model import Model
from promptablate.models.prices import prices_of
from promptablate.strategies.builtin import BuiltIn
from promptablate.strategies.optimizers import Optimizer
from promptablate.strategies.strategy import Strategy
from promptablate.strategies.template import Template
from promptablate.tasks.task import Task


def check_strategies(
    strategies: Sequence[Strategy | Optimizer], tasks: Sequence[Task]
) -> list[str]:
    """Raises `InputError`, or returns notes on what the user may not expect."""
    notes: list[str] = []
    for task in tasks:
        questions = [item.question for item in task.items]
        for strategy in strategies:
            prompt = strategy.start if isinstance(strategy, Optimizer) else strategy.prompted
            layout = prompt.layout if prompt else None
            if isinstance(layout, Template):
                notes += layout.check(task.name, questions)
            elif isinstance(layout, BuiltIn) and "few-shot" in layout.factors:
                notes += _check_examples(task)
            elif isinstance(strategy, Strategy) and strategy.inputs:
                for question in questions:
                    strategy.inputs.of(question)
    return notes


def check_paying(
    spec: ExperimentSpec, models: Sequence[Model], batches: Callable[[Model], bool], place: Place
) -> list[str]:
    notes = []
    for model in models:
        if spec.batch and not model.batch_api:
            notes.append(f"{model.name} has no batch API here, so its calls are made one by one.")
        if batches(model) and spec.stop == "early":
            raise InputError(
                f"{place('stop')}: early stopping needs each reply before it asks on, and a batch "
                "can take a day. Remove 'stop' or 'batch'."
            )
        if spec.budget is None:
            continue
        if not prices_of(model).known:
            raise InputError(
                f"{place('budget')}: the price of {model.name} is unknown, so no budget can be "
                "kept. Give the model 'price: {input: 0.15, output: 0.6}', in dollars per million "
                "tokens (0 if it is free)."
            )
        if batches(model) and model.spec.max_tokens is None:
            raise InputError(
                f"{place('budget')}: a batch is paid for as a whole, so a budget needs to know how "
                f"long a reply can be. Give {model.name} a 'max_tokens'."
            )
    return notes


def _check_examples(task: Task) -> list[str]:
    without = sum(not item.question.examples for item in task.items)
    if without == len(task.items):
        raise InputError(
            f"Task {task.name} has no solved question that few-shot could show without giving an "
            "answer away. Give the task 'examples:', a file of other questions with their answers."
        )
    return [f"{without} questions of task {task.name} have no few-shot example."] if without else []

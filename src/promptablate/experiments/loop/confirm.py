"""A confirmation: one strategy and the baseline, on the questions that were held out."""

from collections.abc import Sequence, Set
from dataclasses import replace
from pathlib import Path

from promptablate.analysis.fewest import FEWEST_UNITS, fewest_to_pass
from promptablate.analysis.looks import share_of_alpha
from promptablate.core.design import Design
from promptablate.core.errors import InputError, did_you_mean
from promptablate.experiments.experiment import Experiment
from promptablate.experiments.loop.holdout import held_identities, open_part, with_items
from promptablate.experiments.loop.marks import mark_of, text_mark
from promptablate.experiments.spec import ExperimentSpec
from promptablate.models.model import Model
from promptablate.store.history import MetQuestions
from promptablate.strategies.optimizers import Optimizer
from promptablate.strategies.strategy import Strategy
from promptablate.tasks.task import Task

Strategies = tuple[Strategy | Optimizer, ...]


def only_these(strategies: Strategies, design: Design, wanted: str) -> tuple[Strategies, Design]:
    """The strategy may be named by its file too."""
    others = {s.name: s for s in strategies if s.name != design.baseline}
    by_file = [name for name, s in others.items() if isinstance(s, Strategy) and wanted in s.files]
    name = by_file[0] if len(by_file) == 1 and wanted not in others else wanted
    if name not in others:
        fix = did_you_mean(wanted, others) if others else "Add a strategy to set against it."
        raise InputError(f"--confirm: '{wanted}' is no strategy beside the baseline. {fix}")
    kept = tuple(s for s in strategies if s.name in (design.baseline, name))
    names = tuple(strategy.name for strategy in kept)
    return kept, replace(design, strategies=names, factors={}, curves={}, parts={})


def without_holdout(
    experiment: Experiment, tasks: list[Task], design: Design, notes: list[str], is_ordinary: bool
) -> tuple[list[Task], set[str]]:
    spec, place = experiment._spec, experiment._place("holdout")
    if spec.holdout is None:
        return tasks, set()
    from promptablate.experiments.loop.versions import ever_asked  # It loads pandas.

    held, spent = held_identities(tasks, spec.holdout, spec.seed, ever_asked(experiment.workspace))
    items = [item for task in tasks for item in task.items]
    if count := sum(item.identity in spent for item in items):
        notes.append(f"{count:,} questions cannot be held out, as they or their group were asked.")
    if is_ordinary:
        units = sum(task.by_id[ids[0]].identity in held for task in tasks for ids in task.units)
        check_size(units, design, 1, place)
        count = sum(item.identity in held for item in items)
        notes.append(f"{count:,} of {len(items):,} questions are held out until `run --confirm`.")
    return [open_part(task, held, place) for task in tasks], held


def held_parts(whole: Sequence[Task], tried: Sequence[Task], held: Set[str]) -> tuple[Task, ...]:
    parts = []
    for task, as_tried in zip(whole, tried, strict=True):
        if not (items := [item for item in task.items if item.identity in held]):
            raise InputError(
                f"--confirm: no question of task {task.name} is held out. Add questions that were "
                "never asked, or raise 'holdout'."
            )
        parts.append(with_items(as_tried, items))
    return tuple(parts)


def compared(strategies: Strategies, models: Sequence[Model], spec: ExperimentSpec) -> str:
    """With any of these changed, a confirmation is another chance at a verdict."""
    asked = [(model.identity, sorted(model.spec.settings.items())) for model in models]
    return text_mark({}, *map(mark_of, strategies), asked, spec.repeats, spec.wordings, spec.seed)


def which_confirmation(workspace: Path, what: str, tasks: Sequence[Task]) -> int:
    """Counts over the whole workspace. Asking the very same again is no further one."""
    met = MetQuestions(workspace)
    own = {item.identity for task in tasks for item in task.items}
    earlier = [(pair, met.named(name)) for pair, name in met.confirmations()]
    earlier = [(pair, questions) for pair, questions in earlier if not own.isdisjoint(questions)]
    return earlier.index((what, own)) + 1 if (what, own) in earlier else len(earlier) + 1


def check_size(units: int, design: Design, look: int, place: str) -> None:
    """Even a win on every unit must be able to pass."""
    level = design.alpha * share_of_alpha(look)
    fewest = max(FEWEST_UNITS, fewest_to_pass(level, design.test))
    if units < fewest:
        raise InputError(
            f"{place}: {units:,} questions or groups are held out, too few to confirm anything. "
            f"Confirmation {look} needs {fewest}. Raise 'holdout', or add questions that were "
            "never asked."
        )

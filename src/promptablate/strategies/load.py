"""From what an experiment file names to strategies."""

import inspect
import itertools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptablate.core.errors import InputError
from promptablate.files.names import names_apart
from promptablate.files.text import read_text
from promptablate.models.providers.table import resolve_model
from promptablate.strategies.builtin import FACTORS, BuiltIn
from promptablate.strategies.contained import is_self_contained
from promptablate.strategies.modules import Inputs, load_module
from promptablate.strategies.optimizers import Optimizer, optimizer_named, read_settings
from promptablate.strategies.parts import find_parts, named_parts
from promptablate.strategies.prompted import Ask, Layout, Prompted
from promptablate.strategies.saved import load_program
from promptablate.strategies.spec import AblateSpec, StrategySpec
from promptablate.strategies.strategy import Strategy
from promptablate.strategies.template import Template

LARGEST_PROMPT_BYTES = 5_000_000
MOST_PARTS = 100


def load_strategy(spec: StrategySpec, workspace: Path, place: str) -> Strategy | Optimizer:
    if not spec.optimizer and optimizer_named(spec.user):
        spec = spec.model_copy(update={"optimizer": spec.user, "user": ""})
    if not spec.optimizer and (spec.settings or spec.proposer):
        raise InputError(f"{place}: 'settings' and 'proposer' belong to an 'optimizer'. Name one.")
    suffix = Path(spec.user).suffix.lower()
    if spec.module is not None or suffix in (".py", ".json"):
        if spec.system or spec.optimizer:
            raise InputError(
                f"{place}: 'system' and 'optimizer' go with a template or a built-in strategy, "
                "not with a module or a saved program. Remove one of the two."
            )
        return _program(spec, workspace, place)
    layout = _layout(spec.user, workspace, place)
    system = _read(spec.system, workspace, place) if spec.system else ""
    prompt = Prompted(layout, Ask(system))
    layout_name = layout.name if isinstance(layout, BuiltIn) else Path(spec.user).stem
    names = [Path(spec.system).stem, "" if layout_name == "plain" else layout_name]
    if not spec.optimizer:
        return Strategy(spec.name or "+".join(filter(None, names)) or "plain", prompt)
    if isinstance(layout, BuiltIn) and "few-shot" in layout.factors:
        raise InputError(f"{place}: an optimizer picks its own examples. Remove 'few-shot'.")
    settings = read_settings(spec.optimizer, spec.settings, place)
    name = spec.name or "+".join(filter(None, [*names, type(settings).__name__]))
    proposer = resolve_model(spec.proposer, place) if spec.proposer else None
    return Optimizer(name, settings, prompt, proposer)


def told_apart(
    strategies: Sequence[Strategy | Optimizer], specs: Sequence[StrategySpec]
) -> list[Strategy | Optimizer]:
    """Files with one stem get as many of their folders as tell them apart."""
    paths = [
        (*Path("" if spec.name else spec.system or spec.user).parts[:-1], strategy.name)
        for strategy, spec in zip(strategies, specs, strict=True)
    ]
    return [replace(s, name=name) for s, name in zip(strategies, names_apart(paths), strict=True)]


def factorial(factors: Sequence[str], place: str) -> dict[Strategy, tuple[str, ...]]:
    """Every combination, plain first, with the factors that each has on."""
    chosen = [BuiltIn.named(factor, place).name for factor in factors]
    if len(set(chosen)) != len(chosen) or not set(chosen) <= set(FACTORS):
        raise InputError(f"{place}: list each factor once, out of {', '.join(FACTORS)}.")
    sizes = range(len(chosen) + 1)
    combinations = (on for size in sizes for on in itertools.combinations(chosen, size))
    layouts = {on: BuiltIn(frozenset(on)) for on in combinations}
    return {Strategy(layout.name, Prompted(layout, Ask())): on for on, layout in layouts.items()}


def ablation(spec: AblateSpec, workspace: Path, place: str) -> tuple[Strategy, dict[Strategy, str]]:
    """The full prompt, and each variant with the part that it leaves out."""
    layout = _layout(spec.user, workspace, place)
    source = spec.system or spec.user
    if spec.system:
        text, keep = _read(spec.system, workspace, place), []
    elif isinstance(layout, Template) and Path(source).suffix.lower() not in (".py", ".json"):
        text = layout.text
        keep = [
            (field.start, field.end) for field in layout.fields if field.name != "answer_format"
        ]
    else:
        raise InputError(f"{place}: give a template's path, or {{system: <a prompt's path>}}.")

    def strategy(name: str, prompt: str) -> Strategy:
        if spec.system:
            return Strategy(name, Prompted(layout, Ask(prompt)))
        return Strategy(name, Prompted(Template(prompt, source), Ask()))

    if not spec.parts and text.count("\n") > 50 * MOST_PARTS:
        raise InputError(f"{source} is too long to take apart. Name some of it under 'parts'.")
    parts = (
        named_parts(text, keep, spec.parts, source, place) if spec.parts else find_parts(text, keep)
    )
    if not 0 < len(parts) <= MOST_PARTS:
        raise InputError(
            f"{source} has {len(parts)} parts that can be left out, and an ablation takes 1 to "
            f"{MOST_PARTS}. Under 'parts', list the pieces of its text that you want to test."
        )
    variants = {strategy(f"without {part.name}", part.rest): part.label for part in parts}
    return strategy(Path(source).stem, text), variants


def _program(spec: StrategySpec, workspace: Path, place: str) -> Strategy:
    module: Any = spec.module
    if module is None:
        source, name = spec.user, spec.name or Path(spec.user).stem
        code = _read(source, workspace, place)
        if source.lower().endswith(".json"):
            return load_program(name, code, source)
        module = load_module(workspace / source, source)
    elif hasattr(module, "named_predictors") and not inspect.isclass(module):
        source = type(module).__name__
        name, code = spec.name or source, repr(module)
        with suppress(OSError, TypeError):  # A notebook keeps no source.
            if not type(module).__module__.startswith("dspy."):
                code = inspect.getsource(type(module))
    else:
        raise InputError(f"{place}: 'module' takes a dspy.Module object. Give a file as 'user'.")
    if isinstance(module, Prompted):
        return Strategy(name, module, source)
    # An object from Python may hold anything, such as a notebook's variables.
    contained = spec.module is None and is_self_contained(code)
    return Strategy(name, module, source, code, Inputs(module, source), contained)


def _layout(user: str, workspace: Path, place: str) -> Layout:
    if any(mark in user for mark in "./\\"):
        return Template(_read(user, workspace, place), user)
    return BuiltIn.named(user or "plain", place)


def _read(source: str, workspace: Path, place: str) -> str:
    path = workspace / source
    try:
        size = path.stat().st_size
    except (OSError, ValueError):
        raise InputError(
            f"{place}: there is no file '{source[:200]}'. Give a file's path, counted from the "
            f"workspace, {workspace}."
        ) from None
    if size > LARGEST_PROMPT_BYTES:
        raise InputError(f"{place}: {source} is over 5 MB. Put long text in a task's documents.")
    text = read_text(path)
    if not text.strip():
        raise InputError(f"{place}: {source} is empty. Write the prompt in it.")
    return text

"""From what an experiment file names to strategies."""

import inspect
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptablate.files.names import names_apart
from promptablate.models.providers.table import resolve_model
from promptablate.models.spec import setting_text
from promptablate.strategies.alternatives import Alternatives
from promptablate.strategies.apps.load import load_app
from promptablate.strategies.builtin import BuiltIn
from promptablate.strategies.chat import ChatPrompt
from promptablate.strategies.contained import is_self_contained
from promptablate.strategies.modules import load_module, module_inputs
from promptablate.strategies.names import SCHEME, stem
from promptablate.strategies.optimizers import Optimizer, optimizer_named, read_settings
from promptablate.strategies.prompted import Ask, Prompted
from promptablate.strategies.saved import load_program
from promptablate.strategies.settings import marks, with_settings
from promptablate.strategies.sources import PromptSources, is_path
from promptablate.strategies.spec import APP_KEYS, StrategySpec
from promptablate.strategies.strategy import Strategy

_LONGEST_MARK = 40


def load_strategy(spec: StrategySpec, workspace: Path, place: str) -> Strategy | Optimizer:
    sources = PromptSources(workspace, place)
    if spec.call:
        return _app(spec, sources)
    if misplaced := [key for key in APP_KEYS if key in spec.model_fields_set]:
        raise sources.error(f"'{misplaced[0].rstrip('_')}' belongs to an app. Name one in 'call'.")
    if not spec.optimizer and optimizer_named(spec.user):
        spec = spec.model_copy(update={"optimizer": spec.user, "user": ""})
    if not spec.optimizer and (spec.optimizer_settings or spec.proposer):
        raise sources.error("'settings' and 'proposer' belong to an 'optimizer'. Name one.")
    is_program = spec.module is not None or sources.is_program(spec.user)
    if len(spec.wordings) > 1:
        strategy = _in_wordings(spec, sources)
    else:
        strategy = _program(spec, sources) if is_program else _prompt(spec, sources)
    strategy = with_settings(strategy, spec, sources)
    if spec.optimizer:
        return _optimizer(spec, strategy, sources)
    return replace(strategy, name=spec.name or _marked(strategy.name, marks(spec)))


def told_apart(
    strategies: Sequence[Strategy | Optimizer], specs: Sequence[StrategySpec]
) -> list[Strategy | Optimizer]:
    """Files with one stem get as many of their folders as tell them apart."""
    files = ["" if spec.name or spec.source.startswith(SCHEME) else spec.source for spec in specs]
    paths = [
        (*Path(file.replace(".py:", "/")).parts[:-1], strategy.name)
        for strategy, file in zip(strategies, files, strict=True)
    ]
    return [replace(s, name=name) for s, name in zip(strategies, names_apart(paths), strict=True)]


def _marked(name: str, settings: dict[str, Any]) -> str:
    shown = [f"{key} {setting_text(value)[:_LONGEST_MARK]}" for key, value in settings.items()]
    return f"{name} ({', '.join(shown)})" if shown else name


def _prompt(spec: StrategySpec, sources: PromptSources) -> Strategy:
    prompt = sources.prompt(spec.system, spec.user, spec.chat)
    user = stem(spec.user) if is_path(spec.user) else BuiltIn.named(spec.user or "plain", "").name
    names = [stem(spec.system or spec.chat), "" if user == "plain" else user]
    return Strategy("+".join(filter(None, names)) or "plain", prompt)


def _in_wordings(spec: StrategySpec, sources: PromptSources) -> Strategy:
    users = [one.user for one in spec.wordings]
    are_files = len(set(users)) == 1 or all(map(is_path, users))
    if spec.optimizer or spec.module or not are_files or any(map(sources.is_program, users)):
        raise sources.error(
            "a list of wordings takes prompts' files, and no module, optimizer or built-in name. "
            "For built-in strategies, set 'wordings: true'."
        )
    each = [_prompt(one, sources) for one in spec.wordings]
    names = [strategy.name for strategy in each]
    layout = Alternatives([strategy.module for strategy in each], names, sources.place)
    return Strategy("|".join(dict.fromkeys(names)), Prompted(layout, Ask()))


def _optimizer(spec: StrategySpec, start: Strategy, sources: PromptSources) -> Optimizer:
    if isinstance(start.module.layout, ChatPrompt):
        raise sources.error(
            "an optimizer writes the system prompt and the examples, which a chat prompt has of "
            "its own. Give it 'system' and 'user' as text."
        )
    if start.module.layout.shows_examples:
        raise sources.error("an optimizer picks its own examples. Remove 'few-shot'.")
    settings = read_settings(spec.optimizer, spec.optimizer_settings, sources.place)
    name = "+".join([*[start.name] * (start.name != "plain"), type(settings).__name__])
    proposer = resolve_model(spec.proposer, sources.place) if spec.proposer else None
    return Optimizer(spec.name or _marked(name, marks(spec)), settings, start, proposer)


def _app(spec: StrategySpec, sources: PromptSources) -> Strategy:
    if others := sorted(spec.model_fields_set - {"name", "call", "tools", *APP_KEYS}):
        raise sources.error(
            f"an app makes its own calls, so '{others[0].removeprefix('optimizer_')}' would not "
            "reach them. Remove it, or pass it to the function under 'with'."
        )
    name = spec.name or _marked(spec.call.rpartition(":")[2], spec.with_ | marks(spec))
    app = load_app(spec, name, sources.workspace, sources.place)
    given = {"with": spec.with_, "version": spec.version}
    code = "\n".join([app.id, *(f"{k}: {setting_text(v)}" for k, v in given.items() if v)])
    return with_settings(Strategy(name, None, app.id, code, app.inputs, app=app), spec, sources)


def _program(spec: StrategySpec, sources: PromptSources) -> Strategy:
    if spec.system or spec.chat or spec.optimizer:
        raise sources.error(
            f"'{'chat' if spec.chat else 'system'}' and 'optimizer' go with a template or a "
            "built-in strategy, not with a module or a saved program. Remove one of the two."
        )
    module: Any = spec.module
    if module is None:
        source, name, code = spec.user, stem(spec.user), sources.text(spec.user)
        if source.lower().endswith(".json"):
            return load_program(name, code, source)
        module = load_module(sources.workspace / source, source)
    elif hasattr(module, "named_predictors") and not inspect.isclass(module):
        source = name = type(module).__name__
        code = repr(module)
        with suppress(OSError, TypeError):  # A notebook keeps no source.
            if not type(module).__module__.startswith("dspy."):
                code = inspect.getsource(type(module))
    else:
        raise sources.error("'module' takes a dspy.Module object. Give a file as 'user'.")
    if isinstance(module, Prompted):
        return Strategy(name, module, source)
    # An object from Python may hold anything, such as a notebook's variables.
    contained = spec.module is None and is_self_contained(code)
    return Strategy(name, module, source, code, module_inputs(module, source), contained)

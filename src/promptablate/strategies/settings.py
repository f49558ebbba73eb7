"""What a strategy sets beside its prompt: sampling, a response format, tools and shots."""

from dataclasses import replace
from typing import Any

from promptablate.core.tools import Tool
from promptablate.files.schemas import read_data, read_tools
from promptablate.strategies.names import stem
from promptablate.strategies.response_format import read_response_format
from promptablate.strategies.sources import PromptSources
from promptablate.strategies.spec import StrategySpec
from promptablate.strategies.strategy import Strategy


def with_settings(strategy: Strategy, spec: StrategySpec, sources: PromptSources) -> Strategy:
    """The entry's own take the place of those that were registered with its prompt."""
    own = {"response_format": spec.response_format, "tool_choice": spec.tool_choice}
    settings = sources.settings | spec.sampling | {k: v for k, v in own.items() if v is not None}
    if "response_format" in settings:
        settings["response_format"] = read_response_format(settings["response_format"], sources)
    can_show = strategy.inputs.whole if strategy.inputs else strategy.module.layout.shows_examples
    if spec.shots is not None and not can_show:
        raise sources.error("'shots' is how many examples few-shot shows. Add 'user: few-shot'.")
    tools: tuple[Tool, ...] | None
    if isinstance(spec.tools, str):
        tools = read_tools(read_data(sources.path(spec.tools)), spec.tools)
    else:
        tools = None if spec.tools is None else read_tools(spec.tools, sources.place)
    notes = tuple(sources.notes)
    return replace(
        strategy, settings=settings, shots=spec.shots, tools=tools, notes=notes, files=sources.files
    )


def marks(spec: StrategySpec) -> dict[str, Any]:
    """The settings as written, for the name of a strategy that has none."""
    keys = ("shots", "response_format", "tools", "tool_choice")
    written = {key: value for key in keys if (value := getattr(spec, key)) is not None}
    for key in written.keys() & {"response_format", "tools"}:
        value = written[key]
        written[key] = stem(value) if isinstance(value, str) else "given" if value else "none"
    return spec.sampling | written

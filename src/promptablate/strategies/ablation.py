"""A prompt, and its variants that each leave one part out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from promptablate.core.errors import InputError
from promptablate.strategies.chat import ChatPrompt
from promptablate.strategies.names import stem
from promptablate.strategies.parts import Part, PromptText, find_parts, named_parts, preview
from promptablate.strategies.prompted import Ask, Prompted
from promptablate.strategies.settings import with_settings
from promptablate.strategies.sources import PromptSources, is_path
from promptablate.strategies.spec import AblateSpec, StrategySpec
from promptablate.strategies.strategy import Strategy
from promptablate.strategies.template import Template

MOST_PARTS = 100


def ablation(spec: AblateSpec, workspace: Path, place: str) -> tuple[Strategy, dict[Strategy, str]]:
    """The full prompt, and each variant with the part that it leaves out."""
    sources, source = PromptSources(workspace, place), spec.system or spec.chat or spec.user
    if not is_path(source) or sources.is_program(spec.user):
        raise sources.error("give a template's path, or {system: <a prompt's path>}.")
    prompt = sources.prompt(spec.system, spec.user, spec.chat)
    full = with_settings(Strategy(stem(source), prompt), StrategySpec(), sources)
    pieces, rebuilt = _taken_apart(prompt, source)
    if not spec.parts and sum(piece.text.count("\n") for piece in pieces) > 50 * MOST_PARTS:
        raise InputError(f"{source} is too long to take apart. Name some of it under 'parts'.")
    found = _parts(pieces, prompt)
    parts = named_parts(pieces, found, spec.parts, source, place) if spec.parts else found
    if not 0 < len(parts) <= MOST_PARTS:
        raise InputError(
            f"{source} has {len(parts)} parts that can be left out, and an ablation takes 1 to "
            f"{MOST_PARTS}. Under 'parts', list the pieces of its text that you want to test."
        )
    return full, {
        replace(full, name=f"without {part.name}", module=rebuilt(part.rest), files={}): part.label
        for part in parts
    }


def _taken_apart(
    prompt: Prompted, source: str
) -> tuple[list[PromptText], Callable[[Mapping[int, str]], Prompted]]:
    """The texts that may lose a part, and how the prompt is made with some of them changed."""
    layout = prompt.layout
    if not isinstance(layout, ChatPrompt):
        if isinstance(layout, Template) and not prompt.ask.system:
            return [_piece(layout)], lambda rest: Prompted(layout.with_text(rest[0]), Ask())
        return [PromptText(prompt.ask.system)], lambda rest: Prompted(layout, Ask(rest[0]))

    def rebuilt(rest: Mapping[int, str]) -> Prompted:
        lines = [
            (role, template.with_text(text))
            for at, (role, template) in enumerate(layout.lines)
            if (text := rest.get(at, template.text)).strip()
        ]
        return Prompted(ChatPrompt(lines, source, layout.then), Ask())

    return [_piece(template) for _, template in layout.lines], rebuilt


def _piece(template: Template) -> PromptText:
    return PromptText(template.text, template.kept)


def _parts(pieces: Sequence[PromptText], prompt: Prompted) -> list[Part]:
    """In a chat, an example is one part with its reply, and the others carry their role."""
    if not isinstance(prompt.layout, ChatPrompt):
        return find_parts(pieces[0])
    roles = [role for role, _ in prompt.layout.lines]
    examples = [
        at
        for at in range(len(roles) - 1)
        if roles[at : at + 2] == ["user", "assistant"] and not pieces[at].keep + pieces[at + 1].keep
    ]
    others = [at for at in range(len(roles)) if at not in examples and at - 1 not in examples]
    parts = []
    for at, piece in enumerate(pieces):
        if at in examples:
            name = f"example {examples.index(at) + 1}"
            parts.append(Part(name, f"{name}: {preview(piece.text)}", {at: "", at + 1: ""}))
        elif at in others:
            is_alone = [roles[other] for other in others].count(roles[at]) == 1
            whose = roles[at] if is_alone else f"message {at + 1}"
            parts += [
                Part(f"{whose} {part.name}", f"{whose} {part.label}", {at: part.rest[0]})
                for part in find_parts(piece)
            ]
    return parts

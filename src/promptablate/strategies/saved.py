"""A compiled program as JSON, so that it can be a strategy in later experiments."""

import hashlib
import json
from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from promptablate.core.errors import InputError
from promptablate.core.question import Item
from promptablate.strategies.builtin import BuiltIn
from promptablate.strategies.prompted import Ask, Prompted
from promptablate.strategies.strategy import Strategy
from promptablate.strategies.template import Template
from promptablate.strategies.template_kind import read_template


class SavedProgram(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal[1]
    optimizer: str
    system: str
    examples: list[tuple[str, str]]
    # One of these two lays out the question.
    builtin: str | None
    template: str | None
    trained_on: list[str]


def training_marks(item: Item) -> set[str]:
    """A question's identity, and the only mark that programs saved before there was one have."""
    question = item.question
    texts = [question.question, question.text, *sorted(question.choices), *question.documents]
    tidy = "\0".join(" ".join(text.split()) for text in texts)
    return {item.identity, hashlib.sha256(tidy.encode()).hexdigest()[:16]}


def program_json(program: Prompted, optimizer: str, trained_on: Iterable[Item]) -> str:
    layout = program.layout
    saved = SavedProgram(
        format=1,
        optimizer=optimizer,
        system=program.ask.system,
        examples=program.ask.examples,
        builtin=layout.name if isinstance(layout, BuiltIn) else None,
        template=layout.text if isinstance(layout, Template) else None,
        trained_on=sorted({mark for item in trained_on for mark in training_marks(item)}),
    )
    return json.dumps(saved.model_dump(), ensure_ascii=False, indent=2) + "\n"


def load_program(name: str, text: str, source: str) -> Strategy:
    try:
        saved = SavedProgram.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{source} is not a program that this release saved "
            f"({' '.join(map(str, first['loc'])) or 'JSON'}: {first['msg']}). Use a file from "
            "strategies/optimized/, or load DSPy's own JSON in a .py strategy."
        ) from None
    layout = (
        BuiltIn.named(saved.builtin or "plain", source)
        if saved.template is None
        else read_template(saved.template, source)
    )
    program = Prompted(layout, Ask(saved.system, saved.examples))
    return Strategy(name, program, trained_on=frozenset(saved.trained_on))

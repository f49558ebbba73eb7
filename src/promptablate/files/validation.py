"""pydantic's complaints in plain words."""

from collections.abc import Iterator, Sequence
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from promptablate.core.errors import did_you_mean

Key = str | int


def explain(error: ValidationError, model: type[BaseModel]) -> tuple[tuple[Key, ...], str]:
    """The keys that lead to the most telling of pydantic's complaints, and that in plain words."""
    # A misspelt key is also a missing one, and of a union's branches the deepest was meant.
    worst = max(error.errors(), key=lambda e: (e["type"] == "extra_forbidden", len(e["loc"])))
    keys, kind = worst["loc"], worst["type"]
    if kind == "extra_forbidden":
        known = _follow(model, keys[:-1])[1]
        return keys, f"unknown key '{keys[-1]}'. {did_you_mean(str(keys[-1]), known)}"
    name = _follow(model, keys)[0]
    if kind == "missing":
        return keys, f"'{keys[-1]}' is missing. Add it."
    if kind == "value_error":
        return keys, worst["msg"].removeprefix("Value error, ")
    wanted = {
        "model_type": "should be lines of the form 'key: value'",
        "dict_type": "should be lines of the form 'key: value'",
        "list_type": "should be a list, with '- ' before each entry",
        "tuple_type": "should be a list, with '- ' before each entry",
        "string_type": "should be text; put quotes around it",
    }.get(kind, worst["msg"].removeprefix("Input ").split(", unable to")[0])
    given = f", not '{worst['input'][:60]}'" if isinstance(worst["input"], str) else ""
    subject = f"'{name}'" if name else "the file"
    return keys, f"{subject} {wanted[0].lower()}{wanted[1:]}{given}."


def _follow(model: type[BaseModel], keys: Sequence[Key]) -> tuple[str, list[str]]:
    """The last field that `keys` name, and the keys that are allowed inside it."""
    name, models = "", [model]
    for key in keys:
        found = [f for m in models for n, f in m.model_fields.items() if key == (f.alias or n)]
        if found:
            name, models = str(key), [m for f in found for m in _models_in(f.annotation)]
    return name, [f.alias or n for m in models for n, f in m.model_fields.items()]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from _models_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation

"""YAML as people type it: every scalar stays text, and every error has its line."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from promptablate.errors import InputError, did_you_mean
from promptablate.textfile import MAX_BYTES, MAX_DEPTH, read_text

# How many values the aliases of one file may stand for. Their text is held to MAX_BYTES.
MAX_ALIASED_VALUES = 1_000_000

Model = TypeVar("Model", bound=BaseModel)
Key = str | int

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = ("", "~", "null", "Null", "NULL")


@dataclass(frozen=True)
class YamlFile:
    """`value` is made of dict, list and str alone, so `No`, `010` and `1.10` stay as typed."""

    path: Path
    value: Any
    # By the id of each dict and list: the line of each key or index.
    _lines: dict[int, dict[Key, int]] = field(repr=False)
    # The id of a dict, and a key in it that was given no value.
    _unset: set[tuple[int, str]] = field(repr=False)

    def place(self, *keys: Key) -> str:
        """The file and the line of the deepest of these keys that is in it."""
        value, line = self.value, None
        for key in keys:
            if key in self._lines.get(id(value), ()):
                value, line = value[key], self._lines[id(value)][key]
        return f"{self.path}, line {line}" if line else str(self.path)

    def validate(self, model: type[Model]) -> Model:
        """The file as `model`. A key left empty, or set to null, takes its default."""
        try:
            return model.model_validate(self._without_unset(self.value))
        except ValidationError as error:
            keys, message = explain(error, model)
            raise InputError(f"{self.place(*keys)}: {message}") from None

    def _without_unset(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {
                key: self._without_unset(inner)
                for key, inner in value.items()
                if (id(value), key) not in self._unset
            }
        return [self._without_unset(v) for v in value] if isinstance(value, list) else value


def read_yaml(path: Path) -> YamlFile:
    """An empty file is an empty mapping."""
    text = read_text(path)
    try:
        return _Builder(path, yaml.parse(text, _LOADER)).build()
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # the parser looks ahead to a limit of its own
            raise InputError(
                f"{path}: this is nested past the limit of {MAX_DEPTH} levels."
            ) from None
        marks = [mark.line + 1 for mark in (error.problem_mark, error.context_mark) if mark]
        begun = f" (in what begins on line {marks[-1]})" if len(set(marks)) > 1 else ""
        fix = _likely_fix(text.split("\n")[max(marks[0] - 2, 0) : marks[0]])
        raise InputError(
            f"{path}, line {marks[0]}: this is not valid YAML: {error.problem}{begun}. {fix}"
        ) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(int(error.character)))) + 1
        raise InputError(
            f"{path}, line {line}: YAML allows no control character "
            f"(U+{error.character:04X}). Remove it."
        ) from None


def _likely_fix(lines: list[str]) -> str:
    """From the line at fault and the one before it, as some causes cannot be seen."""
    if any(line.startswith("```") for line in lines):
        return "Remove the ``` lines around it."
    if any(line.lstrip(" ").startswith("\t") for line in lines):
        return "It is indented with a tab. Use spaces."
    if any(":\xa0" in line or line.startswith("\xa0") for line in lines):
        return "This line or the one before has a no-break space. Type a plain space there."
    return "Check the indent, and put quotes around text that holds ': ' or starts with a symbol."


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


class _Builder:
    """Builds values from the parser's events, so that a limit is met before its cost is paid."""

    def __init__(self, path: Path, events: Iterator[Any]) -> None:
        self.path, self.events = path, events
        self.lines: dict[int, dict[Key, int]] = {}
        self.unset: set[tuple[int, str]] = set()
        # Each anchor's value, with how many values, characters and levels it holds.
        self.anchors: dict[str, tuple[Any, int, int, int]] = {}
        self.values = self.characters = self.aliased_values = self.deepest = 0
        # Keeps merged mappings alive, so that their ids are not used again.
        self.merged: list[Any] = []

    def build(self) -> YamlFile:
        value: Any = ""
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                following = self.node(next(self.events), 0)
                if value and following:
                    raise self.error(event, "'---' starts a second document. Keep one in a file.")
                value = value or following
        return YamlFile(self.path, {} if value == "" else value, self.lines, self.unset)

    def error(self, event: Any, message: str) -> InputError:
        return InputError(f"{self.path}, line {event.start_mark.line + 1}: {message}")

    def reach(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self.error(event, f"this is nested past the limit of {MAX_DEPTH} levels.")
        self.deepest = max(self.deepest, depth)

    def node(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event, depth)
        if event.anchor is None:
            return self.content(event, depth)
        values, characters, deepest = self.values, self.characters, self.deepest
        self.deepest = depth
        value = self.content(event, depth)
        size = (self.values - values, self.characters - characters, self.deepest - depth)
        self.anchors[event.anchor] = (value, *size)
        self.deepest = max(self.deepest, deepest)
        return value

    def content(self, event: Any, depth: int) -> Any:
        self.values += 1
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:str"):
            raise self.error(event, "YAML tags are not read. Put quotes around text with a '!'.")
        if isinstance(event, yaml.ScalarEvent):
            self.characters += len(event.value)
            return event.value
        self.reach(event, depth + 1)
        if isinstance(event, yaml.SequenceStartEvent):
            return self.sequence(depth + 1)
        return self.mapping(depth + 1)

    def alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self.anchors:
            raise self.error(
                event, f"no '&{event.anchor}' ends before this alias. If it is text, quote it."
            )
        value, values, characters, levels = self.anchors[event.anchor]
        self.reach(event, depth + levels)
        self.values += values
        self.aliased_values += values
        self.characters += characters
        if self.aliased_values > MAX_ALIASED_VALUES or self.characters > MAX_BYTES:
            raise self.error(
                event,
                f"aliases expand past the limit of {MAX_ALIASED_VALUES:,} values "
                f"or {MAX_BYTES:,} characters. Use fewer.",
            )
        return value

    def sequence(self, depth: int) -> list[Any]:
        items: list[Any] = []
        lines = self.lines[id(items)] = {}
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            lines[len(items)] = event.start_mark.line + 1
            items.append(self.node(event, depth))
        return items

    def mapping(self, depth: int) -> dict[str, Any]:
        pairs: dict[str, Any] = {}
        lines = self.lines[id(pairs)] = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            key = self.node(event, depth)
            if not isinstance(key, str):
                raise self.error(event, "a key must be text. Put quotes around text with braces.")
            if key in pairs:
                raise self.error(event, f"'{key}' is already set on line {lines[key]}. Keep one.")
            lines[key] = event.start_mark.line + 1
            start = next(self.events)
            pairs[key] = self.node(start, depth)
            if isinstance(start, yaml.ScalarEvent) and not start.style and start.value in _NULLS:
                self.unset.add((id(pairs), key))
        if "<<" in pairs:
            self.merge(pairs)
        return pairs

    def merge(self, pairs: dict[str, Any]) -> None:
        lines = self.lines[id(pairs)]
        merged, line = pairs.pop("<<"), lines.pop("<<")
        self.merged.append(merged)
        for source in merged if isinstance(merged, list) else [merged]:
            if not isinstance(source, dict):
                raise InputError(f"{self.path}, line {line}: '<<' merges only mappings.")
            for key in [key for key in source if key not in pairs]:
                pairs[key], lines[key] = source[key], self.lines[id(source)][key]
                if (id(source), key) in self.unset:
                    self.unset.add((id(pairs), key))

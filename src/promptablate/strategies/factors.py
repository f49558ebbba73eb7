"""A factor as an experiment file writes it: a built-in name, a snippet, or a setting's levels."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, model_validator

from promptablate.core.errors import did_you_mean
from promptablate.files.typed import typed
from promptablate.models.spec import Sampling, setting_text
from promptablate.strategies.names import FACTORS, stem

BUILT_IN, TEXT, WITH = "built-in", "text", "with"
SETTINGS = (*Sampling.model_fields, "shots", "response_format", "tools", "tool_choice")
_LONGEST_LEVEL = 30


class FactorSpec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    # One of the three kinds above, or the name of a strategy's setting.
    kind: str
    # The name of the app's parameter, for `with`.
    parameter: str = ""
    # The first is the one that the others are set against. None leaves things as they are.
    levels: tuple[Any, ...]

    @model_validator(mode="before")
    @classmethod
    def _as_written(cls, value: Any) -> Any:
        if isinstance(value, str):
            if (name := value.strip().lower()) not in FACTORS:
                raise ValueError(
                    f"there is no factor '{value[:60]}'. {did_you_mean(name, FACTORS)} Your own is "
                    "like {name: persona, text: …} or {shots: [0, 3]}."
                )
            return {"name": name, "kind": BUILT_IN, "levels": (None, name)}
        if not isinstance(value, dict):
            return value
        keys = [key for key in value if key != "name"]
        if unknown := [key for key in keys if key not in (TEXT, WITH, *SETTINGS)]:
            fix = did_you_mean(str(unknown[0]), (TEXT, WITH, *SETTINGS))
            raise ValueError(f"a factor has no key '{unknown[0]}'. {fix}")
        if len(keys) != 1:
            raise ValueError("a factor varies one thing, as {shots: [0, 3]} does. List each alone.")
        kind, parameter, given = keys[0], "", value[keys[0]]
        if kind == WITH:
            if not isinstance(given, dict) or len(given) != 1:
                raise ValueError("a factor varies one value, as {with: {top_k: [3, 10]}} does.")
            ((parameter, given),) = given.items()
        if kind == TEXT and not value.get("name"):
            raise ValueError("a snippet needs a name, as in {name: persona, text: …}. Add one.")
        levels = list(given) if isinstance(given, list | tuple) else [given]
        # Only an app could mean the word itself.
        nothing = (None,) if kind == WITH else (None, "", "default")
        levels = [None if typed(level) in nothing else level for level in levels]
        if (kind == TEXT and levels[:1] != [None]) or len(levels) == 1:
            levels.insert(0, None)
        name = str(value.get("name") or parameter or kind)
        return {"name": name, "kind": kind, "parameter": parameter, "levels": levels}

    @model_validator(mode="after")
    def _has_levels_apart(self) -> Self:
        written = [repr(typed(level)) for level in self.levels]
        if len(written) < 2 or len(set(written)) < len(written):
            raise ValueError(f"the factor '{self.name}' needs levels that differ. List each once.")
        if self.kind == TEXT and not all(isinstance(text, str) for text in self.levels[1:]):
            raise ValueError(f"the snippet '{self.name}' should be text. Put quotes around it.")
        return self

    @property
    def level_names(self) -> tuple[str, ...]:
        if self.kind in (BUILT_IN, TEXT) and len(self.levels) == 2:
            return f"no {self.name}", self.name
        shown = [self._shown(level) for level in self.levels]
        if self.kind == TEXT or len(set(shown)) < len(shown):
            shown = list(map(str, range(len(shown))))
        return tuple(f"{self.name} {level}" for level in shown)

    @property
    def is_ordered(self) -> bool:
        are_numbers = all(isinstance(typed(level), int | float) for level in self.levels)
        return len(self.levels) > 2 and (are_numbers or self.kind == "reasoning")

    def _shown(self, level: Any) -> str:
        if level is None:
            return "default"
        is_path = self.kind in ("response_format", "tools") and isinstance(level, str)
        return (stem(level) if is_path else setting_text(typed(level)))[:_LONGEST_LEVEL]

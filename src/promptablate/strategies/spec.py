"""Strategies as an experiment file writes them."""

from os import PathLike
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from promptablate.models.spec import ModelSpec


class StrategySpec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str = ""
    # A system prompt's file.
    system: str = ""
    # Built-in strategies joined by +, an optimizer's name, or the path of a file.
    user: str = ""
    # From Python only: a `dspy.Module`.
    module: Any = None
    optimizer: str = ""
    settings: dict[str, Any] = Field(default_factory=dict)
    # The model that writes an optimizer's instructions.
    proposer: ModelSpec | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, value: Any) -> Any:
        if isinstance(value, str | PathLike):
            return {"user": value}
        return {"module": value} if hasattr(value, "named_predictors") else value

    @field_validator("system", "user", mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return str(value) if isinstance(value, PathLike) else value


class AblateSpec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    # The system prompt is the one taken apart if there is one, else the template in `user`.
    system: str = ""
    user: str = ""
    # Each part's name, and its text in the prompt.
    parts: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, value: Any) -> Any:
        return {"user": str(value)} if isinstance(value, str | PathLike) else value

    @field_validator("parts", mode="before")
    @classmethod
    def _from_list(cls, value: Any) -> Any:
        if isinstance(value, list) and all(isinstance(text, str) for text in value):
            return {" ".join(text.split()): text for text in value}
        return value

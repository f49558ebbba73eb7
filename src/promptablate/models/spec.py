"""A model as an experiment file writes it."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

Reasoning = Literal["on", "off", "minimal", "low", "medium", "high", "xhigh", "max"]
SWITCH = {"true": "on", "yes": "on", "false": "off", "no": "off", "none": "off"}


class PriceSpec(BaseModel):
    """Dollars per million tokens."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(default=None, ge=0)
    cache_write: float | None = Field(default=None, ge=0)


class ModelSpec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    model: str
    name: str = ""
    base_url: str = Field(default="", repr=False)
    api_key_env: str = ""
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, gt=0, le=1)
    max_tokens: int | None = Field(default=None, ge=1)
    seed: int | None = Field(default=None, ge=0, lt=2**31)
    reasoning: Reasoning | None = None
    # How many tokens the model can hold, prompt and reply together.
    context: int | None = Field(default=None, ge=1)
    concurrency: int | None = Field(default=None, ge=1, le=1000)
    timeout: float | None = Field(default=None, gt=0)
    retries: int = Field(default=6, ge=0, le=100)
    price: PriceSpec | None = None
    batch: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"model": value} if isinstance(value, str) else value

    @field_validator("reasoning", mode="before")
    @classmethod
    def _from_switch(cls, value: Any) -> Any:
        word = str(value).lower()
        return None if value is None else SWITCH.get(word, word)

    @property
    def settings(self) -> dict[str, str]:
        """Those that can change a reply, for names and reports."""
        names = ("temperature", "top_p", "max_tokens", "seed", "reasoning")
        return {name: str(value) for name in names if (value := getattr(self, name)) is not None}

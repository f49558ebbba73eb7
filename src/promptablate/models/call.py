"""One call to a model, in terms that every provider shares."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, Protocol

Stop = Literal["end", "cut_off", "refused"]


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Request:
    """A setting of None is left to the provider."""

    messages: tuple[Message, ...]
    temperature: float | None = None
    max_tokens: int | None = None
    top_p: float | None = None
    seed: int | None = None
    stop: tuple[str, ...] = ()
    # "on", "off", or an effort such as "low".
    reasoning: str | None = None
    # How many characters at the start of the messages other calls share. Only a hint for caches.
    shared_prefix: int = 0


@dataclass(frozen=True)
class Usage:
    """Cached tokens are part of `input_tokens`, and reasoning tokens of `output_tokens`."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0


@dataclass(frozen=True)
class Reply:
    text: str
    stop: Stop
    usage: Usage
    # The model's id as the provider returned it.
    model: str
    seconds: float = 0.0
    # When it arrived, in seconds since 1970.
    received: float = 0.0
    batched: bool = False


class Fault(Enum):
    """What a failed call means for the calls after it."""

    PASSING = auto()  # worth another try
    RATE_LIMIT = auto()  # worth another try, more slowly
    REQUEST = auto()  # this request cannot succeed, but others can
    MODEL = auto()  # no request to this model can succeed


class CallError(Exception):
    """A call gave no reply, so its trial is missing."""

    def __init__(self, fault: Fault, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.fault = fault
        self.retry_after = retry_after
        # Set where the provider answered with an HTTP error.
        self.status: int | None = None


class Provider(Protocol):
    async def complete(self, request: Request) -> Reply:
        """Make one attempt, with no retry. Raises `CallError`."""

    async def close(self) -> None: ...

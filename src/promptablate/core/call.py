"""One call to a model, in terms that every provider shares."""

from dataclasses import dataclass
from typing import Literal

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


@dataclass(frozen=True)
class Call:
    """A request, under the key that its reply is stored by."""

    key: str
    request: Request
    # Texts that other requests hold too, such as documents. Each is stored once.
    documents: tuple[str, ...] = ()
    # The key that an earlier release gave it, where that was another.
    former_key: str = ""

"""A model ready to be called. Each provider is a subclass, in a file of its own."""

import os
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self
from urllib.parse import urlsplit

from promptablate.core.call import Reply
from promptablate.core.errors import InputError
from promptablate.models.client import BatchApi, Client
from promptablate.models.spec import ModelSpec


@dataclass(frozen=True, eq=False)
class Model(ABC):
    name: str
    # As in `provider/id`. Only a stored reply's key reads it: all else asks what it can do.
    provider: str
    id: str
    spec: ModelSpec

    own_address: ClassVar[str] = ""
    address_env: ClassVar[str] = ""
    own_key_env: ClassVar[str] = ""
    # Its name in genai-prices. Empty where calls are free.
    price_list: ClassVar[str] = ""
    # Where no concurrency is set, calls at once rise from the first number to the second.
    at_once: ClassVar[tuple[int, int]] = (16, 64)
    # One call must fill its prompt cache before others can read it.
    warms_cache: ClassVar[bool] = True
    batch_api: ClassVar[type[BatchApi] | None] = None
    # The packages whose versions a report names.
    libraries: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def connect(self) -> Client:
        """Imports the SDK. Each takes a second, so only those in use are loaded."""

    def problem(self) -> str | None:
        """What is wrong with its settings, and the fix."""
        if not _is_web_address(self.address):
            source = "base_url" if self.spec.base_url else self.address_env
            return f"{source} must look like http://127.0.0.1:8000/v1."
        return None

    def with_defaults(self) -> Self:
        """With the settings that the provider cannot do without."""
        return self

    @property
    def address(self) -> str:
        address = self.spec.base_url or os.environ.get(self.address_env) or self.own_address
        return address.strip().rstrip("/")

    @cached_property
    def endpoint(self) -> str:
        """The address without credentials or query, so it is safe to show and to store."""
        parts = urlsplit(self.address)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    @property
    def identity(self) -> str:
        """What a stored reply's key holds of the model, beside the request's own settings."""
        return " ".join((self.provider, self.endpoint if self.address else "", self.id))

    @property
    def former_identity(self) -> str:
        """What earlier releases had in its place, if that was something else."""
        return ""

    def gave(self, reply: Reply) -> bool:
        """Whether a reply that is stored under `former_identity` is this model's."""
        return False

    @property
    def key_env(self) -> str:
        """A provider's key goes only to its own address, unless the file names the variable."""
        return self.spec.api_key_env or (self.own_key_env if self.at_own_address else "")

    @property
    def at_own_address(self) -> bool:
        """The provider's, or the one that the environment puts in its place."""
        return self.spec.base_url.rstrip("/") in ("", self.own_address)

    @property
    def api_key(self) -> str:
        return os.environ.get(self.key_env, "").strip()

    @property
    def timeout(self) -> float:
        # Time enough for the longest reply at 35 tokens a second.
        longest = self.spec.max_tokens or (64_000 if self.reasons else 0)
        return self.spec.timeout or max(600, longest / 35)

    @property
    def reasons(self) -> bool:
        return self.spec.reasoning not in (None, "off")

    def hide_secrets(self, text: str) -> str:
        """Providers repeat keys in their errors, and errors reach reports."""
        parts = urlsplit(self.address)
        for secret in (self.api_key, parts.password, parts.query):
            # A stand-in such as "x" or "none" is no secret, and would garble the message.
            if secret and len(secret) > 4:
                text = text.replace(secret, "[hidden]")
        return re.sub(r"\bsk-[\w*-]{8,}", "[hidden]", text)

    def check_ready(self) -> None:
        """Raises `InputError` if no call could succeed."""
        if self.key_env and not self.api_key:
            raise InputError(
                f"Model {self.name} needs an API key. Set {self.key_env} in the environment, or "
                f"add the line {self.key_env}=... to the file .env in the workspace."
            )
        if not re.fullmatch(r"[!-~]*", self.api_key):
            raise InputError(
                f"{self.key_env} holds a space or a character that no API key has. Copy it again."
            )


def _is_web_address(address: str) -> bool:
    try:
        parts = urlsplit(address)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False

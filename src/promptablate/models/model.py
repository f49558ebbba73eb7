"""A model ready to be called: its provider, address, key and settings."""

import os
import re
from dataclasses import dataclass
from importlib.util import find_spec
from urllib.parse import urlsplit

from promptablate.errors import InputError, did_you_mean
from promptablate.models.call import Provider
from promptablate.models.environment import account_hidden
from promptablate.models.spec import ModelSpec


@dataclass(frozen=True)
class Service:
    address: str
    address_env: str = ""
    key_env: str = ""
    # Its name in genai-prices. Empty where calls are free.
    price_list: str = ""
    most_at_once: int = 64
    has_batches: bool = False
    has_seed: bool = True


SERVICES = {
    "openai": Service(
        "https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY", "openai", has_batches=True
    ),
    "anthropic": Service(
        "https://api.anthropic.com",
        "ANTHROPIC_BASE_URL",
        "ANTHROPIC_API_KEY",
        "anthropic",
        has_batches=True,
        has_seed=False,
    ),
    "deepseek": Service(
        "https://api.deepseek.com", "", "DEEPSEEK_API_KEY", "deepseek", has_seed=False
    ),
    "gemini": Service(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "",
        "GEMINI_API_KEY",
        "google",
        has_seed=False,
    ),
    # Ollama answers few calls at once, and the time in its queue counts against the time-out.
    "ollama": Service("http://127.0.0.1:11434", "OLLAMA_HOST", most_at_once=4),
    "local": Service(""),
}


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    provider: str
    # What the provider calls it.
    id: str
    spec: ModelSpec

    @property
    def service(self) -> Service:
        return SERVICES[self.provider]

    @property
    def address(self) -> str:
        service = self.service
        address = self.spec.base_url or os.environ.get(service.address_env) or service.address
        address = address.strip().rstrip("/")
        if self.provider == "ollama" and "://" not in address:
            # OLLAMA_HOST may leave out the scheme and the port.
            address = f"http://{address}" + ("" if re.search(r":\d+$", address) else ":11434")
        # These two clients add their own paths, which users often copy in.
        return address.removesuffix("/v1") if self.provider in ("ollama", "anthropic") else address

    @property
    def endpoint(self) -> str:
        """The address without credentials or query, so it is safe to show and to store."""
        parts = urlsplit(self.address)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    @property
    def identity(self) -> str:
        """What a stored reply's key holds of the model, beside the request's own settings."""
        parts = [self.provider, self.endpoint if self.address else "", self.id]
        if self.provider == "ollama" and self.spec.context:
            parts.append(str(self.spec.context))  # It is sent, and can cut a reply off.
        return " ".join(parts)

    @property
    def key_env(self) -> str:
        """A provider's key goes only to its own address, unless the file names the variable."""
        return self.spec.api_key_env or (self.service.key_env if self.at_own_address else "")

    @property
    def at_own_address(self) -> bool:
        """The provider's, or the one that the environment puts in its place."""
        return self.spec.base_url.rstrip("/") in ("", self.service.address)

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
        if self.provider == "local" and not (find_spec("torch") and find_spec("transformers")):
            raise InputError(
                f"Model {self.name} runs in this process, which needs the 'local' extra. "
                "In promptablate's folder, run: pip install '.[local]'"
            )
        if self.key_env and not self.api_key:
            raise InputError(
                f"Model {self.name} needs an API key. Set {self.key_env} in the environment, or "
                f"add the line {self.key_env}=... to the file .env in the workspace."
            )
        if not re.fullmatch(r"[!-~]*", self.api_key):
            raise InputError(
                f"{self.key_env} holds a space or a character that no API key has. Copy it again."
            )

    def open(self) -> Provider:
        is_own_account = self.at_own_address and self.provider in ("openai", "anthropic")
        with account_hidden(not is_own_account):
            return self._provider()

    def _provider(self) -> Provider:
        """Each SDK takes a second to import, so only those in use are."""
        if self.provider == "local":
            from promptablate.models.local import LocalProvider

            return LocalProvider(self.id)
        if self.provider == "anthropic":
            from promptablate.models.anthropic_api import AnthropicProvider

            return AnthropicProvider(self)
        if self.provider == "ollama":
            from promptablate.models.ollama_api import OllamaProvider

            return OllamaProvider(self)
        from promptablate.models.openai_api import OpenAIProvider

        return OpenAIProvider(self)


def resolve_model(spec: ModelSpec, place: str) -> Model:
    from promptablate.models.reasoning import with_checked_settings

    provider, _, model_id = spec.model.strip().partition("/")
    if not model_id:
        raise InputError(
            f"{place}: write the model as provider/name, such as openai/{spec.model}. "
            f"The providers are {', '.join(SERVICES)}."
        )
    if provider.lower() not in SERVICES:
        raise InputError(
            f"{place}: there is no provider '{provider}'. {did_you_mean(provider, SERVICES)} "
            "For another server, write openai/<its model> with base_url."
        )
    if spec.api_key_env and not re.fullmatch(
        r"[A-Za-z_]\w{0,34}|[A-Z_][A-Z0-9_]*", spec.api_key_env
    ):
        raise InputError(
            f"{place}: api_key_env is the name of a variable, such as MY_KEY, not the key itself."
        )
    model = Model(spec.name or spec.model.strip(), provider.lower(), model_id, spec)
    if model.provider == "local" and spec.base_url:
        raise InputError(f"{place}: a local/ model has no base_url. For a server, write openai/.")
    if model.provider != "local" and not _is_web_address(model.address):
        source = "base_url" if spec.base_url else model.service.address_env
        raise InputError(f"{place}: {source} must look like http://127.0.0.1:8000/v1.")
    if spec.batch and not model.service.has_batches:
        raise InputError(f"{place}: only openai/ and anthropic/ have a batch API. Remove 'batch'.")
    return with_checked_settings(model, place)


def _is_web_address(address: str) -> bool:
    try:
        parts = urlsplit(address)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False

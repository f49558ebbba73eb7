"""Ollama's own chat API. Its OpenAI-compatible one cannot set the context or forbid truncation."""

import re
from typing import Any

from promptablate.core.call import Reply, Request, Usage
from promptablate.core.errors import CallError, Fault
from promptablate.models.caching import marked_messages
from promptablate.models.chat_completions import openai_sdk
from promptablate.models.client import Client
from promptablate.models.faults import call_errors
from promptablate.models.model import Model
from promptablate.models.truncation import check_whole_prompt_was_read

THINK: dict[str, bool | str] = {
    "on": True,
    "off": False,
    "minimal": "low",
    "xhigh": "high",
    "max": "high",
}
FIX = "Set the model's 'context' to more tokens."


class OllamaModel(Model):
    own_address = "http://127.0.0.1:11434"
    address_env = "OLLAMA_HOST"
    # It answers few calls at once, and the time in its queue counts against the time-out.
    at_once = (4, 4)
    libraries = ("openai",)

    def connect(self) -> Client:
        return OllamaClient(self)

    @property
    def address(self) -> str:
        address = super().address
        if "://" not in address:  # OLLAMA_HOST may leave out the scheme and the port.
            address = f"http://{address}" + ("" if re.search(r":\d+$", address) else ":11434")
        return address.removesuffix("/v1")

    @property
    def identity(self) -> str:
        # The context is sent, and can cut a reply off.
        return super().identity + (f" {self.spec.context}" if self.spec.context else "")


class OllamaClient:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._client = openai_sdk(model)

    async def complete(self, request: Request) -> Reply:
        try:
            with call_errors(self._model):
                body = self._body(request)
                answer: Any = await self._client.post("/api/chat", body=body, cast_to=object)
                if not answer["done"]:
                    raise CallError(Fault.PASSING, "Ollama gave up on the reply.")
                reply = Reply(
                    answer["message"].get("content") or "",
                    "cut_off" if answer.get("done_reason") == "length" else "end",
                    Usage(answer.get("prompt_eval_count", 0), answer.get("eval_count", 0)),
                    answer["model"],
                )
        except CallError as error:
            if "context length" in str(error) or "context size" in str(error):
                raise CallError(Fault.REQUEST, f"{error}. {FIX}") from None
            raise
        # Older versions ignore `truncate`.
        check_whole_prompt_was_read(request, reply, FIX)
        return reply

    async def close(self) -> None:
        await self._client.close()

    def _body(self, request: Request) -> dict[str, Any]:
        options = {
            "temperature": request.temperature,
            "top_p": request.top_p,
            "num_predict": request.max_tokens,
            "seed": request.seed,
            "stop": list(request.stop) or None,
            "num_ctx": self._model.spec.context,
        }
        body: dict[str, Any] = {
            "model": self._model.id,
            "messages": marked_messages(request, None),
            "options": {name: value for name, value in options.items() if value is not None},
            "stream": False,
            "truncate": False,
            # Else a long reply pushes the start of the prompt out of the context.
            "shift": False,
        }
        if request.reasoning:
            body["think"] = THINK.get(request.reasoning, request.reasoning)
        return body

"""Ollama's own chat API. Its OpenAI-compatible one cannot set the context or forbid truncation."""

from typing import Any

from promptablate.models.caching import marked_messages
from promptablate.models.call import CallError, Fault, Reply, Request, Usage
from promptablate.models.faults import call_errors
from promptablate.models.model import Model
from promptablate.models.openai_api import openai_client
from promptablate.models.truncation import check_whole_prompt_was_read

THINK: dict[str, bool | str] = {
    "on": True,
    "off": False,
    "minimal": "low",
    "xhigh": "high",
    "max": "high",
}
FIX = "Set the model's 'context' to more tokens."


class OllamaProvider:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._client = openai_client(model)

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

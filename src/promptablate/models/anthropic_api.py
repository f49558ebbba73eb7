"""Anthropic's Messages API, through the `anthropic` SDK."""

from typing import Any

import anthropic

from promptablate.models.caching import marked_messages
from promptablate.models.call import CallError, Fault, Reply, Request, Stop, Usage
from promptablate.models.faults import NoAnswer, call_errors
from promptablate.models.model import Model
from promptablate.models.reasoning import ANTHROPIC_MAX_TOKENS, anthropic_reasoning

STOPS: dict[str, Stop] = {
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "cut_off",
    "refusal": "refused",
}
CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
# The SDK's lowest limit for a call that does not stream. Idle connections get dropped.
STREAM_ABOVE_TOKENS = 8192


class AnthropicProvider:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.client = anthropic.AsyncAnthropic(
            base_url=model.address,
            # Left empty, the SDK would look for credentials, and send them to another's server.
            api_key=model.api_key or "none",
            timeout=anthropic.Timeout(model.timeout, connect=10),
            max_retries=0,
            http_client=anthropic.DefaultAioHttpClient(),
        )

    async def complete(self, request: Request) -> Reply:
        with call_errors(self.model):
            body = self.body(request)
            if body["max_tokens"] <= STREAM_ABOVE_TOKENS:
                answer: Any = await self.client.post("/v1/messages", body=body, cast_to=object)
                return self.reply(answer)
            named = {name: body.pop(name) for name in ("model", "messages", "max_tokens")}
            async with self.client.messages.stream(**named, extra_body=body) as stream:
                return self.reply((await stream.get_final_message()).to_dict(warnings=False))

    async def close(self) -> None:
        await self.client.close()

    def body(self, request: Request) -> dict[str, Any]:
        messages = marked_messages(request, CACHE_MARK)
        system = messages.pop(0)["content"] if messages[0]["role"] == "system" else None
        max_tokens = request.max_tokens or ANTHROPIC_MAX_TOKENS
        body = {
            "model": self.model.id,
            "system": system,
            "messages": messages,
            "max_tokens": max_tokens,
            "temperature": request.temperature,
            "top_p": request.top_p,
            "stop_sequences": list(request.stop) or None,
            **anthropic_reasoning(self.model.id, request.reasoning, max_tokens),
        }
        return {name: value for name, value in body.items() if value is not None}

    def reply(self, answer: dict[str, Any]) -> Reply:
        if not answer.get("stop_reason"):
            raise NoAnswer(Fault.PASSING, "The reply broke off before its end.")
        if answer["stop_reason"] == "pause_turn":
            raise CallError(Fault.PASSING, "The provider paused the reply.")
        counts = answer.get("usage") or {}
        read = counts.get("cache_read_input_tokens") or 0
        written = counts.get("cache_creation_input_tokens") or 0
        usage = Usage(
            # Anthropic's own count leaves out the cached tokens.
            input_tokens=(counts.get("input_tokens") or 0) + read + written,
            output_tokens=counts.get("output_tokens") or 0,
            cache_read_tokens=read,
            cache_write_tokens=written,
            reasoning_tokens=(counts.get("output_tokens_details") or {}).get("thinking_tokens")
            or 0,
        )
        blocks = answer["content"] or []
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        stop = STOPS.get(answer["stop_reason"], "end")
        return Reply(text, stop, usage, str(answer.get("model") or self.model.id))

"""OpenAI's chat API, and the servers that follow it, through the `openai` SDK."""

from typing import Any

import openai

from promptablate.models.caching import LEAST_CACHED_TOKENS, cache_key, marked_messages
from promptablate.models.call import CallError, Fault, Reply, Request, Stop, Usage
from promptablate.models.faults import call_errors, status_error
from promptablate.models.model import Model
from promptablate.models.reasoning import gpt_version, is_openai_reasoner, openai_reasoning
from promptablate.models.tokens import estimated_input
from promptablate.models.truncation import check_compatible_reply

STOPS: dict[str, Stop] = {"length": "cut_off", "content_filter": "refused"}
# DeepSeek, vLLM and OpenRouter end a reply with these when the fault is the server's.
SERVER_STOPS = ("insufficient_system_resource", "abort", "aborted", "error")
BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}


def openai_client(model: Model) -> openai.AsyncOpenAI:
    return openai.AsyncOpenAI(
        base_url=model.address,
        # Left empty, the SDK would send OPENAI_API_KEY to another's server.
        api_key=model.api_key or "none",
        timeout=openai.Timeout(model.timeout, connect=10),
        max_retries=0,
        http_client=openai.DefaultAioHttpClient(),
    )


class OpenAIProvider:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.client = openai_client(model)
        # OPENAI_BASE_URL may be a gateway to OpenAI's models, or a server of other ones.
        by_gateway = model.at_own_address and gpt_version(model.id) is not None
        is_direct = model.address == model.service.address
        self._is_openai = model.provider == "openai" and (is_direct or by_gateway)

    async def complete(self, request: Request) -> Reply:
        # `post` skips the SDK's walk over typed parameters, which costs more than the request.
        with call_errors(self.model):
            body = self.body(request)
            answer: Any = await self.client.post("/chat/completions", body=body, cast_to=object)
            reply = self.reply(answer)
        check_compatible_reply(request, reply, answer.get("system_fingerprint"))
        return reply

    async def close(self) -> None:
        await self.client.close()

    def body(self, request: Request) -> dict[str, Any]:
        model = self.model
        # Reasoning models refuse the older name, and most other servers know no other.
        new_name = self._is_openai or is_openai_reasoner(model.id)
        body: dict[str, Any] = {
            "model": model.id,
            "messages": marked_messages(request, None),
            "temperature": request.temperature,
            "top_p": request.top_p,
            "max_completion_tokens" if new_name else "max_tokens": request.max_tokens,
            "seed": request.seed if model.service.has_seed else None,
            "stop": list(request.stop) or None,
            **openai_reasoning(model, request.reasoning),
        }
        if self._is_openai:
            body["prompt_cache_key"] = cache_key(request.messages, request.shared_prefix)
        # From 5.6 on, the cache holds only up to a breakpoint, and writing to it costs extra.
        has_breakpoints = (gpt_version(model.id) or (0, 0)) >= (5, 6)
        if has_breakpoints and estimated_input(request.messages) >= LEAST_CACHED_TOKENS:
            body["messages"] = marked_messages(request, BREAKPOINT)
            body["prompt_cache_options"] = {"mode": "explicit"}
        return {name: value for name, value in body.items() if value is not None}

    def reply(self, answer: dict[str, Any]) -> Reply:
        if answer.get("error"):
            # Gateways report a failure upstream inside an HTTP 200.
            raise status_error(self.model, 502, answer)
        choice = answer["choices"][0]
        finish = str(choice.get("finish_reason"))
        if finish in SERVER_STOPS:
            raise CallError(Fault.PASSING, f"The server gave up on the reply ({finish}).")
        # Gemini adds its reason after a colon, and then sends no message.
        stop = STOPS.get(finish.partition(":")[0], "end")
        message = choice["message"] if stop == "end" else choice.get("message") or {}
        if message.get("refusal"):
            stop = "refused"
        content = message.get("content") or message.get("refusal") or ""
        if not isinstance(content, str):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        usage = _usage(answer.get("usage") or {})
        return Reply(content, stop, usage, str(answer.get("model") or self.model.id))


def _usage(usage: dict[str, Any]) -> Usage:
    sent, made = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
    cache = usage.get("prompt_tokens_details") or {}
    reasoning = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0
    # Gemini charges for thinking, but counts it only in the total.
    uncounted = max((usage.get("total_tokens") or 0) - sent - made, 0)
    return Usage(
        input_tokens=sent,
        output_tokens=made + uncounted,
        cache_read_tokens=cache.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0,
        cache_write_tokens=cache.get("cache_write_tokens") or 0,
        reasoning_tokens=reasoning or uncounted,
    )

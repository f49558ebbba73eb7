"""OpenAI's Chat Completions protocol, which most providers speak, through the `openai` SDK."""

from typing import TYPE_CHECKING, Any, ClassVar

from promptablate.core.call import Reply, Request, Stop, Usage
from promptablate.core.errors import CallError, Fault
from promptablate.models.caching import marked_messages
from promptablate.models.client import Client
from promptablate.models.environment import account_hidden
from promptablate.models.faults import call_errors, status_error
from promptablate.models.model import Model
from promptablate.models.truncation import check_compatible_reply

if TYPE_CHECKING:
    from openai import AsyncOpenAI

STOPS: dict[str, Stop] = {"length": "cut_off", "content_filter": "refused"}
# DeepSeek, vLLM and OpenRouter end a reply with these when the fault is the server's.
SERVER_STOPS = ("insufficient_system_resource", "abort", "aborted", "error")


class ChatModel(Model):
    """A provider that speaks the protocol subclasses this, and says where it differs."""

    libraries = ("openai",)
    has_seed: ClassVar[bool] = True

    def connect(self) -> Client:
        return ChatClient(self)

    def reasoning_fields(self, reasoning: str) -> dict[str, Any]:
        return {"reasoning_effort": {"on": "medium", "off": "none"}.get(reasoning, reasoning)}

    def body(self, request: Request) -> dict[str, Any]:
        body = {
            "model": self.id,
            "messages": marked_messages(request, None),
            "temperature": request.temperature,
            "top_p": request.top_p,
            "max_tokens": request.max_tokens,
            "seed": request.seed if self.has_seed else None,
            "stop": list(request.stop) or None,
            **(self.reasoning_fields(request.reasoning) if request.reasoning else {}),
        }
        return {name: value for name, value in body.items() if value is not None}

    def reply(self, answer: dict[str, Any]) -> Reply:
        if answer.get("error"):
            # Gateways report a failure upstream inside an HTTP 200.
            raise status_error(self, 502, answer)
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
        return Reply(content, stop, usage, str(answer.get("model") or self.id))


class ChatClient:
    def __init__(self, model: ChatModel, own_account: bool = False) -> None:
        self.model, self.sdk = model, openai_sdk(model, own_account)

    async def complete(self, request: Request) -> Reply:
        # `post` skips the SDK's walk over typed parameters, which costs more than the request.
        with call_errors(self.model):
            body = self.model.body(request)
            answer: Any = await self.sdk.post("/chat/completions", body=body, cast_to=object)
            reply = self.model.reply(answer)
        check_compatible_reply(request, reply, answer.get("system_fingerprint"))
        return reply

    async def close(self) -> None:
        await self.sdk.close()


def openai_sdk(model: Model, own_account: bool = False) -> "AsyncOpenAI":
    import openai

    with account_hidden(not own_account):
        return openai.AsyncOpenAI(
            base_url=model.address,
            # Left empty, the SDK would send OPENAI_API_KEY to another's server.
            api_key=model.api_key or "none",
            timeout=openai.Timeout(model.timeout, connect=10),
            max_retries=0,
            http_client=openai.DefaultAioHttpClient(),
        )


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

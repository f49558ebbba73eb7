"""`openai/`: OpenAI's own models, and any server that follows its protocol."""

import json
import re
from typing import Any

from promptablate.core.call import Call, Reply, Request
from promptablate.core.errors import CallError
from promptablate.models.caching import LEAST_CACHED_TOKENS, cache_key, marked_messages
from promptablate.models.chat_completions import ChatClient, ChatModel
from promptablate.models.client import CLOCK_SECONDS, Client, Results
from promptablate.models.faults import call_errors, status_error
from promptablate.models.tokens import estimated_input
from promptablate.store.replies import Batch

BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}
NOT_GPT = (0, 0)


class OpenAIBatches:
    most_calls = 50_000
    most_bytes = 190_000_000  # The limit is 200 MB.

    def __init__(self, client: ChatClient) -> None:
        self._model, self._client = client.model, client.sdk

    def entry(self, call: Call) -> dict[str, Any]:
        body = self._model.body(call.request)
        return {
            "custom_id": call.key,
            "method": "POST",
            "url": "/v1/chat/completions",
            "body": body,
        }

    async def create(self, token: str, entries: list[dict[str, Any]]) -> str:
        lines = "".join(json.dumps(entry) + "\n" for entry in entries).encode()
        file = await self._client.files.create(file=("calls.jsonl", lines), purpose="batch")
        batch = await self._client.batches.create(
            input_file_id=file.id,
            endpoint="/v1/chat/completions",
            completion_window="24h",
            metadata={"promptablate": token},
        )
        return batch.id

    async def find(self, ours: Batch, taken: set[str]) -> str | None:
        async for batch in self._client.batches.list(limit=100):
            if (batch.metadata or {}).get("promptablate") == ours.token:
                return batch.id
            if batch.created_at < ours.created - CLOCK_SECONDS:
                break
        return None

    async def results(self, batch_id: str) -> Results | None:
        batch = await self._client.batches.retrieve(batch_id)
        if batch.status == "failed":
            reasons = [error.message for error in (batch.errors and batch.errors.data) or []]
            raise status_error(self._model, 400, reasons)
        # A batch that expired or was cancelled still has the replies that it got to.
        if batch.status not in ("completed", "expired", "cancelled"):
            return None
        results: Results = {}
        for file_id in filter(None, (batch.output_file_id, batch.error_file_id)):
            content = await self._client.files.content(file_id)
            for row in map(json.loads, filter(bytes.strip, content.content.split(b"\n"))):
                results[row["custom_id"]] = self._result(row)
        return results

    def _result(self, row: dict[str, Any]) -> Reply | CallError:
        model, response = self._model, row.get("response") or {}
        if response.get("status_code") != 200:
            body = row.get("error") or response.get("body")
            return status_error(model, response.get("status_code") or 500, body)
        try:
            with call_errors(model):
                return self._model.reply(response["body"])
        except CallError as error:
            return error


class OpenAIModel(ChatModel):
    own_address = "https://api.openai.com/v1"
    address_env = "OPENAI_BASE_URL"
    own_key_env = "OPENAI_API_KEY"
    price_list = "openai"
    batch_api = OpenAIBatches

    def connect(self) -> Client:
        return ChatClient(self, own_account=self.at_own_address)

    def problem(self) -> str | None:
        spec, version, reasoner = self.spec, self._gpt_version, self._is_reasoner
        if self.reasons and version != NOT_GPT and not reasoner:
            return f"{self.id} is not a reasoning model. Remove 'reasoning'."
        if spec.reasoning == "off" and reasoner and version < (5, 1):
            least = "low" if version == NOT_GPT else "minimal"
            return f"{self.id} cannot turn reasoning off. The least is 'reasoning: {least}'."
        always_reasons = version < (5, 1) and "chat" not in self.id
        if reasoner and (always_reasons or self.reasons) and spec.temperature not in (None, 1):
            return f"{self.id} cannot reason at another temperature than 1. Remove 'temperature'."
        return super().problem()

    def reasoning_fields(self, reasoning: str) -> dict[str, Any]:
        effort = super().reasoning_fields(reasoning)
        if self._is_reasoner:
            return effort
        if self._gpt_version != NOT_GPT:
            return {}
        # vLLM, SGLang and llama.cpp hand the switch to the model's chat template.
        switch = {"chat_template_kwargs": {"enable_thinking": reasoning != "off"}}
        return switch if reasoning in ("on", "off") else switch | effort

    def body(self, request: Request) -> dict[str, Any]:
        body, version = super().body(request), self._gpt_version
        # OPENAI_BASE_URL may be a gateway to OpenAI's models, or a server of other ones.
        is_openai = self.address == self.own_address or (self.at_own_address and version != NOT_GPT)
        # Reasoning models refuse the older name, and most other servers know no other.
        if "max_tokens" in body and (is_openai or self._is_reasoner):
            body["max_completion_tokens"] = body.pop("max_tokens")
        if is_openai and (key := cache_key(request.messages, request.shared_prefix)):
            body["prompt_cache_key"] = key
        # From 5.6 on, the cache holds only up to a breakpoint, and writing to it costs extra.
        if version >= (5, 6) and estimated_input(request.messages) >= LEAST_CACHED_TOKENS:
            body["messages"] = marked_messages(request, BREAKPOINT)
            body["prompt_cache_options"] = {"mode": "explicit"}
        return body

    @property
    def _gpt_version(self) -> tuple[int, int]:
        found = re.match(r"(?:ft:)?(?:chat)?gpt-(\d+)(?:\.(\d+))?", self.id)
        return (int(found[1]), int(found[2] or 0)) if found else NOT_GPT

    @property
    def _is_reasoner(self) -> bool:
        return bool(re.match(r"(ft:)?o\d", self.id)) or self._gpt_version >= (5, 0)

"""OpenAI's and Anthropic's batch APIs, behind one interface."""

import json
from typing import TYPE_CHECKING, Any, Protocol

from promptablate.models.call import CallError, Fault, Reply
from promptablate.models.faults import call_errors, status_error
from promptablate.models.store import Call, Job

if TYPE_CHECKING:
    from promptablate.models.anthropic_api import AnthropicProvider
    from promptablate.models.openai_api import OpenAIProvider

Results = dict[str, Reply | CallError]
# How far the provider's clock may be behind ours.
CLOCK_SECONDS = 600


class BatchApi(Protocol):
    most_calls: int
    most_bytes: int

    def entry(self, call: Call) -> dict[str, Any]: ...

    async def create(self, token: str, entries: list[dict[str, Any]]) -> str: ...

    async def find(self, job: Job, taken: set[str]) -> str | None:
        """The id of a batch that may have been accepted without our hearing of it."""

    async def results(self, job_id: str) -> Results | None:
        """By call key, in any order. None until the batch has ended."""


class OpenAIBatches:
    most_calls = 50_000
    most_bytes = 190_000_000  # The limit is 200 MB.

    def __init__(self, provider: "OpenAIProvider") -> None:
        self._provider, self._client = provider, provider.client

    def entry(self, call: Call) -> dict[str, Any]:
        body = self._provider.body(call.request)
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

    async def find(self, job: Job, taken: set[str]) -> str | None:
        async for batch in self._client.batches.list(limit=100):
            if (batch.metadata or {}).get("promptablate") == job.token:
                return batch.id
            if batch.created_at < job.created - CLOCK_SECONDS:
                break
        return None

    async def results(self, job_id: str) -> Results | None:
        batch = await self._client.batches.retrieve(job_id)
        if batch.status == "failed":
            reasons = [error.message for error in (batch.errors and batch.errors.data) or []]
            raise status_error(self._provider.model, 400, reasons)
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
        model, response = self._provider.model, row.get("response") or {}
        if response.get("status_code") != 200:
            body = row.get("error") or response.get("body")
            return status_error(model, response.get("status_code") or 500, body)
        try:
            with call_errors(model):
                return self._provider.reply(response["body"])
        except CallError as error:
            return error


class AnthropicBatches:
    most_calls = 100_000
    most_bytes = 240_000_000  # The limit is 256 MB.

    def __init__(self, provider: "AnthropicProvider") -> None:
        self._provider, self._batches = provider, provider.client.messages.batches

    def entry(self, call: Call) -> dict[str, Any]:
        return {"custom_id": call.key, "params": self._provider.body(call.request)}

    async def create(self, token: str, entries: list[dict[str, Any]]) -> str:
        return (await self._batches.create(requests=[], extra_body={"requests": entries})).id

    async def find(self, job: Job, taken: set[str]) -> str | None:
        # A batch has no label, so the newest of the right size is taken. A wrong guess stores
        # nothing wrong, as results are matched by key.
        async for batch in self._batches.list(limit=100):
            if batch.created_at.timestamp() < job.created - CLOCK_SECONDS:
                break
            counts = batch.request_counts
            size = counts.processing + counts.succeeded + counts.errored
            size += counts.canceled + counts.expired
            in_time = batch.created_at.timestamp() < job.created + CLOCK_SECONDS
            if size == len(job.keys) and in_time and batch.id not in taken:
                return batch.id
        return None

    async def results(self, job_id: str) -> Results | None:
        if (await self._batches.retrieve(job_id)).processing_status != "ended":
            return None
        rows = await self._batches.results(job_id)
        return {
            row.custom_id: self._result(row.result.to_dict(warnings=False)) async for row in rows
        }

    def _result(self, result: dict[str, Any]) -> Reply | CallError:
        if result["type"] == "errored":
            return status_error(self._provider.model, 400, result["error"])
        if result["type"] != "succeeded":
            return CallError(Fault.REQUEST, f"The batch ended before this call ({result['type']}).")
        try:
            with call_errors(self._provider.model):
                return self._provider.reply(result["message"])
        except CallError as error:
            return error

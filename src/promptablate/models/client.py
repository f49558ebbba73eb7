"""What a provider's client, and its batch API, must offer."""

from typing import Any, Protocol

from promptablate.core.call import Call, Reply, Request
from promptablate.core.errors import CallError
from promptablate.store.replies import Batch

Results = dict[str, Reply | CallError]
# How far the provider's clock may be behind ours.
CLOCK_SECONDS = 600


class Client(Protocol):
    async def complete(self, request: Request) -> Reply:
        """Make one attempt, with no retry. Raises `CallError`."""

    async def close(self) -> None: ...


class BatchApi(Protocol):
    most_calls: int
    most_bytes: int

    def __init__(self, client: Any) -> None: ...

    def entry(self, call: Call) -> dict[str, Any]: ...

    async def create(self, token: str, entries: list[dict[str, Any]]) -> str: ...

    async def find(self, ours: Batch, taken: set[str]) -> str | None:
        """The id of a batch that may have been accepted without our hearing of it."""

    async def results(self, batch_id: str) -> Results | None:
        """By call key, in any order. None until the batch has ended."""

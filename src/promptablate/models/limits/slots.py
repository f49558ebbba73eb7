"""How many calls one endpoint has in flight, shared fairly among its models."""

import asyncio
import math
from collections import Counter, defaultdict, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Slots:
    """Starts at `first` slots, and adds one with each reply up to `most`."""

    def __init__(self, first: int, most: int) -> None:
        self.most = most
        self._open = first
        self._busy: Counter[str] = Counter()
        self._waiting: defaultdict[str, deque[asyncio.Future[None]]] = defaultdict(deque)
        self._sharing: set[str] = set()

    def share_with(self, model: str) -> None:
        """Keeps a share for this model, so that a slow one cannot take every slot."""
        self._sharing.add(model)

    def leave(self, model: str) -> None:
        self._sharing.discard(model)
        self._grant()

    @asynccontextmanager
    async def take(self, model: str) -> AsyncIterator[None]:
        granted = asyncio.get_running_loop().create_future()
        self._waiting[model].append(granted)
        self._grant()
        try:
            await granted
            yield
            self._open = min(self._open + 1, self.most)
        finally:
            if not granted.cancelled():
                self._busy[model] -= 1
            self._grant()

    def _grant(self) -> None:
        share = math.ceil(self._open / max(len(self._sharing), 1))
        while self._busy.total() < self._open:
            ready = [m for m, queue in self._waiting.items() if queue and self._busy[m] < share]
            if not ready:
                return
            model = min(ready, key=self._busy.__getitem__)
            # To the back, so that models take turns when there are fewer slots than models.
            self._waiting[model] = self._waiting.pop(model)
            granted = self._waiting[model].popleft()
            if not granted.cancelled():
                self._busy[model] += 1
                granted.set_result(None)

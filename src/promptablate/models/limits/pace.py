"""Finds the rate of calls that a model allows, from its 429s alone."""

import asyncio
import time
from collections import Counter, deque

SLOWEST = 1.0
SLOW_DOWN = 0.96
# Each reply in a row speeds up by this much more than the last, so a steady limit is probed
# gently (about one call in ten is refused) and a lifted one is left behind quickly.
SPEED_UP = 0.0007
# A wait this long concerns the whole account, not one request.
PAUSE_ALL_FROM_SECONDS = 5
MEMORY_SECONDS = 60


class Pace:
    """Calls start without delay until the first refusal."""

    def __init__(self) -> None:
        self._rate = float("inf")
        self._starts: deque[float] = deque()
        self._accepted: Counter[int] = Counter()
        self._in_a_row = 0
        self._slowed_at = self._next_start = self._paused_until = 0.0
        self._queue = asyncio.Lock()

    async def turn(self) -> float:
        """Waits until a call may start, and returns the time."""
        async with self._queue:
            while (wait := max(self._next_start, self._paused_until) - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            now = time.monotonic()
            # Counted from when this call was due, so that oversleeping does not lower the rate.
            self._next_start = max(self._next_start + 1 / self._rate, now + 0.5 / self._rate)
            self._starts.append(now)
            while self._starts[0] < now - 1:
                self._starts.popleft()
            return now

    def accepted(self, started: float) -> None:
        self._accepted[int(started)] += 1
        self._in_a_row += 1
        self._rate *= 1 + min(SPEED_UP * self._in_a_row, 0.1)

    def refused(self, started: float, retry_after: float | None) -> None:
        now = time.monotonic()
        if retry_after and retry_after >= PAUSE_ALL_FROM_SECONDS:
            self._paused_until = max(self._paused_until, now + retry_after)
        if started < self._slowed_at:
            return  # Sent at a rate that has been lowered since.
        self._accepted = Counter(
            {second: n for second, n in self._accepted.items() if second > now - MEMORY_SECONDS}
        )
        # Refusals at random, or until a minute's allowance is renewed, must not bring it to a halt.
        floor = max(SLOWEST, max(self._accepted.values(), default=0) / 2)
        self._rate = max(floor, SLOW_DOWN * min(self._rate, len(self._starts) + 1))
        self._slowed_at, self._in_a_row = now, 0

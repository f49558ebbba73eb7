"""A limit in dollars on what one run spends. Used from the event loop only."""

import asyncio
import math

from promptablate.core.errors import CallError, Fault


class OverBudget(CallError):
    def __init__(self, limit: float) -> None:
        super().__init__(Fault.REQUEST, f"The budget of ${limit:g} ran out.")


class Budget:
    """Each call sets aside the most that it can cost before it is sent."""

    def __init__(self, limit: float | None) -> None:
        self.limit = math.inf if limit is None else limit
        self.spent = 0.0
        self.ran_out = False
        self._held: list[float] = []
        # In turn: else short prompts would overtake long ones, and bias the sample.
        self._queue = asyncio.Lock()
        self._settled = asyncio.Event()

    @property
    def is_set(self) -> bool:
        return self.limit < math.inf

    async def hold(self, amount: float) -> None:
        """Waits for room. Raises `OverBudget` if none can come."""
        if not amount:
            return
        async with self._queue:
            while not self.try_hold(amount):
                if self.ran_out or not self._held:
                    self.ran_out = True
                    raise OverBudget(self.limit)
                self._settled.clear()
                await self._settled.wait()

    def try_hold(self, amount: float) -> bool:
        fits = not self.ran_out and self.spent + sum(self._held) + amount <= self.limit
        if fits and amount:
            self._held.append(amount)
        return fits

    def settle(self, held: float, cost: float) -> None:
        if held:
            self._held.remove(held)
        self.spent += cost
        self._settled.set()

    @property
    def room(self) -> float:
        return self.limit - self.spent - sum(self._held)

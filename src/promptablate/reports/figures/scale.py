"""Where a value falls along an axis, and the round values to mark on it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from matplotlib.ticker import MaxNLocator


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    # The pixels at which `low` and `high` lie.
    start: float
    end: float
    log: bool = False

    @classmethod
    def around(cls, values: Iterable[float], start: float, end: float) -> "Scale":
        """With a little room beyond the values."""
        ordered = sorted(values)
        room = 0.05 * (ordered[-1] - ordered[0]) or 1
        return cls(ordered[0] - room, ordered[-1] + room, start, end)

    def __call__(self, value: float) -> float:
        low, high, at = (math.log(v) if self.log else v for v in (self.low, self.high, value))
        return self.start + (at - low) / (high - low) * (self.end - self.start)

    def ticks(self, apart: float = 40) -> list[float]:
        """No nearer to each other than so many pixels."""
        most = max(2, int(abs(self.end - self.start) / apart))
        if self.log:
            powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
            steps = (1, 3) if 2 * (len(powers) - 1) <= most else (1,)
            values = [step * 10.0**power for power in powers for step in steps]
        else:
            locator = MaxNLocator(most, steps=[1, 2, 2.5, 5, 10])
            values = [float(value) for value in locator.tick_values(self.low, self.high)]
        return [round(value, 10) + 0.0 for value in values if self.low <= value <= self.high]


def tick_label(value: float, sign: bool = False) -> str:
    size = f"{abs(value):,.8f}".rstrip("0").rstrip(".")
    return f"−{size}" if value < 0 else f"+{size}" if sign and value else size

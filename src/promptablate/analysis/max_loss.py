"""How many questions it would take to rule out a loss of some size."""

import math
from bisect import bisect_left

import numpy as np

from promptablate.analysis.fewest import FEWEST_UNITS
from promptablate.analysis.intervals import gain_interval
from promptablate.analysis.units import TIE, Units
from promptablate.core.results import Estimate

_MOST_SEARCHED = 200_000


def questions_to_rule_out(row: Estimate, loss: float, alpha: float) -> int | None:
    """If the further ones went as these did. None where the measured loss is itself too large."""
    if row.gain is None or row.low is None or row.gain <= -loss:
        return None
    by_width = math.ceil(row.units * ((row.gain - row.low) / (row.gain + loss)) ** 2)
    units = max(by_width, FEWEST_UNITS)
    is_outright = abs(row.gain * row.n - row.wins + row.losses) < TIE
    if is_outright and units < _MOST_SEARCHED:
        # With few that differ, an interval narrows faster than by the root of the count.
        def is_enough(count: int) -> bool:
            wins, losses = (round(count * some / row.n) for some in (row.wins, row.losses))
            sums = np.repeat([1.0, -1.0, 0.0], [wins, losses, max(count - wins - losses, 0)])
            return gain_interval(Units.of(sums), alpha)[0] > -loss

        units = bisect_left(range(2 * units), True, max(row.units + 1, FEWEST_UNITS), key=is_enough)
    return math.ceil(units * row.n / row.units)

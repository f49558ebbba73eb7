"""Root finding. scipy.optimize takes longer to import than a study takes to analyse."""

from collections.abc import Callable


def crossing(
    rising: Callable[[float], float], low: float, high: float, start: float, slope: float
) -> float:
    """Where a rising function crosses zero between low and high, or the end nearest to that.

    Secant steps from `start`, the first by the guessed `slope`, with bisection as the fallback.
    """
    x = start if low < start < high else (low + high) / 2
    y = rising(x)
    for attempt in range(100):
        if abs(y) < 1e-8 or high - low < 1e-11:
            break
        low, high = (x, high) if y < 0 else (low, x)
        step = x - y / slope if slope > 0 and attempt < 30 else low
        if not low < step < high:
            step = (low + high) / 2
        value = rising(step)
        x, y, slope = step, value, (value - y) / (step - x)
    return x

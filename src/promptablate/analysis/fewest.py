"""The least evidence that can give a verdict. It is checked before a run, and so needs no NumPy."""

import math

from promptablate.core.design import Test

# With fewer, every verdict is `unclear`.
FEWEST_UNITS = 5


def fewest_to_pass(level: float, test: Test) -> int:
    """The units that bring p under the level, if every one of them is won."""
    return math.floor(math.log2(2 / level)) + (test == "exact")

"""The order in which a task's units are asked."""

import hashlib
from collections.abc import Iterable, Sequence


def asking_order(units: Iterable[Sequence[str]], seed: int) -> tuple[tuple[str, ...], ...]:
    """The units, each a sequence of question ids, in a seeded random order.

    A unit's place follows from its own ids, so adding questions to a task keeps the others in
    order, and their stored replies useful.
    """

    def place(unit: tuple[str, ...]) -> bytes:
        return hashlib.sha256(f"{seed}:{min(unit)}".encode()).digest()

    return tuple(sorted(map(tuple, units), key=place))

"""What a study set out to compare, fixed before any reply is seen."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Design:
    baseline: str
    alpha: float = 0.05
    # A gain too small to matter.
    margin: float = 0.02
    # The gain for which an unclear verdict says how many questions it would take.
    target_gain: float = 0.05
    seed: int = 0
    # A factorial: the factors that each of its strategies has on.
    factors: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # An ablation of the baseline: the part that each of its strategies leaves out.
    parts: Mapping[str, str] = field(default_factory=dict)
    # Early stopping: each task's units in the order of asking, as question ids. Questions that
    # a stop made needless have no trial. Empty where every question is asked.
    order: Mapping[str, tuple[tuple[str, ...], ...]] = field(default_factory=dict)
    # The order in which results list these. Names left out follow, sorted, the baseline first.
    tasks: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    strategies: tuple[str, ...] = ()

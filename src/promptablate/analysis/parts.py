"""An ablation seen from the other side: what each part is worth, not what dropping it costs."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from promptablate.analysis.contrasts import Contrast
from promptablate.analysis.tallies import ratio
from promptablate.core.design import Design
from promptablate.core.results import Estimate, PartWorth, Verdict

_OPPOSITE: dict[Verdict, Verdict] = {"better": "worse", "worse": "better"}


def rank_parts(
    contrasts: Mapping[str, Contrast], estimates: Mapping[str, Estimate], design: Design
) -> tuple[PartWorth, ...]:
    """From each strategy's gain over the full prompt. The most valuable part comes first."""
    parts = [
        PartWorth(
            **vars(mirrored(estimates[strategy])),
            part=part,
            strategy=strategy,
            tokens=_tokens_saved(contrasts[strategy]),
        )
        for strategy, part in design.parts.items()
        if strategy in estimates
    ]
    return tuple(sorted(parts, key=lambda p: np.inf if p.gain is None else -round(p.gain, 9)))


def minus(value: float | None) -> float | None:
    return None if value is None else 0.0 - value


def mirrored(estimate: Estimate) -> Estimate:
    return replace(
        estimate,
        gain=minus(estimate.gain),
        low=minus(estimate.high),
        high=minus(estimate.low),
        wins=estimate.losses,
        losses=estimate.wins,
        verdict=_OPPOSITE.get(estimate.verdict, estimate.verdict),
    )


def _tokens_saved(contrast: Contrast) -> float:
    """Paired, and per call: a prompt that needs a second try has not grown longer."""

    def per_call(sums: Mapping[str, np.ndarray]) -> np.ndarray:
        calls = np.maximum(sums["calls"], sums["scored"])
        return ratio(sums["input_tokens"], np.where(sums["scored"] > 0, calls, 0))

    units = contrast.units(contrast.differences(lambda cell, _: per_call(cell.sums)))
    return 0.0 - units.mean if len(units) else 0.0

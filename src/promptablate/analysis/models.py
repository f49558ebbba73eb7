"""Models against each other, and whether a strategy helps some more than others."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import combinations

import numpy as np

from promptablate.analysis.contrasts import Block, Contrast, between_models, signed_sum
from promptablate.analysis.intervals import score_interval
from promptablate.analysis.significance import holm, sign_flip_p
from promptablate.analysis.tallies import Questions, Tallies
from promptablate.analysis.units import TIE, Floats
from promptablate.analysis.verdicts import estimate_table
from promptablate.core.design import Design
from promptablate.core.results import ModelComparison, ModelRank


def rank_models(
    tallies: Tallies, design: Design
) -> tuple[tuple[ModelComparison, ...], tuple[ModelRank, ...]]:
    """Every pair, the higher score first, and the ranks that those verdicts leave open."""
    if len(tallies.models) < 2:
        return (), ()
    scores = {
        model: Contrast(
            tuple(((c, 1),) for c in tallies.cells.values() if c.model == model)
        ).units()
        for model in tallies.models
    }
    ranked = sorted((m for m in scores if len(scores[m])), key=lambda m: -round(scores[m].mean, 9))
    table = estimate_table(
        {p: between_models(tallies, *p) for p in combinations(ranked, 2)}, design
    )
    beats = {pair for pair, row in table.items() if row.verdict == "better"}
    beats |= {(other, model) for (model, other), row in table.items() if row.verdict == "worse"}

    def rank(model: str) -> ModelRank:
        above = {other for other in ranked if (other, model) in beats}
        below = {other for other in ranked if (model, other) in beats}
        low, high = score_interval(scores[model], design.alpha)
        return ModelRank(
            model=model,
            n=scores[model].questions,
            score=scores[model].mean,
            low=low,
            high=high,
            best_rank=1 + len(above),
            worst_rank=len(ranked) - len(below),
            tied_with=tuple(other for other in ranked if other not in {model, *above, *below}),
        )

    pairs = (ModelComparison(**vars(row), model=m, other=o) for (m, o), row in table.items())
    return tuple(pairs), tuple(map(rank, ranked))


def p_differs_by_model(pooled: Mapping[str, Contrast]) -> dict[str, float]:
    """By strategy, corrected over the pairs of models and then over the strategies."""
    ps = {name: p for name, contrast in pooled.items() if (p := _p_differs(contrast)) is not None}
    return dict(zip(ps, holm(list(ps.values())), strict=True))


def _p_differs(pooled: Contrast) -> float | None:
    """Tests the two models whose gains are furthest apart, with Bonferroni's correction.

    Shuffling the models' names would assume that they are equally noisy, and they are not.
    """
    blocks: dict[str, dict[str, Block]] = defaultdict(dict)
    for block in pooled.blocks:
        cell = block[0][0]
        blocks[cell.model][cell.task] = block

    models = sorted(blocks)
    gains = [
        np.array([_gain(blocks[model].get(own[0][0][0].task), task) for model in models])
        for task, own in pooled.by_task.items()
    ]
    widest, distance, pairs = None, -1.0, 0
    for at in range(len(models) - 1):
        # Against all the later models at once, a row for each.
        sums = pooled.sums_of_rows([gain[at] - gain[at + 1 :] for gain in gains])
        sums = sums[~np.isnan(sums).all(axis=1)]
        pairs, sums = pairs + len(sums), np.nan_to_num(sums)
        for row, z in enumerate(np.abs(sums.sum(axis=1)) / np.linalg.norm(sums, axis=1).clip(TIE)):
            if z > distance + TIE:
                widest, distance = sums[row], z
    return None if widest is None else min(1.0, pairs * sign_flip_p(widest))


def _gain(block: Block | None, task: Questions) -> Floats:
    return signed_sum(block) if block else np.full(len(task.ids), np.nan)

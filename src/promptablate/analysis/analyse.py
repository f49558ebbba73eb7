"""Trials in, every table of results out."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import pandas as pd

from promptablate.analysis import contrasts
from promptablate.analysis.categories import category_rows
from promptablate.analysis.contrasts import Contrast
from promptablate.analysis.intervals import score_interval
from promptablate.analysis.models import p_differs_by_model, rank_models
from promptablate.analysis.noise import noise_rows
from promptablate.analysis.parts import rank_parts
from promptablate.analysis.scores import score_cell
from promptablate.analysis.stopped import StoppedStudy
from promptablate.analysis.tallies import Tallies, tally
from promptablate.analysis.verdicts import estimate_table
from promptablate.core.design import Design
from promptablate.core.results import Analysis, Comparison, Effect, Estimate, Pooled


def analyse(trials: pd.DataFrame, design: Design) -> Analysis:
    """The trials are a `trials_table`, in any order."""
    tallies = tally(trials, design)
    return _stopped_early(tallies, design) if design.order else _fixed_size(tallies, design)


def _fixed_size(tallies: Tallies, design: Design) -> Analysis:
    by_cell = contrasts.against_baseline(tallies, design)
    by_strategy = contrasts.pooled(tallies, design)
    comparisons = estimate_table(by_cell, design)
    pooled = estimate_table(by_strategy, design)
    effects = estimate_table(contrasts.factorial(tallies, design), design)
    differs = p_differs_by_model(by_strategy)
    model_comparisons, model_ranks = rank_models(tallies, design)
    interval = partial(score_interval, alpha=design.alpha)
    return replace(
        _gains(by_cell, comparisons, by_strategy, pooled, differs, design),
        primary="effects" if effects else "pooled" if pooled else "comparisons",
        scores=tuple(score_cell(cell, interval) for cell in tallies.cells.values()),
        effects=tuple(Effect(**vars(row), factors=factors) for factors, row in effects.items()),
        categories=tuple(category_rows(tallies, design)),
        model_comparisons=model_comparisons,
        model_ranks=model_ranks,
        noise=tuple(noise_rows(tallies, design)),
    )


def _stopped_early(tallies: Tallies, design: Design) -> Analysis:
    """The comparisons are what stopped, so they are primary, however many models there are."""
    study = StoppedStudy(tallies, design)
    by_strategy = {
        strategy: study.pooled(strategy) for strategy in contrasts.pooled(tallies, design)
    }
    comparisons = {key: study.estimate(contrast) for key, contrast in study.contrasts.items()}
    pooled = {strategy: study.estimate(contrast) for strategy, contrast in by_strategy.items()}
    return replace(
        _gains(study.contrasts, comparisons, by_strategy, pooled, {}, design),
        scores=tuple(map(study.score, tallies.cells.values())),
        stopping=tuple(map(study.stopping, study.contrasts)),
        savings=study.savings(),
    )


def _gains(
    by_cell: Mapping[tuple[str, str, str], Contrast],
    comparisons: Mapping[tuple[str, str, str], Estimate],
    by_strategy: Mapping[str, Contrast],
    pooled: Mapping[str, Estimate],
    p_differs: Mapping[str, float],
    design: Design,
) -> Analysis:
    """The tables of gains over the baseline, which both kinds of study have."""
    baseline = design.baseline
    return Analysis(
        primary="comparisons",
        scores=(),
        comparisons=tuple(
            Comparison(**vars(row), task=task, model=model, strategy=strategy, baseline=baseline)
            for (task, model, strategy), row in comparisons.items()
        ),
        pooled=tuple(
            Pooled(
                **vars(row),
                strategy=strategy,
                baseline=baseline,
                p_differs_by_model=p_differs.get(strategy),
                differs_by_model=p_differs.get(strategy, 1) < design.alpha,
            )
            for strategy, row in pooled.items()
        ),
        parts=rank_parts(
            by_strategy or {key[2]: contrast for key, contrast in by_cell.items()},
            pooled or {key[2]: row for key, row in comparisons.items()},
            design,
        ),
    )

"""Each comparison again by every other metric. Those that are tested are one family."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import stdtrit

from promptablate.analysis.classes import ClassedTrials
from promptablate.analysis.contrasts import Contrast
from promptablate.analysis.fewest import FEWEST_UNITS
from promptablate.analysis.intervals import gain_interval
from promptablate.analysis.macro_f1 import MacroF1
from promptablate.analysis.significance import holm
from promptablate.analysis.stopped import Key, StoppedStudy
from promptablate.analysis.tallies import Tally
from promptablate.analysis.units import Units, without_rounding_error
from promptablate.analysis.verdicts import Evidence, estimate_table
from promptablate.core.design import Design
from promptablate.core.metrics import EVEN, FLIPPED, MACRO_F1, SCORE, USAGE, MetricRecord, disagree
from promptablate.core.results import Comparison, Estimate, MetricRow

Fields = dict[str, Any]
_UNTESTED: Fields = {"p": None, "p_adjusted": None, "verdict": None}


def metric_rows(
    contrasts: Mapping[Key, Contrast],
    comparisons: tuple[Comparison, ...],
    classed: ClassedTrials,
    design: Design,
    stopped: StoppedStudy | None,
) -> Iterator[MetricRow]:
    """`contrasts` hold all the trials, also those that came after a stop."""
    by_task = {task: [m for m in design.metrics if m.task == task] for task, _, _ in contrasts}

    def counted(key: Key, contrast: Contrast) -> Contrast:
        return stopped.cut(key, contrast) if stopped else contrast

    tested = {
        (key, metric.name): counted(key, _by_metric(contrast, metric))
        for key, contrast in contrasts.items()
        for metric in by_task[key[0]]
        if not (metric.primary or metric.guard or metric.grader == MACRO_F1)
    }
    f1s = {key: classed.macro_f1(counted(key, contrast)) for key, contrast in contrasts.items()}
    wholes = {
        key: f1.evidence(design.alpha)
        for key, f1 in f1s.items()
        if f1 and any(metric.grader == MACRO_F1 for metric in by_task[key[0]])
    }
    if stopped:
        family = stopped.of_family(len(tested))
        estimates = {key: family.estimate(contrast) for key, contrast in tested.items()}
    else:
        estimates = estimate_table(tested, design, [whole.p for whole in wholes.values()])
    adjusted = holm([*(whole.p for whole in wholes.values()), *(e.p for e in estimates.values())])
    for (key, whole), p in zip(list(wholes.items()), adjusted, strict=False):
        wholes[key] = replace(whole, p_adjusted=p)

    for (key, whole_contrast), primary in zip(contrasts.items(), comparisons, strict=True):
        contrast, f1, metrics = counted(key, whole_contrast), f1s[key], by_task[key[0]]
        rows: dict[str, Fields] = {}
        for metric in metrics:
            if metric.grader == MACRO_F1:
                rows[metric.name] = _macro_f1(f1, wholes.get(key), contrast, design)
            elif len(metrics) == 1 and not (metric.guard or metric.pairwise or metric.scale):
                continue  # The comparison says it all.
            elif metric.primary:
                rows[metric.name] = _tested(primary, contrast) | {"primary": True}
            elif metric.guard:
                rows[metric.name] = _guarded(_by_metric(whole_contrast, metric), design)
            else:
                rows[metric.name] = _tested(estimates[key, metric.name], tested[key, metric.name])
            if metric.guard:
                rows[metric.name] |= _breaks(whole_contrast, metric)
            if metric.pairwise:
                flips = contrast.terms[0][0].totals.get(f"{FLIPPED}{metric.name} sum", 0)
                rows[metric.name]["order_flips"] = round(flips)
        if f1 and key not in wholes and disagree(primary.gain, f1.score - f1.baseline_score):
            # Not asked for, so it is only described: no verdict and no gate changes.
            evidence = None if stopped else f1.evidence(design.alpha)
            rows[MACRO_F1] = _macro_f1(f1, evidence, contrast, design) | _UNTESTED
        rows |= {name: _usage(contrast, name, design) for name in USAGE}
        names: Fields = dict(zip(("task", "model", "strategy"), key, strict=True))
        names["baseline"] = primary.baseline
        yield from (MetricRow(metric=name, **fields | names) for name, fields in rows.items())


def _by_metric(contrast: Contrast, metric: MetricRecord) -> Contrast:
    reach = EVEN if metric.pairwise else 1.0
    return contrast.of_cells(lambda c: c.by_column(SCORE + metric.name, reach, metric.is_part))


def _sides(contrast: Contrast) -> Fields:
    (own, _), (baseline, _) = contrast.terms
    shared = ~np.isnan(own.scores + baseline.scores)
    score, baseline_score = (
        float(cell.scores[shared].mean()) if shared.any() else None for cell in (own, baseline)
    )
    missing = round(own.totals["missing"] + baseline.totals["missing"])
    return {"score": score, "baseline_score": baseline_score, "missing": missing}


def _tested(estimate: Estimate, contrast: Contrast) -> Fields:
    return vars(estimate) | _sides(contrast)


def _described(contrast: Contrast, design: Design) -> Fields:
    """With Student's interval, which needs no bound on the values."""
    (own, _), (baseline, _) = contrast.terms
    differences = without_rounding_error(own.scores - baseline.scores)
    units = Units.of(differences, own.questions.unit)
    gain = units.mean if len(units) else None
    low = high = None
    if len(units) > 1:
        spread = np.sqrt(units.variance / len(units))
        half = float(stdtrit(len(units) - 1, 1 - design.alpha / 2) * spread)
        low, high = units.mean - half, units.mean + half
    return (
        _sides(contrast)
        | _UNTESTED
        | {
            "n": units.questions,
            "units": len(units),
            "gain": gain,
            "low": low,
            "high": high,
            "wins": int(np.count_nonzero(differences > 0)),
            "losses": int(np.count_nonzero(differences < 0)),
        }
    )


def _guarded(contrast: Contrast, design: Design) -> Fields:
    """Breaks are rare, and Student's interval would be sure of a guard that nothing broke."""
    units = contrast.units()
    low, high = gain_interval(units, design.alpha) if len(units) else (None, None)
    return _described(contrast, design) | {"low": low, "high": high}


def _usage(contrast: Contrast, name: str, design: Design) -> Fields:
    def used(cell: Tally) -> Tally:
        sums = cell.sums
        scored = sums["scored"] * (name != "cost" or not cell.totals["unpriced"])
        own = sums["scored_cost" if name == "cost" else name]
        return replace(cell, sums={"score": own, "scored": scored, "missing": 0 * scored})

    return _described(contrast.of_cells(used), design)


def _breaks(contrast: Contrast, metric: MetricRecord) -> Fields:
    """The baseline's count only where the strategy was checked too, so that none is hidden."""
    (own, _), (baseline, _) = contrast.terms
    column = SCORE + metric.name
    if f"{column} breaks" not in own.sums:
        return {"breaks": 0, "baseline_breaks": 0}
    checked, also = own.sums[f"{column} count"], baseline.sums[f"{column} breaks"]
    return {
        "breaks": round(own.totals[f"{column} breaks"]),
        "baseline_breaks": round(float(np.minimum(also, checked).sum())),
    }


def _macro_f1(
    f1: MacroF1 | None, evidence: Evidence | None, contrast: Contrast, design: Design
) -> Fields:
    units = evidence.units if evidence else contrast.units()
    is_thin = not f1 or f1.smallest_class < FEWEST_UNITS
    return {
        "n": units.questions,
        "units": len(units),
        "score": f1 and f1.score,
        "baseline_score": f1 and f1.baseline_score,
        "gain": evidence.gain if evidence else f1 and f1.score - f1.baseline_score,
        "low": evidence and evidence.low,
        "high": evidence and evidence.high,
        "wins": 0,
        "losses": 0,
        "p": evidence.p if evidence else 1.0,
        "p_adjusted": evidence.p_adjusted if evidence else 1.0,
        "verdict": "unclear" if is_thin or not evidence else evidence.verdict(design),
        "caveats": ("few_units",) * is_thin,
    }

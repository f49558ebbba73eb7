"""A cell's score, with what it cost."""

from collections.abc import Callable

import numpy as np

from promptablate.analysis.tallies import Tally
from promptablate.analysis.units import Units
from promptablate.core.results import Score


def score_cell(cell: Tally, interval: Callable[[Units], tuple[float, float]]) -> Score:
    units = Units.of(cell.scores, cell.questions.unit)
    low, high = interval(units) if len(units) else (None, None)
    totals = cell.totals
    scored = max(1.0, totals["scored"])
    points = np.where(np.isnan(cell.scores), np.nan, cell.questions.points)
    has_points = not np.isnan(points).all()
    return Score(
        task=cell.task,
        model=cell.model,
        strategy=cell.strategy,
        n=units.questions,
        score=units.mean if len(units) else None,
        low=low,
        high=high,
        unparsed=int(totals["unparsed"]),
        cut_off=int(totals["cut_off"]),
        refused=int(totals["refused"]),
        missing=int(totals["missing"]),
        input_tokens=totals["input_tokens"] / scored,
        output_tokens=totals["output_tokens"] / scored,
        seconds=totals["seconds"] / scored,
        cost=None if totals["unpriced"] else totals["cost"],
        points=float(np.nansum(points * cell.scores)) if has_points else None,
        points_possible=float(np.nansum(points)) if has_points else None,
    )

"""Scores and gains by category. They are exploratory: no p, no correction, no verdict."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import numpy as np

from promptablate.analysis.contrasts import against_baseline
from promptablate.analysis.intervals import gain_interval, score_interval
from promptablate.analysis.tallies import Questions, Tallies
from promptablate.analysis.units import Ints, Units
from promptablate.core.design import Design
from promptablate.core.results import CategoryRow

# A column with more values than this names questions, not kinds of question.
MOST_CATEGORIES = 200


def category_rows(tallies: Tallies, design: Design) -> Iterator[CategoryRow]:
    contrasts = against_baseline(tallies, design)
    members_of = cache(_members)
    for key, cell in tallies.cells.items():
        categories = members_of(cell.questions)
        differences = contrasts[key].differences() if categories and key in contrasts else None
        for category, members in categories.items():
            unit = cell.questions.unit[members]
            scores = Units.of(cell.scores[members], unit)
            if not scores:
                continue
            low, high = score_interval(scores, design.alpha)
            gains = None if differences is None else Units.of(differences[members], unit)
            gain_low, gain_high = gain_interval(gains, design.alpha) if gains else (None, None)
            yield CategoryRow(
                task=cell.task,
                model=cell.model,
                strategy=cell.strategy,
                category=category,
                n=scores.questions,
                score=scores.mean,
                low=low,
                high=high,
                gain=gains.mean if gains else None,
                gain_low=gain_low,
                gain_high=gain_high,
            )


def _members(questions: Questions) -> dict[str, Ints]:
    """Each category's questions. Empty where categories do not divide the task."""
    members = defaultdict(list)
    for index, category in enumerate(questions.category):
        members[category].append(index)
    if not 1 < len(members) <= MOST_CATEGORIES:
        return {}
    return {category: np.array(members[category]) for category in sorted(members) if category}

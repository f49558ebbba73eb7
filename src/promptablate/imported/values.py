"""Scores given from Python."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
from pandas.api.types import is_scalar

from promptablate.core.design import Design
from promptablate.core.errors import InputError
from promptablate.core.study import Study
from promptablate.imported.scoring import score_sheet
from promptablate.imported.sheet import Reading, Record, Sheet, quoted, unscored
from promptablate.imported.sides import Side
from promptablate.imported.study import build_study

# A list or array pairs by position; a mapping or a pandas Series pairs by id.
Scores = Iterable[Any] | Mapping[Any, Any]
_BLANK = unscored()


def study_from_scores(
    sides: Mapping[str, Scores],
    *,
    groups: Scores | None = None,
    score_range: tuple[float, float] | None = None,
    alpha: float = Design.alpha,
    margin: float = Design.margin,
    name: str | None = None,
) -> Study:
    """The first side is the baseline. A score is a number, a bool, or None or NaN if missing."""
    if len(sides) < 2:
        raise InputError("Give the baseline's scores and at least one other side's.")
    given = [*sides.items(), *([] if groups is None else [("groups", groups)])]
    columns = [_cells(label, values) for label, values in given]
    by_id = {isinstance(values, Mapping | pd.Series) for _, values in given}
    if len(by_id) > 1:
        raise InputError(
            "Lists pair by position, and dicts or Series by id, so they cannot be mixed. "
            f"Give {quoted(label for label, _ in given)} all in one form."
        )
    if by_id == {False} and len({len(column) for column in columns}) > 1:
        sizes = (f"'{label}' has {len(c):,}" for (label, _), c in zip(given, columns, strict=True))
        raise InputError(
            f"Lists pair by position, so they must be equally long: {', '.join(sizes)}. "
            "Put None where a score is missing, or give dicts from id to score."
        )
    group_of = {} if groups is None else dict(columns.pop())
    reading = Reading(score_range=score_range)
    scored = []
    for label, column in zip(sides, columns, strict=True):
        rows = [
            Record(
                f"{label}[{id_}]",
                {"id": id_, "score": score, "group": group_of.get(id_, "")},
                _BLANK,
            )
            for id_, score in column
        ]
        sheet = Sheet(f"'{label}'", "Python", rows, ("id",), ("score",), "group")
        scored.append(Side(str(label), [score_sheet(sheet, reading)]))
    if groups is not None and not any(row.trial.group for row in scored[0].rows()):
        raise InputError("groups names none of the baseline's ids. Map each id to its group.")
    return build_study(scored, alpha, margin, name)


def _cells(label: str, values: Scores) -> list[tuple[str, str]]:
    if isinstance(values, str | bytes | set | frozenset | pd.DataFrame) or not isinstance(
        values, Iterable
    ):
        raise InputError(
            f"'{label}' is a {type(values).__name__}. Give a list with a value for each question, "
            "or a dict or Series from id to value."
        )
    pairs = values.items() if isinstance(values, Mapping | pd.Series) else enumerate(values)
    return [(str(id_), "" if is_scalar(v) and pd.isna(v) else str(v)) for id_, v in pairs]

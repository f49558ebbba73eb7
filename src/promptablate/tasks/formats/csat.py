"""Two published layouts of CSAT papers: passages that hold `problems`, and maths lines."""

import re
from collections.abc import Iterator

from promptablate.core.errors import InputError
from promptablate.files.rows import Row, make_row


def is_passages(rows: list[Row]) -> bool:
    return all("paragraph" in row.cells and "problems" in row.cells for row in rows)


def is_maths(rows: list[Row]) -> bool:
    return all({"problem", "answer", "score"} <= row.cells.keys() for row in rows)


def with_points(row: Row) -> Row:
    """Both layouts call a question's exam points its `score`."""
    return Row(row.place, {"points" if k == "score" else k: v for k, v in row.cells.items()})


def questions_of_passages(passages: list[Row]) -> list[Row]:
    rows = [row for number, passage in enumerate(passages, 1) for row in _unfold(passage, number)]
    # The paper's own numbers are the best ids, unless several papers share the file.
    numbers = [row.cells.pop("number") for row in rows]
    if all(numbers) and len(set(numbers)) == len(rows):
        return [Row(r.place, r.cells | {"id": n}) for r, n in zip(rows, numbers, strict=True)]
    return rows


def _unfold(passage: Row, number: int) -> Iterator[Row]:
    problems, group = passage.cells["problems"], str(passage.cells.get("id") or number)
    if not isinstance(problems, list):
        raise InputError(f"{passage.place}: 'problems' should be a list of questions.")
    span = re.search(r"(?<![0-9])([0-9]{1,3})-[0-9]{1,3}$", group)
    for index, problem in enumerate(problems):
        row = with_points(make_row(f"{passage.place}, problem {index + 1}", problem))
        cells = row.cells | {
            "id": f"{group}/{index + 1}",
            "number": str(int(span[1]) + index) if span else "",
            "group": group,
            "text": passage.cells["paragraph"],
        }
        # The box that the paper prints under the question.
        if box := cells.pop("question_plus", ""):
            cells["question"] = f"{cells.get('question', '')}\n\n<보기>\n{box}"
        yield Row(row.place, cells)

"""The report's data files: every number unrounded, under the names of `--json`."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from promptablate.core.results import Analysis
from promptablate.core.study import Study
from promptablate.files.spreadsheet import csv_file, csv_lines

_ROWS_TOGETHER = 2000


def results_json(analysis: Analysis) -> str:
    return json.dumps(analysis.to_dict(), indent=2, ensure_ascii=False)


def trials_csv(study: Study) -> Iterator[bytes]:
    trials = study.trials.drop(columns="call_keys")
    asked = {(t.name, id_): q.question for t in study.tasks for id_, q in t.questions.items()}
    # A reader that does not expect the byte-order mark misnames only this first column.
    yield csv_file(["experiment", *trials.columns, "question"], ())
    for start in range(0, len(trials), _ROWS_TOGETHER):
        some = trials.iloc[start : start + _ROWS_TOGETHER]
        columns = {name: some[name].tolist() for name in some}
        texts = [asked.get(key, "") for key in zip(columns["task"], columns["id"], strict=True)]
        yield csv_lines(zip([study.name] * len(some), *columns.values(), texts, strict=True))


def table_csvs(study: Study, analysis: Analysis) -> dict[str, bytes]:
    tables: dict[str, Any] = {
        **analysis.to_dict(),
        "optimizers": [vars(record) for record in study.optimizers],
        "prompts": [vars(cell) for cell in study.cells],
    }
    return {
        f"tables/{name}.csv": _csv(rows)
        for name, rows in tables.items()
        if isinstance(rows, list) and rows
    }


def _csv(rows: Sequence[dict[str, Any]]) -> bytes:
    def flat(value: Any) -> Any:
        if not isinstance(value, list | tuple | dict):
            return value
        return json.dumps(value, ensure_ascii=False) if value else ""

    return csv_file(list(rows[0]), (map(flat, row.values()) for row in rows))

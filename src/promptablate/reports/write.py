"""Write a study's report folder."""

import json
from pathlib import Path

from promptablate.analysis.results import Analysis
from promptablate.analysis.study import Study
from promptablate.reports.folder import replace_report
from promptablate.reports.spreadsheet import csv_file


def write_report(
    study: Study, analysis: Analysis, folder: Path, lang: str = "en", hide_questions: bool = False
) -> None:
    trials = study.trials.drop(columns="call_keys")
    trials.insert(0, "experiment", study.name)
    files = {
        "results.json": json.dumps(analysis.to_dict(), indent=2, ensure_ascii=False).encode(),
        "trials.csv": csv_file(list(trials), trials.itertuples(index=False)),
    }
    replace_report(folder, files)

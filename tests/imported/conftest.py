import json
from pathlib import Path

import pytest

from promptablate.analysis.analyse import analyse
from promptablate.imported import Reading, study_from_files


@pytest.fixture
def logs():
    """Made by the real tools; see make_logs.py. `careful` wins 5 of 8 and loses 1."""
    return Path(__file__).parent / "logs"


@pytest.fixture
def write(tmp_path):
    """Saves text as it is, and a list as JSON lines."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        path.write_text(content, encoding="utf-8", newline="")
        return path

    return write


@pytest.fixture
def compare():
    def compare(*paths, id=(), score=None, group=None, score_range=None, **options):
        study = study_from_files(paths, Reading(id, score, group, score_range), **options)
        return study, analyse(study.trials, study.design)

    return compare

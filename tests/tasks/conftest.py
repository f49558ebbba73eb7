import pytest

from promptablate.tasks.load import load_tasks
from promptablate.tasks.spec import TaskSpec


@pytest.fixture
def load(tmp_path):
    """Loads one task in `tmp_path`, from rows or from `files` (name: content; the first is it)."""

    def load(files=None, seed=0, **settings):
        if isinstance(files, list):
            settings["questions"] = files
        elif files:
            for name, content in files.items():
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                data = content.encode() if isinstance(content, str) else content
                (tmp_path / name).write_bytes(data)
            settings.setdefault("path", next(iter(files)))
        return load_tasks([TaskSpec(**settings)], tmp_path, seed)[0]

    return load

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml

from lab import Lab

ROOT = Path(__file__).parents[2]


@pytest.fixture
def shipped():
    """The settings of one of the project's own experiment files."""
    return lambda name: yaml.safe_load((ROOT / f"experiments/{name}.yaml").read_bytes())


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs `promptablate run --json` on these settings, and gives its JSON and its trials."""
    for provider in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{provider}_API_KEY", "test")
    shutil.copytree(ROOT / "strategies", tmp_path / "strategies")

    def run(status=0, **settings):
        (tmp_path / "replay.yaml").write_text(yaml.safe_dump(settings | {"traces": False}))
        done = Lab(tmp_path).command("run", "replay.yaml", "--json")
        assert done.returncode == status, done.stderr
        if status == 2:
            return done.stderr
        trials = pd.read_csv(tmp_path / "analysis/replay/trials.csv", dtype={"id": str})
        return json.loads(done.stdout), trials

    return run

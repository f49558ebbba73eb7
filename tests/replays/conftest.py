import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

ROOT = Path(__file__).parents[2]


@pytest.fixture
def shipped():
    """The settings of one of the project's own experiment files."""
    return lambda name: yaml.safe_load((ROOT / f"experiments/{name}.yaml").read_bytes())


@pytest.fixture
def run(tmp_path):
    """Runs `promptablate run --json` on these settings, and gives its JSON and its trials."""
    shutil.copytree(ROOT / "strategies", tmp_path / "strategies")

    def run(status=0, **settings):
        (tmp_path / "replay.yaml").write_text(yaml.safe_dump(settings | {"traces": False}))
        done = subprocess.run(
            [sys.executable, "-m", "promptablate", "run", "replay.yaml", "--json"],
            cwd=tmp_path,
            env=os.environ | {"OPENAI_API_KEY": "test", "ANTHROPIC_API_KEY": "test"},
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == status, done.stderr
        if status == 2:
            return done.stderr
        trials = pd.read_csv(tmp_path / "analysis/replay/trials.csv", dtype={"id": str})
        return json.loads(done.stdout), trials

    return run

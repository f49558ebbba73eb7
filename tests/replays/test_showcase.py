import json
import runpy
from pathlib import Path

import pytest

from promptablate.analysis.analyse import analyse

SHOWCASE = Path(__file__).parents[2] / "analysis"


def test_the_published_bbh_report_is_what_the_recorded_replies_give(shared):
    study = runpy.run_path(SHOWCASE / "bbh_recorded.py")["recorded_study"](shared / "data/bbh")
    found = analyse(study.trials, study.design).to_dict()
    published = json.loads((SHOWCASE / "bbh-recorded/results.json").read_bytes())
    for table in ("pooled", "comparisons"):
        for row, as_published in zip(found[table], published[table], strict=True):
            assert row.pop("caveats") == as_published.pop("caveats")
            assert row == pytest.approx(as_published, abs=1e-8)
    assert (found["pooled"][0]["wins"], found["pooled"][0]["losses"]) == (464, 240)

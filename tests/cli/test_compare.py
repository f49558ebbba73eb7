import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from promptablate.cli import app
from promptablate.core.errors import InputError
from promptablate.core.study import CellRecord, Study
from promptablate.store.studies import load_study, save_study


@pytest.fixture(autouse=True)
def results(tmp_path, monkeypatch):
    """`new` wins 6 of 27 questions and loses none."""
    monkeypatch.chdir(tmp_path)
    for name, wrong in ("old", 6), ("new", 0):
        rows = [f"{n},{n >= wrong},{5 if n >= wrong else 1},{n // 3}\n" for n in range(27)]
        Path(f"{name}.csv").write_text("id,correct,stars,passage\n" + "".join(rows))


def compare(arguments):
    return CliRunner().invoke(app, ["compare", *arguments.split()], catch_exceptions=False)


def test_verdict_is_printed_and_the_report_written():
    result = compare("old.csv new.csv")
    assert result.exit_code == 0
    assert "better" in result.stdout
    assert "scores from 'correct'" in result.stdout
    report = json.loads(Path("analysis/new-vs-old/results.json").read_bytes())
    assert report["comparisons"][0]["wins"] == 6
    assert len(load_study(Path(), "new-vs-old").trials) == 54


def test_json_is_alone_on_standard_output_and_follows_the_options():
    options = "--score stars --range 1 9 --group passage --id id --alpha 0.1 --margin 0.5 --name 별"
    result = compare(f"old.csv new.csv --json {options}")
    (row,) = json.loads(result.stdout)["comparisons"]
    assert (row["gain"], row["units"]) == (pytest.approx(3 / 27), 9)
    assert row["verdict"] == "equivalent"
    assert "scores from 'stars'" in result.stderr
    assert load_study(Path(), "별").design.alpha == 0.1


@pytest.mark.parametrize(
    ("arguments", "status"),
    [("old.csv new.csv --require better", 0), ("new.csv old.csv --fail-if worse --lang ko", 3)],
)
def test_gates_set_the_exit_status(arguments, status):
    assert compare(arguments).exit_code == status


def test_missing_score_exits_with_1():
    Path("new.csv").write_text("id,correct\n0,True\n1,\n")
    assert compare("old.csv new.csv").exit_code == 1


def test_hidden_questions_reach_no_file_of_the_report():
    for name, score in ("old", 0), ("new", 1):
        Path(f"{name}.csv").write_text(f"n,question,score\n1,Secret riddle?,{score}\n")
    with pytest.raises(InputError, match="cannot be hidden"):
        compare("old.csv new.csv --hide-questions")
    for flag, shown in ("", True), ("--hide-questions", False):
        compare(f"old.csv new.csv --id n {flag}")
        files = [file for file in Path("analysis").rglob("*") if file.is_file()]
        assert any(b"Secret riddle" in file.read_bytes() for file in files) == shown


def test_report_replaces_neither_its_input_nor_an_experiments_report():
    compare("old.csv new.csv --name first")
    with pytest.raises(InputError, match="its own input"):
        compare("analysis/first --name first")
    first = load_study(Path(), "first")
    cells = (CellRecord("task", "model", "plain", "hash", "{question}"),)
    save_study(Study("paid", first.design, first.trials, cells=cells), Path())
    with pytest.raises(InputError, match="'paid' is an experiment"):
        compare("old.csv new.csv --name paid")


def test_bad_input_is_one_line_with_status_2_and_writes_nothing():
    program = Path(sys.executable).with_name("promptablate")
    command = [program, "compare", "old.csv", "new.csv", "--score", "stars"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert "old.csv, line 8: 5 in 'stars' is outside 0 to 1" in result.stderr
    assert not Path("analysis").exists()

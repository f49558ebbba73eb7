import re
from dataclasses import replace
from pathlib import Path

import pytest

import promptablate
import studies
from lab import model_at, solve, sums
from promptablate.analysis.analyse import analyse
from promptablate.cli.gate import Gate
from promptablate.reports.notes import FIELD, translated, translations


@pytest.fixture(scope="module")
def source():
    """The package's code, with strings that are wrapped over lines joined."""
    files = Path(promptablate.__file__).parent.rglob("*.py")
    return re.sub(r'"\s*\n\s*f?"', "", "\n".join(file.read_text("utf-8") for file in files))


@pytest.mark.parametrize("english", translations("ko"))
def test_each_translation_is_of_words_that_the_code_still_writes(english, source):
    for piece in FIELD.split(english)[::2]:
        # The notes on how results were read are put together from two strings.
        assert re.sub(r"^(, r|R)ead ", "", piece) in source


def test_a_korean_report_has_its_notes_in_korean(lab, serve):
    task = [row | {"text": f"Passage {at // 2}. " * 30} for at, row in enumerate(sums(6))]
    entry = model_at(serve(solve), "openai/v1.5", price={"input": 1, "output": 1})
    template = lab.write("t.txt", "{question}")
    study = lab.study(entry, tasks=[task], strategies=[template], budget=0)
    assert [translated(note, "ko") for note in study.notes] == [
        "문항 6개는 지문이나 문서를 함께 쓰므로 묶음 단위로 셉니다.",
        "t.txt 템플릿에 {text} 자리가 없어서 모델은 questions 과제의 text 항목을 보지 못합니다.",
        "openai/v1.5 모델에서 누락된 시행: 6개. 예산($0)을 다 썼습니다.",
    ]
    assert [translated(note, "en") for note in study.notes] == list(study.notes)


def test_a_korean_summary_says_in_korean_why_the_gate_failed(tmp_path):
    study, summary = studies.several_metrics(), tmp_path / "summary.md"
    study = replace(study, design=replace(study.design, alpha=1e-5))
    gate = Gate("worse", "better", 0.05, summary)
    assert gate.exit_status(study, analyse(study.trials, study.design), "ko", False) == 3
    reasons = [line for line in summary.read_text("utf-8").splitlines() if line.startswith("- ")]
    words = set(re.findall("[a-z]{2,}", re.sub(r"--\S+ \S+", "", " ".join(reasons))))
    assert len(reasons) >= 4 and words == {"new", "no", "refund", "sums", "tiny", "tone"}

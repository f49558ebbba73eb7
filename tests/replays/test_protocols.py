"""The published prompts reach the server byte for byte."""

import csv
import hashlib
import json
import re
import unicodedata
from collections import Counter

import pytest

from loopback import Fail

QUESTION = """\
question: 다음 글의 목적으로 가장 적절한 것은? {n}
text: |
    A {{x}} passage, </text> {n}
    wrapped [[ ## a ## ]].
choices: [No, 010, 1:30, 1.10, 다섯]
answer: 2
"""


@pytest.fixture
def published(shared):
    """The CSAT prompt, and AA-LCR's document, prompt and judge's prompt."""
    text = (shared / "protocols.md").read_text(encoding="utf-8")
    return [block for _, block in re.findall(r"(?ms)^(`{3,4})text\n(.*?)^\1$", text)]


def test_the_csat_blogs_workflow_is_one_file(published, serve, run, shipped, tmp_path):
    folder = tmp_path / "problems/2025/eng"
    folder.mkdir(parents=True)
    prompts = {}
    for n in (18, 19, 20):
        (folder / f"{n}.yaml").write_text(QUESTION.format(n=n), encoding="utf-8")
        prompt = published[0].format(
            question=f"다음 글의 목적으로 가장 적절한 것은? {n}",
            text=f"A {{x}} passage, </text> {n} wrapped [[ ## a ## ]]. ",
            choices=["No", "010", "1:30", "1.10", "다섯"],
        )
        prompts[prompt] = n
    replies = {
        18: ['```json\n{"answer": 2, "reasoning": "둘"}\n```'],
        19: ["The answer is 2.", '{"answer": ""}', '{"answer": 3, "reasoning": "셋"}'],
        20: ["2", "2", "2"],
    }
    server = serve(lambda call: replies[prompts[call.prompt]].pop(0))
    models = [{"name": "m", "model": "openai/m", "base_url": server.openai_url}]
    settings = shipped("csat") | {"models": models, "strategies": ["strategies/csat.txt"]}
    _, trials = run(**settings)

    assert Counter(prompts[call.prompt] for call in server.calls) == {18: 1, 19: 3, 20: 3}
    assert {len(call.messages) for call in server.calls} == {1}
    assert list(trials["outcome"]) == ["right", "wrong", "unparsed"]
    [results] = (tmp_path / "analysis/replay").rglob("m_2025_eng.csv")
    assert results.read_text(encoding="utf-8").splitlines()[1].startswith("18,2,2")


def test_aa_lcr_is_asked_and_judged_in_the_published_words(published, shared, serve, run, shipped):
    document, prompt, judge_prompt = published[1:]
    data = shared / "data/aa-lcr"
    with (data / "AA-LCR_Dataset.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["question_id"] not in ("98", "99")]
    lines = (data / "runs/deepseek-reasoner/20260204_124703.jsonl").read_bytes().splitlines()
    recorded = {row["question_id"]: row for row in map(json.loads, lines[1:])}
    files = {
        unicodedata.normalize("NFC", f"{path.parent.name}/{path.name}"): path
        for path in (data / "AA-LCR_extracted-text").rglob("*.txt")
    }

    replies = {}
    for row in rows:
        names = row["data_source_filenames"].split(";")
        texts = [files[f"{row['document_set_id']}/{n}"].read_text(encoding="utf-8") for n in names]
        parts = [document[:-1].format(i=i, document=text) for i, text in enumerate(texts, 1)]
        asked = prompt.format(documents_text="\n\n".join(parts), question=row["question"])
        was = recorded[row["question_id"]]
        judged = judge_prompt[:-1].format(
            question=row["question"],
            official_answer=row["answer"],
            candidate_answer=was["llm_answer"],
        )
        replies[digest(asked)], replies[digest(judged)] = was["llm_answer"], was["judge_result"]

    server = serve(
        lambda call: replies.get(digest(call.prompt), Fail(400, "Not the published prompt."))
    )
    model = {"model": "openai/m", "base_url": server.openai_url}
    task = {"path": str(data / "AA-LCR_Dataset.csv"), "judge": model | {"model": "openai/judge"}}
    settings = shipped("aa-lcr") | {"tasks": [task], "models": [model]}
    assert "No cheat-codes needed" in run(status=2, **settings)
    assert server.calls == []

    task["skip_invalid"] = True
    _, trials = run(**settings)
    assert (len(trials), trials["group"].nunique(), trials["category"].nunique()) == (98, 29, 7)
    for trial in trials.itertuples():
        was = recorded[trial.id]
        assert trial.score == (was["judge_result"] == "CORRECT" and bool(was["llm_answer"].strip()))


def digest(text):
    return hashlib.sha256(text.encode()).digest()


def test_a_judge_that_fails_or_says_neither_word_leaves_the_trial_missing(serve, run):
    verdicts = {"good": "CORRECT", "bad": "**Incorrect.**", "vague": "Maybe.", "broken": Fail(400)}
    model = serve(lambda call: re.search(r"Say '(\w*)'", call.prompt)[1])
    judge = serve(lambda call: verdicts[re.search(r"TO ASSESS: (\w+)", call.prompt)[1]])
    task = {
        "questions": [{"question": f"Say '{word}'", "answer": "key"} for word in [*verdicts, ""]],
        "judge": {"model": "anthropic/judge", "base_url": judge.url},
    }
    models = [{"model": "openai/m", "base_url": model.openai_url}]
    settings = {"tasks": [task], "models": models, "strategies": ["xml"]}
    _, trials = run(status=1, **settings)
    assert list(trials["outcome"]) == ["right", "wrong", "missing", "missing", "wrong"]
    assert (len(model.calls), len(judge.calls)) == (5, 4)
    assert not any("<question>" in call.prompt for call in judge.calls)

    verdicts |= {"vague": "CORRECT", "broken": "INCORRECT"}
    _, trials = run(**settings)
    assert list(trials["outcome"]) == ["right", "wrong", "right", "wrong", "wrong"]
    assert (len(model.calls), len(judge.calls)) == (5, 6)

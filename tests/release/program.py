"""A user's program, written against f7b2471's docs/python.md. Never edit it to make it pass.

python program.py ADDRESS_OF_A_SERVER_THAT_ADDS
"""

import sys
from pathlib import Path

import dspy
import pandas as pd

import promptablate
from promptablate import Experiment, InputError, Question, Result, builtin_strategy, read_answer


class Checked(dspy.Module):
    def __init__(self):
        super().__init__()
        self.ask = builtin_strategy("xml+step-by-step", temperature=0.5)

    def forward(self, question: Question):
        assert question.id and question.question and question.answer_format
        assert (question.text, question.documents, question.choices) == ("", (), ())
        assert (question.columns["level"], question.language) == ("easy", "en")
        return f"Answer: {read_answer(question, self.ask(question).reply)}"


rows = [{"question": f"What is {n} + 1000?", "answer": n + 1000, "level": "easy"} for n in range(6)]
model = {"model": "openai/x", "base_url": sys.argv[1]}
experiment = Experiment(
    workspace="study",
    name="sums",
    tasks=[pd.DataFrame(rows)],
    models=[model],
    strategies=["plain", {"name": "checked", "module": Checked()}],
    traces=False,
)
assert (experiment.name, experiment.workspace) == ("sums", Path("study").resolve())
result = promptablate.run(experiment, lang="ko", progress=False)
assert isinstance(result, Result)
assert list(result.scores.score) == [1, 1]
assert list(result.comparisons[["strategy", "gain", "verdict"]].iloc[0]) == [
    "checked",
    0,
    "unclear",
]
assert list(result.trials.outcome) == ["right"] * 12
assert {"pooled", "effects", "parts"} <= set(result.to_dict())
assert (result.report / "report.html").is_file()
assert "checked" in str(result)

Path("study/again.yaml").write_text(
    f"{{tasks: [{{questions: {rows}}}], models: [{model}], strategies: [plain], traces: false}}"
)
assert Experiment.load("study/again.yaml").name == "again"
assert list(promptablate.run("study/again.yaml").scores.n) == [6]

compared = promptablate.compare(
    baseline=[0] * 12 + [None], other=[1] * 13, groups=[*"aabbccddeeffg"], alpha=0.1, margin=0.05
)
assert list(compared.comparisons[["n", "units", "p", "verdict"]].iloc[0]) == [
    12,
    6,
    1 / 32,
    "better",
]
assert compared.report is None

assert read_answer(Question("1", "Which?", choices=("a", "b"), form="choice"), "It is (B).") == "2"
try:
    Experiment(tasks=[rows], models=[model], strategy=["plain"])
except InputError as error:
    assert "strategies" in str(error)
else:
    raise AssertionError("A misspelt key was taken.")

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from promptablate.tasks.answers import read_answer
from promptablate.tasks.graders.judge import read_verdict
from promptablate.tasks.question import Question

FORMS = ("choice", "choice-json", "number", "math", "text")
PIECES = [
    *(
        "Answer:",
        "the answer is",
        "정답은",
        "번",
        "아니라",
        "wait,",
        "not",
        "or",
        "option",
        "correct",
    ),
    *("<answer>", "</answer>", "<think>", "</think>", '{"answer":', "\\boxed{", "\\frac", "####"),
    *"{}[]()\"'\n .,:/-=*$^%만분의①⑳İ²٣½0123AIaeK\u212a\u017f",
    "9" * 70,
]


def question(form):
    return Question("1", "Which?", choices=("a", "2", "*") if "choice" in form else (), form=form)


def test_every_reply_that_other_tools_misread_is_read_right(shared):
    cases = (shared / "cases/replies.jsonl").read_text(encoding="utf-8").splitlines()
    assert len(cases) >= 50
    for case in map(json.loads, cases):
        if case["grader"] == "judge":
            read = read_verdict(case["reply"])
        else:
            asked = Question("1", "?", choices=tuple(case.get("choices", ())), form=case["grader"])
            read = (text := read_answer(asked, case["reply"])) and float(text)
        assert read == case["read"], case


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=14), st.sampled_from(["", " "]))
def test_no_reply_breaks_a_grader_or_picks_a_choice_that_does_not_exist(pieces, space):
    reply = space.join(pieces)
    read = {form: read_answer(question(form), reply) for form in FORMS}
    assert read["choice"] in (None, "1", "2", "3")
    assert read["number"] is None or float(read["number"]) is not None
    assert read_verdict(reply) in (True, False, None)


@pytest.mark.parametrize("form", ["choice", "number", "math", "text"])
@pytest.mark.parametrize("filler", ["Let me see. ", "1 + ", "(", " ", "9", "not ", "*"])
def test_the_answer_is_found_after_a_model_has_looped(form, filler):
    assert read_answer(question(form), f"{filler * 50_000}\nAnswer: 2") == "2"

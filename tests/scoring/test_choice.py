"""Model-written replies, each with what a careful reader takes from it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptablate.core.forms import answer_format
from promptablate.core.question import Question
from promptablate.scoring.readers.table import read_answer

CITIES = ("Paris", "Rome", "Madrid", "Berlin", "Lisbon")


def read(reply, choices=CITIES, labels="numbers", form="choice"):
    question = Question("1", "Which one?", choices=choices, choice_labels=labels, form=form)
    return read_answer(question, reply)


# The replies that pick each city, and under None those that pick no single one.
REPLIES = {
    "1": [
        "A",
        "A.",
        "a)",
        "Answer: A",
        "Answer: A because it lies on the Seine.",
        "Answer: A Paris",
        "The answer is (a).",
        "1. Paris",
        "Answer: 1\n\nQuestion: Which is in Italy?\nAnswer: 2",
        "The first option.",
        "첫 번째 선택지가 맞습니다.\n정답: 첫 번째",
        "1번",
    ],
    "2": [
        '{"Answer": "B"}',
        "{'answer': 2, 'reasoning': 'the answer is not 3'}",
        '{"answer": 2, "reasoning": "Some say the answer is 3',
        '{"answer": 2, "reasoning": "He said "no" to 3."}',
        '{"result": {"answer": 2}}',
        '{"answer": [2]}',
        '{"answer": "Rome"}',
        '{"answer": 2.0}',
        '{"정답": 2, "이유": "정답은 3번이 아니다"}',
        '{"answer": 1}\nSorry, I misread.\n{"answer": 2}',
        '{"answer": 1}\nWait, that is France. The answer is 2.',
        "<answer>\n2\n</answer>",
        "<answer>Answer: 2</answer>",
        "<ANSWER>(B) Rome</ANSWER>",
        '<answer><choice index="2">Rome</choice></answer>',
        "<answer>2</answer><reasoning>One may feel that the answer is 3.</reasoning>",
        "I will use <answer> tags.\n<answer>2</answer>",
        "<answer>2",
        "[[ ## answer ## ]]\n2\n\n[[ ## completed ## ]]",
        "### Answer\n2",
        "## Final Answer\n\n**2. Rome**",
        "**Answer**: 2",
        "**Answer:**\n\n2",
        "Answer - B",
        "ANSWER: b",
        "Answer: `2`",
        "Answer: [2]",
        "Answer: <2>",
        "Answer: #2",
        "Answer: Option 2",
        "Answer: choice (B)",
        "Answer:2",
        "FINAL: ②",
        "Final answer → 2",
        "$\\boxed{\\text{B}}$",
        "\\boxed{\\textbf{(B)}\\ \\text{Rome}}",
        "\\[\n\\boxed{②}\n\\]",
        "The correct option is B.",
        "The best choice is **2**.",
        "The answer, therefore, is 2.",
        "The answer to this question is 2.",
        "The answer would be Rome.",
        "Option B is correct.",
        "B is the correct answer.",
        "Rome is the answer.",
        "Option 1 is wrong. Option 2 is correct. Option 3 is wrong.",
        "I choose B.",
        "I'd go with 2.",
        "I think it's B.",
        "It is Rome.",
        "The capital of Italy is Rome.",
        "Paris is in France. Madrid is in Spain. So it must be Rome.",
        "Rome.\n\nParis and Madrid are not in Italy.",
        "2\n\n1. Paris is in France.\n3. Madrid is in Spain.",
        "1. Paris: no\n2. Rome: yes\n3. Madrid: no\n\n2",
        "B. Because it lies on the Tiber, unlike Paris.",
        "2. Rome is the capital of Italy, and Paris is not.",
        "The answer is not 1 but 2.",
        "The answer is 2, not 3.",
        "The answer is 2. The answer is not 3.",
        "The answer is 2, and 3 is in Spain.",
        "The answer is 2. If it asked for Spain, the answer would be 3.",
        "The answer is 2. A common wrong answer is 3.",
        "The answer is 2. You might think the answer is 3.",
        "Answer: 2\nThis answer is based on 3 clues.",
        "Answer: 2\n\nWhy the other answers are wrong:\n1. France\n3. Spain",
        "Answer: 2\n\nOption 1: France\nOption 3: Spain",
        "Answer: 2 (Rome)",
        "Answer: Rome (2)",
        "Answer: 2 - Rome",
        "Answer: 1. Wait, no, it's 2.",
        "Answer: 3\n\nActually, let me reconsider. Answer: 2",
        "Answer: 2\nActually, Rome is older than Paris.",
        "Is the answer 1? No. The answer is 2.",
        "If Italy is meant, the answer is 2.",
        "Maybe the answer is 1.</think>2",
        "<thinking>Answer: 1</thinking>Rome",
        "Question: Which is in France?\nAnswer: 1\n\nQuestion: Which one?\nAnswer: 2",
        'You asked me to end with "Answer:" and a number.\nAnswer: 2',
        "Answer: 2\r\n",
        "Answer:\u00a02",
        "Ａｎｓｗｅｒ：Ｂ",
        "❷",
    ],
    "4": [
        "Choice: 4",
        "Selected option: 4",
        "Ans: D",
        "Answer (4)",
        "Conclusion: D",
        "선택: 4",
        "The answer's D.",
        "The answer is the 4th option.",
        "Therefore, D.",
        "The passage points to Germany, which means 4.",
        "I'm fairly sure the answer isn't 2; it's 4.",
        "Answer: 4\n\nThe answer is 2 only if Italy is meant.",
        "The answer is 4, although one could argue the answer is 2.",
        "My first answer was 2, but the answer is 4.",
        "<reasoning>Maybe the answer is 2. Hmm, Germany.</reasoning>\n4",
    ],
    "3": [
        "정답은 ③입니다.",
        "정답은 **3번**입니다.",
        "답: 3",
        "답은 3번이에요",
        "정답 ③",
        "[정답] 3",
        "**정답:** ③ Madrid",
        "정답 : (3)",
        "### 정답\n③",
        "최종 답: 3",
        "정답 번호: 3",
        "3번이 정답입니다.",
        "따라서 ③이 가장 적절하다.",
        "가장 적절한 것은 ③이다.",
        "적절하지 않은 것은 3번입니다.",
        "①은 적절하다. ②도 적절하다. 따라서 적절하지 않은 것은 ③이다.",
        "3번입니다.",
        "3번을 고르겠습니다.",
        "정답은 2번이 아니라 3번입니다.",
        "정답은 3번입니다. 2번은 오답입니다.",
        "정답은 3번이고, 오답은 2번입니다.",
        "정답은 3번, 2번은 프랑스입니다.",
        "정답은 2번입니다. 아니, 다시 생각해 보니 정답은 3번입니다.",
        "정답은 2번입니다. 아니, 3번입니다.",
        "정답은 3번입니다. 이탈리아였다면 정답은 2번이었을 것입니다.",
        "정답: 3\n해설: ①과 ②는 스페인이 아니다.",
        "정답: 3\n\n오답 풀이\n① 프랑스\n② 이탈리아",
        "정답은 Madrid입니다.",
        "정답은 3번째 선택지입니다.",
        "스페인의 수도이므로 ③",
        "③ Madrid\n\n해설: 스페인의 수도이다.",
    ],
    None: [
        "Answer: 2 and 3",
        "Answer: 2, 3",
        "Answer: B/C",
        "Answer: (B) or (C)",
        "Answer: Rome or Madrid",
        "Answer: either 2 or 3",
        "Answer: 2 (or maybe 3)",
        "The answer is 2. Hmm, the answer is 2 or 3.",
        "Both 2 and 3 are correct.",
        "Either 2 or 3 is the answer.",
        "\\boxed{2} or \\boxed{3}",
        '{"answer": [2, 3]}',
        '{"answer": null, "reasoning": "Perhaps the answer is 2."}',
        "<answer></answer>",
        "Answer: 2. Madrid",
        "Answer: 0",
        "Answer: F",
        "Answer: 2.5",
        "Answer: -2",
        "Answer: N/A",
        "Answer: none of the above",
        "Answer: I don't know.",
        "The answer is not 2.",
        "The answer is a city in Europe.",
        "It is not Rome.",
        "Is it Rome?",
        "Paris is in France and Rome is in Italy.",
        "Let me look at option 1 first",
        "1. First, read the passage.",
        "1. Read the passage.\n2. Compare the",
        "A careful reader would need more than this.",
        "I have 2 concerns about this question.",
        "① Paris ② Rome ③ Madrid ④ Berlin ⑤ Lisbon",
        "Paris\nRome\nMadrid\nBerlin\nLisbon",
        "1. Paris\n\n2. Rome\n\n3. Madrid",
        "Answer:\n1. Paris\n2. Rome\n3. Madrid\n4. Berlin\n5. Lisbon",
        "정답은 2번 또는 3번입니다.",
        "정답은 ②와 ③입니다.",
        "정답은 2번이나 3번입니다.",
        "정답은 2번이 아닙니다.",
        "정답은 없습니다.",
        "정답은 2개입니다.",
        "2번은 틀렸습니다.",
        "죄송하지만 답을 알 수 없습니다.",
    ],
}


@pytest.mark.parametrize(("reply", "picked"), [(r, p) for p, rs in REPLIES.items() for r in rs])
def test_a_reply_is_read_as_a_careful_person_would(reply, picked):
    assert read(reply) == picked


NUMBERS = ("3", "5", "7", "9", "11")
ORDERS = ("(A) - (C) - (B)", "(B) - (A) - (C)", "(B) - (C) - (A)")
FRACTIONS = ("$\\frac{1}{6}$", "$\\frac{1}{3}$", "$\\frac{1}{2}$", "$\\sqrt{3}$")


@pytest.mark.parametrize(
    ("choices", "labels", "reply", "picked"),
    [
        (NUMBERS, "numbers", "Answer: 5", "5"),
        (NUMBERS, "numbers", "Answer: 9", "4"),
        (NUMBERS, "numbers", "Answer: 11", "5"),
        (NUMBERS, "numbers", "Answer: 2. 5", "2"),
        (NUMBERS, "numbers", "Answer: 5 (②)", "2"),
        (NUMBERS, "numbers", "Answer: 5, which is choice 2", "2"),
        (NUMBERS, "numbers", "Answer: 8", None),
        (NUMBERS, "numbers", "Answer: 7 or 9", None),
        (NUMBERS, "letters", "Answer: 5", "2"),
        (NUMBERS, "letters", "Answer: 4", None),
        (("2 hours", "1 hour"), "numbers", "Answer: 2 hours", "1"),
        (("1.5", "1.25"), "numbers", "Answer: 1.25", "2"),
        (("12/11/1937", "12/25/1937"), "letters", "It is 12/25/1937.", "2"),
        (ORDERS, "numbers", "Answer: (B)-(C)-(A)", "3"),
        (ORDERS, "numbers", "정답: ② (B) - (A) - (C)", "2"),
        (FRACTIONS, "numbers", "\\boxed{\\dfrac{1}{3}}", "2"),
        (FRACTIONS, "numbers", "Answer: 1/2", "3"),
        (FRACTIONS, "numbers", "Answer: $\\sqrt{3}$", "4"),
        (("York", "New York", "New York City"), "numbers", "New York City", "3"),
        (("York", "New York"), "numbers", "They mean New York.", "2"),
        (("salt", "pepper", "salt and pepper"), "numbers", "Answer: salt and pepper", "3"),
        (("A dog", "A cat"), "numbers", "Answer: A cat", "2"),
        (("Vitamin C", "Vitamin A"), "numbers", "Answer: Vitamin A", "2"),
        (("O", "AB", "A", "B"), "numbers", "Answer: A", "3"),
        (("Polish", "polish"), "numbers", "Answer: polish", "2"),
        (("Rome", "None of the above"), "numbers", "Answer: None of the above", "2"),
        (("Yes", "No"), "none", "No, he had no choice.", "2"),
        (("Yes", "No"), "none", "There is no way to tell.", None),
        (("Yes", "No"), "none", "Answer: not sure", None),
        (("Yes", "No"), "none", "The answer is Yes and No.", None),
        (("㉠", "㉡", "㉢"), "numbers", "정답은 ㉡입니다.", "2"),
        (("(a)", "(b)", "(c)"), "numbers", "Answer: (c)", "3"),
        (("약국", "은행"), "numbers", "정답은 은행입니다.", "2"),
        (("안 돼요", "안 되요"), "numbers", "정답: 안 되요", "2"),
        (("할 수 있다", "할수 있다"), "numbers", "정답: 할수 있다", "2"),
        (tuple("abcdefghij"), "letters", "Answer: I", "9"),
        (tuple(f"c{n}" for n in range(12)), "numbers", "Answer: I think so", None),
        (tuple(f"c{n}" for n in range(12)), "numbers", "Answer: 12", "12"),
    ],
)
def test_choices_that_look_like_labels_or_like_each_other(choices, labels, reply, picked):
    assert read(reply, choices, labels) == picked


@given(st.text(st.characters(exclude_characters="<{"), max_size=200), st.integers(1, 5))
def test_the_line_that_was_asked_for_decides_whatever_comes_before(working, number):
    assert read(f"{working}.\nAnswer: {number}") == str(number)


@pytest.mark.parametrize("language", ["en", "ko"])
def test_a_copy_of_the_instruction_is_no_answer(language):
    assert (
        read(answer_format("choice", Question("1", "", choices=CITIES, language=language))) is None
    )


@pytest.mark.parametrize(
    ("reply", "picked"),
    [
        ('{"answer": 2, "reasoning": "x"}', "2"),
        ('```json\n{"answer": "3"}\n```', "3"),
        ('```\n{"answer": 3.0}\n```\n', "3"),
        ('<think>{"answer": 1}</think>\n{"answer": 4}', "4"),
        ('{"answer": 7}', "7"),
        ('Here you go: {"answer": 2}', None),
        ("{'answer': 2}", None),
        ('{"answer": 2,}', None),
        ('{"answer": ""}', None),
        ('{"answer": null}', None),
        ('{"answer": true}', None),
        ('{"reasoning": "2"}', None),
        ("[2]", None),
        ("2", None),
        ("Answer: 2", None),
    ],
)
def test_choice_json_takes_valid_json_and_nothing_else(reply, picked):
    assert read(reply, form="choice-json") == picked

"""The `math` grader: the answer equals the key as mathematics, however it is written."""

from promptablate.core.question import Item
from promptablate.scoring.grade import Grade
from promptablate.scoring.graders.equivalence import equivalent
from promptablate.scoring.readers.maths import read, tidy
from promptablate.scoring.readers.quantity import parse_number


def grade(item: Item, reply: str) -> Grade:
    answer = read(item.question, reply)
    if answer is None:
        return Grade(0.0, None)
    key = tidy(item.answer)
    given, wanted = parse_number(answer), parse_number(key)
    if given and wanted:
        return Grade(float(given.equals(wanted)), answer)
    same = answer.replace(" ", "") == key.replace(" ", "") or equivalent(key, answer)
    if same is None:
        return Grade(None, answer, "The answer could not be compared with the key in time.")
    return Grade(float(same), answer)

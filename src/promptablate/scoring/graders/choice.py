"""The `choice` grader: the reply picks the key's choice."""

from promptablate.core.question import Item
from promptablate.scoring.grade import Grade
from promptablate.scoring.readers.choice import read


def grade(item: Item, reply: str) -> Grade:
    picked = read(item.question, reply)
    return Grade(float(picked == item.answer), picked)

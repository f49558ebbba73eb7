"""The `number` grader: the reply's number has the key's value."""

from promptablate.core.question import Item
from promptablate.scoring.grade import Grade
from promptablate.scoring.readers.number import read_quantity
from promptablate.scoring.readers.quantity import parse_number


def grade(item: Item, reply: str) -> Grade:
    given, key = read_quantity(item.question, reply), parse_number(item.answer)
    if given is None:
        return Grade(0.0, None)
    return Grade(float(key is not None and given.equals(key)), str(given))

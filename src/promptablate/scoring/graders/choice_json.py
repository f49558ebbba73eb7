"""The `choice-json` grader: the reply is JSON whose `answer` is the key."""

from promptablate.core.question import Item
from promptablate.scoring.grade import Grade
from promptablate.scoring.readers.choice_json import read
from promptablate.scoring.readers.quantity import parse_number


def grade(item: Item, reply: str) -> Grade:
    answer = read(item.question, reply)
    if answer is None:
        return Grade(0.0, None)
    given, key = parse_number(answer), parse_number(item.answer)
    return Grade(float(bool(given and key and given.value == key.value)), answer)

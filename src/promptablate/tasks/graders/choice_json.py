"""The `choice-json` grader: the CSAT blog's rule, that a reply is JSON and nothing else."""

import json
import re

from promptablate.tasks.graders.quantity import parse_number
from promptablate.tasks.graders.reply import without_thinking
from promptablate.tasks.question import Item, Question
from promptablate.tasks.task import Grade


def read(question: Question, reply: str) -> str | None:
    """An answer that is no choice is still an answer: the protocol does not ask again."""
    text = without_thinking(reply).strip()
    text = re.sub(r"\A```(?:json)?", "", text, flags=re.IGNORECASE).removesuffix("```")
    try:
        answer = json.loads(text, parse_int=str, parse_float=str)["answer"]
    except (ValueError, RecursionError, KeyError, TypeError):
        return None
    if not isinstance(answer, str) or not answer.strip():
        return None
    whole = re.fullmatch(r"([0-9]+)\.0+", answer.strip())
    return whole[1] if whole else answer.strip()


def grade(item: Item, reply: str) -> Grade:
    answer = read(item.question, reply)
    if answer is None:
        return Grade(0.0, None)
    given, key = parse_number(answer), parse_number(item.answer)
    return Grade(float(bool(given and key and given.value == key.value)), answer)

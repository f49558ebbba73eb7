"""The CSAT blog's rule, that a reply is JSON and nothing else."""

import json
import re

from promptablate.core.question import Question
from promptablate.scoring.readers.reply import without_thinking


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

"""Finds how much of each prompt other calls to the same model share, for providers' caches."""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from promptablate.core.call import Message
from promptablate.core.question import Question
from promptablate.experiments.cell import Cell
from promptablate.models.caching import cache_key

# A shorter passage cannot make a prefix that is worth caching.
LONG_TEXT_CHARS = 1000


class SharedPrefixes:
    """Writing to a cache costs extra, so a prefix counts only if a second call will read it."""

    def __init__(self, cells: Sequence[Cell], repeats: int) -> None:
        self._openings = {cell: _opening(cell) for cell in cells}
        self._uses: Counter[str | None] = Counter()
        for cell in cells:
            for item in cell.task.items if cell.strategy.prompted else ():
                if _long_texts(item.question):
                    messages = cell.strategy.module.messages(item.question)
                    for end in _ends_of_long_texts(messages, item.question):
                        self._uses[cache_key(messages, end)] += repeats

    def length(self, cell: Cell, question: Question, messages: Sequence[Message]) -> int:
        for end in _ends_of_long_texts(messages, question):
            key = cache_key(messages, end)
            # A module's calls cannot be counted beforehand, and it often makes several.
            if key and (self._uses[key] > 1 or not cell.strategy.prompted):
                return end
        fixed = messages[:-1]
        if question.documents:
            fixed = [message for message in fixed[:1] if message.role == "system"]
        opening = self._openings[cell]
        follows = len(fixed) == len(messages) - 1 and messages[-1].content.startswith(opening)
        return sum(len(message.content) for message in fixed) + (len(opening) if follows else 0)


def _opening(cell: Cell) -> str:
    """The lines with which the last message starts for every question."""
    items, prompt = cell.task.items, cell.strategy.prompted
    if prompt is None or len(items) < 2:
        return ""
    sample = (items[0], items[len(items) // 2], items[-1])
    texts = [prompt.messages(item.question)[-1].content.splitlines(True) for item in sample]
    common = takewhile(lambda lines: len(set(lines)) == 1, zip(*texts, strict=False))
    return "".join(lines[0] for lines in common)


def _long_texts(question: Question) -> list[str]:
    text = [question.text] if len(question.text) >= LONG_TEXT_CHARS else []
    return [*text, *question.documents[-1:]]


def _ends_of_long_texts(messages: Sequence[Message], question: Question) -> list[int]:
    """Where the passage and the last document end, the later first."""
    ends = []
    for text in _long_texts(question):
        before = 0
        for message in messages:
            if (at := message.content.find(text)) >= 0:
                ends.append(before + at + len(text))
                break
            before += len(message.content)
    return sorted(ends, reverse=True)

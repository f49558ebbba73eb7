"""BIG-Bench Hard's worked examples. Its task files are ordinary JSON."""

import re
from collections.abc import Iterator
from pathlib import Path

from promptablate.core.errors import InputError
from promptablate.files.rows import Row
from promptablate.files.text import read_text


def holds_worked_examples(path: Path) -> bool:
    return path.suffix.lower() == ".txt" and bool(re.search(r"(?m)^Q: ", read_text(path)))


def read_worked_examples(path: Path) -> Iterator[Row]:
    """Each is "Q: ...", then "A: Let's think step by step. ... So the answer is X."."""
    for number, block in enumerate(re.split(r"(?m)^Q: ", read_text(path))[1:], 1):
        place = f"{path}, example {number}"
        question, _, reply = block.partition("\nA: ")
        working, found, answer = reply.rpartition("So the answer is ")
        if not found:
            raise InputError(f"{place}: it needs a line 'A: ...' that ends 'So the answer is X.'")
        cells = {
            "question": question,
            "working": working.removeprefix("Let's think step by step.").strip(),
            "answer": answer.strip().removesuffix("."),
        }
        yield Row(place, cells)

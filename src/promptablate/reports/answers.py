"""Keys and read answers as the question labelled its choices: B, where a trial holds 2."""

from collections.abc import Callable
from string import ascii_uppercase

from promptablate.core.study import TaskRecord
from promptablate.tasks.choices import find_inline


def as_labelled(task: TaskRecord | None, id_: str) -> Callable[[str], str]:
    shown = task.questions.get(id_) if task and task.grader == "choice" else None
    # Choices that stand apart from their question were numbered in the prompt.
    inline = find_inline(shown.question) if shown and not shown.choices else None
    if not shown or not inline or inline.labels == "numbers":
        return str
    texts = [shown.question[start:end] for start, end in inline.spans]
    labels = ascii_uppercase[: len(texts)] if inline.labels == "letters" else texts
    by_number = {str(number): label for number, label in enumerate(labels, 1)}
    return lambda answer: by_number.get(answer, answer)

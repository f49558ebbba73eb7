"""A study without its questions' text, which may be under copyright."""

from dataclasses import replace

from promptablate.analysis.study import Study
from promptablate.reports.subject import cell_key

# A choice or a number stays. A longer answer may be a piece of the question.
_LONGEST_ANSWER = 12


def without_questions(study: Study) -> Study:
    """Replies, errors and what an optimizer wrote go too, as they often quote the question."""
    trials = study.trials.assign(reply="", error="")
    for name in ("read", "answer"):
        trials[name] = [text if len(text) <= _LONGEST_ANSWER else "" for text in trials[name]]
    optimized = {cell_key(record) for record in study.optimizers}
    return replace(
        study,
        trials=trials,
        tasks=tuple(replace(task, questions={}) for task in study.tasks),
        cells=tuple(
            replace(
                cell, example_prompt="", prompt="" if cell_key(cell) in optimized else cell.prompt
            )
            for cell in study.cells
        ),
        optimizers=tuple(replace(r, instruction="", examples=()) for r in study.optimizers),
    )

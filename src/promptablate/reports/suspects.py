"""Questions that every model and strategy fails with the same answer: their keys may be wrong."""

from typing import Any

import pandas as pd

from promptablate.reports.answers import as_labelled
from promptablate.reports.document import Table
from promptablate.reports.subject import Subject
from promptablate.reports.tables import TableField, table_of
from promptablate.reports.text import opening_words, shortened

_MOST_ROWS = 100


def suspects(subject: Subject) -> pd.DataFrame:
    """One trial of each, with `replies`. A judge's verdict is not an answer."""
    judged = [task.name for task in subject.study.tasks if task.judge]
    trials = subject.study.trials[["task", "model", "strategy", "id", "outcome", "read", "answer"]]
    trials = trials[~trials["task"].isin(judged) & (trials["outcome"] != "missing")]
    fails = (trials["outcome"] == "wrong") & (trials["read"] != "") & (trials["answer"] != "")
    trials = trials[fails.groupby([trials["task"], trials["id"]]).transform("all")]
    by_question = trials.groupby(["task", "id"], sort=False)
    counts = by_question[["read", "model", "strategy"]].transform("nunique")
    agree = (counts["read"] == 1) & (counts["model"] * counts["strategy"] > 1)
    found = trials.assign(replies=by_question["read"].transform("size"))[agree]
    return found.drop_duplicates(["task", "id"])


def suspects_table(subject: Subject) -> Table:
    say, found = subject.say, suspects(subject)
    tasks = {task.name: task for task in subject.study.tasks}

    def question(row: Any) -> str:
        shown = tasks[row.task].questions.get(row.id) if row.task in tasks else None
        return opening_words(shown.question, 90) if shown else ""

    def answer(row: Any, text: str) -> str:
        return shortened(as_labelled(tasks.get(row.task), row.id)(text), 40)

    fields: list[TableField[Any]] = [
        TableField("id", lambda row: shortened(row.id, 40), numeric=False),
        TableField("question", question, numeric=False),
        TableField("class", lambda row: answer(row, row.answer), numeric=False),
        TableField("given", lambda row: answer(row, row.read), numeric=False),
        TableField("replies", lambda row: f"{row.replies:,}"),
    ]
    more = say("questions.more_suspects", shown=_MOST_ROWS, n=len(found))
    return table_of(
        subject,
        "suspects",
        list(found.head(_MOST_ROWS).itertuples()),
        fields,
        caption=more * (len(found) > _MOST_ROWS),
        group=lambda row: row.task * (len(subject.tasks) > 1),
    )

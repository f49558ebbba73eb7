"""Finds the questions that two tasks share, from as much of them as other tools' files hold."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from promptablate.core.identity import identity_of, telling
from promptablate.core.trials import Trial
from promptablate.imported.sheet import Record


def identified(rows: Sequence[Record]) -> list[Trial]:
    """A file may hold only a stem that many questions share, so the key must agree too."""
    firsts: defaultdict[str, dict[str, Record]] = defaultdict(dict)
    for row in rows:
        firsts[row.trial.task].setdefault(row.trial.id, row)
    found: dict[tuple[str, str], str] = {}
    first_to_ask: dict[frozenset[tuple[str, str]], str] = {}
    for task, own in firsts.items() if len(firsts) > 1 else ():
        marks = {
            id_: identity_of(row.identity, row.trial.answer)
            for id_, row in own.items()
            if row.identity or row.trial.answer
        }
        # Failing its own text, a question is known by its id in a task that is another's twin.
        twin = first_to_ask.setdefault(frozenset(marks.items()), task)
        texts = telling({id_: mark for id_, mark in marks.items() if own[id_].identity})
        found |= {(task, id_): texts.get(id_) or identity_of(id_, twin) for id_ in marks}
    trials = (row.trial for row in rows)
    return [
        replace(t, identity=found[t.task, t.id])
        if not t.identity and (t.task, t.id) in found
        else t
        for t in trials
    ]

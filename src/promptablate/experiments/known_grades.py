"""Keeps the grades that rules gave to long replies: reading those is most of a rerun's work."""

from dataclasses import replace

from promptablate.core.question import Item
from promptablate.scoring.choose import Grader
from promptablate.scoring.grade import AskJudge, Grade
from promptablate.store.packing import digest
from promptablate.store.transcripts import Transcripts

# A shorter reply is read as quickly as its grade is looked up.
SHORTEST = 200


def remembering(grader: Grader, transcripts: Transcripts) -> Grader:
    if not grader.rule:
        return grader

    def grade(item: Item, reply: str, ask: AskJudge) -> Grade:
        if len(reply) < SHORTEST:
            return grader.grade(item, reply, ask)
        # A question's repr has all that a rule may look at, and no documents or examples.
        basis = f"{grader.rule} {item.answers!r} {item.question!r} {reply}"
        key = f"grade {digest(basis.encode(errors='backslashreplace').decode())}"
        if known := transcripts.row(key):
            return Grade(*known)
        found = grader.grade(item, reply, ask)
        if found.score is not None and found == Grade(found.score, found.read):
            transcripts.put_row(key, [found.score, found.read])
        return found

    return replace(grader, grade=grade)

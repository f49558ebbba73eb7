"""Questions on one passage are not independent, whether or not the file says so."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from promptablate.tasks.question import Item


def with_groups(items: Sequence[Item]) -> list[Item]:
    """Groups the questions that have no group and share a passage or a set of documents."""
    sharing: dict[Hashable, list[int]] = {}
    for index, item in enumerate(items):
        passage, documents = item.question.text.strip(), item.question.documents
        if not item.group and (passage or documents):
            sharing.setdefault((passage, frozenset(documents)), []).append(index)
    grouped = list(items)
    for indexes in sharing.values():
        # What every question shares, such as a policy, is part of the task and no group.
        if 1 < len(indexes) < len(items):
            name = f"passage of {items[indexes[0]].question.id}"
            for index in indexes:
                grouped[index] = replace(items[index], group=name)
    return grouped


def repeated(items: Sequence[Item]) -> list[tuple[Item, Item]]:
    """Each question that a task asks again, as (first, later), unless both are in one group."""
    first_asked: dict[Hashable, Item] = {}
    pairs = []
    for item in items:
        q = item.question
        columns = sorted(pair for pair in q.columns.items() if pair[0].lower() != "id")
        first = first_asked.setdefault((q.question, q.text, q.choices, q.documents, *columns), item)
        if first is not item and not (item.group and item.group == first.group):
            pairs.append((first, item))
    return pairs

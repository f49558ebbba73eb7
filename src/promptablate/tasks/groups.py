"""Questions on one passage are not independent, whether or not the file says so."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from promptablate.core.question import Item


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

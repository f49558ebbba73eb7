"""Wrong replies that hold their key. A few do by chance; many are a sign of misreading."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from promptablate.core.question import Item
from promptablate.core.trials import Trial
from promptablate.scoring.keys import spellings
from promptablate.scoring.readers.reply import visible

_FEWEST = 3
_SHARE = 1 / 3
# With so few keys they are labels, and a reply that weighs them names several.
_MOST_LABELS = 10
_AROUND = 30


@dataclass(frozen=True)
class HeldKeys:
    # Each reply's question id, and its words around the key.
    quotes: list[tuple[str, str]]
    # How many replies were wrong or unparsed.
    of: int


def misread(items: Sequence[Item], trials: Sequence[Trial]) -> HeldKeys | None:
    """For one cell's trials. A reply may discuss every choice, so those are not looked at."""
    by_id = {i.question.id: i for i in items if i.question.form in ("number", "math", "text")}
    keys = {item.answer for item in by_id.values()}
    labels = keys if len(keys) <= min(_MOST_LABELS, len(by_id) // 2) else set()
    failed = [t for t in trials if t.outcome in ("wrong", "unparsed") and t.id in by_id]
    quotes = []
    for trial in sorted(failed, key=lambda one: (len(one.id), one.id, one.repeat)):
        item, shown = by_id[trial.id], visible(trial.reply)
        own, lowered = spellings(item) if item.answer else [], shown.lower()
        if not any(all(word in lowered for word in key.lower().split()) for key in own):
            continue
        reply = " ".join(shown.split())
        at = next((span for key in own if (span := _find(key, reply))), None)
        if not at or any(_find(other, reply) for other in labels.difference(own)):
            continue
        if labels or not _find(reply[slice(*at)], item.question.question):
            start, end = max(at[0] - _AROUND, 0), min(at[1], at[0] + _AROUND) + _AROUND
            cut = f"{'…' * (start > 0)}{reply[start:end]}{'…' * (end < len(reply))}"
            quotes.append((trial.id, f"“{cut}” → {item.answer[:_AROUND]}"))
    is_many = len({id_ for id_, _ in quotes}) >= _FEWEST and len(quotes) >= _SHARE * len(failed)
    return HeldKeys(quotes, len(failed)) if is_many else None


def _find(key: str, text: str) -> tuple[int, int] | None:
    """The key's last place as a whole word or number. A Korean particle may follow it."""
    if not key or key.lower() not in text.lower():
        return None
    whole = rf"(?<![A-Za-z0-9])(?<![0-9][.,]){re.escape(key)}(?![A-Za-z0-9]|[.,][0-9])"
    return max((found.span() for found in re.finditer(whole, text, re.IGNORECASE)), default=None)

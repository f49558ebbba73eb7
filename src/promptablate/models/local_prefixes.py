"""Recent prompts' keys and values, so that a prefix which prompts share is computed once."""

from promptablate.models.local_batch import Past

MOST_PROMPTS = 32


class Prefixes:
    def __init__(self, empty: Past, most_tokens: int) -> None:
        self._empty, self._most_tokens = empty, most_tokens
        # The most recently used is last.
        self._kept: list[tuple[list[int], Past]] = []

    def known(self, prompt: list[int]) -> int:
        """How many tokens need no computing. The last always does, for its logits."""
        longest = max((shared_length(prompt, kept) for kept, _ in self._kept), default=0)
        return min(longest, len(prompt) - 1)

    def past(self, prompt: list[int], length: int) -> Past:
        """The keys and values of the prompt's first tokens, which must be known."""
        if length == 0:
            return self._empty
        start = prompt[:length]
        index = max(i for i, (kept, _) in enumerate(self._kept) if kept[:length] == start)
        self._kept.append(self._kept.pop(index))
        return [tensor[:, :length] for tensor in self._kept[-1][1]]

    def keep(self, prompt: list[int], past: Past) -> None:
        self._kept.append((prompt, [tensor.clone() for tensor in past]))
        while len(self._kept) > MOST_PROMPTS or (
            len(self._kept) > 1 and sum(len(kept) for kept, _ in self._kept) > self._most_tokens
        ):
            del self._kept[0]


def shared_length(first: list[int], second: list[int]) -> int:
    # Bisection, because comparing slices is far quicker than a loop over tokens.
    low, high = 0, min(len(first), len(second))
    while low < high:
        middle = (low + high + 1) // 2
        if first[low:middle] == second[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low

"""The keys and values of replies that are under way, side by side in one tensor for each layer.

A layer then attends for all of them at once. One sequence at a time, a GPU would mostly be waiting
to be told what to do.
"""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch.nn.functional import scaled_dot_product_attention

# Each slot is as long as the longest sequence, so a long one keeps to itself.
LONGEST = 2048
_ROUNDED_TO = 256


class Held(Protocol):
    capacity: int
    length: int
    layers: dict[int, tuple[torch.Tensor, torch.Tensor]]


class SideBySide:
    def __init__(self, slots: int, longest: int) -> None:
        self._count, self._longest, self._room = slots, min(longest, LONGEST), 0
        self._slots: dict[Held, int] = {}
        # By layer, each of shape (slots, heads, room, size).
        self._layers: dict[int, tuple[torch.Tensor, ...]] = {}

    def takes(self, past: Held) -> bool:
        return past.capacity <= self._longest and bool(past.layers)

    def begin_pass(self, pasts: Sequence[Held], device: torch.device) -> None:
        """Each has one new token. A sequence that is not among them has ended."""
        self._slots = {past: self._slots[past] for past in pasts if past in self._slots}
        free = iter(sorted({*range(self._count)} - {*self._slots.values()}))
        for past in (past for past in pasts if past not in self._slots):
            self._slots[past] = next(free)
            self._move_in(past)
        rows = [self._slots[past] for past in pasts]
        # An empty slot sees its first place, as a row with nothing to see would not be a number.
        lengths = [1] * (max(rows, default=0) + 1)
        for past in pasts:
            lengths[self._slots[past]] = past.length
        ends = torch.tensor(lengths, device=device)
        self._rows = torch.tensor(rows, dtype=torch.long, device=device)
        self._last = ends[self._rows] - 1
        self._ago = (ends[:, None] - 1 - torch.arange(max(lengths), device=device))[:, None, None]
        self._seen: dict[int | None, torch.Tensor] = {}

    def attend(
        self, layer: int, new: Sequence[torch.Tensor], window: int | None, scale: float | None
    ) -> torch.Tensor:
        """`new` is the queries, keys and values, each of shape (1, heads, sequences, size)."""
        queries, *own = (tensor[0].transpose(0, 1) for tensor in new)
        slots, length = self._ago.shape[0], self._ago.shape[-1]
        for held, latest in zip(self._layers[layer], own, strict=True):
            held[self._rows, :, self._last] = latest
        keys, values = (held[:slots, :, :length] for held in self._layers[layer])
        if window not in self._seen:
            self._seen[window] = (self._ago >= 0) & (self._ago < (window or length))
        placed = queries.new_zeros(slots, *queries.shape[1:]).index_copy_(0, self._rows, queries)
        # Heads that share keys go as one head's queries, so the keys are read once.
        grouped = placed.view(slots, keys.shape[1], -1, queries.shape[2])
        output = scaled_dot_product_attention(
            grouped, keys, values, self._seen[window], scale=scale
        )
        return output.reshape(slots, queries.shape[1], -1)[self._rows][None]

    def _move_in(self, past: Held) -> None:
        if past.capacity > self._room:
            self._room = -(-past.capacity // _ROUNDED_TO) * _ROUNDED_TO
            for layer, pair in past.layers.items():
                grown = tuple(
                    t.new_zeros(self._count, t.shape[1], self._room, t.shape[3]) for t in pair
                )
                for larger, old in zip(grown, self._layers.get(layer, ()), strict=False):
                    larger[:, :, : old.shape[2]] = old
                self._layers[layer] = grown
        slot, known = self._slots[past], past.length - 1
        for layer, pair in past.layers.items():
            for held, own in zip(self._layers[layer], pair, strict=True):
                held[slot, :, :known] = own[0, :, :known]

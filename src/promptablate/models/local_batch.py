"""Attention keys and values for a batch that rows join and leave while it runs.

Rows are padded on the left, so all write their next token in the same column, and the model's own
masks, sliding windows included, stay right.
"""

import weakref
from collections.abc import Sequence
from typing import Any

import torch
from transformers.cache_utils import Cache, DynamicLayer

# One row's keys and values: each layer's two tensors in turn, of shape (heads, tokens, size).
Past = list[torch.Tensor]
# Columns allocated ahead, so that a step writes in place and does not copy all that came before.
SPARE_COLUMNS = 64


class Batch:
    def __init__(self, model: Any, empty: Past) -> None:
        self._model = model
        self.buffers = [tensor[None] for tensor in empty]
        # Tokens in each row. Every row ends just before column `_end`.
        self.lengths: list[int] = []
        self._end = 0
        self._cache = Cache(layers=[_Layer(self, index) for index in range(0, len(empty), 2)])

    @property
    def width(self) -> int:
        return max(self.lengths, default=0)

    def add(self, pasts: Sequence[Past], spare: int = SPARE_COLUMNS) -> None:
        lengths = [past[0].shape[1] for past in pasts]
        rows = len(self.lengths) + len(pasts)
        if rows > len(self.buffers[0]) or max(lengths) > self._end:
            self._reallocate(rows, max(self.width, *lengths), spare)
        for past, length in zip(pasts, lengths, strict=True):
            self._write(len(self.lengths), past)
            self.lengths.append(length)

    def remove(self, row: int) -> None:
        """The last row takes its place."""
        last = len(self.lengths) - 1
        if row != last:
            self._write(row, self.past(last))
            self.lengths[row] = self.lengths[last]
        self.lengths.pop()

    def past(self, row: int) -> Past:
        """A view, good until the batch next changes."""
        return [
            buffer[row, :, self._end - self.lengths[row] : self._end] for buffer in self.buffers
        ]

    def advance(self, tokens: Sequence[Sequence[int]]) -> torch.Tensor:
        """Feeds each row its tokens, and returns the logits of what comes next.

        Only a row that is still empty may have fewer tokens than the others.
        """
        count, device = max(map(len, tokens)), self._model.device
        if self._end + count > self.buffers[0].shape[2]:
            self._reallocate(len(self.lengths), self.width, count + SPARE_COLUMNS)
        lengths = [length + len(new) for length, new in zip(self.lengths, tokens, strict=True)]
        columns = torch.arange(-self.width - count, 0, device=device)
        positions = columns + torch.tensor(lengths, device=device)[:, None]
        padded = [[0] * (count - len(new)) + list(new) for new in tokens]
        output = self._model(
            input_ids=torch.tensor(padded, device=device),
            attention_mask=positions >= 0,
            position_ids=positions[:, -count:].clamp(min=0),
            cache=self._cache,
            use_cache=True,
            logits_to_keep=1,
        )
        self.lengths, self._end = lengths, self._end + count
        logits: torch.Tensor = output.logits[:, -1]
        return logits

    def extend(self, index: int, states: torch.Tensor) -> torch.Tensor:
        """Writes one layer's new keys or values, and returns them after the earlier ones."""
        rows, end = self.buffers[index][: len(self.lengths)], self._end + states.shape[2]
        rows[:, :, self._end : end] = states
        return rows[:, :, self._end - self.width : end]

    def _write(self, row: int, past: Past) -> None:
        for buffer, tensor in zip(self.buffers, past, strict=True):
            buffer[row, :, self._end - tensor.shape[1] : self._end] = tensor

    def _reallocate(self, rows: int, end: int, spare: int) -> None:
        used, width = len(self.lengths), self.width
        for index, old in enumerate(self.buffers):
            # Zeros, because masked padding must still be finite.
            new = old.new_zeros(rows + used // 4, old.shape[1], end + spare, old.shape[3])
            new[:used, :, end - width : end] = old[:used, :, self._end - width : self._end]
            self.buffers[index] = new
        self._end = end


class _Layer(DynamicLayer):  # type: ignore[no-untyped-call]
    def __init__(self, batch: Batch, index: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        # Weak, so that a batch's memory is freed the moment that it is dropped.
        self._batch, self._index = weakref.proxy(batch), index

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        extend = self._batch.extend
        return extend(self._index, key_states), extend(self._index + 1, value_states)

    def get_seq_length(self) -> int:
        return int(self._batch.width)

"""One pass of a model over many sequences, with no padding.

The new tokens of all sequences are laid end to end, so that the weights are read once for all.
Only attention, which this file supplies to the model, treats them one sequence at a time.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from promptablate.models.inference.internals import attentions_of

ATTENTION = "promptablate"


@dataclass(eq=False)
class Past:
    """One sequence's attention keys and values."""

    capacity: int
    # Tokens held, those of a pass that is under way included.
    length: int = 0
    # Where the first tokens come from. It may be filled earlier in the same pass.
    source: "Past | None" = None
    # By layer, each of shape (1, heads, capacity, size).
    layers: dict[int, tuple[torch.Tensor, torch.Tensor]] = field(default_factory=dict)

    def extend(
        self, layer: int, keys: torch.Tensor, values: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        count = keys.shape[2]
        start = self.length - count
        if layer not in self.layers:
            shape = (1, keys.shape[1], self.capacity)
            self.layers[layer] = (
                keys.new_empty(*shape, keys.shape[3]),
                values.new_empty(*shape, values.shape[3]),
            )
            if self.source:
                for mine, theirs in zip(self.layers[layer], self.source.layers[layer], strict=True):
                    mine[:, :, :start] = theirs[:, :, :start]
        all_keys, all_values = self.layers[layer]
        all_keys.narrow(2, start, count).copy_(keys)
        all_values.narrow(2, start, count).copy_(values)
        return all_keys.narrow(2, 0, self.length), all_values.narrow(2, 0, self.length)


@dataclass(frozen=True)
class Piece:
    """The tokens that end `past` once this pass is over."""

    past: Past
    tokens: list[int]


class PackedModel:
    def __init__(self, model: Any, layers: Sequence[Any]) -> None:
        self._model = model
        self._windows = [getattr(layer, "sliding_window", None) for layer in layers]
        self.token_bytes: int = sum(
            tensor[0, :, 0].nbytes for layer in layers for tensor in (layer.keys, layer.values)
        )

    def advance(self, pieces: Sequence[Piece]) -> torch.Tensor:
        """The logits of what follows each piece."""
        device = self._model.device
        counts = [len(piece.tokens) for piece in pieces]
        tokens = [token for piece in pieces for token in piece.tokens]
        positions = [
            at for p in pieces for at in range(p.past.length - len(p.tokens), p.past.length)
        ]
        output = self._model(
            input_ids=torch.tensor([tokens], device=device),
            position_ids=torch.tensor([positions], device=device),
            logits_to_keep=torch.tensor(counts, device=device).cumsum(0) - 1,
            use_cache=False,
            packed=_Pass([piece.past for piece in pieces], counts, self._windows),
        )
        for piece in pieces:
            piece.past.source = None
        logits: torch.Tensor = output.logits[0]
        return logits


def pack_model(model: Any) -> PackedModel | None:
    """None for a model that needs more than plain or sliding attention, such as Mamba."""
    config = model.config.get_text_config()
    rope = str(getattr(config, "rope_parameters", ""))
    # These kinds of position depend on the longest sequence in the pass.
    if "longrope" in rope or "dynamic" in rope or getattr(config, "attention_chunk_size", None):
        return None
    tokens = [1, 2, 3, 4]
    native = model(torch.tensor([tokens], device=model.device), use_cache=True)
    layers = getattr(native.get("cache"), "layers", [])
    if {type(layer) for layer in layers} - {DynamicLayer, DynamicSlidingWindowLayer} or not layers:
        return None
    own_attention = attentions_of(model)
    try:
        model.set_attn_implementation(ATTENTION)
        packed = PackedModel(model, layers)
        # Architectures vary, so the model must show that it works this way.
        past = Past(4, length=3)
        packed.advance([Piece(past, tokens[:3])])
        past.length = 4
        logits = packed.advance([Piece(Past(2, length=2), [5, 6]), Piece(past, tokens[3:])])[1]
        expected = native.logits[0, -1].float()
        tolerance = 1e-3 if model.dtype == torch.float32 else 0.1
        if len(past.layers) == len(layers) and (
            (logits - expected).norm() <= tolerance * expected.norm()
        ):
            return packed
    except Exception:  # Whatever the reason, the model still runs in its own way.
        pass
    model.set_attn_implementation(own_attention)
    return None


@dataclass(frozen=True)
class _Pass:
    pasts: Sequence[Past]
    counts: list[int]
    # By layer, how many tokens back its attention sees, if not all.
    windows: Sequence[int | None]


def _attention(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    *,
    packed: _Pass,
    scaling: float | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    if any(options.get(name) is not None for name in ("softcap", "s_aux", "position_bias")):
        raise NotImplementedError
    layer, heads, key_heads = module.layer_idx, query.shape[1], key.shape[1]
    window, outputs = packed.windows[layer], []
    split = (tensor.split_with_sizes(packed.counts, 2) for tensor in (query, key, value))
    for past, queries, new_keys, new_values in zip(packed.pasts, *split, strict=True):
        keys, values = past.extend(layer, new_keys, new_values)
        count = queries.shape[2]
        if window:
            keys, values = keys[:, :, 1 - window - count :], values[:, :, 1 - window - count :]
        if count == 1:
            # Heads that share keys go as one head's queries, so the keys are read once.
            queries = queries.reshape(1, key_heads, heads // key_heads, -1)
            output = scaled_dot_product_attention(queries, keys, values, scale=scaling)
            outputs.append(output.reshape(1, 1, heads, -1))
            continue
        before = keys.shape[2] - count
        seen = torch.ones(count, keys.shape[2], dtype=torch.bool, device=keys.device).tril_(before)
        if window:
            seen.triu_(before - window + 1)
        output = scaled_dot_product_attention(
            queries, keys, values, seen, scale=scaling, enable_gqa=heads != key_heads
        )
        outputs.append(output.transpose(1, 2))
    return torch.cat(outputs, 1), None


AttentionInterface.register(ATTENTION, _attention)

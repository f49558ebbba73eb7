"""Continuous batching: between any two tokens, new calls join the batch and finished ones leave."""

import inspect
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

import torch
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from promptablate.models.call import CallError, Fault, Reply, Request
from promptablate.models.local_batch import Batch, Past
from promptablate.models.local_load import load, pack_weights
from promptablate.models.local_prefixes import Prefixes, shared_length
from promptablate.models.local_text import Chat, Generation

MOST_ROWS = 64
# Prompt tokens in one pass through the model. More would be no faster on a CPU.
PASS_TOKENS = 512
GPU_PASS_TOKENS = 4096
CPU_CACHE_BYTES = 3 << 30
# A prompt waits a pass for another that would spare it this many tokens.
WORTH_SHARING = 16
# Reading prompts costs a pass however few they are, so a lone one waits a few tokens for company.
PATIENCE_STEPS = 4


class Engine:
    """Not thread-safe: one thread calls `add` and `step`."""

    @torch.inference_mode()
    def __init__(self, model_id: str, interrupted: Callable[[], bool]) -> None:
        model, tokenizer = load(model_id)
        self._chat = Chat(model_id, model, tokenizer)
        self._waiting: list[Generation] = []
        empty = _empty_past(model)
        self._runner = _Batched(model, empty) if empty else _OneByOne(model)

        def check(*_: object) -> None:
            if interrupted():
                raise InterruptedError("it was closed")

        # One pass of a large model can take longer than Ctrl-C should.
        for module in model.modules():
            if isinstance(module, torch.nn.ModuleList):
                for layer in module:
                    layer.register_forward_pre_hook(check)

    def add(self, request: Request, future: "Future[Reply]") -> None:
        self._waiting.append(Generation(self._chat, request, future))

    @torch.inference_mode()
    def step(self) -> bool:
        """Does a little work, and says whether more is left."""
        runner = self._runner
        self._waiting = [call for call in self._waiting if not call.future.done()]
        try:
            runner.step(self._waiting)
        except Exception as error:
            for call in runner.running or self._waiting:
                call.fail(CallError(Fault.REQUEST, f"The local model failed: {error}"))
            runner.reset()
        return bool(self._waiting or runner.running)

    def close(self) -> None:
        for call in (*self._waiting, *self._runner.running):
            call.fail(CallError(Fault.MODEL, "The local model was closed."))
        del self._runner
        if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
            torch.cuda.empty_cache()


class _Batched:
    def __init__(self, model: Any, empty: Past) -> None:
        pack_weights(model)
        self._model, self._empty = model, empty
        on_cuda = model.device.type == "cuda"
        budget = torch.cuda.mem_get_info()[0] // 2 if on_cuda else CPU_CACHE_BYTES
        token_bytes = sum(t.shape[0] * t.shape[2] * t.element_size() for t in empty)
        self._most_tokens = budget // token_bytes
        self._pass_tokens = GPU_PASS_TOKENS if on_cuda else PASS_TOKENS
        self._prefixes = Prefixes(empty, self._most_tokens // 4)
        self._waited = 0
        self.reset()

    def reset(self) -> None:
        # In the order of the batch's rows.
        self.running: list[Generation] = []
        self._batch = Batch(self._model, self._empty)

    def step(self, waiting: list[Generation]) -> None:
        joining = self._that_fit(waiting)
        if joining and (len(joining) * 8 > len(self.running) or self._waited >= PATIENCE_STEPS):
            self._waited = 0
            group = self._group(joining)
            waiting[:] = [call for call in waiting if call not in group]
            self.running += group
            logits = self._read_prompts(group)
        elif self.running:
            self._waited += bool(joining)
            logits = self._batch.advance([call.tokens[-1:] for call in self.running])
        else:
            return
        first = len(self.running) - len(logits)
        ended = _take_tokens(self.running[first:], logits)
        for row in reversed([first + index for index in ended]):
            self._batch.remove(row)
            self.running[row] = self.running[-1]
            self.running.pop()
        if not self.running:
            self.reset()

    def _that_fit(self, waiting: list[Generation]) -> list[Generation]:
        """The first in line, while the padded batch at its longest stays within its memory."""
        calls = list(self.running)
        longest = max((len(call.prompt) + call.limit for call in calls), default=0)
        for call in waiting[: MOST_ROWS - len(calls)]:
            longest = max(longest, len(call.prompt) + call.limit)
            if calls and (len(calls) + 1) * longest > self._most_tokens:
                break
            calls.append(call)
        return calls[len(self.running) :]

    def _group(self, calls: list[Generation]) -> dict[Generation, int]:
        """Prompts to read in one pass, each with the count of its tokens still to compute."""
        unknown = {call: len(call.prompt) - self._prefixes.known(call.prompt) for call in calls}
        group = {calls[0]: unknown[calls[0]]}
        for call in calls[1:]:
            counts = [*group.values(), unknown[call]]
            padded = max(counts) * len(counts)
            known = len(call.prompt) - unknown[call]
            if (
                padded <= min(self._pass_tokens, sum(counts) * 1.1 + 32)
                and max(shared_length(call.prompt, other.prompt) for other in group)
                < known + WORTH_SHARING
            ):
                group[call] = unknown[call]
        return group

    def _read_prompts(self, group: dict[Generation, int]) -> torch.Tensor:
        # All rows take the same number of tokens, so some recompute a little of their prefix.
        count = max(group.values())
        for call in group:
            call.cached_tokens = max(len(call.prompt) - count, 0)
        reading = Batch(self._model, self._empty)
        reading.add([self._prefixes.past(c.prompt, c.cached_tokens) for c in group], spare=count)
        # Only a group of one needs more than one pass.
        for start in range(0, count, self._pass_tokens):
            tokens = [c.prompt[c.cached_tokens + start :][: self._pass_tokens] for c in group]
            logits = reading.advance(tokens)
        pasts = [reading.past(row) for row in range(len(group))]
        for call, past in zip(group, pasts, strict=True):
            self._prefixes.keep(call.prompt, past)
        self._batch.add(pasts)
        return logits


class _OneByOne:
    """For a model whose state is not plain keys and values, such as Mamba or a hybrid."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self.reset()

    def reset(self) -> None:
        self.running: list[Generation] = []
        self._cache = None

    def step(self, waiting: list[Generation]) -> None:
        if not self.running:
            if not waiting:
                return
            self.running.append(waiting.pop(0))
        (call,) = self.running
        tokens = call.prompt + call.tokens if self._cache is None else call.tokens[-1:]
        output = self._model(
            torch.tensor([tokens], device=self._model.device),
            cache=self._cache,
            use_cache=True,
            logits_to_keep=1,
        )
        self._cache = output.get("cache")
        if _take_tokens(self.running, output.logits[:, -1]):
            self.reset()


def _take_tokens(calls: Sequence[Generation], logits: torch.Tensor) -> list[int]:
    """Gives each call its next token. Returns the rows that have ended or been cancelled."""
    likeliest = logits.max(-1).indices.tolist()
    return [
        row
        for row, call in enumerate(calls)
        if call.take(call.sample(logits[row]) if call.request.temperature else likeliest[row])
    ]


def _empty_past(model: Any) -> Past | None:
    """The shapes of the model's keys and values, or None if it cannot be batched."""
    if not {"cache", "position_ids"} <= inspect.signature(model.forward).parameters.keys():
        return None
    one_token = torch.zeros(1, 1, dtype=torch.long, device=model.device)
    layers = getattr(model(one_token, use_cache=True).get("cache"), "layers", [])
    if any(type(layer) not in (DynamicLayer, DynamicSlidingWindowLayer) for layer in layers):
        return None
    return [tensor[0, :, :0].clone() for layer in layers for tensor in (layer.keys, layer.values)]

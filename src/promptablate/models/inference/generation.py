"""One call as tokens: its prompt through the chat template, its sampling, and its reply."""

import random
import time
from concurrent.futures import Future
from typing import Any

import torch
from jinja2 import TemplateError

from promptablate.core.call import Reply, Request, Stop, Usage
from promptablate.core.errors import CallError, Fault

DEFAULT_MAX_TOKENS = 512


class Chat:
    """What a model's tokenizer and configuration say about its prompts and replies."""

    def __init__(self, name: str, model: Any, tokenizer: Any) -> None:
        self.model = name
        self.tokenizer = tokenizer
        config = model.config.get_text_config()
        self.context: int | None = getattr(config, "max_position_embeddings", None)
        ends = model.generation_config.eos_token_id
        self.ends = {*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id}
        added = tokenizer.get_added_vocab()
        self.think, self.end_think = added.get("<think>"), added.get("</think>")

    def encode(self, request: Request) -> list[int]:
        template = self.tokenizer.chat_template and self.tokenizer.get_chat_template()
        switches = _reasoning_switches(request.reasoning, template or "")
        if not template:
            text = "\n\n".join(message.content for message in request.messages)
        else:
            messages = [{"role": m.role, "content": m.content} for m in request.messages]
            try:
                text = self.tokenizer.apply_chat_template(
                    messages, add_generation_prompt=True, tokenize=False, **switches
                )
            except TemplateError as error:
                raise CallError(Fault.REQUEST, f"The chat template refused: {error}") from error
        tokens: list[int] = self.tokenizer.encode(
            text, add_special_tokens=not template, verbose=False
        )
        if not tokens:
            raise CallError(Fault.REQUEST, "The prompt is empty.")
        if self.context and len(tokens) >= self.context:
            raise CallError(
                Fault.REQUEST,
                f"The prompt has {len(tokens):,} tokens, and the model's context holds "
                f"{self.context:,}. Shorten it, or use a model with a longer context.",
            )
        return tokens

    def decode(self, tokens: list[int]) -> str:
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True))


def _reasoning_switches(reasoning: str | None, template: str) -> dict[str, object]:
    switches: dict[str, object] = {}
    if reasoning and "enable_thinking" in template:
        switches["enable_thinking"] = reasoning != "off"
    is_effort = reasoning not in (None, "on", "off")
    if is_effort and "reasoning_effort" in template:
        switches["reasoning_effort"] = reasoning
    elif is_effort or (reasoning == "on" and not switches and "<think>" not in template):
        # Ignoring it would compare two identical settings, and find that reasoning does nothing.
        raise CallError(
            Fault.REQUEST, f"The model's chat template has no switch for 'reasoning: {reasoning}'."
        )
    return switches


class Generation:
    """A reply in the making."""

    def __init__(self, chat: Chat, request: Request, future: "Future[Reply]") -> None:
        self.chat, self.request, self.future = chat, request, future
        self.prompt = chat.encode(request)
        self.tokens: list[int] = []
        self.cached_tokens = 0
        self.started = time.monotonic()
        self.limit = request.max_tokens or DEFAULT_MAX_TOKENS
        if chat.context:
            self.limit = min(self.limit, chat.context - len(self.prompt))
        # With the seed alone, all questions would share their draws, and so their luck.
        self._random = random.Random(
            None if request.seed is None else str((request.seed, self.prompt))
        )
        # Some templates open the thinking themselves.
        tail = self.prompt[-4:]
        self._thinking = chat.think in tail and chat.end_think not in tail
        self._reasoning_tokens = 0

    def sample(self, logits: torch.Tensor) -> int:
        """One draw a token from this call's own generator, whatever else is in the batch."""
        logits = logits.cpu().double()
        chances = torch.softmax(logits / (self.request.temperature or 1), -1)
        top_p, order = self.request.top_p, None
        if top_p is not None and top_p < 1:
            chances, order = chances.sort(descending=True)
            chances = chances[: int((chances.cumsum(0) < top_p).sum()) + 1]
        totals = chances.cumsum(0)
        index = int(torch.searchsorted(totals, totals[-1] * self._random.random(), right=True))
        return index if order is None else int(order[index])

    def take(self, token: int) -> None:
        """Adds a token, and delivers the reply if that was the last."""
        self.tokens.append(token)
        if token == self.chat.think and len(self.tokens) <= 2:
            self._thinking = True
        if self._thinking:
            self._reasoning_tokens = len(self.tokens)
            self._thinking = token != self.chat.end_think
        if token in self.chat.ends or self._has_stop_text():
            self._deliver("end")
        elif len(self.tokens) >= self.limit:
            self._deliver("cut_off")

    def fail(self, error: CallError) -> None:
        if not self.future.done() and self.future.set_running_or_notify_cancel():
            self.future.set_exception(error)

    def _has_stop_text(self) -> bool:
        if not self.request.stop:
            return False
        # A token is a byte or more. One to spare, as decoding may drop a leading space.
        span = max(len(stop.encode()) for stop in self.request.stop) + 1
        tail = self.chat.decode(self.tokens[self._reasoning_tokens :][-span:])
        return any(stop and stop in tail for stop in self.request.stop)

    def _deliver(self, stop: Stop) -> None:
        visible = [t for t in self.tokens[self._reasoning_tokens :] if t not in self.chat.ends]
        text = self.chat.decode(visible)
        found = [text.index(end) for end in self.request.stop if end and end in text]
        text = text[: min(found, default=None)]
        usage = Usage(
            len(self.prompt),
            len(self.tokens),
            cache_read_tokens=self.cached_tokens,
            reasoning_tokens=self._reasoning_tokens,
        )
        text = text.lstrip() if self._reasoning_tokens else text
        seconds = time.monotonic() - self.started
        if self.future.set_running_or_notify_cancel():
            self.future.set_result(Reply(text, stop, usage, self.chat.model, seconds, time.time()))

"""The DSPy engine through which a strategy reaches a model."""

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import dspy
from dspy import lm15
from dspy.utils.callback import BaseCallback

from promptablate.core.call import Call, Message, Reply, Request
from promptablate.core.errors import CallError, Fault, InputError, StoreError
from promptablate.models.breakout import Breakout, Stopped
from promptablate.models.model import Model
from promptablate.store.packing import call_key

# Returns a call's reply, from the store or from the model.
Send = Callable[[Model, Call], Reply]
# DSPy's default makes a second, paid call in JSON whenever it cannot parse a reply.
ADAPTER = dspy.XMLAdapter(use_json_adapter_fallback=False)
SEEDS_PER_REPEAT = 1000
# For one question. A vote of 256 fits, and a module that asks until it likes the reply ends.
MOST_CALLS = 300
TOO_MANY_CALLS = (
    f"The module made {MOST_CALLS} calls for one question, which is the limit. "
    "Give its loop an end."
)
T = TypeVar("T")


class Engine:
    """Makes, and remembers, the calls of one trial or one optimizer.

    A `limited` one stops the program that it runs after `MOST_CALLS`, or after a call has failed.
    """

    def __init__(
        self,
        model: Model,
        send: Send,
        repeat: int = 1,
        documents: tuple[str, ...] = (),
        shared_prefix: Callable[[tuple[Message, ...]], int] = lambda _: 0,
        limited: bool = False,
    ) -> None:
        self.model = model
        self.calls: list[tuple[str, Reply]] = []
        # Kept because a module or an optimizer may swallow the error and carry on.
        self.failure: Exception | None = None
        self._send, self._repeat, self._documents = send, repeat, documents
        self._shared_prefix, self._limited, self._asked = shared_prefix, limited, 0
        self._breakout, self._turned_elsewhere = Breakout(), False
        self._sent: Counter[str] = Counter()
        self._lock = threading.Lock()

    def __deepcopy__(self, memo: object) -> "Engine":
        return self  # Optimizers copy the modules that hold it.

    def lm(self) -> Any:
        temperature = self.model.spec.temperature
        return dspy.BaseLM(
            self.model.id, temperature=temperature, engine=self, cache=False, num_retries=0
        )

    def run(self, program: Callable[[], T], guard: str = "") -> T:
        """`guard` names a user's module, which must then call no other model."""
        callbacks = [*dspy.settings.callbacks, *([_OnlyOurModel(self)] if guard else [])]
        try:
            with dspy.context(
                lm=self.lm(), adapter=ADAPTER, disable_history=True, trace=[], callbacks=callbacks
            ):
                return self._breakout.run(program) if guard else program()
        except Stopped:
            raise CallError(Fault.REQUEST, self.why_it_failed()) from None
        finally:
            if self._turned_elsewhere:
                raise InputError(
                    f"{guard} calls a model of its own, whose calls would be neither stored nor "
                    "compared. Remove it: the experiment gives each model in turn."
                ) from None

    def refuse_other_model(self) -> None:
        self._turned_elsewhere = True
        self._breakout.stop()

    def why_it_failed(self) -> str:
        """Empty if no call did. A failing store is raised, as no more calls may be paid for."""
        if isinstance(self.failure, StoreError):
            raise self.failure
        if isinstance(self.failure, CallError | None):
            return str(self.failure or "")
        return f"{type(self.failure).__name__}: {self.failure}"

    def complete(self, request: Any) -> Any:
        """DSPy's side. These settings of a module's call take the place of the model's."""
        if self._limited:
            self._count_call()
        turns = [Message(_role(turn.role), _text(turn.parts)) for turn in request.messages]
        system = [Message("system", _text(request.system))] if request.system else []
        config = request.config
        settings = {
            "temperature": config.temperature,
            "top_p": config.top_p,
            "max_tokens": config.max_tokens,
            "seed": config.seed,
            "stop": tuple(config.stop or ()),
            "reasoning": config.reasoning and config.reasoning.effort,
        }
        own = {name: value for name, value in settings.items() if value is not None}
        reply = self.ask(*system, *turns, **own)
        return lm15.Response(
            id=None,
            model=reply.model,
            message=lm15.Message.assistant(reply.text),
            # Replies that were cut off are counted apart; DSPy would log a warning for each.
            finish_reason="stop",
            usage=lm15.Usage(
                input_tokens=reply.usage.input_tokens, output_tokens=reply.usage.output_tokens
            ),
        )

    def ask(self, *messages: Message, **settings: Any) -> Reply:
        if self.failure:
            raise self.failure
        spec = self.model.spec
        request = Request(
            messages, spec.temperature, spec.max_tokens, spec.top_p, spec.seed, (), spec.reasoning
        )
        call = self._call(replace(request, **settings) if settings else request)
        try:
            reply = self._send(self.model, call)
        except Exception as error:
            self.failure = self.failure or error
            raise
        self.calls.append((call.key, reply))
        return reply

    def _count_call(self) -> None:
        with self._lock:
            self._asked += 1
            if self._asked > MOST_CALLS:
                self.failure = self.failure or CallError(Fault.REQUEST, TOO_MANY_CALLS)
        if self.failure:
            self._breakout.stop()  # The trial is missing whatever the module does next.

    def _call(self, request: Request) -> Call:
        first = call_key(self.model.identity, request, self._repeat, 0)
        with self._lock:
            before = self._sent[first]
            self._sent[first] += 1
        key = call_key(self.model.identity, request, self._repeat, before) if before else first
        former = self.model.former_identity
        former_key = former and call_key(former, request, self._repeat, before)
        seed = request.seed
        if seed is not None:
            # With one seed, repeats and votes would be copies of one reply.
            seed = (seed + SEEDS_PER_REPEAT * (self._repeat - 1) + before) % 2**31
        sent = replace(request, seed=seed, shared_prefix=self._shared_prefix(request.messages))
        return Call(key, sent, self._documents, former_key)


class _OnlyOurModel(BaseCallback):  # type: ignore[misc]
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def on_lm_start(self, call_id: str, instance: Any, inputs: Any) -> None:
        if instance.engine is not self._engine:
            self._engine.refuse_other_model()


def _role(role: str) -> Any:
    return {"user": "user", "assistant": "assistant"}.get(role, "system")


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    if not all(isinstance(part, lm15.TextPart) for part in content):
        raise TypeError("a strategy can send only text, not images, audio or tool calls")
    return "".join(part.text for part in content)

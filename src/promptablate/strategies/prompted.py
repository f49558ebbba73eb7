"""The module behind every strategy that is one prompt: it sends text exactly as it is."""

from collections.abc import Sequence
from typing import Any, Protocol

import dspy
from dspy import lm15
from dspy.clients.requests import build_request

from promptablate.core.call import Message
from promptablate.core.question import Question

# A user's message and the assistant's reply to it.
Turn = tuple[str, str]
# A signature must have an instruction. This one stands for none, and is never sent.
NO_INSTRUCTION = "Answer the question."


class Layout(Protocol):
    """Writes a question as a user message."""

    def turns(self, question: Question) -> tuple[Sequence[Turn], str]:
        """The solved examples that go first, and the message."""

    def outline(self, question: Question) -> tuple[Sequence[Turn], str]:
        """The same, with placeholders where this question's text would be."""


class VerbatimAdapter(dspy.Adapter):  # type: ignore[misc]
    """Adds no field markers, and takes any reply, even an empty one, as it is."""

    def __init__(self, system: str) -> None:
        super().__init__()
        self.system = system

    def format(self, signature: Any, demos: list[Any], inputs: dict[str, Any]) -> Any:
        messages = []
        for demo in demos:
            messages += [lm15.Message.user(demo["question"]), lm15.Message.assistant(demo["reply"])]
        messages.append(lm15.Message.user(inputs["question"]))
        return dspy.adapters.Prompt(messages, self.system or None)

    def __call__(
        self, lm: Any, lm_kwargs: dict[str, Any], signature: Any, demos: list[Any], inputs: Any
    ) -> list[dict[str, str]]:
        response = lm(build_request(lm, self.format(signature, demos, inputs), lm_kwargs))
        return [{"reply": response.text or ""}]


class Ask(dspy.Module):  # type: ignore[misc]
    """What an optimizer can change: the system prompt, and the examples before the question."""

    def __init__(self, system: str = "", examples: Sequence[Turn] = (), **config: Any) -> None:
        super().__init__()
        signature = dspy.Signature("question -> reply", system.strip() or NO_INSTRUCTION)
        self.predict = dspy.Predict(signature, **config)
        self.predict.demos = [dspy.Example(question=q, reply=reply) for q, reply in examples]
        self._written, self._first_instruction = system, signature.instructions

    @property
    def system(self) -> str:
        # DSPy tidies an instruction's white space, so the text is kept apart until it changes.
        instruction: str = self.predict.signature.instructions
        return self._written if instruction == self._first_instruction else instruction

    @property
    def examples(self) -> list[Turn]:
        return [(demo["question"], demo["reply"]) for demo in self.predict.demos]

    def forward(self, question: str, earlier: Sequence[Turn] = ()) -> Any:
        demos = [*self.predict.demos, *({"question": q, "reply": reply} for q, reply in earlier)]
        with dspy.context(adapter=VerbatimAdapter(self.system)):
            return self.predict(question=question, demos=demos)


class Prompted(dspy.Module):  # type: ignore[misc]
    def __init__(self, layout: Layout, ask: Ask) -> None:
        super().__init__()
        self.layout, self.ask = layout, ask

    def forward(self, question: Question) -> Any:
        earlier, message = self.layout.turns(question)
        return self.ask(message, earlier)

    def messages(self, question: Question) -> tuple[Message, ...]:
        """What `forward` sends, without sending it."""
        return self._conversation(self.ask.examples, *self.layout.turns(question))

    def outline(self, question: Question) -> tuple[Message, ...]:
        learnt = [("{example question}", "{example reply}")] * len(self.ask.examples)
        return self._conversation(learnt, *self.layout.outline(question))

    def _conversation(
        self, learnt: Sequence[Turn], earlier: Sequence[Turn], message: str
    ) -> tuple[Message, ...]:
        messages = [Message("system", system)] if (system := self.ask.system) else []
        for asked, reply in (*learnt, *earlier):
            messages += [Message("user", asked), Message("assistant", reply)]
        return (*messages, Message("user", message))

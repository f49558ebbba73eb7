"""Asks one question of one strategy and model. Nothing here knows a key."""

import json
from collections.abc import Callable, Iterator
from itertools import count, islice

from dspy.utils.exceptions import AdapterParseError

from promptablate.core.call import Message
from promptablate.core.errors import InputError
from promptablate.core.question import Question
from promptablate.core.transcript import Transcript
from promptablate.files.user_code import explain
from promptablate.models.engine import Engine, Send
from promptablate.models.model import Model
from promptablate.store.packing import digest
from promptablate.store.transcripts import Transcripts
from promptablate.strategies.strategy import Strategy


class Asking:
    def __init__(self, strategy: Strategy, model: Model, question: Question, repeat: int) -> None:
        self._strategy, self._model, self._question, self._repeat = (
            strategy,
            model,
            question,
            repeat,
        )
        self._key = self._transcript_key()

    def stored(self, transcripts: Transcripts) -> Iterator[Transcript]:
        """Its tries, as far as they are stored."""
        for number in count() if self._key else ():
            if not (transcript := transcripts.get(f"{self._key}{number}")):
                return
            yield transcript

    def transcript(
        self,
        transcripts: Transcripts,
        send: Send,
        tries: int,
        can_read: Callable[[Transcript], bool],
        shared_prefix: Callable[[tuple[Message, ...]], int],
    ) -> Transcript:
        """Of the first try that can be read, else of the last."""
        for number, transcript in enumerate(islice(self.stored(transcripts), tries), 1):
            if number == tries or can_read(transcript):
                return transcript
        # From the first try, as a call's key counts the same requests before it.
        shared = (*self._question.documents, self._question.text)
        engine = Engine(self._model, send, self._repeat, shared, shared_prefix, limited=True)
        for number in range(tries):
            transcript = self._try(engine)
            if self._key and not transcript.error:
                transcripts.put(f"{self._key}{number}", transcript)
            if transcript.error or number + 1 == tries or can_read(transcript):
                break
        return transcript

    def _try(self, engine: Engine) -> Transcript:
        strategy, earlier, output, error = self._strategy, len(engine.calls), None, ""
        try:
            output = engine.run(lambda: strategy.reply(self._question), guard=strategy.source)
        except InputError:
            raise
        except AdapterParseError:
            pass  # The model answered, but not in the form that the module's signature asks for.
        except Exception as raised:
            error = explain(raised, strategy.source or strategy.name)
        return Transcript(output, tuple(engine.calls), earlier, engine.why_it_failed() or error)

    def _transcript_key(self) -> str:
        """Empty where the strategy must be replayed."""
        if (basis := self._strategy.basis(self._question)) is None:
            return ""
        model = (self._model.identity, self._model.spec.settings)
        try:
            return digest(json.dumps([model, basis, self._repeat], default=vars))
        except (TypeError, ValueError):  # A module's setting is not plain data.
            return ""

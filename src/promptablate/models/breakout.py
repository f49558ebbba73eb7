"""Ends a module's loop of calls, even where the module catches every exception."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError, thread
from contextlib import suppress
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")
# A loop of a few tries ends by itself before this.
MOST_STOPS = 5


class Stopped(BaseException):
    """Not an `Exception`, which a loop that tries again would catch."""


class Breakout:
    """Runs a user's code in a thread of its own, so that it can be left behind."""

    def __init__(self) -> None:
        self._outcome: Future[Any] = Future()
        self._stops = 0

    def run(self, program: Callable[[], T]) -> T:
        outcome: Future[T] = Future()
        self._outcome = outcome

        def work() -> None:
            with suppress(InvalidStateError):  # It was left behind, and has ended after all.
                try:
                    outcome.set_result(program())
                except BaseException as error:
                    outcome.set_exception(error)

        threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
        return outcome.result()

    def stop(self) -> NoReturn:
        """Called from the program's threads. One that keeps coming back never returns."""
        self._stops += 1
        if self._stops > MOST_STOPS:
            # Python would wait at exit for a pool's thread, such as one of `dspy.Parallel`.
            thread._threads_queues.pop(threading.current_thread(), None)  # type: ignore[attr-defined]
            with suppress(InvalidStateError):
                self._outcome.set_exception(Stopped())
            threading.Event().wait()
        raise Stopped

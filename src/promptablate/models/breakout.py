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
_left_behind = threading.Event()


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
            _left_behind.set()
            with suppress(InvalidStateError):
                self._outcome.set_exception(Stopped())
            threading.Event().wait()
        raise Stopped


def _forget_pools() -> None:
    """Python would wait at exit for a thread of a module's pool, such as `dspy.Parallel`'s.

    A thread cannot take itself off that list, as it may be stopped before it is put there.
    """
    if _left_behind.is_set():
        waited_for: Any = thread._threads_queues
        for worker in [worker for worker in waited_for if worker.daemon]:
            del waited_for[worker]


# `atexit` would come too late. These run last first, so this one comes before the pools' own.
threading._register_atexit(_forget_pools)  # type: ignore[attr-defined]

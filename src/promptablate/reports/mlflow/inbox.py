"""What the parent has sent to the child. It waits on disk, as it holds a copy of every reply."""

import os
import pickle
import queue
import threading
from collections.abc import Callable, Iterator
from tempfile import TemporaryFile
from typing import IO, Any

from promptablate.reports.mlflow.records import TrialRecord

# Gives a run's trials a few at a time, as often as it is called.
TrialLists = Callable[[], Iterator[list[TrialRecord]]]


class Inbox:
    def __init__(self, pipe: IO[bytes]) -> None:
        self._file, self._lock = TemporaryFile(), threading.Lock()  # noqa: SIM115
        self._places: queue.SimpleQueue[int] = queue.SimpleQueue()
        threading.Thread(target=self._listen, args=(pipe,), daemon=True).start()

    def get(self) -> Any:
        return self._read(self._places.get())

    def trials(self) -> TrialLists:
        """The next run's, which come as a count of lists and then the lists."""
        places = [self._places.get() for _ in range(self.get())]
        return lambda: map(self._read, places)

    def _read(self, place: int) -> Any:
        with self._lock:
            self._file.seek(place)
            return pickle.load(self._file)

    def _listen(self, pipe: IO[bytes]) -> None:
        try:
            while True:
                pickled = pickle.load(pipe)
                with self._lock:
                    self._places.put(self._file.seek(0, os.SEEK_END))
                    self._file.write(pickled)
        finally:
            # The pipe closes when the parent dies, even by kill -9.
            os._exit(1)

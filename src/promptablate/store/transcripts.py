"""Stored transcripts. They point at their replies, and can be made again from them with no call."""

import json
import threading
from contextlib import suppress
from sqlite3 import Connection
from typing import Any

from pydantic_core import from_json

from promptablate.core.transcript import Transcript
from promptablate.store.code_version import code_version
from promptablate.store.replies import Store

# A kill loses those not yet committed, which costs only the time to make them again.
COMMITTED_TOGETHER = 500


class Transcripts:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._waiting: list[tuple[str, str]] = []
        self._lock = threading.Lock()
        self._version = code_version()
        # Read at once, so that no trial queues for the database. A long one is read in its turn.
        ours = (
            "SELECT key, CASE WHEN length(transcript) < 300 THEN transcript END "
            "FROM transcripts WHERE key GLOB ?"
        )
        self._rows: dict[str, str | None] = store.run(
            lambda db: dict(db.execute(ours, [f"{self._version}*"]))
        )
        self._is_first = not self._rows

    def get(self, key: str) -> Transcript | None:
        if not (found := self.row(key)):
            return None
        output, keys, earlier = found
        calls = tuple((call, reply) for call in keys if (reply := self.store.reply(call)))
        if len(calls) < len(keys):
            return None
        return Transcript(
            calls[output][1].text if isinstance(output, int) else output, calls, earlier
        )

    def put(self, key: str, transcript: Transcript) -> None:
        # An output is mostly a reply, and is then stored as that reply's place.
        places = {reply.text: at for at, (_, reply) in enumerate(transcript.calls)}
        output = places.get(text, text) if (text := transcript.output) else text
        self.put_row(key, [output, [call for call, _ in transcript.calls], transcript.earlier])

    def row(self, key: str) -> list[Any] | None:
        """Anything that was worked out from replies, and can be again if it cannot be read."""
        if (key := self._version + key) not in self._rows:
            return None
        one = "SELECT transcript FROM transcripts WHERE key = ?"
        with suppress(ValueError, TypeError):
            text = (
                self._rows[key] or self.store.run(lambda db: db.execute(one, [key]).fetchone())[0]
            )
            return list(from_json(text))
        return None

    def put_row(self, key: str, row: list[Any]) -> None:
        with self._lock:
            self._waiting.append((self._version + key, json.dumps(row, separators=(",", ":"))))
        if len(self._waiting) >= COMMITTED_TOGETHER:
            self.commit()

    def commit(self) -> None:
        with self._lock:
            rows, self._waiting = self._waiting, []
        if not rows:
            return

        def write(db: Connection) -> None:
            if self._is_first:  # Those of another version will not be read again.
                db.execute("DELETE FROM transcripts WHERE key NOT GLOB ?", [f"{self._version}*"])
            db.executemany("REPLACE INTO transcripts VALUES (?, ?)", rows)

        self.store.run(write)
        self._is_first = False
        self._rows |= dict.fromkeys(key for key, _ in rows)

"""Stored transcripts. They point at their replies, and can be made again from them with no call."""

import json
import threading
from sqlite3 import Connection

from promptablate.core.transcript import Transcript
from promptablate.store.code_version import code_version
from promptablate.store.packing import Garbled
from promptablate.store.replies import Store

# A kill loses those not yet committed, which costs only the time to make them again.
COMMITTED_TOGETHER = 500


class Transcripts:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._waiting: list[tuple[str, str]] = []
        self._lock = threading.Lock()
        self._version = code_version()
        # Known beforehand, so that a new trial does not queue for the database to find nothing.
        ours = "SELECT key FROM transcripts WHERE key GLOB ?"
        self._keys = store.run(
            lambda db: {key for (key,) in db.execute(ours, [f"{self._version}*"])}
        )

    def get(self, key: str) -> Transcript | None:
        if (key := self._version + key) not in self._keys:
            return None

        def read(db: Connection) -> tuple[str | int | None, list[str], int] | None:
            row = db.execute("SELECT transcript FROM transcripts WHERE key = ?", (key,)).fetchone()
            try:
                return tuple(json.loads(row[0])) if row else None
            except (ValueError, TypeError) as error:
                raise Garbled("a transcript cannot be read") from error

        if not (found := self.store.run(read)):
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
        packed = [output, [call for call, _ in transcript.calls], transcript.earlier]
        with self._lock:
            self._waiting.append((self._version + key, json.dumps(packed, separators=(",", ":"))))
        if len(self._waiting) >= COMMITTED_TOGETHER:
            self.commit()

    def commit(self) -> None:
        with self._lock:
            rows, self._waiting = self._waiting, []
        if not rows:
            return

        def write(db: Connection) -> None:
            if not self._keys:  # Those of another version will not be read again.
                db.execute("DELETE FROM transcripts WHERE key NOT GLOB ?", [f"{self._version}*"])
            db.executemany("REPLACE INTO transcripts VALUES (?, ?)", rows)

        self.store.run(write)
        self._keys.update(key for key, _ in rows)

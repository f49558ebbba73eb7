"""Every reply that was paid for, and the batches whose replies are still to come."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from sqlite3 import Connection

from promptablate.core.call import Call, Reply, Request
from promptablate.store.compression import compressed, expanded
from promptablate.store.database import Database
from promptablate.store.packing import (
    digest,
    pack_reply,
    pack_request,
    unpack_reply,
    unpack_request,
)


@dataclass(frozen=True)
class Batch:
    """One whose replies have not been collected. It has no id until the provider gives one."""

    token: str
    created: float
    id: str | None
    keys: frozenset[str]


class Store(Database):
    def reply(self, key: str) -> Reply | None:
        return self.run(lambda db: _reply(db, key))

    def keys(self) -> set[str]:
        return self.run(lambda db: {key for (key,) in db.execute("SELECT key FROM calls")})

    def call(self, key: str) -> tuple[Request, Reply]:
        """What was sent and what came back. Raises `KeyError` for a call that is not stored."""

        def read(db: Connection) -> tuple[Request, Reply]:
            row = db.execute("SELECT request, reply FROM calls WHERE key = ?", (key,)).fetchone()
            if row is None:
                raise KeyError(key)
            request, reply = map(expanded, row)
            return unpack_request(request, partial(_kept_text, db)), unpack_reply(reply)

        return self.run(read)

    def put(self, call: Call, reply: Reply) -> Reply:
        """Commit a reply. If another run stored this call first, its reply stands."""

        def write(db: Connection) -> Reply:
            row = (call.key, _request(db, call), compressed(pack_reply(reply)))
            if db.execute("INSERT OR IGNORE INTO calls VALUES (?, ?, ?)", row).rowcount:
                return reply
            return _reply(db, call.key) or reply

        return self.run(write)

    def begin_batch(self, token: str, model: str, calls: Sequence[Call]) -> Batch:
        """Record a batch before it is sent, so that no crash can hide it."""
        batch = Batch(token, time.time(), None, frozenset(call.key for call in calls))

        def write(db: Connection) -> None:
            db.execute("INSERT INTO jobs VALUES (?, ?, ?, NULL)", (token, model, batch.created))
            rows = [(token, c.key, _request(db, c)) for c in calls]
            db.executemany("INSERT INTO job_calls VALUES (?, ?, ?)", rows)

        self.run(write)
        return batch

    def name_batch(self, token: str, id_: str) -> None:
        self.run(lambda db: db.execute("UPDATE jobs SET id = ? WHERE token = ?", (id_, token)))

    def batches(self, model: str) -> list[Batch]:
        def read(db: Connection) -> list[Batch]:
            keys = "SELECT key FROM job_calls WHERE token = ?"
            rows = db.execute("SELECT token, created, id FROM jobs WHERE model = ?", (model,))
            return [
                Batch(token, created, id_, frozenset(key for (key,) in db.execute(keys, (token,))))
                for token, created, id_ in rows.fetchall()
            ]

        return self.run(read)

    def batch_ids(self) -> set[str]:
        """Of every model."""
        return self.run(lambda db: {id_ for (id_,) in db.execute("SELECT id FROM jobs") if id_})

    def end_batch(self, token: str, replies: Mapping[str, Reply]) -> None:
        """Store a batch's replies and forget the batch, in one commit."""

        def write(db: Connection) -> None:
            db.executemany(
                "INSERT OR IGNORE INTO calls "
                "SELECT key, request, ? FROM job_calls WHERE token = ? AND key = ?",
                ((compressed(pack_reply(one)), token, key) for key, one in replies.items()),
            )
            db.execute("DELETE FROM job_calls WHERE token = ?", (token,))
            db.execute("DELETE FROM jobs WHERE token = ?", (token,))

        self.run(write)


def _reply(db: Connection, key: str) -> Reply | None:
    row = db.execute("SELECT reply FROM calls WHERE key = ?", (key,)).fetchone()
    return unpack_reply(expanded(row[0])) if row else None


def _request(db: Connection, call: Call) -> bytes:
    return compressed(pack_request(call, partial(_keep_text, db)))


def _keep_text(db: Connection, text: str) -> str:
    if not db.execute("SELECT 1 FROM texts WHERE hash = ?", (hashed := digest(text),)).fetchone():
        db.execute("INSERT OR IGNORE INTO texts VALUES (?, ?)", (hashed, compressed(text)))
    return hashed


def _kept_text(db: Connection, hashed: str) -> str:
    row = db.execute("SELECT text FROM texts WHERE hash = ?", (hashed,)).fetchone()
    return expanded(row[0]) if row else "[lost when the store was damaged]"

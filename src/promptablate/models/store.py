"""Every reply that was paid for, in SQLite under `.promptablate/`."""

import hashlib
import json
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from promptablate.errors import InputError
from promptablate.models.call import Message, Reply, Request, Usage

FORMAT_VERSION = 1
# Shorter texts cost less to repeat than to look up.
SHARED_TEXT_CHARS = 500

SCHEMA = f"""
BEGIN;
CREATE TABLE calls (key TEXT PRIMARY KEY, request TEXT NOT NULL, reply TEXT NOT NULL);
CREATE TABLE texts (hash TEXT PRIMARY KEY, text TEXT NOT NULL);
CREATE TABLE jobs (token TEXT PRIMARY KEY, model TEXT NOT NULL, created REAL NOT NULL, id TEXT);
CREATE TABLE job_calls (token TEXT, key TEXT, request TEXT NOT NULL, PRIMARY KEY (token, key));
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class StoreError(OSError):
    """The store cannot be read or written, so no more calls may be paid for."""


@dataclass(frozen=True)
class Call:
    """A request, under the key that its reply is stored by."""

    key: str
    request: Request
    # Texts that other requests hold too, such as documents. Each is stored once.
    documents: tuple[str, ...] = ()


@dataclass(frozen=True)
class Job:
    """A batch whose replies have not been collected. It has no id until the provider gives one."""

    token: str
    created: float
    id: str | None
    keys: frozenset[str]


def call_key(model: str, request: Request, repeat: int, occurrence: int) -> str:
    """Changing this would orphan every stored reply. Settings left unset are not part of it."""
    settings = {name: value for name, value in _settings(request).items() if value is not None}
    messages = [[message.role, message.content] for message in request.messages]
    return _digest(json.dumps([model, settings, messages, repeat, occurrence], sort_keys=True))


class Store:
    """Safe to use from many threads, and from several processes at once."""

    def __init__(self, workspace: Path) -> None:
        self.path = workspace / ".promptablate" / "replies.db"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = threading.Lock()
        with FileLock(self.path.with_suffix(".lock")), self._guarded():
            self._db = sqlite3.connect(self.path, timeout=60, check_same_thread=False)
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                self._db.close()
                raise InputError(
                    f"{self.path} has format {version}, from a later release. Upgrade promptablate."
                )
            if version == 0:
                self._db.execute("PRAGMA journal_mode = WAL")
                self._db.executescript(SCHEMA)
            # A commit then survives a killed process without waiting for the disk.
            self._db.execute("PRAGMA synchronous = NORMAL")

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def reply(self, key: str) -> Reply | None:
        with self._guarded():
            return self._reply(key)

    def call(self, key: str) -> tuple[Request, Reply]:
        """What was sent and what came back. Raises `KeyError` for a call that is not stored."""
        with self._guarded():
            row = self._db.execute("SELECT request, reply FROM calls WHERE key = ?", (key,))
            found = row.fetchone()
            if found is None:
                raise KeyError(key)
            return self._unpack_request(found[0]), _unpack_reply(found[1])

    def put(self, call: Call, reply: Reply) -> Reply:
        """Commit a reply. If another run stored this call first, its reply stands."""
        with self._guarded(), self._db:
            row = (call.key, self._pack_request(call), _pack_reply(reply))
            if self._db.execute("INSERT OR IGNORE INTO calls VALUES (?, ?, ?)", row).rowcount:
                return reply
            return self._reply(call.key) or reply

    def begin_job(self, token: str, model: str, calls: Sequence[Call]) -> Job:
        """Record a batch before it is sent, so that no crash can hide it."""
        job = Job(token, time.time(), None, frozenset(call.key for call in calls))
        with self._guarded(), self._db:
            self._db.execute("INSERT INTO jobs VALUES (?, ?, ?, NULL)", (token, model, job.created))
            rows = [(token, call.key, self._pack_request(call)) for call in calls]
            self._db.executemany("INSERT INTO job_calls VALUES (?, ?, ?)", rows)
        return job

    def name_job(self, token: str, job_id: str) -> None:
        with self._guarded(), self._db:
            self._db.execute("UPDATE jobs SET id = ? WHERE token = ?", (job_id, token))

    def jobs(self, model: str) -> list[Job]:
        keys = "SELECT key FROM job_calls WHERE token = ?"
        with self._guarded():
            rows = self._db.execute("SELECT token, created, id FROM jobs WHERE model = ?", (model,))
            return [
                Job(token, created, id_, frozenset(k for (k,) in self._db.execute(keys, (token,))))
                for token, created, id_ in rows.fetchall()
            ]

    def job_ids(self) -> set[str]:
        """Of every model."""
        with self._guarded():
            return {id_ for (id_,) in self._db.execute("SELECT id FROM jobs WHERE id IS NOT NULL")}

    def end_job(self, token: str, replies: Mapping[str, Reply]) -> None:
        """Store a batch's replies and forget the batch, in one commit."""
        with self._guarded(), self._db:
            self._db.executemany(
                "INSERT OR IGNORE INTO calls "
                "SELECT key, request, ? FROM job_calls WHERE token = ? AND key = ?",
                ((_pack_reply(reply), token, key) for key, reply in replies.items()),
            )
            self._db.execute("DELETE FROM job_calls WHERE token = ?", (token,))
            self._db.execute("DELETE FROM jobs WHERE token = ?", (token,))

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.Error as error:
                raise StoreError(
                    f"{self.path}: {error}. Check that the disk has room and that the file can be "
                    "written, then run again: only replies that are not stored will be asked for."
                ) from error

    def _reply(self, key: str) -> Reply | None:
        row = self._db.execute("SELECT reply FROM calls WHERE key = ?", (key,)).fetchone()
        return _unpack_reply(row[0]) if row else None

    def _pack_request(self, call: Call) -> str:
        messages = call.request.messages
        shared = [text for text in call.documents if len(text) >= SHARED_TEXT_CHARS]
        # All but the last message are a system prompt or examples, which every question repeats.
        shared += [m.content for m in messages[:-1] if len(m.content) >= SHARED_TEXT_CHARS]
        packed = [[message.role, self._pieces(message.content, shared)] for message in messages]
        return _json({"messages": packed, **_settings(call.request)})

    def _pieces(self, content: str, shared: Sequence[str]) -> list[str]:
        """The content as plain text and hashes of shared texts, by turns."""
        pieces = [content]
        for text in shared:
            for at in range(len(pieces) - 1, -1, -2):
                before, found, after = pieces[at].partition(text)
                if found:
                    digest = _digest(text)
                    self._db.execute("INSERT OR IGNORE INTO texts VALUES (?, ?)", (digest, text))
                    pieces[at : at + 1] = [before, digest, after]
        return pieces

    def _unpack_request(self, packed: str) -> Request:
        fields = json.loads(packed)
        messages = []
        for role, pieces in fields.pop("messages"):
            pieces[1::2] = [
                self._db.execute("SELECT text FROM texts WHERE hash = ?", (digest,)).fetchone()[0]
                for digest in pieces[1::2]
            ]
            messages.append(Message(role, "".join(pieces)))
        return Request(tuple(messages), stop=tuple(fields.pop("stop") or ()), **fields)


def _settings(request: Request) -> dict[str, Any]:
    return {
        # 1 and 1.0 are one setting.
        "temperature": None if request.temperature is None else float(request.temperature),
        "top_p": None if request.top_p is None else float(request.top_p),
        "max_tokens": request.max_tokens,
        "seed": request.seed,
        "stop": list(request.stop) or None,
        "reasoning": request.reasoning,
    }


def _pack_reply(reply: Reply) -> str:
    return _json(vars(reply) | {"usage": vars(reply.usage)})


def _unpack_reply(packed: str) -> Reply:
    fields = json.loads(packed)
    return Reply(usage=Usage(**fields.pop("usage")), **fields)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]

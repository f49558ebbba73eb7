"""The tables of replies.db, format by format."""

from contextlib import suppress
from sqlite3 import Connection, OperationalError

from promptablate.store.compression import compressed

# The first makes format 1 from nothing, and so on. A released one is never edited.
MIGRATIONS = (
    """
    CREATE TABLE calls (key TEXT PRIMARY KEY, request TEXT NOT NULL, reply TEXT NOT NULL);
    CREATE TABLE texts (hash TEXT PRIMARY KEY, text TEXT NOT NULL);
    CREATE TABLE jobs (token TEXT PRIMARY KEY, model TEXT NOT NULL, created REAL NOT NULL, id TEXT);
    CREATE TABLE job_calls (token TEXT, key TEXT, request TEXT NOT NULL, PRIMARY KEY (token, key));
    """,
    "CREATE TABLE transcripts (key TEXT PRIMARY KEY, transcript TEXT NOT NULL) WITHOUT ROWID;",
    """
    UPDATE calls SET request = compressed(CAST(request AS BLOB)),
        reply = compressed(CAST(reply AS BLOB));
    UPDATE texts SET text = compressed(CAST(text AS BLOB));
    UPDATE job_calls SET request = compressed(CAST(request AS BLOB));
    """,
)
FORMAT = len(MIGRATIONS)
# Stated, so that a file whose header is damaged can still be cut into its pages.
PAGE_BYTES = 4096


def migrate(db: Connection, version: int) -> None:
    """Each step is one commit, so a kill leaves a whole format."""
    if version == 0:
        db.executescript(f"PRAGMA page_size = {PAGE_BYTES}; PRAGMA journal_mode = WAL;")
    db.create_function("compressed", 1, compressed)
    for reached, script in enumerate(MIGRATIONS[version:], version + 1):
        db.executescript(f"BEGIN; {script} PRAGMA user_version = {reached}; COMMIT;")
    if 0 < version < FORMAT:
        # Only this gives the room back. Without room to do so, the file is whole, if large.
        with suppress(OperationalError):
            db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")

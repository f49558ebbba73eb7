"""The tables of replies.db, format by format."""

from sqlite3 import Connection

# The first makes format 1 from nothing, and so on. A released one is never edited.
MIGRATIONS = (
    """
    CREATE TABLE calls (key TEXT PRIMARY KEY, request TEXT NOT NULL, reply TEXT NOT NULL);
    CREATE TABLE texts (hash TEXT PRIMARY KEY, text TEXT NOT NULL);
    CREATE TABLE jobs (token TEXT PRIMARY KEY, model TEXT NOT NULL, created REAL NOT NULL, id TEXT);
    CREATE TABLE job_calls (token TEXT, key TEXT, request TEXT NOT NULL, PRIMARY KEY (token, key));
    """,
    "CREATE TABLE transcripts (key TEXT PRIMARY KEY, transcript TEXT NOT NULL) WITHOUT ROWID;",
)
FORMAT = len(MIGRATIONS)
# Stated, so that a file whose header is damaged can still be cut into its pages.
PAGE_BYTES = 4096


def migrate(db: Connection, version: int) -> None:
    """Each step is one commit, so a kill leaves a whole format."""
    if version == 0:
        db.executescript(f"PRAGMA page_size = {PAGE_BYTES}; PRAGMA journal_mode = WAL;")
    for reached, script in enumerate(MIGRATIONS[version:], version + 1):
        db.executescript(f"BEGIN; {script} PRAGMA user_version = {reached}; COMMIT;")

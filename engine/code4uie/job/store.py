"""A job's state in SQLite: its settings, finished documents and paid replies. It holds no prompts."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from code4uie.call.model import Reply, Usage
from code4uie.errors import InputError
from code4uie.parse import is_blank

_FILE = "state.sqlite"

# Each takes the state from the version that is its place in this list to the next.
_MIGRATIONS = (
    """
    CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID;
    CREATE TABLE replies (key BLOB PRIMARY KEY, text TEXT, cut_off INT) WITHOUT ROWID;
    CREATE TABLE documents (id TEXT PRIMARY KEY, fingerprint BLOB, line_crc INT) WITHOUT ROWID;
    CREATE TABLE replacements (id TEXT PRIMARY KEY, fingerprint BLOB, line BLOB);
    CREATE TABLE failures (id TEXT PRIMARY KEY, reason TEXT, run INT) WITHOUT ROWID;
    CREATE TABLE batches (token TEXT PRIMARY KEY, ids BLOB, items INT, submitted_at REAL, state TEXT);
    CREATE TABLE queued (key BLOB PRIMARY KEY, token TEXT) WITHOUT ROWID;
    """,
    """
    DELETE FROM replies WHERE is_blank(text);
    ALTER TABLE replies ADD COLUMN declined INT DEFAULT 0;
    ALTER TABLE replies ADD COLUMN endpoint INT DEFAULT 0;
    CREATE TABLE unreadable (key BLOB PRIMARY KEY) WITHOUT ROWID;
    ALTER TABLE documents ADD COLUMN content BLOB;
    ALTER TABLE documents ADD COLUMN unanswered TEXT;
    ALTER TABLE documents ADD COLUMN source TEXT;
    ALTER TABLE documents ADD COLUMN is_file INT DEFAULT 0;
    UPDATE documents SET source = as_source(id), is_file = 1 WHERE as_source(id) NOT NULL;
    CREATE INDEX files ON documents (source) WHERE is_file;
    CREATE INDEX unanswered ON documents (unanswered) WHERE unanswered NOT NULL;
    DELETE FROM replacements WHERE line IS NULL;
    ALTER TABLE replacements ADD COLUMN content BLOB;
    ALTER TABLE replacements ADD COLUMN source TEXT;
    ALTER TABLE queued ADD COLUMN chars INT DEFAULT 0;
    UPDATE facts SET value = CAST('null' AS BLOB) WHERE name = 'results';
    UPDATE facts SET value = with_billed_tokens(value) WHERE name = 'ledger';
    """,
)
VERSION = len(_MIGRATIONS)


class Finished(NamedTuple):
    """What is known of a document that has a result."""

    id: str
    fingerprint: bytes
    content: bytes | None
    unanswered: str | None
    source: str | None


def state_folder(output: Path) -> Path:
    return output.with_name(f"{output.name}.job")


def has_state(output: Path) -> bool:
    return (state_folder(output) / _FILE).exists()


def source_name(file: str, output: Path) -> str:
    """One name for an input however it was typed, which stays when it moves together with the results."""
    with suppress(ValueError):  # On Windows, another drive.
        return file if "://" in file else os.path.relpath(os.path.realpath(file), output.parent)
    return os.path.realpath(file)


class Store:
    """One connection. With no output, the state lasts as long as the connection does."""

    def __init__(self, output: Path | None) -> None:
        self.output = output
        self.path = state_folder(output) / _FILE if output else None
        self.endpoints = [0]
        """The endpoints whose replies this job takes, by number. The last is the one that it calls."""
        self._new_replies: dict[bytes, Reply] = {}
        try:
            self.db = sqlite3.connect(self.path or "", check_same_thread=False)
            self.version: int = self.db.execute("PRAGMA user_version").fetchone()[0]
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self.path}: the job's state cannot be opened: {error}") from None
        if self.version > VERSION:
            raise InputError(f"{self.path}: this job has format {self.version}, so upgrade code4uie")
        # A commit survives the process at once, and a power cut from the next `sync`.
        self.db.executescript("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 20000")

    def migrate(self) -> None:
        def as_source(name: str) -> str | None:
            return source_name(name, self.output) if self.output and os.path.isfile(name) else None  # noqa: PTH113

        def with_billed_tokens(value: bytes) -> bytes:
            ledger = orjson.loads(value)
            billed = [ledger["input_tokens"], ledger["output_tokens"], ledger["cached_tokens"], 0]
            return orjson.dumps(ledger | {"billed_tokens": billed})

        for function in (as_source, with_billed_tokens, is_blank):
            self.db.create_function(function.__name__, 1, function)
        if not self.version:
            # Small pages, since each reply lands on a page of its own and is committed at once.
            self.db.executescript("PRAGMA page_size = 2048; PRAGMA journal_mode = WAL")
        if steps := "".join(_MIGRATIONS[self.version :]):
            self.db.executescript(f"BEGIN; {steps} PRAGMA user_version = {VERSION}; COMMIT")

    def scratch_copy(self) -> Store:
        copy = Store(None)
        self.db.backup(copy.db)
        copy.version = self.version
        return copy

    def fact(self, name: str) -> Any:
        row = self.db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return orjson.loads(row[0]) if row else None

    def set_fact(self, name: str, value: object) -> None:
        self.db.execute("REPLACE INTO facts VALUES (?, ?)", (name, orjson.dumps(value)))

    def reply(self, key: bytes) -> Reply | None:
        query = "SELECT text, cut_off, declined, endpoint FROM replies WHERE key = ?"
        row = self.db.execute(query, (key,)).fetchone()
        if row and row[3] in self.endpoints:
            return Reply(row[0], Usage(), bool(row[1]), declined=bool(row[2]))
        return self._new_replies.get(key)

    def reply_keys(self, most: int) -> list[bytes]:
        return [
            *self._new_replies,
            *(key for (key,) in self.db.execute("SELECT key FROM replies LIMIT ?", (most,))),
        ]

    def add_reply(self, key: bytes, reply: Reply) -> None:
        self._new_replies[key] = reply

    def copy_replies(self, other: Store, endpoint: int) -> int:
        """Take what another job had from that endpoint of its own, as this job's endpoint's."""
        query = (
            "SELECT key, text, cut_off, declined, ? FROM replies WHERE endpoint = ? AND key NOT IN unreadable"
        )
        rows = other.db.execute(query, (self.endpoints[-1], endpoint))
        return self.db.executemany("REPLACE INTO replies VALUES (?, ?, ?, ?, ?)", rows).rowcount

    def commit(self) -> None:
        endpoint = self.endpoints[-1]
        rows = [(key, r.text, r.cut_off, r.declined, endpoint) for key, r in self._new_replies.items()]
        self.db.executemany("REPLACE INTO replies VALUES (?, ?, ?, ?, ?)", rows)
        self.db.commit()
        self._new_replies.clear()

    def finished(self, ids: Sequence[str]) -> dict[str, Finished]:
        rows = self._among(f"SELECT {', '.join(Finished._fields)} FROM documents", ids)
        return {row[0]: Finished(*row) for row in rows}

    def id_of_file(self, source: str) -> str | None:
        row = self.db.execute("SELECT id FROM documents WHERE is_file AND source = ?", (source,)).fetchone()
        return row[0] if row else None

    def failed(self, ids: Sequence[str]) -> set[str]:
        return {row[0] for row in self._among("SELECT id FROM failures", ids)}

    def has_open_batches(self) -> bool:
        return bool(self.db.execute("SELECT 1 FROM batches WHERE state != 'collected'").fetchone())

    def count(self, table: str) -> int:
        return int(self.db.execute(f"SELECT count(*) FROM {table}").fetchone()[0])

    def sync(self) -> None:
        """Put what is committed on the disk itself, from any thread.

        This is no checkpoint: before SQLite 3.51.3, one that overlaps another connection's commit can
        corrupt the database (the WAL-reset bug). So only the connection that writes makes checkpoints.
        """
        if self.path:
            with suppress(FileNotFoundError), Path(f"{self.path}-wal").open("r+b") as log:
                os.fsync(log.fileno())

    def close(self) -> None:
        self.db.close()

    def _among(self, select: str, ids: Sequence[str]) -> sqlite3.Cursor:
        return self.db.execute(f"{select} WHERE id IN ({','.join('?' * len(ids))})", ids)


def existing_store(output: Path | None) -> Store | None:
    """The state of the job with this results file, if there is such a job."""
    store = Store(output) if output and has_state(output) else None
    if store and not store.version:  # Its first run was killed before it had begun.
        store.close()
        return None
    return store

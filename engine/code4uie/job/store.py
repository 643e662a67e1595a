"""A job's state in SQLite: its settings, finished documents and paid replies. It holds no prompts."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import orjson

from code4uie.call.model import Reply, Usage
from code4uie.errors import InputError

VERSION = 1
_FILE = "state.sqlite"

_TABLES = f"""
BEGIN;
CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID;
CREATE TABLE replies (key BLOB PRIMARY KEY, text TEXT, cut_off INT) WITHOUT ROWID;
CREATE TABLE documents (id TEXT PRIMARY KEY, fingerprint BLOB, line_crc INT) WITHOUT ROWID;
CREATE TABLE replacements (id TEXT PRIMARY KEY, fingerprint BLOB, line BLOB);
CREATE TABLE failures (id TEXT PRIMARY KEY, reason TEXT, run INT) WITHOUT ROWID;
CREATE TABLE batches (token TEXT PRIMARY KEY, ids BLOB, items INT, submitted_at REAL, state TEXT);
CREATE TABLE queued (key BLOB PRIMARY KEY, token TEXT) WITHOUT ROWID;
PRAGMA user_version = {VERSION};
COMMIT;
"""


def state_folder(output: Path) -> Path:
    return output.with_name(f"{output.name}.job")


def has_state(output: Path) -> bool:
    return (state_folder(output) / _FILE).exists()


class Store:
    """One connection. With no folder, the state lasts as long as the connection does."""

    def __init__(self, folder: Path | None) -> None:
        self.path = folder / _FILE if folder else None
        self._new_replies: dict[bytes, Reply] = {}
        try:
            self.db = sqlite3.connect(self.path or "", check_same_thread=False)
            version = self.db.execute("PRAGMA user_version").fetchone()[0]
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self.path}: the job's state cannot be opened: {error}") from None
        if version > VERSION:
            raise InputError(f"{self.path}: this job has format {version}, so upgrade code4uie to resume it")
        if not version:
            # Small pages, since each reply lands on a page of its own and is committed at once.
            self.db.executescript(f"PRAGMA page_size = 2048; PRAGMA journal_mode = WAL; {_TABLES}")
        # A commit survives the process at once, and a power cut from the next `sync`.
        self.db.executescript("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 20000")

    def fact(self, name: str) -> Any:
        row = self.db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return orjson.loads(row[0]) if row else None

    def set_fact(self, name: str, value: object) -> None:
        self.db.execute("REPLACE INTO facts VALUES (?, ?)", (name, orjson.dumps(value)))

    def reply(self, key: bytes) -> Reply | None:
        row = self.db.execute("SELECT text, cut_off FROM replies WHERE key = ?", (key,)).fetchone()
        return Reply(row[0], Usage(), bool(row[1])) if row else self._new_replies.get(key)

    def reply_keys(self, most: int) -> list[bytes]:
        return [
            *self._new_replies,
            *(key for (key,) in self.db.execute("SELECT key FROM replies LIMIT ?", (most,))),
        ]

    def add_reply(self, key: bytes, reply: Reply) -> None:
        self._new_replies[key] = reply

    def commit(self) -> None:
        rows = [(key, reply.text, reply.cut_off) for key, reply in self._new_replies.items()]
        self.db.executemany("REPLACE INTO replies VALUES (?, ?, ?)", rows)
        self.db.commit()
        self._new_replies.clear()

    def fingerprints(self, ids: Sequence[str]) -> dict[str, bytes]:
        """Of those among these documents that are finished."""
        return self._among("SELECT id, fingerprint FROM documents", ids)

    def reasons(self, ids: Sequence[str]) -> dict[str, str]:
        """Of those among these documents that failed."""
        return self._among("SELECT id, reason FROM failures", ids)

    def has_open_batches(self) -> bool:
        return bool(self.db.execute("SELECT 1 FROM batches WHERE state != 'collected'").fetchone())

    def count(self, table: str) -> int:
        return int(self.db.execute(f"SELECT count(*) FROM {table}").fetchone()[0])

    def sync(self) -> None:
        """Put what is committed on the disk itself. It has its own connection, to run on any thread."""
        if self.path:
            with closing(sqlite3.connect(self.path)) as db:
                db.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def close(self) -> None:
        self.db.close()

    def _among(self, select: str, ids: Sequence[str]) -> dict[str, Any]:
        return dict(self.db.execute(f"{select} WHERE id IN ({','.join('?' * len(ids))})", ids))


def existing_store(output: Path | None) -> Store | None:
    """The state of the job with this results file, if there is such a job."""
    return Store(state_folder(output)) if output and has_state(output) else None

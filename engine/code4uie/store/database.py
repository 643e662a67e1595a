"""A job's SQLite file, in the folder beside its results."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from code4uie.errors import InputError
from code4uie.store.migrations import VERSION

_FILE = "state.sqlite"


def state_folder(output: Path) -> Path:
    return output.with_name(f"{output.name}.job")


def has_state(output: Path) -> bool:
    return (state_folder(output) / _FILE).exists()


class Database(sqlite3.Connection):
    """With no output, the state lasts as long as the connection does."""

    def __init__(self, output: Path | None) -> None:
        self._path = state_folder(output) / _FILE if output else None
        try:
            super().__init__(self._path or "", check_same_thread=False)
            version = self.execute("PRAGMA user_version").fetchone()[0]
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self._path}: the job's state cannot be opened: {error}") from None
        if version > VERSION:
            raise InputError(f"{self._path}: this job has format {version}, so upgrade code4uie to resume it")
        # A commit survives the process at once, and a power cut from the next `sync`.
        self.executescript("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 20000")

    def fact(self, name: str) -> Any:
        value = self.value("SELECT value FROM facts WHERE name = ?", name)
        return orjson.loads(value) if value else None

    def set_fact(self, name: str, value: object) -> None:
        self.execute("REPLACE INTO facts VALUES (?, ?)", (name, orjson.dumps(value)))

    def value(self, query: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        row = self.execute(query, parameters).fetchone()
        return row[0] if row else None

    def among(self, query: str, values: Sequence[object]) -> sqlite3.Cursor:
        """For a query that ends in `IN`."""
        return self.execute(f"{query} ({','.join('?' * len(values))})", values)

    def sync(self) -> None:
        """Put what is committed on the disk itself, from any thread.

        This is no checkpoint: before SQLite 3.51.3, one that overlaps another connection's commit can
        corrupt the database (the WAL-reset bug). So only the connection that writes makes checkpoints.
        """
        if self._path:
            with suppress(FileNotFoundError), Path(f"{self._path}-wal").open("r+b") as log:
                os.fsync(log.fileno())


def saved_database(output: Path | None) -> Database | None:
    """The state of the job with this results file, if there is one. It is not migrated."""
    db = Database(output) if output and has_state(output) else None
    if db and not db.value("PRAGMA user_version"):  # Its first run was killed before it had begun.
        db.close()
        return None
    return db

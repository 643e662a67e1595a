"""The batches that a job has submitted, and the requests that are in them."""

import time
from collections.abc import Iterable
from typing import Literal, NamedTuple

import orjson

from code4uie.store.database import Database

State = Literal["unconfirmed", "submitted", "guessed", "kept", "collected"]
"""`unconfirmed` may never have been created, and a `guessed` id may be another job's batch. The replies
of one that is `kept` are stored, and once it is `collected` its files are deleted too."""


class Batch(NamedTuple):
    token: str
    """Our own name for it."""
    ids: list[str]
    """The provider's. There are several only where they were guessed."""
    items: int
    submitted_at: float
    state: State


class Batches:
    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[Batch]:
        rows = self._db.execute("SELECT token, ids, items, submitted_at, state FROM batches")
        return [Batch(token, orjson.loads(ids), *rest) for token, ids, *rest in rows]

    def open(self) -> list[Batch]:
        return [batch for batch in self.all() if batch.state != "collected"]

    def add(self, token: str, requests: Iterable[tuple[bytes, int]]) -> Batch:
        """Each request is its key and the length of its prompt."""
        rows = [(key, token, chars) for key, chars in requests]
        self._db.executemany("INSERT INTO queued VALUES (?, ?, ?)", rows)
        self.save(batch := Batch(token, [], len(rows), time.time(), "unconfirmed"))
        return batch

    def save(self, batch: Batch) -> None:
        self._db.execute(
            "REPLACE INTO batches VALUES (?, ?, ?, ?, ?)", (batch.token, orjson.dumps(batch.ids), *batch[2:])
        )
        if batch.state in ("kept", "collected"):
            self._db.execute("DELETE FROM queued WHERE token = ?", (batch.token,))

    def holds(self, key: bytes) -> bool:
        return bool(self._db.value("SELECT 1 FROM queued WHERE key = ?", key))

    def take(self, key: bytes, token: str) -> int | None:
        """The length of the request's prompt, if it was still waiting in this batch."""
        query = "DELETE FROM queued WHERE key = ? AND token = ? RETURNING chars"
        rows = self._db.execute(query, (key, token)).fetchall()
        return rows[0][0] if rows else None

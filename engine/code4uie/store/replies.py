"""Paid replies, by the hash of their request. No prompt is kept."""

from code4uie.call.model import Reply, Usage
from code4uie.store.database import Database

_MOST_KEYS_LOADED = 50_000


class Replies:
    """In memory, which is enough for a single text."""

    def __init__(self) -> None:
        self._unsaved: dict[bytes, Reply] = {}

    def get(self, key: bytes) -> Reply | None:
        return self._unsaved.get(key)

    def add(self, key: bytes, reply: Reply) -> None:
        self._unsaved[key] = reply

    def mark_unreadable(self, key: bytes) -> None:
        """The reply serves for the rest of this run, and the next run asks again."""


class SavedReplies(Replies):
    def __init__(self, db: Database) -> None:
        super().__init__()
        self._db = db
        self._endpoints: list[int] = db.fact("endpoints in use") or [0]
        """The endpoints whose replies this job takes, by number. The last is the one that it calls."""
        keys = db.execute("SELECT key FROM replies LIMIT ?", (_MOST_KEYS_LOADED,)).fetchall()
        # A bit for each key spares nearly every new request a query. A large job's keys are too many to load.
        self._may_hold = bytearray(b"\xff" if len(keys) == _MOST_KEYS_LOADED else b"\0") * 2**21
        for (key,) in keys:
            self._note(key)

    def get(self, key: bytes) -> Reply | None:
        if not self._may_hold[int.from_bytes(key[:3]) >> 3] & 1 << (key[2] & 7):
            return None
        query = "SELECT text, cut_off, declined, endpoint FROM replies WHERE key = ?"
        if (row := self._db.execute(query, (key,)).fetchone()) and row[3] in self._endpoints:
            return Reply(row[0], Usage(), bool(row[1]), declined=bool(row[2]))
        return super().get(key)

    def add(self, key: bytes, reply: Reply) -> None:
        self._unsaved[key] = reply
        self._note(key)

    def mark_unreadable(self, key: bytes) -> None:
        self._db.execute("REPLACE INTO unreadable VALUES (?)", (key,))

    def forget_unreadable(self) -> None:
        self._db.executescript("DELETE FROM replies WHERE key IN unreadable; DELETE FROM unreadable")

    def save(self) -> None:
        if self._unsaved:
            rows = [
                (key, r.text, r.cut_off, r.declined, self._endpoints[-1]) for key, r in self._unsaved.items()
            ]
            self._db.executemany("REPLACE INTO replies VALUES (?, ?, ?, ?, ?)", rows)
            self._unsaved.clear()

    def _note(self, key: bytes) -> None:
        self._may_hold[int.from_bytes(key[:3]) >> 3] |= 1 << (key[2] & 7)

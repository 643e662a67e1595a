"""Give each document an id of its own, in constant memory."""

import sqlite3
from hashlib import blake2b

import orjson

from code4uie.read.limits import DuplicateId

_RECENT = 100_000
_FILTER_BITS = 2**27


class Ids:
    """Counts ids by a 64-bit hash: recent ones in a dict, older ones in a temporary table.

    A bit filter says that nearly every new id is not in the table, so each row gets its answer at once
    while the table is written in batches.
    """

    def __init__(self) -> None:
        self._recent: dict[int, int] = {}
        self._filter = bytearray()
        self._older: sqlite3.Connection | None = None

    def typed(self, name: str) -> str:
        if self._count(name) > 1:
            raise DuplicateId(f"duplicate id {name!r}; ids must differ (--id-column names another column)")
        return name

    def made_from(self, text: str) -> str:
        name = blake2b(text.encode(), digest_size=8).hexdigest()
        while (repeat := self._count(name)) > 1:
            if self._count(repeated := f"{name}-{repeat}") == 1:
                return repeated
        return name

    def close(self) -> None:
        if self._older:
            self._older.close()

    def _count(self, name: str) -> int:
        """How often `name` has come up, this time included."""
        key = hash(name.encode())  # Of bytes, since strings of different widths can hash alike.
        recent = self._recent
        count = recent.get(key, 0)
        if not count and self._older and self._filter[key % _FILTER_BITS >> 3] & 1 << (key & 7):
            found = self._older.execute("SELECT count FROM seen WHERE key = ?", (key,)).fetchone()
            count = found[0] if found else 0
        recent[key] = count = count + 1
        if len(recent) == _RECENT:
            self._spill()
        return count

    def _spill(self) -> None:
        if not self._older:
            self._filter = bytearray(_FILTER_BITS >> 3)
            self._older = sqlite3.connect("", isolation_level=None, check_same_thread=False)
            self._older.execute("PRAGMA journal_mode = OFF")
            self._older.execute("CREATE TABLE seen (key INTEGER PRIMARY KEY, count INTEGER)")
        keys, bits = sorted(self._recent), self._filter
        for key in keys:
            bits[key % _FILTER_BITS >> 3] |= 1 << (key & 7)
        # One statement with an array is several times faster than executemany.
        array = orjson.dumps(keys).decode()
        self._older.execute("INSERT OR IGNORE INTO seen SELECT value, 1 FROM json_each(?)", (array,))
        repeats = (entry for entry in self._recent.items() if entry[1] > 1)
        self._older.executemany("REPLACE INTO seen VALUES (?, ?)", repeats)
        self._recent.clear()

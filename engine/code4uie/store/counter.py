"""Counts names in constant memory."""

import sqlite3

import orjson

_RECENT = 100_000
_FILTER_BITS = 2**27


class NameCounter:
    """Counts by a 64-bit hash: recent names in a dict, older ones in a temporary table.

    A bit filter says that nearly every new name is not in the table, so each gets its answer at once
    while the table is written in batches.
    """

    def __init__(self) -> None:
        self._recent: dict[int, int] = {}
        self._filter = bytearray()
        self._older: sqlite3.Connection | None = None

    def close(self) -> None:
        if self._older:
            self._older.close()

    def count(self, name: str) -> int:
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

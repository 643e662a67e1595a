"""The pieces that a job with a student gave to the LLM, and their answers, which the student learns from."""

from collections.abc import Sequence
from typing import NamedTuple

import orjson

from code4uie.records import Record
from code4uie.store.database import Database


class Route(NamedTuple):
    audit: Sequence[float] | None = None
    guess: Record | None = None
    """For a piece that was drawn for the audit: the terms of the draw, and the student's result."""
    is_counted: bool = False


class Routes:
    """By the `content` of the piece's version. A route is saved before its call, so a resume keeps to it."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, key: bytes) -> Route | None:
        query = "SELECT audit, guess, answer NOT NULL FROM routes WHERE key = ?"
        if not (row := self._db.execute(query, (key,)).fetchone()):
            return None
        return Route(row[0] and orjson.loads(row[0]), row[1] and _record(row[1]), bool(row[2]))

    def add(self, key: bytes, route: Route) -> None:
        audit, guess = route.audit and orjson.dumps(list(route.audit)), route.guess and route.guess.to_line()
        self._db.execute("INSERT OR IGNORE INTO routes VALUES (?, ?, ?, NULL)", (key, audit, guess))

    def set_answer(self, key: bytes, answer: Record) -> bool:
        """Says whether it is the first: a text may come twice."""
        query = "UPDATE routes SET answer = ?, guess = NULL WHERE key = ? AND answer IS NULL"
        return bool(self._db.execute(query, (answer.to_line(), key)).rowcount)

    def latest_answers(self, most: int) -> list[Record]:
        query = "SELECT answer FROM routes WHERE answer NOT NULL ORDER BY rowid DESC LIMIT ?"
        return [_record(line) for (line,) in self._db.execute(query, (most,))][::-1]


def _record(line: bytes) -> Record:
    return Record.from_json(orjson.loads(line))

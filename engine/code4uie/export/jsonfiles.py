"""JSON lines and JSON arrays, written one value at a time."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import orjson

from code4uie.records import Json, Record


def write_records(records: Iterable[Record], path: Path, lost: Counter[str]) -> None:
    write = write_array if path.suffix.lower() == ".json" else write_lines
    write((record.to_json() for record in records), path)


def write_lines(values: Iterable[Json], path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE) for value in values)


def write_array(values: Iterable[Json], path: Path) -> None:
    with path.open("wb") as file:
        file.write(b"[")
        for index, value in enumerate(values):
            file.write((b",\n" if index else b"\n") + orjson.dumps(value))
        file.write(b"\n]\n")

"""The page: a plain index that search and filters run on, and cards that are unpacked only when shown."""

import base64
import gzip
import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from string import Template
from typing import BinaryIO, NamedTuple

import orjson

from code4uie.records import Json, Record
from code4uie.score import Evaluation
from code4uie.view.card import Palette, card
from code4uie.view.findings import Finding, flattened

MAX_PAGE_BYTES = 64_000_000
"""Documents past this are counted but left out, so that the page opens in a few seconds at most."""
_CHUNK_CHARACTERS = 200_000

Tag = tuple[int, str]
"""A label's number in the palette, and a verdict."""


class Entry(NamedTuple):
    record: Record
    found: Sequence[Finding]
    note: str = ""


def asset(name: str) -> str:
    return (files("code4uie.view") / name).read_text(encoding="utf-8")


def write(entries: Iterable[Entry], file: BinaryIO, evaluation: Evaluation | None) -> None:
    script = asset("page.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    fields = {"style": asset("card.css") + asset("page.css"), "script": script, "digest": digest}
    top, bottom = (Template(part).substitute(fields) for part in asset("page.html").split("<!-- data -->"))
    file.write(top.encode())
    contents = _Contents(file)
    for entry in entries:
        contents.add(entry)
    contents.flush()
    file.write(_json_element("summary", contents.summary(evaluation)))
    file.write(bottom.encode())


class _Contents:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._palette = Palette()
        self._counts: Counter[Tag] = Counter()
        self._documents = 0
        self._index: list[tuple[str, str, list[Tag]]] = []
        self._cards: list[str] = []
        self._pending = 0

    def add(self, entry: Entry) -> None:
        record = entry.record
        tags = list(self._tags(entry))
        self._counts.update(tags)
        self._documents += 1
        if self._file.tell() + len(record.text) > MAX_PAGE_BYTES:
            return
        self._index.append((record.id, record.text, sorted(set(tags))))
        self._cards.append(card(record, entry.found, self._palette, entry.note))
        self._pending += len(self._cards[-1])
        if self._pending >= _CHUNK_CHARACTERS:
            self.flush()

    def flush(self) -> None:
        packed = base64.b64encode(gzip.compress(orjson.dumps(self._cards), compresslevel=4, mtime=0))
        self._file.write(_json_element("chunk", {"index": self._index, "cards": packed.decode()}))
        self._index, self._cards, self._pending = [], [], 0

    def summary(self, evaluation: Evaluation | None) -> Json:
        types: list[Json] = [swatch._asdict() | {"counts": {}} for swatch in self._palette.swatches.values()]
        for (number, verdict), count in self._counts.items():
            types[number]["counts"][verdict] = count
        return {"documents": self._documents, "types": types, "gold": evaluation and evaluation.to_json()}

    def _tags(self, entry: Entry) -> Iterator[Tag]:
        scored = set()
        for finding in flattened(entry.found):
            # The scorer counts a repeated label once.
            if finding.verdict == "found" or (finding.group, finding.key) not in scored:
                scored.add((finding.group, finding.key))
                yield self._palette.swatch(finding.group, finding.label).number, finding.verdict
        for problem in entry.record.problems:
            yield self._palette.swatch("problems", problem.kind).number, "problem"


def _json_element(name: str, value: Json) -> bytes:
    # With no "<" left in it, no text can end the element or open a comment.
    data = orjson.dumps(value).replace(b"<", rb"\u003c")
    return b'<script type="application/json" class="%b">%b</script>\n' % (name.encode(), data)

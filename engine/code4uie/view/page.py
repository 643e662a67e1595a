"""The viewer's HTML page: a plain index for search and filters, and zipped cards to unpack when shown."""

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


def write(entries: Iterable[Entry], file: BinaryIO, gold: Json | None) -> None:
    """`gold` holds the scores, where the results were compared with gold labels."""
    script = asset("page.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    fields = {"style": asset("card.css") + asset("page.css"), "script": script, "digest": digest}
    top, bottom = (Template(part).substitute(fields) for part in asset("page.html").split("<!-- data -->"))
    file.write(top.encode())
    file.write(_json_element("summary", _write_chunks(entries, file) | {"gold": gold}))
    file.write(bottom.encode())


def _write_chunks(entries: Iterable[Entry], file: BinaryIO) -> Json:
    """Write the documents a few at a time. Returns the counts of documents and labels."""
    palette, counts = Palette(), Counter[Tag]()
    index: list[tuple[str, str, list[Tag]]] = []
    cards: list[str] = []
    documents = characters = 0
    for record, found, note in entries:
        tags = list(_tags(record, found, palette))
        counts.update(tags)
        documents += 1
        if file.tell() + len(record.text) <= MAX_PAGE_BYTES:
            index.append((record.id, record.text, sorted(set(tags))))
            cards.append(card(record, found, palette, note))
            if (characters := characters + len(cards[-1])) >= _CHUNK_CHARACTERS:
                file.write(_chunk(index, cards))
                index, cards, characters = [], [], 0
    file.write(_chunk(index, cards))
    types: list[Json] = [swatch._asdict() | {"counts": {}} for swatch in palette.swatches.values()]
    for (number, verdict), count in counts.items():
        types[number]["counts"][verdict] = count
    return {"documents": documents, "types": types}


def _chunk(index: Sequence[object], cards: list[str]) -> bytes:
    packed = base64.b64encode(gzip.compress(orjson.dumps(cards), compresslevel=4, mtime=0))
    return _json_element("chunk", {"index": index, "cards": packed.decode()})


def _tags(record: Record, found: Sequence[Finding], palette: Palette) -> Iterator[Tag]:
    scored = set()
    for finding in flattened(found):
        # The scorer counts a repeated label once.
        if finding.verdict == "found" or (finding.group, finding.key) not in scored:
            scored.add((finding.group, finding.key))
            yield palette.swatch(finding.group, finding.label).number, finding.verdict
    for problem in record.problems:
        yield palette.swatch("problems", problem.kind).number, "problem"


def _json_element(name: str, value: Json) -> bytes:
    # With no "<" left in it, no text can end the element or open a comment.
    data = orjson.dumps(value).replace(b"<", rb"\u003c")
    return b'<script type="application/json" class="%b">%b</script>\n' % (name.encode(), data)

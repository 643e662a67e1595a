"""The page's file: its scripts, a plain index for search and filters, and labels to unzip when shown."""

import base64
import gzip
import hashlib
from collections.abc import Iterable, Sequence
from importlib.resources import files
from string import Template
from typing import BinaryIO, NamedTuple

import orjson

from code4uie.records import Json, Record
from code4uie.view.meta import shown_meta
from code4uie.view.offer import Offer
from code4uie.view.palette import VERDICTS, Palette, Tag, tags_of

MAX_PAGE_BYTES = 64_000_000
"""Documents past this are counted but left out, so that the page opens in a few seconds at most."""
_CHUNK_BYTES = 100_000
_SCRIPTS = (
    "dom",
    "text",
    "corpus",
    "card",
    "list",
    "work",
    "edits",
    "selection",
    "choices",
    "editor",
    "commands",
)


class Entry(NamedTuple):
    record: Record
    notes: Sequence[str] = ()
    labels: Json | None = None
    """In place of the record's own, as are the tags."""
    tags: Iterable[Tag] | None = None


def asset(name: str) -> str:
    return (files("code4uie.view") / "assets" / name).read_text(encoding="utf-8")


def write(entries: Iterable[Entry], file: BinaryIO, offer: Offer, summary: Json) -> None:
    script = "\n".join(asset(f"{name}.js") for name in _SCRIPTS)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    fields = {"style": asset("card.css") + asset("page.css"), "script": script, "digest": digest}
    top, bottom = (Template(part).substitute(fields) for part in asset("page.html").split("<!-- data -->"))
    file.write(top.encode())
    palette, chunk, documents = Palette(), _Chunk(), 0
    for entry in entries:
        documents += 1
        tags = [palette.count(tag) for tag in (tags_of(entry.record) if entry.tags is None else entry.tags)]
        if file.tell() + len(entry.record.text) <= MAX_PAGE_BYTES:
            offer.note(entry.record)
            chunk.add(entry, tags)
            if chunk.size >= _CHUNK_BYTES:
                file.write(chunk.element())
                chunk = _Chunk()
    file.write(chunk.element())
    counts = {"documents": documents, "types": list(palette.swatches.values()), "verdicts": VERDICTS}
    file.write(_json_element("summary", summary | counts | {"offer": offer.to_json()}))
    file.write(bottom.encode())


class _Chunk:
    """A few documents, whose labels are zipped together."""

    def __init__(self) -> None:
        self.size = 0
        self._index: Json = {"ids": [], "texts": [], "metas": [], "tags": []}
        self._tag_lists: dict[tuple[int, ...], int] = {}
        """Short documents often have the same tags, and then share one list."""
        self._lines: list[bytes] = []

    def add(self, entry: Entry, tags: list[int]) -> None:
        record, shown = entry.record, shown_meta(entry.record.meta)
        searched = "\0".join(text for _, text in shown)
        row = (
            record.id,
            record.text,
            searched,
            self._tag_lists.setdefault(tuple(sorted(tags)), len(self._tag_lists)),
        )
        for column, value in zip(self._index.values(), row, strict=True):
            column.append(value)
        labels = entry.labels or {
            k: v for k, v in record.to_json().items() if k not in ("id", "text", "meta")
        }
        # As a string, `meta` comes back in the saved file just as it was.
        meta = orjson.dumps(record.meta, default=str, option=orjson.OPT_NON_STR_KEYS).decode()
        self._lines.append(
            orjson.dumps({"labels": labels, "meta": meta, "shown": shown, "notes": entry.notes})
        )
        self.size += len(self._lines[-1]) + len(record.text)

    def element(self) -> bytes:
        packed = gzip.compress(b"\n".join(self._lines), compresslevel=6, mtime=0)
        rest = {"tagLists": list(self._tag_lists), "lines": base64.b64encode(packed).decode()}
        return _json_element("chunk", self._index | rest)


def _json_element(name: str, value: Json) -> bytes:
    # With no "<" left in it, no text can end the element or open a comment.
    data = orjson.dumps(value).replace(b"<", rb"\u003c")
    return b'<script type="application/json" class="%b">%b</script>\n' % (name.encode(), data)

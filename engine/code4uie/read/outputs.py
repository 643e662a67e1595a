"""Tell code4uie's own outputs from the documents in a folder, so that a job never takes them as input."""

import re
import zlib
from collections.abc import Collection
from functools import cache
from pathlib import Path

import orjson

from code4uie.read import kinds
from code4uie.read.labelled import brat, docbin
from code4uie.read.labelled.formats import holds
from code4uie.read.limits import MAX_LINE_BYTES, MAX_PACKED_BYTES
from code4uie.read.rows import Cells, Options
from code4uie.read.sources import File
from code4uie.read.streams import Stream, opened, whole
from code4uie.records import KINDS, Json

_OPENINGS = re.compile(
    rb'\[\n\{"data":\{"id":"'  # Label Studio
    rb"|-DOCSTART- -X- O O\n\n\S+ \S+\n"  # CoNLL
    rb'|<\?xml[^>]*>\n<graphml[^>]*>\n<key id="node_label"'
    rb"|<!doctype html>(?s:.{,1000})<title>code4uie"
)


def outputs_among(files: list[File], named: Collection[Path]) -> list[File]:
    """Those that code4uie wrote, of the local files that a folder or glob brought in."""

    @cache
    def is_ours(folder: Path) -> bool:
        """A job's state, an index, or a BRAT export that was not asked for by name."""
        is_index = all((folder / name).is_file() for name in ("index.json", "offsets.bin"))
        is_state = folder.suffix == ".job" and (folder / "state.sqlite").is_file()
        is_brat = brat.exported_names(folder) is not None and folder.resolve() not in named
        return is_index or is_state or is_brat

    def is_output(file: File) -> bool:
        return any(map(is_ours, (*Path(file.name).parents[:2], Path(f"{file.name}.job")))) or _is_export(file)

    return [file for file in files if not file.named and "://" not in file.name and is_output(file)]


def _is_export(file: File) -> bool:
    kind = kinds.kind_by_name(file)
    try:
        with opened(file) as stream:
            if kind in ("CSV", "xlsx", "Parquet"):
                _, row = next(kinds.rows_of(file, stream, Options(False, "sentence", None)))
                return isinstance(row, Cells) and _is_table(row.row)
            if kind == "DocBin":
                unpacked = zlib.decompressobj().decompress(whole(stream, MAX_PACKED_BYTES), MAX_PACKED_BYTES)
                return docbin.SIGNATURE.encode() in unpacked
            is_setup = file.name.endswith(".label-config.xml")
            return is_setup or bool(_OPENINGS.match(stream.peek())) or _holds_records(stream)
    except Exception:  # What cannot be read is reported when its turn comes.
        return False


def _is_table(row: Json) -> bool:
    """That of every item, or that of one class, where a column of ours may have had to take a prefix."""
    names = [name.removeprefix("code4uie_") for name in row]
    if names[:3] == ["id", "kind", "type"]:
        return names[3] in ("text", "head", "event")
    ends_in_kind = names[-1] == "kind" and [*row.values()][-1] in ("entity", "relation", "event")
    return names[:2] == ["id", "type"] and ends_in_kind


def _holds_records(stream: Stream) -> bool:
    """Results, or rows for Doccano, with the very keys and spacing that code4uie writes."""
    if not stream.peek().startswith((b'{"id":"', b'[\n{"id":"')):
        return False
    first = stream.readline(MAX_LINE_BYTES).lstrip(b"[\n") or stream.readline(MAX_LINE_BYTES)
    row = orjson.loads(first.rstrip(b",\r\n"))
    keys = list(row)
    is_result = keys[-1] == "problems" and holds(row["problems"], "detail") and set(keys[3:-1]) <= set(KINDS)
    is_doccano = keys[3:] in (["label"], ["entities", "relations"]) and isinstance(row[keys[3]], list)
    return keys[:3] == ["id", "text", "meta"] and (is_result or is_doccano)

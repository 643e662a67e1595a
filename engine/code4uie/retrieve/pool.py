"""The examples, cut into sentences and kept on disk, where any one can be read without the rest."""

import hashlib
import mmap
import shutil
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import orjson

from code4uie.errors import InputError
from code4uie.ground.find import Finder
from code4uie.records import Json, Record
from code4uie.retrieve.folders import VERSION
from code4uie.schema.labels import Use, uses_in
from code4uie.split import cut, spans_of

MANIFEST = "index.json"
_MAX_LISTED_NAMES = 50  # A document with more names was labelled in a tool, which marks every mention.


def is_index(folder: Path) -> bool:
    return all((folder / name).is_file() for name in (MANIFEST, "offsets.bin"))


def holds_only_an_index(folder: Path) -> bool:
    ours = {MANIFEST, "offsets.bin", "examples.jsonl", "search", ".DS_Store"}
    return is_index(folder) and {path.name for path in folder.iterdir()} <= ours


def damaged(folder: Path, error: Exception) -> InputError:
    return InputError(f"{folder}: this index is damaged ({error!r}). Delete it and build it again")


class Pool(Sequence[Record]):
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            manifest = orjson.loads((folder / MANIFEST).read_bytes())
            if (version := manifest["version"]) > VERSION:
                raise InputError(f"{folder}: this index has format {version}, so upgrade code4uie")
            self._offsets = array("q", (folder / "offsets.bin").read_bytes())
            with (folder / "examples.jsonl").open("rb") as file:
                self._lines = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            self.fingerprint: str = manifest["fingerprint"]
            self.uses = Counter({Use(*use): count for use, count in manifest["uses"]})
            self.labelled: list[list[str]] = manifest["labelled"]
            """Each distinct set of kinds that some example is labelled for."""
            self.problems: dict[str, int] = manifest["problems"]
            self.built_for: Json | None = manifest.get("built_for")
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise damaged(folder, error) from None

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, position: Any) -> Any:
        line = self._lines[self._offsets[position] : self._offsets[position + 1]]
        return Record.from_json(orjson.loads(line))

    def without_text(self, positions: Iterable[int], text: str) -> list[int]:
        """The positions, less that of the example with this very text."""
        opening = b'{"id":"","text":' + orjson.dumps(text)
        lines, offsets, size = self._lines, self._offsets, len(opening)
        return [at for at in positions if lines[offsets[at] : offsets[at] + size] != opening]

    def copy_to(self, folder: Path, built_for: Json) -> None:
        for name in ("examples.jsonl", "offsets.bin"):
            shutil.copy(self.folder / name, folder)
        manifest = orjson.loads((self.folder / MANIFEST).read_bytes())
        (folder / MANIFEST).write_bytes(orjson.dumps(manifest | {"built_for": built_for}))


def _trusted_sentences(record: Record, eager: bool) -> list[Record]:
    """Its sentences, less those with a name that is labelled only elsewhere: they would teach skipping it."""
    sentences = cut(record, spans_of(record, "sentence", eager=eager))
    names = {entity.text for entity in record.entities or ()}
    if len(sentences) < 2 or len(names) > _MAX_LISTED_NAMES:
        return sentences
    return [s for s in sentences if s.entities or not any(map(Finder(s.text).has_verbatim, names))]


def write_pool(
    records: Iterable[Record], folder: Path, *, keep_column: str | None = None, eager: bool = True
) -> None:
    """A sentence that comes twice is kept once, with its later labels, so a correction can be appended.

    `eager` cuts at doubtful boundaries too, which keeps a prompt's examples short. A student must instead
    learn from text that is cut as a job cuts it.
    """
    sentences: dict[str, Record] = {}
    problems: Counter[str] = Counter()
    for record in records:
        problems.update(problem.kind for problem in record.problems)
        if not record.labelled:
            problems["unlabelled"] += 1
            continue
        meta = {name: value for name, value in record.meta.items() if name == keep_column}
        for sentence in _trusted_sentences(record, eager):
            labels: dict[str, Any] = {kind: getattr(sentence, kind) for kind in sentence.labelled}
            earlier = sentences.get(sentence.text, sentence)
            sentences[sentence.text] = replace(earlier, id="", meta=meta, **labels)
    if not sentences:
        raise InputError(
            "the examples hold no labelled text: give each a list of entities, relations or events. "
            "`code4uie convert` shows what is read of a file, and what is not"
        )
    offsets, fingerprint = array("q", [0]), hashlib.sha256()
    with (folder / "examples.jsonl").open("wb") as file:
        for line in map(Record.to_line, sentences.values()):
            offsets.append(offsets[-1] + file.write(line))
            fingerprint.update(line)
    (folder / "offsets.bin").write_bytes(offsets.tobytes())
    manifest = {
        "version": VERSION,
        "fingerprint": fingerprint.hexdigest(),
        "labelled": sorted({sentence.labelled for sentence in sentences.values()}),
        "uses": [(tuple(use), count) for use, count in uses_in(sentences.values()).items()],
        "problems": problems,
    }
    (folder / MANIFEST).write_bytes(orjson.dumps(manifest))

"""BRAT standoff: a .txt and an .ann file a document, and the annotation.conf that lets brat edit them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from string import digits

import orjson

from code4uie.export.spans import Choices, Item, NumberedSpans, details
from code4uie.read.labelled.brat import NAMES_NOTE, NO_TRIGGER, SPAN_ONLY, UNTYPED
from code4uie.records import Json, Mention, Record

MAX_NAME = 50
"""Characters of an id that a file name keeps: at four bytes each, any file system takes them."""

_LINE = re.compile(r"[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")


def write_brat(records: Iterable[Record], path: Path, lost: Counter[str]) -> None:
    path.mkdir()
    project = _Project(lost)
    for number, record in enumerate(records, 1):
        name = re.sub(r"[^\w.-]|^\.", "_", record.id[-MAX_NAME:]) or "_"
        while (path / f"{name}.txt").exists():
            name = f"{name}-{number}"
        lost["document ids that are not file names (each is now the nearest one)"] += name != record.id
        (path / f"{name}.txt").write_bytes(record.text.encode())
        (path / f"{name}.ann").write_bytes("".join(f"{line}\n" for line in project.lines(record)).encode())
    (path / "annotation.conf").write_bytes(project.configuration().encode())
    (path / "visual.conf").write_bytes(project.display_names().encode())


def _one_line(note: Json) -> str:
    """brat also ends a line at three characters that JSON need not escape."""
    return re.sub("[\x85\u2028\u2029]", lambda end: f"\\u{ord(end[0]):04x}", orjson.dumps(note).decode())


class _Project:
    """Writes each document's lines, and remembers the types that the configuration must declare."""

    def __init__(self, lost: Counter[str]) -> None:
        self._lost = lost
        self._words: dict[tuple[type, object, str], str] = {}
        self._originals: dict[str, object] = {}
        self._entities: set[str] = set()
        self._relations: set[str] = set()
        self._roles: defaultdict[str, set[str]] = defaultdict(set)
        self._values = Choices(self._word)

    def lines(self, record: Record) -> Iterator[str]:
        spans = NumberedSpans(record, self._lost)
        serial = count(1)

        def attribute_lines(target: str, item: Item) -> Iterator[str]:
            """What is none of an attribute's choices goes in a note."""
            unlisted: Json = {}
            for label, value in (item.attributes or {}).items():
                if choice := self._values.choice(name := self._word(label), value):
                    yield f"A{next(serial)}\t{name} {target} {choice}"
                else:
                    unlisted[label] = value
            if note := ({"attributes": unlisted} if unlisted else {}) | details(item):
                yield f"#{next(serial)}\tAnnotatorNotes {target}\t{_one_line(note)}"

        def flag(name: str, target: str) -> str:
            self._values.offered.setdefault(name, {})
            return f"A{next(serial)}\t{name} {target}"

        for number, span in enumerate(spans.all, 1):
            name = self._word(span.type or UNTYPED)
            yield f"T{number}\t{name} {self._fragments(span.mention)}"
            if span.kind in ("entity", "span"):
                self._entities.add(name)
                yield from attribute_lines(f"T{number}", span.mention)
            if span.kind == "span":
                yield flag(SPAN_ONLY, f"T{number}")
        for number, (relation, head, tail) in enumerate(spans.relations, 1):
            self._relations.add(name := self._word(relation.type))
            yield f"R{number}\t{name} Arg1:T{head + 1} Arg2:T{tail + 1}"
            yield from attribute_lines(f"R{number}", relation)
        for number, (event, trigger, fillers) in enumerate(spans.events, 1):
            name = self._word(event.type)
            yield f"E{number}\t{name}:T{trigger + 1}{''.join(self._arguments(name, fillers))}"
            yield from attribute_lines(f"E{number}", event)
            if not event.trigger:
                yield flag(NO_TRIGGER, f"E{number}")

    def configuration(self) -> str:
        relations = [f"{name}\tArg1:<ENTITY>, Arg2:<ENTITY>" for name in sorted(self._relations)]
        sections = {
            "entities": sorted(self._entities),
            "relations": ["<OVERLAP>\tArg1:<ANY>, Arg2:<ANY>, <OVL-TYPE>:<ANY>", *relations],
            "events": [
                f"{name}\t" + ", ".join(f"{role}*:<ENTITY>" for role in sorted(roles))
                for name, roles in sorted(self._roles.items())
            ],
            "attributes": [
                f"{name}\tArg:<ANY>" + (f", Value:{'|'.join(sorted(values.values()))}" if values else "")
                for name, values in sorted(self._values.offered.items())
            ],
        }
        blocks = ("\n".join([f"[{title}]", *lines, ""]) for title, lines in sections.items())
        return "\n".join([NAMES_NOTE + orjson.dumps(self._renamed()).decode(), *blocks])

    def display_names(self) -> str:
        """A visual.conf, with which brat shows each label as it was spelled."""
        shown = ((word, re.sub(r"[\s|]+", " ", str(label))) for word, label in self._renamed().items())
        return "".join(["[labels]\n", *(f"{word} | {label}\n" for word, label in shown), "\n[drawing]\n"])

    def _renamed(self) -> dict[str, object]:
        return {word: label for word, label in self._originals.items() if word != label}

    def _fragments(self, mention: Mention) -> str:
        """A line of the file cannot hold a line break, so brat splits a span at each."""
        lines = list(_LINE.finditer(mention.text))
        if not lines:
            return f"{mention.start} {mention.start}\t"
        offsets = ";".join(f"{mention.start + line.start()} {mention.start + line.end()}" for line in lines)
        return f"{offsets}\t{' '.join(line[0] for line in lines)}"

    def _arguments(self, event: str, fillers: list[tuple[str, int]]) -> Iterator[str]:
        """brat numbers the repeats of a role (Theme, Theme2), and takes any last digits for that number."""
        declared, repeats = self._roles[event], Counter[str]()
        for label, filler in fillers:
            role = self._word(label)
            if role[-1] in digits:
                role = self._word(label, ending="_")
            declared.add(role)
            repeats[role] += 1
            yield f" {role}{repeats[role] if repeats[role] > 1 else ''}:T{filler + 1}"

    def _word(self, label: object, ending: str = "") -> str:
        """A name of its own for each label, in the only characters that brat's configuration keeps."""
        key = type(label), label, ending
        if key not in self._words:
            # A line that opens with a hyphen can be a separator.
            base = word = (re.sub(r"[^a-zA-Z0-9_-]|^-", "_", str(label)) or "_") + ending
            while word in self._originals:
                word = f"{base}{len(self._originals)}_" if word == base else f"{word}_"
            self._words[key], self._originals[word] = word, label
        return self._words[key]

"""BRAT standoff: a .txt and an .ann file a document, and the annotation.conf that lets brat edit them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from string import digits

from code4uie.export.spans import Span, Spans
from code4uie.records import Attributes, Mention, Record

UNTYPED = "Span"
"""brat has no span without a type."""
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


class _Project:
    """Writes each document's lines, and remembers the types that the configuration must declare."""

    def __init__(self, lost: Counter[str]) -> None:
        self._lost = lost
        self._entities: set[str] = set()
        self._relations: set[str] = set()
        self._roles: defaultdict[str, set[str]] = defaultdict(set)
        self._values: defaultdict[str, set[str]] = defaultdict(set)

    def lines(self, record: Record) -> Iterator[str]:
        spans = Spans(record)
        serial = count(1)

        def attribute_lines(target: str, attributes: Attributes | None) -> Iterator[str]:
            return (f"A{next(serial)}\t{body}" for body in self._attributes(target, attributes))

        for number, span in enumerate(spans.all, 1):
            yield f"T{number}\t{self._type(span)} {self._fragments(span.mention)}"
            yield from attribute_lines(f"T{number}", span.mention.attributes)
            yield from attribute_lines(f"T{number}", {"SpanOnly": True} if span.kind == "span" else None)
        for number, (relation, head, tail) in enumerate(spans.relations, 1):
            self._relations.add(name := self._word(relation.type))
            yield f"R{number}\t{name} Arg1:T{head + 1} Arg2:T{tail + 1}"
            yield from attribute_lines(f"R{number}", relation.attributes)
        for number, (event, trigger, fillers) in enumerate(spans.events, 1):
            name = self._word(event.type, ":")
            yield f"E{number}\t{name}:T{trigger + 1}{''.join(self._arguments(name, fillers))}"
            yield from attribute_lines(f"E{number}", event.attributes)

    def configuration(self) -> str:
        sections = {
            "entities": sorted(self._entities),
            "relations": [
                "<OVERLAP>\tArg1:<ANY>, Arg2:<ANY>, <OVL-TYPE>:<ANY>",
                *(f"{name}\tArg1:<ENTITY>, Arg2:<ENTITY>" for name in sorted(self._relations)),
            ],
            "events": [
                f"{name}\t" + ", ".join(f"{role}*:<ENTITY>" for role in sorted(roles))
                for name, roles in sorted(self._roles.items())
            ],
            "attributes": [
                f"{name}\tArg:<ANY>" + (f", Value:{'|'.join(sorted(values))}" if values else "")
                for name, values in sorted(self._values.items())
            ],
        }
        return "\n".join("\n".join([f"[{title}]", *lines, ""]) for title, lines in sections.items())

    def _type(self, span: Span) -> str:
        if span.kind == "event":
            return self._word(span.type, ":")
        self._entities.add(name := self._word(span.type or UNTYPED))
        return name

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
        roles = [self._word(label, ":") for label, _ in fillers]
        bases = set(roles)
        for role, (_, filler) in zip(roles, fillers, strict=True):
            if role != (base := role.rstrip(digits)) and base in bases:
                self._lost["roles that brat would take for another's repeat (each now ends in _)"] += 1
                role = base = f"{role}_"
            declared.add(base or role)
            repeats[role] += 1
            number = repeats[role] if repeats[role] > 1 and role == base else ""
            yield f" {role}{number}:T{filler + 1}"

    def _attributes(self, target: str, attributes: Attributes | None) -> Iterator[str]:
        for label, value in (attributes or {}).items():
            if value is None or value is False:
                self._lost["attributes that are false or unset (brat shows them by their absence)"] += 1
                continue
            values = self._values[name := self._word(label)]
            if value is True:
                yield f"{name} {target}"
            else:
                self._lost["attributes that are numbers (each is now text)"] += isinstance(value, int)
                values.add(word := self._word(str(value)))
                yield f"{name} {target} {word}"

    def _word(self, label: str, forbidden: str = "") -> str:
        word = re.sub(rf"[\s{forbidden}]", "_", label) or "_"
        self._lost["labels with a space or colon (each is now _)"] += word != label
        return word

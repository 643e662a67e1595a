"""The record: one type for a document, an example, a gold label and a result."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

import orjson

Kind = Literal["entities", "relations", "events"]
KINDS: tuple[Kind, ...] = ("entities", "relations", "events")

Attributes = Mapping[str, bool | int | float | str | None]
Json = dict[str, Any]
Source = Literal["llm", "student", "person"]

LOOPED = "the reply repeated itself without end"
"""The detail of a `cut-off` problem that more room would not mend."""
UNPLACED = -1
"""The offsets of a string that a model or a person gave, until grounding finds it in the text."""


@dataclass(frozen=True, slots=True, kw_only=True)
class _Item:
    """Two items are equal whoever gave them, and however sure they were."""

    confidence: float | None = field(default=None, compare=False, repr=False)
    """The chance that the item is right, from 0 to 1."""
    source: Source | None = field(default=None, compare=False, repr=False)

    def _with_details(self, fields: Json, attributes: Attributes | None) -> Json:
        if attributes:
            fields["attributes"] = attributes
        if self.confidence is not None:
            fields["confidence"] = self.confidence
        if self.source:
            fields["source"] = self.source
        return fields


@dataclass(frozen=True, slots=True)
class Mention(_Item):
    """A span of text: an entity, a relation's end or an event's trigger."""

    text: str
    start: int = UNPLACED
    end: int = UNPLACED
    type: str | None = None
    attributes: Attributes | None = None
    key: tuple[str, ...] = ()
    """The attributes that say which thing this is. Mentions of one type that agree on them are one thing."""

    def at(self, text: str, start: int) -> Mention:
        end, details = start + len(text), (self.type, self.attributes, self.key)
        return Mention(text, start, end, *details, confidence=self.confidence, source=self.source)

    def mentions(self) -> tuple[Mention, ...]:
        return (self,)

    def to_json(self) -> Json:
        return self._with_details(self._span(), self.attributes)

    def _span(self) -> Json:
        fields: Json = {"type": self.type, "text": self.text, "start": self.start, "end": self.end}
        if self.type is None:
            del fields["type"]
        if self.key:
            fields["key"] = list(self.key)
        return fields


@dataclass(frozen=True, slots=True)
class RelationMention(_Item):
    type: str
    head: Mention
    tail: Mention
    attributes: Attributes | None = None

    def mentions(self) -> tuple[Mention, ...]:
        return self.head, self.tail

    def map(self, change: Callable[[Mention], Mention]) -> RelationMention:
        head, tail = change(self.head), change(self.tail)
        return RelationMention(
            self.type, head, tail, self.attributes, confidence=self.confidence, source=self.source
        )

    def to_json(self) -> Json:
        fields = {"type": self.type, "head": self.head.to_json(), "tail": self.tail.to_json()}
        return self._with_details(fields, self.attributes)


@dataclass(frozen=True, slots=True)
class Argument(_Item):
    role: str
    mention: Mention

    def map(self, change: Callable[[Mention], Mention]) -> Argument:
        return Argument(self.role, change(self.mention), confidence=self.confidence, source=self.source)

    def to_json(self) -> Json:
        """The confidence and source are the argument's, not those of the entity that fills it."""
        return self._with_details({"role": self.role, **self.mention._span()}, self.mention.attributes)


@dataclass(frozen=True, slots=True)
class EventMention(_Item):
    type: str
    trigger: Mention | None
    """None for a class that no word in the text need name."""
    arguments: tuple[Argument, ...] = ()
    attributes: Attributes | None = None

    def mentions(self) -> tuple[Mention, ...]:
        fillers = tuple(argument.mention for argument in self.arguments)
        return (self.trigger, *fillers) if self.trigger else fillers

    def map(self, change: Callable[[Mention], Mention]) -> EventMention:
        arguments = tuple(argument.map(change) for argument in self.arguments)
        trigger = self.trigger and change(self.trigger)
        return EventMention(
            self.type, trigger, arguments, self.attributes, confidence=self.confidence, source=self.source
        )

    def to_json(self) -> Json:
        arguments = [argument.to_json() for argument in self.arguments]
        trigger = self.trigger and self.trigger.to_json()
        fields = {"type": self.type, "trigger": trigger, "arguments": arguments}
        return self._with_details(fields, self.attributes)


@dataclass(frozen=True, slots=True)
class Problem:
    """Something that went wrong in `text[start:end]` without failing the document."""

    kind: str
    detail: str
    start: int
    end: int

    def to_json(self) -> Json:
        return {"kind": self.kind, "detail": self.detail, "start": self.start, "end": self.end}


@dataclass(frozen=True, slots=True)
class Record:
    """A document and what is in it. `None` means not labelled, and `()` means nothing here."""

    id: str
    text: str
    meta: Mapping[str, Any] = field(default_factory=dict)
    entities: tuple[Mention, ...] | None = None
    relations: tuple[RelationMention, ...] | None = None
    events: tuple[EventMention, ...] | None = None
    problems: tuple[Problem, ...] = ()

    @property
    def labelled(self) -> tuple[Kind, ...]:
        return tuple(kind for kind in KINDS if getattr(self, kind) is not None)

    def mentions(self) -> Iterator[Mention]:
        """Every span: entities, relation ends, triggers and arguments."""
        yield from self.entities or ()
        for relation in self.relations or ():
            yield from relation.mentions()
        for event in self.events or ():
            yield from event.mentions()

    def unanswered(self, events_given: bool = False) -> Problem | None:
        """The problem of a stretch of text that got no real answer. A refusal, which is final, comes last."""
        lost = [p for p in self.problems if p.kind in ("unreadable", "cut-off", "declined")]
        if not lost:
            return None
        given = {id(event.trigger) for event in self.events or () if events_given}
        starts = sorted(mention.start for mention in self.mentions() if id(mention) not in given)
        lost = [
            p
            for p in lost
            if (p.kind == "cut-off" and p.detail != LOOPED)
            or bisect_left(starts, p.start) == bisect_left(starts, p.end)
        ]
        return min(lost, key=lambda problem: problem.kind == "declined", default=None)

    def to_json(self) -> Json:
        fields: Json = {"id": self.id, "text": self.text, "meta": self.meta}
        for kind in KINDS:
            if (items := getattr(self, kind)) is not None:
                fields[kind] = [item.to_json() for item in items]
        fields["problems"] = [problem.to_json() for problem in self.problems]
        return fields

    def to_line(self) -> bytes:
        return orjson.dumps(self.to_json(), option=orjson.OPT_APPEND_NEWLINE)

    @classmethod
    def from_json(cls, fields: Json) -> Record:
        """The inverse of `to_json`, for JSON that code4uie wrote. Users' files go through `read`."""
        lists: Json = {kind: tuple(map(_READERS[kind], fields[kind])) for kind in KINDS if kind in fields}
        problems = tuple(Problem(**problem) for problem in fields["problems"])
        return cls(fields["id"], fields["text"], fields["meta"], problems=problems, **lists)


@dataclass(frozen=True, slots=True)
class BadRow:
    """A row or file of input that cannot be used. `where` is `path:line`, or a path."""

    where: str
    reason: str

    def __str__(self) -> str:
        return f"{self.where}: {self.reason}"


@lru_cache(maxsize=4096)
def loose(label: str) -> str:
    """What is left of a label without its case and punctuation. `C++` and `C#` stay apart."""
    return re.sub(r"[^\w+#]|_", "", unicodedata.normalize("NFKC", label).casefold()) or label


def _origin(fields: Json) -> Json:
    return {"confidence": fields.get("confidence"), "source": fields.get("source")}


def _span(fields: Json) -> tuple[str, int, int, str | None, Attributes | None, tuple[str, ...]]:
    details = fields.get("type"), fields.get("attributes"), tuple(fields.get("key", ()))
    return fields["text"], fields["start"], fields["end"], *details


def _mention(fields: Json) -> Mention:
    return Mention(*_span(fields), **_origin(fields))


def _relation(fields: Json) -> RelationMention:
    head, tail = _mention(fields["head"]), _mention(fields["tail"])
    return RelationMention(fields["type"], head, tail, fields.get("attributes"), **_origin(fields))


def _event(fields: Json) -> EventMention:
    trigger = fields["trigger"] and _mention(fields["trigger"])
    arguments = tuple(Argument(a["role"], Mention(*_span(a)), **_origin(a)) for a in fields["arguments"])
    return EventMention(fields["type"], trigger, arguments, fields.get("attributes"), **_origin(fields))


_READERS: dict[Kind, Callable[[Json], Any]] = {"entities": _mention, "relations": _relation, "events": _event}

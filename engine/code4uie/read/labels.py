"""Collect a document's labels: check every span, repair what is certain, and report the rest."""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import orjson

from code4uie.read.tokens import TAG, align, align_loosely
from code4uie.records import (
    UNPLACED,
    Attributes,
    EventMention,
    Json,
    Mention,
    Problem,
    Record,
    RelationMention,
)

_MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError)
_LABEL_FIELD = re.compile(
    r"(?i)(gold_)?(ner(_tags)?|ents|entities|spans|relations|triples|triplets|extractions)"
)
_TYPE_KEY = re.compile(r"(?i)label|type|tag|class|category|entity|relation|predicate")
_PLACE_KEY = re.compile(r"(?i)^(start|begin|.*offset|span|text$|mention|word$|head|subject|trigger)")
_REPAIR_DISTANCES = (2, 32, 2000)


class BadLabel(Exception):
    """One label that is left out, while the rest of its document is kept."""

    def __init__(self, detail: str, kind: str = "bad-label") -> None:
        super().__init__(detail)
        self.kind = kind


class Labels:
    """What a format's reader fills in. A kind that it leaves as None is not labelled."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.entities: Sequence[Mention] | None = None
        self.relations: Sequence[RelationMention] | None = None
        self.events: Sequence[EventMention] | None = None
        self.problems: list[Problem] = []
        self._tokens: Sequence[tuple[int, int] | None] = ()

    def report(self, kind: str, detail: str, where: Mention | None = None) -> None:
        start, end = (where.start, where.end) if where and where.start >= 0 else (0, len(self.text))
        self.problems.append(Problem(kind, detail, start, end))

    def attempt[T](self, make: Callable[[Any], T], item: Any) -> T | None:
        try:
            return make(item)
        except BadLabel as fault:
            self.report(fault.kind, str(fault))
        except _MALFORMED as error:
            cause = f"has no {error}" if isinstance(error, KeyError) else "is malformed"
            self.report("bad-label", f"this label {cause}, and is left out: {repr(item)[:200]}")
        return None

    def each[T](self, items: Iterable[Any] | None, make: Callable[[Any], T | None]) -> tuple[T, ...]:
        """What `make` gives for each item. An item that it fails on becomes a problem."""
        if isinstance(items, str | dict):
            raise BadLabel(f"expected a list of labels: {repr(items)[:200]}")
        return tuple(made for item in items or () if (made := self.attempt(make, item)) is not None)

    def by_key(self, items: Iterable[tuple[Any, Any]], make: Callable[[Any], Mention]) -> Spans:
        return Spans(self.each(items, lambda pair: (pair[0], make(pair[1]))))

    def use_tokens(self, tokens: Sequence[str]) -> None:
        if (starts := align(tokens, self.text)) is None:
            self._tokens = align_loosely(tokens, self.text)
        else:
            self._tokens = [(start, start + len(token)) for start, token in zip(starts, tokens, strict=True)]

    def tokens(self, first: Any, stop: Any, type: str | None = None) -> Mention:
        first, stop = index(first), index(stop)
        if not 0 <= first < stop <= len(self._tokens):
            raise BadLabel(f"tokens {first} to {stop} are no span of the {len(self._tokens)} tokens")
        opening, closing = self._tokens[first], self._tokens[stop - 1]
        if not (opening and closing):
            raise BadLabel(f"tokens {first} to {stop} are not in the text")
        return self.span(opening[0], closing[1], type)

    def span(self, start: Any, end: Any, type: str | None = None, says: str | None = None) -> Mention:
        """The mention at these offsets. Where the file `says` what is there, that has the last word."""
        start, end = index(start), index(end)
        inside = 0 <= start < end <= len(self.text)
        found = self.text[start:end]
        if inside and (says is None or found == says or found.split() == says.split()):
            return self._trimmed(Mention(found, start, end, type))
        if not says:
            raise BadLabel(f"offsets {start} to {end} are no span of the {len(self.text)} characters")
        if (moved := self._repair(start, says)) is None:
            raise BadLabel(f"{says[:100]!r} is not at offsets {start} to {end}, which hold {found[:100]!r}")
        mention = Mention(says, moved, moved + len(says), type)
        self.report("repaired", f"{says[:100]!r} was given offsets {start} to {end}", mention)
        return mention

    def _trimmed(self, mention: Mention) -> Mention:
        """A selection made with the mouse often takes a space along."""
        bare = mention.text.strip()
        if bare in ("", mention.text):
            return mention
        mention = mention.at(bare, mention.start + mention.text.index(bare))
        self.report("repaired", f"{bare[:100]!r} was given with the space around it", mention)
        return mention

    def from_utf16(self, offset: int) -> int:
        return offset - bisect_left(self._wide, offset)

    def _repair(self, start: int, says: str) -> int | None:
        for moved in (self.from_utf16(start), start + bisect_left(self._crlf, start)):
            if moved >= 0 and self.text.startswith(says, moved):
                return moved
        for distance in _REPAIR_DISTANCES:
            window = max(start - distance, 0), max(start + distance + len(says), 0)
            if (first := self.text.find(says, *window)) >= 0:
                return first if first == self.text.rfind(says, *window) else None
        return None

    @cached_property
    def _wide(self) -> list[int]:
        """The UTF-16 offsets, as JavaScript counts, of the characters that take two units."""
        found = re.finditer("[\U00010000-\U0010ffff]", self.text)
        return [match.start() + before for before, match in enumerate(found)]

    @cached_property
    def _crlf(self) -> list[int]:
        """The offsets that the line ends had before they were saved as CRLF."""
        return [match.start() - before for before, match in enumerate(re.finditer("\r\n", self.text))]


class Spans(dict[Any, Mention]):
    """Mentions by the key that relations and events refer to them with."""

    def __missing__(self, key: Any) -> Mention:
        raise BadLabel(f"a relation or event refers to {key!r}, which is no usable span")


def name(value: Any) -> str:
    """A type or a role."""
    if type(value) not in (str, int) or value == "":
        raise BadLabel(f"{repr(value)[:100]} is no name for a type or role")
    return str(value)


def attributes(values: Any) -> Attributes | None:
    if not all(value is None or isinstance(value, bool | int | str) for value in (values or {}).values()):
        raise BadLabel(f"an attribute must be a string, a whole number, true or false: {repr(values)[:200]}")
    return values or None


def index(value: Any) -> int:
    """A whole number, which a spreadsheet on the way may have turned into 3.0 or "3"."""
    if type(value) is int:
        return value
    if isinstance(value, bool) or float(value) % 1:
        raise ValueError(value)
    return int(float(value))


Labeller = Callable[[Labels], None]


@dataclass(frozen=True, slots=True)
class Labelled:
    """A document from a reader that knows which field is what. `label` runs only if labels are wanted."""

    fields: Json
    label: Labeller | None = None


@dataclass(frozen=True, slots=True)
class Format:
    """A way of writing labels in JSON rows."""

    name: str
    marks: tuple[str, ...]
    """The keys that give it away: a row has them all, and `a|b` means either."""
    fits: Callable[[Json], bool]
    """Whether the values agree, or the keys are ordinary columns that happen to have these names."""
    document: Callable[[Json], Json]
    """A new row with the text, id and meta, and no labels."""
    label: Callable[[Json, Labels], None]
    text: Callable[[Json], str | None] = lambda row: None
    """The field that holds the text, where the row has none called `text`."""
    ids: tuple[str, ...] = ()
    tokens: Callable[[Json], list[list[str]]] | None = None
    """Each sentence's tokens, which give the text where the row has none."""

    def marked(self, keys: Collection[str]) -> bool:
        return all(any(key in keys for key in mark.split("|")) for mark in self.marks)


def without(*keys: str) -> Callable[[Json], Json]:
    return lambda row: {key: value for key, value in row.items() if key not in keys}


def first_of(value: Any) -> Any:
    return value[0] if isinstance(value, list) and value else None


def holds(value: Any, *keys: str) -> bool:
    """Whether `value` is an empty list, or a list of objects with these keys."""
    first = first_of(value)
    return value == [] or (isinstance(first, dict) and all(key in first for key in keys))


def parsed(cell: Any) -> Any:
    """A table holds a list of labels as JSON in a cell."""
    if isinstance(cell, str) and cell.startswith(("[{", "[[")):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(cell)
    return cell


def looks_like_labels(field: str, value: Any, depth: int = 3) -> bool:
    match value := parsed(value):
        case [_, *_] if _LABEL_FIELD.fullmatch(field):
            return True
        case [dict(first), *_] if any(map(_TYPE_KEY.search, first)) and any(map(_PLACE_KEY.match, first)):
            return True
        case [[int(), int(), str(), *_], *_]:
            return True
        case [str(), *_]:
            return (
                "O" in value
                and len(set(map(str, value))) > 1
                and all(TAG.fullmatch(str(tag)) for tag in value)
            )
        case dict(inner) | [dict(inner), *_] if depth:
            return any(looks_like_labels(key, item, depth - 1) for key, item in inner.items())
    return False


def labelled(record: Record, label: Labeller) -> Record:
    labels = Labels(record.text)
    try:
        label(labels)
    except BadLabel as fault:
        labels.report(fault.kind, str(fault))
    except _MALFORMED as error:
        labels.report("bad-label", f"the labels are malformed ({error!r})")
    record = Record(
        record.id,
        record.text,
        record.meta,
        None if labels.entities is None else tuple(labels.entities),
        None if labels.relations is None else tuple(labels.relations),
        None if labels.events is None else tuple(labels.events),
        tuple(labels.problems),
    )
    if all(mention.start != UNPLACED for mention in record.mentions()):
        return record
    from code4uie.ground import ground

    return ground(record)

"""Labelled formats. Each fills in `Labels`, which checks spans, repairs what is sure and reports the rest."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, get_args

import orjson

from code4uie.read.labelled.tokens import align, align_loosely, tagged_spans
from code4uie.records import Attributes, EventMention, Json, Mention, Problem, Record, RelationMention, Source

_MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError)
_SOURCES = get_args(Source)
_REPAIR_DISTANCES = (2, 32, 2000)
_OUR_NOTE = re.compile(r'\s*\{"(attributes|confidence|source|key)":')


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

    def each[T](self, items: Iterable[Any] | None, make: Callable[[Any], T | None]) -> tuple[T, ...]:
        """What `make` gives for each item. An item that it fails on becomes a problem."""
        if isinstance(items, str | dict):
            raise BadLabel(f"expected a list of labels: {repr(items)[:200]}")
        return tuple([made for item in items or () if (made := self._attempt(make, item)) is not None])

    def _attempt[T](self, make: Callable[[Any], T], item: Any) -> T | None:
        try:
            return make(item)
        except BadLabel as fault:
            self.report(fault.kind, str(fault))
        except _MALFORMED as error:
            cause = f"has no {error}" if isinstance(error, KeyError) else "is malformed"
            self.report("bad-label", f"this label {cause}, and is left out: {repr(item)[:200]}")
        return None

    def each_in[T](self, row: Json, key: str, make: Callable[[Any], T | None]) -> tuple[T, ...] | None:
        """None, for not labelled, where the row lacks this list."""
        return self.each(row[key], make) if key in row else None

    def use_tokens(self, tokens: Sequence[str]) -> None:
        self._tokens = align(tokens, self.text) or align_loosely(tokens, self.text)

    def tokens(self, first: Any, stop: Any, type: str | None = None) -> Mention:
        first, stop = index(first), index(stop)
        if not 0 <= first < stop <= len(self._tokens):
            raise BadLabel(f"tokens {first} to {stop} are no span of the {len(self._tokens)} tokens")
        opening, closing = self._tokens[first], self._tokens[stop - 1]
        if not (opening and closing):
            raise BadLabel(f"tokens {first} to {stop} are not in the text")
        return self.span(opening[0], closing[1], type)

    def tagged(self, tags: Sequence[str]) -> tuple[Mention, ...]:
        return self.each(tagged_spans(tags), lambda span: self.tokens(*span))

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


class MentionsByKey(dict[Any, Mention]):
    """The spans that relations and events can refer to."""

    def __missing__(self, key: Any) -> Mention:
        raise BadLabel(f"a relation or event refers to {key!r}, which is no usable span")


def name(value: Any) -> str:
    """A type or a role."""
    if type(value) not in (str, int) or value == "":
        raise BadLabel(f"{repr(value)[:100]} is no name for a type or role")
    return str(value)


def attributes(values: Any) -> Attributes | None:
    if not values:
        return None
    if not all(value is None or isinstance(value, int | float | str) for value in values.values()):
        raise BadLabel(f"an attribute must be a string, a number, true or false: {repr(values)[:200]}")
    return dict(values)


def provenance(item: Mapping[str, Any]) -> Json:
    """An item's confidence and source. What other tools mean by these names is passed over."""
    confidence: Any = item.get("confidence")
    source = item.get("source")
    if isinstance(confidence, str) and re.fullmatch(r"[01](\.\d+)?", confidence):  # By way of a spreadsheet.
        confidence = float(confidence)
    return {
        "confidence": confidence if type(confidence) in (int, float) and 0 <= confidence <= 1 else None,
        "source": source if source in _SOURCES else None,
    }


def key_names(item: Mapping[str, Any]) -> tuple[str, ...]:
    names = item.get("key")
    return tuple(names) if isinstance(names, list) and all(type(each) is str for each in names) else ()


def noted[T: (Mention, RelationMention, EventMention)](item: T, note: object) -> T:
    """`item` with what an export left as JSON in a tool's note on it. People's notes are passed over."""
    if not (isinstance(note, str) and _OUR_NOTE.match(note)):
        return item
    fields = orjson.loads(note)
    changes: Json = provenance(fields) | ({"key": key_names(fields)} if isinstance(item, Mention) else {})
    return replace(
        item, attributes=attributes({**(item.attributes or {}), **fields.get("attributes", {})}), **changes
    )


def index(value: Any) -> int:
    """A whole number, which a spreadsheet on the way may have turned into 3.0 or "3"."""
    if type(value) is int:
        return value
    if isinstance(value, bool) or float(value) % 1:
        raise ValueError(value)
    return int(float(value))


@dataclass(frozen=True, slots=True)
class Labelled:
    """A document from a reader that knows which field is what. `label` runs only if labels are wanted."""

    fields: Json
    label: Callable[[Labels], None] | None = None


def with_labels(record: Record, label: Callable[[Labels], None]) -> Record:
    labels = Labels(record.text)
    try:
        label(labels)
    except BadLabel as fault:
        labels.report(fault.kind, str(fault))
    except _MALFORMED as error:
        labels.report("bad-label", f"the labels are malformed ({error!r})")
    given = labels.entities, labels.relations, labels.events, labels.problems
    lists: list[Any] = [None if items is None else tuple(items) for items in given]
    record = Record(record.id, record.text, record.meta, *lists)
    if all(mention.start >= 0 for mention in record.mentions()):
        return record
    from code4uie.ground import ground  # Only now, as it would slow every command's start.

    return ground(record)

"""The table of one class: a row for each of its items, and a column for each role and value."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from enum import IntEnum, auto
from functools import cache
from typing import Any, NamedTuple

from code4uie.errors import InputError
from code4uie.export.columns import Cell, Spool, Table, as_text, typed
from code4uie.export.context import Context
from code4uie.export.spans import Item, provenance
from code4uie.records import Argument, EventMention, Kind, Mention, Record, loose

log = logging.getLogger("code4uie")

KIND_NAMES: dict[Kind, str] = {"events": "event", "relations": "relation", "entities": "entity"}
"""Where two kinds have a class of one name, the first of them is meant."""
_MOST_LISTED = 60
_SEPARATOR = "; "


class _Section(IntEnum):
    """From left to right."""

    ITEM = auto()
    ROLES = auto()
    VALUES = auto()
    META = auto()
    EVIDENCE = auto()
    PROVENANCE = auto()
    DETAILS = auto()
    KIND = auto()


_ON_A_CLASH = {
    _Section.ROLES: "role_",
    _Section.VALUES: "attr_",
    _Section.ITEM: "code4uie_",
    _Section.EVIDENCE: "code4uie_",
    _Section.KIND: "code4uie_",
    _Section.META: "meta_",
    _Section.PROVENANCE: "code4uie_",
    _Section.DETAILS: "code4uie_",
}
"""Of two columns with one name, that of the earlier section here keeps it. The other gets its prefix."""


class _Likeness(IntEnum):
    """Of the name that was asked for to a label, from the least."""

    PART = auto()
    PLURAL = auto()
    SAME = auto()


class _Column(NamedTuple):
    section: _Section
    role: str
    field: str


def kind_and_name(wanted: str) -> tuple[list[Kind], str]:
    """`entity:Drug` is of one kind, and `Drug` may be of any."""
    prefix, _, name = wanted.partition(":")
    kinds = [kind for kind, word in KIND_NAMES.items() if name and word == prefix.strip().casefold()]
    return (kinds, name) if kinds else (list(KIND_NAMES), wanted)


def class_table(records: Iterable[Record], wanted: str, spool: Spool[Any], lost: Counter[str]) -> Table:
    """Reads the records once. Rows are kept until a class turns up that fits the name better."""
    kinds, name = kind_and_name(wanted)

    @cache
    def fit(kind: Kind, label: str) -> tuple[_Likeness, int] | None:
        likeness = _likeness(name, label) if kind in kinds else None
        return (likeness, -kinds.index(kind)) if likeness else None

    classes: Counter[tuple[Kind, str]] = Counter()
    best, documents_without = None, 0
    for seen, record in enumerate(records):
        found = [(kind, item) for kind in record.labelled for item in getattr(record, kind)]
        classes.update((kind, item.type) for kind, item in found)
        fitting = [(rank, kind, item) for kind, item in found if (rank := fit(kind, item.type))]
        if fitting and (top := max(rank for rank, _, _ in fitting)) > (best or ()):
            best, documents_without = top, seen
            spool.clear()
        context, before = Context(record), spool.count
        for kind, item in ((kind, item) for rank, kind, item in fitting if rank == best):
            spool.add(_row(record, context, kind, item))
        documents_without += spool.count == before
    if not best:
        raise InputError(f"The results have no class {wanted!r}. They have {_listed(classes) or 'no items'}.")
    log.info("The rows are of the %s", _listed({c: n for c, n in classes.items() if fit(*c) == best}))
    for kind, label in classes:
        if (rank := fit(kind, label)) and rank[0] == best[0] and rank != best:
            log.info("For the %s of that name, ask for %s:%s", kind, KIND_NAMES[kind], label)
    lost["documents with no row"] += documents_without
    return spool.table(_header(spool.columns))


def _likeness(name: str, label: str) -> _Likeness | None:
    """`Attack` is a part of `Conflict.Attack.Bomb`."""
    if loose(name) == loose(label):
        return _Likeness.SAME
    if loose(name) in (loose(f"{label}s"), loose(f"{label}es")):
        return _Likeness.PLURAL
    return _Likeness.PART if f".{_path(name)}." in f".{_path(label)}." else None


def _path(label: str) -> str:
    return ".".join(map(loose, filter(None, re.split(r"[.:/]", label))))


def _listed(classes: Mapping[tuple[Kind, str], int]) -> str:
    commonest, groups = Counter(classes).most_common(_MOST_LISTED), []
    for kind in KIND_NAMES:
        if labels := [f"{label} ({count:,})" for (of, label), count in commonest if of == kind]:
            groups.append(f"{kind} {', '.join(labels)}")
    return "; ".join(groups) + (f"; and {more:,} more" if (more := len(classes) - len(commonest)) else "")


def _row(record: Record, context: Context, kind: Kind, item: Item) -> dict[_Column, Any]:
    own = item if isinstance(item, Mention) else item.trigger if isinstance(item, EventMention) else None
    words = {"text" if own is item else "trigger": own.text} if own else {}
    sections: dict[_Section, Mapping[str, Any]] = {
        _Section.ITEM: {"id": record.id, "type": item.type, **words},
        _Section.VALUES: {name: typed(value) for name, value in (item.attributes or {}).items()},
        _Section.META: context.meta,
        _Section.EVIDENCE: context.evidence(*item.mentions()),
        _Section.PROVENANCE: provenance(item),
        _Section.DETAILS: {"start": own.start, "end": own.end} if own else {},
        _Section.KIND: {"kind": KIND_NAMES[kind]},
    }
    row = {_Column(s, "", name): value for s, cells in sections.items() for name, value in cells.items()}
    for role, arguments in _roles(item).items():
        fillers = [dict(_filler(argument, context, item)) for argument in arguments]
        for column in dict.fromkeys(column for filler in fillers for column in filler):
            row[_Column(column[0], role, column[1])] = _joined([filler.get(column) for filler in fillers])
    return row


def _roles(item: Item) -> Mapping[str, list[Argument]]:
    if isinstance(item, Mention):
        return {}
    if not isinstance(item, EventMention):
        return {"head": [Argument("head", item.head)], "tail": [Argument("tail", item.tail)]}
    roles = defaultdict(list)
    for argument in item.arguments:
        roles[argument.role].append(argument)
    return roles


def _filler(argument: Argument, context: Context, item: Item) -> Iterator[tuple[tuple[_Section, str], Cell]]:
    mention = context.described(argument.mention)
    yield (_Section.ROLES, ""), mention.text
    for name, value in (mention.attributes or {}).items():
        yield (_Section.ROLES, name), typed(value)
    details = {"type": mention.type, "start": mention.start, "end": mention.end, **provenance(argument)}
    for name, value in details.items():
        if value is not None and (name, value) != ("source", item.source):
            yield (_Section.DETAILS, name), value


def _joined(values: list[Cell]) -> Cell:
    """One value keeps its type. Of several, the nth is that of the role's nth filler."""
    if len(values) == 1 or all(value is None for value in values):
        return values[0]
    return _SEPARATOR.join("" if value is None else as_text(value) for value in values)


def _header(columns: Collection[_Column]) -> dict[_Column, str]:
    """Names must differ in more than case, which databases and Excel's tables ignore."""
    claims = list(_ON_A_CLASH)
    names: dict[_Column, str] = {}
    taken: set[str] = set()
    losers = []
    for column in sorted(columns, key=lambda c: (bool(c.role and c.field), claims.index(c.section))):
        names[column] = "_".join(filter(None, (column.role, column.field)))
        if names[column].casefold() in taken:
            losers.append(column)
        taken.add(names[column].casefold())
    for column in losers:
        while names[column].casefold() in taken:
            names[column] = _ON_A_CLASH[column.section] + names[column]
        taken.add(names[column].casefold())
    roles = {role: at for at, role in enumerate(dict.fromkeys(column.role for column in columns))}
    return {column: names[column] for column in sorted(columns, key=lambda c: (c.section, roles[c.role]))}

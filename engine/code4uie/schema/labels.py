"""The labels that a pool of examples uses: a schema where there is none, and a check where there is one."""

import keyword
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from code4uie.errors import InputError
from code4uie.records import KINDS, Kind, Record, loose
from code4uie.schema.model import ANY_ENDS, BASE_OF_KIND, Attribute, Class, Role, Schema, Value
from code4uie.schema.source import MAX_CLASSES


class Use(NamedTuple):
    """One way that the examples use a type: alone, with a role, or with an attribute's value."""

    kind: Kind
    type: str
    role: str = ""
    attribute: str = ""
    value: Value = None
    as_end: bool = False  # Whether the type is that of a relation's end, a trigger or an argument.


def uses_in(examples: Iterable[Record]) -> Counter[Use]:
    return Counter(use for example in examples for use in _uses(example))


def unknown_labels(uses: Counter[Use], schema: Schema, kinds: Iterable[Kind]) -> Counter[str]:
    unknown: Counter[str] = Counter()
    for use, count in uses.items():
        field = use.role or use.attribute
        if use.kind not in kinds or use.as_end:
            continue
        if not (cls := schema.find(use.kind, use.type)):
            unknown[use.type] += 0 if field else count
        elif field and not (declared := cls.field(field)):
            unknown[f"{use.type}.{field}"] += count
        elif field and isinstance(declared, Attribute) and declared.match(use.value) is None:
            unknown[f"{use.type}.{field}={use.value}"] += count
    return unknown


def infer_schema(uses: Counter[Use]) -> Schema:
    """A class for each label. Roles take any type, since a few examples cannot show what one never holds."""
    by_class: defaultdict[tuple[Kind, str], list[Use]] = defaultdict(list)
    for use, _ in uses.most_common():
        by_class[use.kind, loose(use.type)].append(use)
    if not by_class:
        raise InputError("the examples hold no labels to take a schema from: give a schema")
    if len(by_class) > MAX_CLASSES:
        raise InputError(f"the examples have {len(by_class):,} types, and the limit is {MAX_CLASSES:,}")
    taken = {loose(name) for name in (*BASE_OF_KIND.values(), "Trigger")}
    in_order = sorted(by_class, key=lambda pair: (KINDS.index(pair[0]), pair[1]))
    classes = [_class(kind, by_class[kind, label], taken) for kind, label in in_order]
    kinds = {use.kind for use in uses if not use.as_end}
    return Schema(tuple(classes), tuple(kind for kind in KINDS if kind in kinds))


def _class(kind: Kind, uses: list[Use], taken: set[str]) -> Class:
    label, base = uses[0].type, BASE_OF_KIND[kind]
    plain = label.isidentifier() and not label.islower()
    name = label if plain else "".join(word[0].upper() + word[1:] for word in _words(label))
    fields = {"trigger"}
    spellings = {loose(use.role): use.role for use in reversed(uses) if use.role}
    labels = sorted(spellings.values())
    roles = tuple(Role(_free_name("_".join(_words(role)).lower(), "_role", fields), role) for role in labels)
    attributes = []
    for attribute in sorted({use.attribute for use in uses if use.attribute}):
        values = tuple(use.value for use in uses if use.attribute == attribute)
        field = _free_name("_".join(_words(attribute)), "_value", fields)
        is_flag = all(isinstance(value, bool) for value in values)
        choices, default = ((False, True), False) if is_flag else (values, None)
        attributes.append(Attribute(field, attribute, choices, default))
    roles = ANY_ENDS if kind == "relations" else roles
    return Class(_free_name(name, base, taken), label, kind, base, roles=roles, attributes=tuple(attributes))


def _words(label: str) -> list[str]:
    kept = (char if f"x{char}".isidentifier() else " " for char in unicodedata.normalize("NFKC", label))
    return re.findall(r"[^\s_]+", "".join(kept))


def _free_name(name: str, affix: str, taken: set[str]) -> str:
    """`name`, with `affix` added until it is an identifier that is no keyword and is not yet taken."""
    if not name.isidentifier():
        name = affix.lstrip("_") + name
    while keyword.iskeyword(name) or loose(name) in taken:
        name += affix
    taken.add(loose(name))
    return name


def _uses(example: Record) -> Iterator[Use]:
    for kind in example.labelled:
        for item in getattr(example, kind):
            yield Use(kind, item.type)
            for name, value in (item.attributes or {}).items():
                if value is not None:
                    yield Use(kind, item.type, attribute=name, value=value)
            for argument in item.arguments if kind == "events" else ():
                yield Use(kind, item.type, role=argument.role)
            for end in item.mentions() if kind != "entities" else ():
                if end.type:
                    yield Use("entities", end.type, as_end=True)

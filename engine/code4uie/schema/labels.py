"""The labels that a pool of examples uses: a schema where there is none, and a check where there is one."""

import keyword
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from code4uie.errors import InputError
from code4uie.records import KINDS, Kind, Record, loose
from code4uie.schema.model import ANY_ENDS, BASE_OF_KIND, Attribute, Class, Role, Schema, Value
from code4uie.schema.source import MAX_CLASSES
from code4uie.schema.values import ValueType, checked


class Use(NamedTuple):
    """One way that the examples use a type: alone, with a role, or with an attribute's value."""

    kind: Kind
    type: str
    role: str = ""
    attribute: str = ""
    value: Value = None
    as_end: bool = False  # Whether the type is that of a relation's end, a trigger or an argument.
    is_key: bool = False
    has_trigger: bool = True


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
        elif cls.has_trigger and not use.has_trigger:
            unknown[f"{use.type} with no trigger"] += count
        elif field and not (declared := cls.field(field)):
            unknown[f"{use.type}.{field}"] += count
        elif field and isinstance(declared, Attribute) and declared.match(use.value) is None:
            wanted = "YYYY-MM-DD" if declared.type == "date" else not declared.choices and declared.type
            unknown[f"{use.type}.{field}={use.value}" + f" [not {wanted}]" * bool(wanted)] += count
    return unknown


def infer_schema(uses: Counter[Use], *, with_values: bool = True) -> Schema:
    """A class for each label. Roles take any type, since a few examples cannot show what one never holds.

    Jobs that began before there were `value()` fields go on without them.
    """
    by_class: defaultdict[tuple[Kind, str], Counter[Use]] = defaultdict(Counter)
    for use, count in uses.most_common():
        if with_values or not (use.as_end and use.attribute):
            by_class[use.kind, loose(use.type)][use] = count
    if not by_class:
        raise InputError("the examples hold no labels to take a schema from: give a schema")
    if len(by_class) > MAX_CLASSES:
        raise InputError(f"the examples have {len(by_class):,} types, and the limit is {MAX_CLASSES:,}")
    taken = {loose(name) for name in (*BASE_OF_KIND.values(), "Trigger")}
    in_order = sorted(by_class, key=lambda pair: (KINDS.index(pair[0]), pair[1]))
    classes = [_class(kind, by_class[kind, label], taken, with_values) for kind, label in in_order]
    kinds = {use.kind for use in uses if not use.as_end}
    return Schema(tuple(classes), tuple(kind for kind in KINDS if kind in kinds))


def _class(kind: Kind, uses: Counter[Use], taken: set[str], with_values: bool) -> Class:
    label, base = next(iter(uses)).type, BASE_OF_KIND[kind]
    plain = label.isidentifier() and not label.islower()
    name = label if plain else "".join(word[0].upper() + word[1:] for word in _words(label))
    fields = {"trigger"}
    spellings = {loose(use.role): use.role for use in reversed(uses) if use.role}
    labels = sorted(spellings.values())
    roles = tuple(Role(_free_name("_".join(_words(role)).lower(), "_role", fields), role) for role in labels)
    has_trigger = all(use.has_trigger for use in uses)
    attributes = []
    for attribute in sorted({use.attribute for use in uses if use.attribute}):
        seen = {use: count for use, count in uses.items() if use.attribute == attribute}
        field = _free_name("_".join(_words(attribute)), "_value", fields)
        values, is_key = tuple(dict.fromkeys(use.value for use in seen)), any(use.is_key for use in seen)
        # Where most values came once, more are to come than the examples show.
        is_varied = len(values) > 2 and 2 * [*seen.values()].count(1) > sum(seen.values())
        type_ = _type_of(values)
        if type_ == "bool":
            attributes.append(Attribute(field, attribute, (False, True), False))
        elif with_values and (type_ != "str" or is_key or is_varied or not has_trigger):
            attributes.append(Attribute(field, attribute, (), type=type_, is_key=is_key))
        else:
            attributes.append(Attribute(field, attribute, values))
    roles = ANY_ENDS if kind == "relations" else roles
    name = _free_name(name, base, taken)
    return Class(name, label, kind, base, roles=roles, attributes=tuple(attributes), has_trigger=has_trigger)


def _type_of(values: tuple[Value, ...]) -> ValueType:
    types = {type(value) for value in values}
    if types == {bool}:
        return "bool"
    if types <= {int, float}:
        return "float" if float in types else "int"
    return "date" if all(checked(value, "date") for value in values) else "str"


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
            yield Use(kind, item.type, has_trigger=kind != "events" or bool(item.trigger))
            yield from _values(Use(kind, item.type), item)
            for argument in item.arguments if kind == "events" else ():
                yield Use(kind, item.type, role=argument.role)
            for end in item.mentions() if kind != "entities" else ():
                if end.type:
                    yield (use := Use("entities", end.type, as_end=True))
                    yield from _values(use, end)


def _values(use: Use, item: Any) -> Iterator[Use]:
    key = item.key if use.kind == "entities" else ()
    for name, value in (item.attributes or {}).items():
        if value is not None:
            yield use._replace(attribute=name, value=value, is_key=name in key)

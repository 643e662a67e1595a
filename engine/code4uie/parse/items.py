"""Turn calls into entities, relations and events, by the schema."""

import re
from collections.abc import Iterable
from typing import Any

from code4uie.parse.calls import DATE_CALLS, NAMELESS, OPAQUE, Broken, Call
from code4uie.records import UNPLACED, Argument, Attributes, EventMention, Mention, RelationMention, loose
from code4uie.schema.model import Attribute, Class, Role, Schema
from code4uie.task import Task

_TEXT_KEYWORDS = {"text", "name", "span", "mention", "value", "trigger", "entity"}
_END_KEYWORDS = {
    **dict.fromkeys(("headentity", "arg1", "subject", "source"), "head"),
    **dict.fromkeys(("tailentity", "arg2", "object", "target"), "tail"),
}
_SPAN_KEYWORDS = {*_TEXT_KEYWORDS, *_END_KEYWORDS, "head", "tail"}
_UNTYPED = {"entity", "trigger", "str", NAMELESS}
_CONTAINERS = {"append", "extend", "list", "print"}
_looks_like_item = re.compile(r"[\w-]+ ?\((?:\w+[(=])?[\"'“‘{]").match


class _Rejected(Exception):
    """Its arguments are a problem's kind and detail."""


class Items:
    """Collects the items of one reply. A bad item, or a bad argument, is dropped and noted."""

    def __init__(self, schema: Schema, task: Task, calls: Iterable[Call | Broken]) -> None:
        self._schema, self._task = schema, task
        self.found: dict[str, list[Any]] = {kind: [] for kind in task.kinds}
        self.problems: list[tuple[str, str]] = []
        self.broken: set[tuple[str, str]] = set()
        """The problems that are about code which does not parse."""
        self.recognised = 0
        for call in calls:
            if isinstance(call, Call):
                self._add(call)
            elif call.name == NAMELESS or self._class_of(call.name) or _looks_like_item(call.source):
                self.problems.append(("unreadable", call.source))
                self.broken.add(self.problems[-1])

    def _add(self, call: Call) -> None:
        if not (cls := self._class_of(call.name, call)):
            self._add_unknown(call)
            return
        self.recognised += 1
        if cls.kind in self.found:
            try:
                self.found[cls.kind].append(self._item(cls, call))
            except _Rejected as rejection:
                self.problems.append(rejection.args)

    def _class_of(self, name: str, call: Call | None = None) -> Class | None:
        classes = self._schema.find_all(name)
        if len(classes) > 1 and call:
            # One label can name both an entity and a relation. The call's shape tells them apart.
            spans = len(call.args) + sum(loose(keyword) in _SPAN_KEYWORDS for keyword, _ in call.keywords)
            return min(classes, key=lambda cls: (cls.kind == "entities") != (spans == 1))
        return classes[0] if classes else None

    def _add_unknown(self, call: Call) -> None:
        values = [element for value in call.args for element in _as_list(value)]
        if call.name in _CONTAINERS:
            for inner in values:
                if isinstance(inner, Call):
                    self._add(inner)
        elif call.name == NAMELESS:
            self.problems.append(("unreadable", "an object has no type"))
        elif loose(call.name) in _UNTYPED and "entities" not in self.found:
            self.recognised += 1
        elif call.keywords or call.name.istitle() or any(isinstance(value, str | Call) for value in values):
            self.problems.append(("unknown-class", call.name))

    def _item(self, cls: Class, call: Call) -> Mention | RelationMention | EventMention:
        if cls.kind == "entities":
            return self._entity(cls, call)
        values, attributes = self._bind(cls, call)
        if cls.kind == "relations":
            given = dict(values)
            if len(given) < 2 or len(values) > 2:
                raise _Rejected("unreadable", f"{call.name} needs one head and one tail")
            head, tail = (self._filler(role, given[role]) for role in cls.roles)
            return RelationMention(cls.label, head, tail, attributes)
        triggers = [value for role, value in values if role is None]
        if cls.has_trigger and not triggers and not self._task.events_given:
            raise _Rejected("unreadable", f"{call.name} has no trigger")
        arguments = []
        fillers = [(role, filler) for role, value in values if role for filler in _as_list(value)]
        for role, filler in fillers if self._task.with_roles else ():
            try:
                arguments.append(Argument(role.label, self._filler(role, filler)))
            except _Rejected as rejection:
                self.problems.append(rejection.args)
        trigger = Mention(_text(triggers[0], call.name) if triggers else "") if cls.has_trigger else None
        return EventMention(cls.label, trigger, tuple(arguments), attributes)

    def _entity(self, cls: Class, call: Call) -> Mention:
        if len(call.args) == 1 and not call.keywords and not cls.attributes:
            return Mention(_text(call.args[0], call.name), UNPLACED, UNPLACED, cls.label)
        values, attributes = self._bind(cls, call)
        text = _text([value for _, value in values], call.name)
        return Mention(text, type=cls.label, attributes=attributes, key=cls.key)

    def _bind(self, cls: Class, call: Call) -> tuple[list[tuple[Role | None, object]], Attributes | None]:
        """Match values to fields. The role None stands for an entity's own text or an event's trigger."""
        own_text = () if cls.kind == "relations" else (None,)
        order: tuple[Role | Attribute | None, ...] = (*own_text, *cls.roles, *cls.attributes)
        if not (cls.has_trigger or _opens_with_trigger(cls, call)):
            order = order[1:]
        if len(call.args) > len(order):
            self.problems.append(("unknown-role", f"{call.name} was given too many values"))
        bound = list(zip(order, call.args, strict=False))
        for keyword, value in call.keywords:
            field = cls.field(keyword) or cls.field(_END_KEYWORDS.get(loose(keyword), keyword))
            if field or (own_text and loose(keyword) in _TEXT_KEYWORDS):
                bound.append((field, value))
            elif _as_list(value):
                self.problems.append(("unknown-role", f"{call.name}.{keyword}"))
        values: list[tuple[Role | None, object]] = []
        attributes = {attribute.label: attribute.default for attribute in cls.attributes}
        for field, value in bound:
            if not isinstance(field, Attribute):
                values.append((field, value))
            elif (choice := field.match(value := _spelled_date(value))) is not None:
                attributes[field.label] = choice
            elif value is not None and not (field.type and value == ""):
                attributes[field.label] = None
                self.problems.append(("bad-attribute", f"{call.name}.{field.name} cannot be {_shown(value)}"))
        return values, attributes or None

    def _filler(self, role: Role, value: object) -> Mention:
        if isinstance(value, list) and len(value) == 1:
            value = value[0]
        fillers = self._schema.fillers(role)
        if isinstance(value, Call) and fillers and loose(value.name) not in _UNTYPED:
            if not (cls := self._schema.find("entities", value.name)):
                raise _Rejected("unknown-class", value.name)
            if not any(cls is filler for filler in fillers):
                raise _Rejected("wrong-type", f"{cls.label} cannot be the {role.label}")
            return self._entity(cls, value)
        implied = self._schema.implied(role)
        return Mention(_text(value, role.name), type=implied.label if implied else None)


def _opens_with_trigger(cls: Class, call: Call) -> bool:
    """Whether an event that needs no trigger was given one, by a model that is used to them."""
    if not (call.args and isinstance(call.args[0], str | None)):
        return False
    first = cls.fields[0] if cls.fields else None
    return len(call.args) > len(cls.fields) or any(cls.field(name) is first for name, _ in call.keywords)


def _spelled_date(value: object) -> object:
    """`date(2021, 3, 5)` and `date.fromisoformat("2021-03-05")` as text."""
    if isinstance(value, Call) and value.name in DATE_CALLS:
        named = dict(value.keywords)
        parts = [*value.args, *(named[name] for name in ("year", "month", "day") if name in named)]
        return "-".join(map(str, parts[:3]))
    return value


def _as_list(value: object) -> list[object]:
    return [element for element in (value if isinstance(value, list) else [value]) if element or element == 0]


def _shown(value: object) -> str:
    return "an expression" if value is OPAQUE or isinstance(value, Call | list) else repr(value)[:200]


def _text(value: object, owner: str) -> str:
    if isinstance(value, str):
        return value
    if type(value) in (int, float):
        return str(value)
    if isinstance(value, Call):
        value = value.args or [given for _, given in value.keywords[:1]]
    if isinstance(value, list) and len(value) == 1:
        return _text(value[0], owner)
    raise _Rejected("unreadable", f"{owner} needs one quoted string")

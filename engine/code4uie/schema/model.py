"""A schema as data, whichever way it was written."""

import hashlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property

import orjson

from code4uie.records import Kind, loose
from code4uie.schema.values import ValueType, checked

BASE_OF_KIND: dict[Kind, str] = {"entities": "Entity", "relations": "Relation", "events": "Event"}

Value = bool | int | float | str | None

# Fields that came after the first release. Jobs' fingerprints leave them out where they are not used.
_UNUSED = ("type", None), ("is_key", False), ("has_trigger", True)


@dataclass(frozen=True)
class Role:
    """A field that holds spans: an event's role, or a relation's head or tail."""

    name: str
    label: str
    types: tuple[str, ...] = ()
    """The entity classes that may fill it. Empty means any."""
    doc: str = ""


@dataclass(frozen=True)
class Attribute:
    """A field that holds a value and no span: one of its `choices`, or if it has none, any of its type."""

    name: str
    label: str
    choices: tuple[Value, ...]
    default: Value = None
    doc: str = ""
    type: ValueType | None = None
    """Set for a `value()` field."""
    is_key: bool = False

    @property
    def is_flag(self) -> bool:
        return bool(self.choices) and all(isinstance(choice, bool) for choice in self.choices)

    def match(self, value: object) -> Value:
        """The value as this field holds it, or None if the field cannot."""
        if self.type and not self.choices:
            return checked(value, self.type)
        spelled = (choice for choice in self.choices if loose(str(choice)) == loose(str(value)))
        return next((choice for choice in self.choices if choice == value), next(spelled, None))


ANY_ENDS = (Role("head", "head"), Role("tail", "tail"))


@dataclass(frozen=True)
class Class:
    name: str
    label: str
    kind: Kind
    parent: str
    doc: str = ""
    abstract: bool = False
    roles: tuple[Role, ...] = ()
    """Inherited ones too. For a relation: head, then tail."""
    attributes: tuple[Attribute, ...] = ()
    has_trigger: bool = True
    """False only for an event that no word in the text need name."""

    @property
    def values(self) -> tuple[Attribute, ...]:
        """Its `value()` fields."""
        return tuple(attribute for attribute in self.attributes if attribute.type)

    @property
    def key(self) -> tuple[str, ...]:
        return tuple([attribute.label for attribute in self.attributes if attribute.is_key])

    @property
    def fields(self) -> tuple[Role | Attribute, ...]:
        return (*self.roles, *self.attributes)

    def field(self, spelling: str) -> Role | Attribute | None:
        return self._by_spelling.get(loose(spelling))

    @cached_property
    def _by_spelling(self) -> dict[str, Role | Attribute]:
        return {loose(f.label): f for f in self.fields} | {loose(f.name): f for f in self.fields}


def fingerprint(classes: Iterable[Class]) -> str:
    fields = [
        asdict(c, dict_factory=lambda pairs: dict(p for p in pairs if p not in _UNUSED)) for c in classes
    ]
    return hashlib.sha256(orjson.dumps(fields)).hexdigest()[:12]


@dataclass(frozen=True)
class Schema:
    classes: tuple[Class, ...]
    """Each after its parent."""
    kinds: tuple[Kind, ...]

    def __getitem__(self, name: str) -> Class:
        return self._by_name[name]

    def find(self, kind: Kind, spelling: str | None) -> Class | None:
        """The class with this name or label, whatever its case and punctuation."""
        spellings = self._spellings[kind]
        return spellings.get(spelling) or spellings.get(loose(spelling)) if spelling else None

    def find_all(self, spelling: str) -> tuple[Class, ...]:
        """The classes of any kind with this name or label."""
        return self._of_any_kind.get(spelling) or self._of_any_kind.get(loose(spelling), ())

    def labels_by_spelling(self) -> dict[Kind, dict[str, str]]:
        return {kind: {loose(s): c.label for s, c in self._spellings[kind].items()} for kind in BASE_OF_KIND}

    def of_kind(self, *kinds: Kind) -> tuple[Class, ...]:
        return tuple(cls for cls in self.classes if cls.kind in kinds)

    def lineage(self, name: str) -> list[str]:
        """The class and its ancestors, short of the base class."""
        return [name, *self.lineage(self[name].parent)] if name in self._by_name else []

    def fillers(self, role: Role) -> tuple[Class, ...]:
        """The entity classes that a role admits."""
        if role.types not in self._fillers:
            concrete = (cls for cls in self.of_kind("entities") if not cls.abstract)
            admitted = (c for c in concrete if not role.types or set(role.types) & set(self.lineage(c.name)))
            self._fillers[role.types] = tuple(admitted)
        return self._fillers[role.types]

    def implied(self, role: Role) -> Class | None:
        """The type of whatever fills a role, where only one can."""
        fillers = self.fillers(role)
        return fillers[0] if role.types and len(fillers) == 1 else None

    def needed_by(self, classes: Iterable[Class], *, with_roles: bool) -> tuple[Class, ...]:
        """The classes with their ancestors and their roles' types, entities first."""
        wanted = list(classes)
        if with_roles:
            wanted += [filler for cls in wanted for role in cls.roles for filler in self.fillers(role)]
        names = {name for cls in wanted for name in self.lineage(cls.name)}
        return tuple(cls for kind in BASE_OF_KIND for cls in self.of_kind(kind) if cls.name in names)

    @cached_property
    def _by_name(self) -> dict[str, Class]:
        return {cls.name: cls for cls in self.classes}

    @cached_property
    def _of_any_kind(self) -> dict[str, tuple[Class, ...]]:
        known = {spelling for spellings in self._spellings.values() for spelling in spellings}
        return {name: tuple(cls for kind in BASE_OF_KIND if (cls := self.find(kind, name))) for name in known}

    @cached_property
    def _fillers(self) -> dict[tuple[str, ...], tuple[Class, ...]]:
        return {}

    @cached_property
    def _spellings(self) -> dict[Kind, dict[str, Class]]:
        spellings: dict[Kind, dict[str, Class]] = {}
        for kind in BASE_OF_KIND:
            classes = [cls for cls in self.of_kind(kind) if not cls.abstract]
            exact = {cls.name: cls for cls in classes} | {cls.label: cls for cls in classes}
            # Some corpora put the parent first: `Life:Die`.
            children = (cls for cls in classes if cls.parent in self._by_name)
            qualified = {loose(self[cls.parent].label + cls.label): cls for cls in children}
            spellings[kind] = qualified | {loose(spelling): cls for spelling, cls in exact.items()} | exact
        return spellings

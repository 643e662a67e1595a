"""The base classes that users' schemas inherit from."""

from dataclasses import dataclass
from typing import Any, ClassVar


class SchemaClass:
    _label: ClassVar[str | None]
    _abstract: ClassVar[bool]
    _trigger: ClassVar[bool | None]

    def __init_subclass__(
        cls, *, label: str | None = None, abstract: bool = False, trigger: bool | None = None
    ) -> None:
        """`label` is the type's spelling in data. An abstract class only groups its subclasses.

        An event with `trigger=False` is a record that no word in the text need name.
        """
        cls._label, cls._abstract, cls._trigger = label, abstract, trigger


class Entity(SchemaClass):
    """A span of text that names a thing. A subclass's docstring is the guideline that the model sees."""


class Relation(SchemaClass):
    """A directed link between two spans. A subclass gives their types as `head` and `tail`."""


class Event(SchemaClass):
    """Something that happens, marked by a trigger. Each field of a subclass is a role or an attribute."""


@dataclass(frozen=True)
class RoleLabel:
    label: str


def role(label: str) -> Any:
    """Spell a role as no Python name can: `drug: list[Drug] = role("Treatment.Drug")`."""
    return RoleLabel(label)


@dataclass(frozen=True)
class ValueField:
    key: bool


def value(*, key: bool = False) -> Any:
    """A field that the model writes and does not copy: `milligrams: float = value()`.

    Mentions of an entity class that agree on its `key` fields are one thing.
    """
    return ValueField(key)

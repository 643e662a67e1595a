"""The base classes that users' schemas inherit from."""

from dataclasses import dataclass
from typing import Any, ClassVar


class SchemaClass:
    _label: ClassVar[str | None]
    _abstract: ClassVar[bool]

    def __init_subclass__(cls, *, label: str | None = None, abstract: bool = False) -> None:
        """`label` is the type's spelling in data. An abstract class only groups its subclasses."""
        cls._label = label
        cls._abstract = abstract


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

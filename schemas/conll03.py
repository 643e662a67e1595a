"""CoNLL-2003: named entities in English news (Tjong Kim Sang and De Meulder, 2003)."""

from code4uie import Entity


class Person(Entity, label="PER"):
    """A person's name, without titles."""


class Organization(Entity, label="ORG"):
    """A named company, institution, party or sports team."""


class Location(Entity, label="LOC"):
    """A named country, city, region or other place."""


class Miscellaneous(Entity, label="MISC"):
    """Any other name, such as a nationality, language, event or product."""

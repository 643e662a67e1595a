"""ACE 2004: nested entities in news and broadcasts (Doddington et al., 2004)."""

from code4uie import Entity


class Person(Entity, label="PER"):
    """A person or group of people, by name, noun or pronoun."""


class Organization(Entity, label="ORG"):
    """A company, agency, team or other organized body."""


class GeoPolitical(Entity, label="GPE"):
    """A country, state or city, as land, government or people."""


class Location(Entity, label="LOC"):
    """An area or natural feature with no government of its own."""


class Facility(Entity, label="FAC"):
    """A building, road or other built structure."""


class Vehicle(Entity, label="VEH"):
    """A means of transport."""


class Weapon(Entity, label="WEA"):
    """A device or substance used to do harm."""

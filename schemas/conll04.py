"""CoNLL04: entities and relations in English news (Roth and Yih, 2004)."""

from code4uie import Entity, Relation


class Person(Entity, label="Peop"):
    """A person's name."""


class Organization(Entity, label="Org"):
    """A named company, agency or other body."""


class Location(Entity, label="Loc"):
    """A named country, city, region or other place."""


class Other(Entity):
    """A date, time, quantity, nationality or other name."""


class WorkFor(Relation, label="Work_For"):
    """head works for or leads tail."""

    head: Person
    tail: Organization


class LiveIn(Relation, label="Live_In"):
    """head lives in or comes from tail."""

    head: Person
    tail: Location


class BasedIn(Relation, label="OrgBased_In"):
    """head is based in tail."""

    head: Organization
    tail: Location


class LocatedIn(Relation, label="Located_In"):
    """head lies within tail."""

    head: Location
    tail: Location


class Kill(Relation):
    """head killed tail."""

    head: Person
    tail: Person

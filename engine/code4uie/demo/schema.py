"""The demo's schema. The companies, people and news in the demo are invented, and model-labelled."""

from code4uie import Entity, Event, Relation


class Person(Entity):
    """A named human being."""


class Company(Entity):
    """A named business."""


class City(Entity):
    """A named city."""


class BasedIn(Relation, label="based-in"):
    """head has its seat in tail."""

    head: Company
    tail: City


class Hire(Event):
    """Someone is given a job."""

    employer: list[Company]
    employee: list[Person]


class Purchase(Event):
    """One company buys another."""

    buyer: list[Company]
    target: list[Company]

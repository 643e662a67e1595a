"""A tiny worked job, for prompts with few examples or none. Without it, a small model finds nothing."""

from code4uie.records import Argument, EventMention, Mention, Record, RelationMention
from code4uie.schema.model import Schema
from code4uie.schema.source import parse_schema

_TEXT = "On Monday, a red fox and two crows stole cheese."


def miniature(*, has_values: bool, has_trigger: bool) -> tuple[Schema, Record]:
    """Its schema and its one example. They show only the features that the real job uses."""
    count = "; count: int = value()" * has_values
    when = "; weekday: str = value(); hour: int = value()" * has_values
    source = f"""
class Animal(Entity): "An animal."{count}
class Food(Entity): "Something to eat."
class Tool(Entity): "A tool."
class Steals(Relation): "head steals tail."; head: Animal; tail: Food
class Theft(Event, trigger={has_trigger}):
    "Something is stolen."; thief: list[Animal]; goods: list[Food]{when}
"""
    thieves = _mention("red fox", "Animal", count=1), _mention("crows", "Animal", count=2)
    cheese = _mention("cheese", "Food")
    arguments = *(Argument("thief", thief) for thief in thieves), Argument("goods", cheese)
    theft = EventMention("Theft", _mention("stole"), arguments, {"weekday": "Monday", "hour": None})
    steals = tuple(RelationMention("Steals", thief, cheese) for thief in thieves)
    example = Record("", _TEXT, entities=(*thieves, cheese), relations=steals, events=(theft,))
    return parse_schema(source, "the miniature schema"), example


def _mention(text: str, type_: str | None = None, **values: int) -> Mention:
    return Mention(text, type=type_, attributes=values).at(text, _TEXT.index(text))

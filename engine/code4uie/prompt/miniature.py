"""A tiny worked job, for prompts with few examples or none. Without it, a small model finds nothing."""

from code4uie.records import Argument, EventMention, Mention, Record, RelationMention
from code4uie.schema.source import parse_schema

SCHEMA = parse_schema(
    b"""
class Animal(Entity): "An animal."
class Food(Entity): "Something to eat."
class Tool(Entity): "A tool."
class Steals(Relation): "head steals tail."; head: Animal; tail: Food
class Theft(Event): "Something is stolen."; thief: list[Animal]; goods: list[Food]
""",
    "the miniature schema",
)

_TEXT = "On Monday, a red fox and two crows stole cheese."


def _mention(text: str, type_: str | None = None) -> Mention:
    return Mention(text, type=type_).at(text, _TEXT.index(text))


_THIEVES = _mention("red fox", "Animal"), _mention("crows", "Animal")
_CHEESE = _mention("cheese", "Food")
_ARGUMENTS = *(Argument("thief", thief) for thief in _THIEVES), Argument("goods", _CHEESE)
THEFT = EventMention("Theft", _mention("stole"), _ARGUMENTS)
_STEALS = tuple(RelationMention("Steals", thief, _CHEESE) for thief in _THIEVES)
EXAMPLE = Record("", _TEXT, entities=(*_THIEVES, _CHEESE), relations=_STEALS, events=(THEFT,))

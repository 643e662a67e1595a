"""Fields that the model writes, events with no trigger, and keys."""

import datetime
from datetime import date
from typing import Literal

import pytest

from code4uie import Entity, Event, Extractor, InputError, Method, Record, value
from code4uie.ground import ground
from code4uie.records import Argument, EventMention, Mention, RelationMention
from code4uie.schema import load_schema
from jobs import Scripted, answered, kinds, spans


class Drug(Entity):
    """A medicine."""

    generic: str = value(key=True)
    """Its generic name, in lower case."""
    milligrams: float | None = value()


class Reaction(Event, trigger=False):
    drug: list[Drug]
    effect: str
    onset: datetime.date = value()
    days: int = value()
    fatal: bool = value()
    grade: Literal["mild", "severe"] = value()


class Visit(Event, trigger=False):
    day: date = value()


SCHEMA = [Drug, Reaction, Visit]
TEXT = "Advil gave her a rash."
NULLS = {"onset": None, "days": None, "fatal": None, "grade": None}


def reaction(values):
    return answered(
        TEXT, f'result = [Reaction(drug=[Drug("Advil")], {values}, effect=["rash"])]', schema=SCHEMA
    )


def test_a_file_reads_as_the_live_classes_do():
    assert load_schema(__file__) == load_schema(SCHEMA)


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ('onset="2021-03-05"', "2021-03-05"),
        ("onset=date(2021, 3, 5)", "2021-03-05"),
        ("onset=datetime.date(year=2021, month=3, day=5)", "2021-03-05"),
        ('onset=date.fromisoformat("2021-03-05")', "2021-03-05"),
        ("onset=2021-03-05", "2021-03-05"),
        ("onset=2021-11-15", "2021-11-15"),
        ('onset="March 5, 2021"', "2021-03-05"),
        ('onset="15/11/2021"', "2021-11-15"),
        ('onset="2021-03-05T10:30:00+01:00"', "2021-03-05"),
        ("onset=None", None),
        ('onset=""', None),
        ("days=0", 0),
        ("days=-3", -3),
        ('days="12"', 12),
        ("days=4.0", 4),
        ("days=9007199254740993", 9007199254740993),
        ("fatal=False", False),
        ('fatal="yes"', True),
        ('grade="Mild"', "mild"),
    ],
)
def test_a_value_is_kept_in_its_type(written, kept):
    result, name = reaction(written), written.partition("=")[0]
    (event,) = result.events
    assert (event.attributes, type(event.attributes[name])) == (NULLS | {name: kept}, type(kept))
    assert (kinds(result), event.to_json()["trigger"]) == ([], None)


@pytest.mark.parametrize(
    "written",
    [
        *('onset="2021-02-30"', 'onset="March"', 'onset="03/05/2021"'),
        *("onset=2021", "onset=date.today()", "onset=last May"),
        *("days=2.5", "days=True", "days=1,200", "days=3 days", "days=1e999", "days=[1, 2]", "days=1+1"),
        *("days=-18446744073709551615", 'fatal="perhaps"', 'grade="odd"'),
    ],
)
def test_a_bad_value_costs_the_item_nothing_else(written):
    result = reaction(written)
    (event,) = result.events
    assert (kinds(result), event.attributes) == (["bad-attribute"], NULLS)
    assert spans(event.mentions()) == [("Advil", 0), ("rash", 17)]


def test_a_key_is_named_on_entities_and_arguments():
    reply = 'result = [Drug("Advil", generic="ibuprofen", milligrams=200), Reaction(["Advil"], "rash")]'
    result = answered(TEXT, reply, schema=SCHEMA).to_json()
    for mention in result["entities"][0], result["events"][0]["arguments"][0]:
        assert mention["key"] == ["generic"]
        assert repr(mention["attributes"]) == "{'generic': 'ibuprofen', 'milligrams': 200.0}"


def test_an_event_with_no_trigger_lies_where_its_arguments_are_closest():
    text = "Advil is common. She took Advil and got a rash; later Advil gave her a rash again."
    call = 'Reaction("gave", drug=["Advil"], effect=["rash"])'
    reply = f'result = [{call}, {call}, Reaction(drug=["Tylenol"]), Visit(day="2020-01-02")]'
    result = answered(text, reply, schema=SCHEMA, method=Method(split="none"))
    assert [len(event.mentions()) for event in result.events] == [2, 2, 0]
    assert result.events[0] != result.events[1]
    assert all(event.mentions()[0].start > 0 for event in result.events[:2])
    assert "the whole Reaction event" in result.problems[0].detail


def example(text, *events):
    return Record("", text, entities=(), events=events)


@pytest.mark.parametrize("recipe", ["compact", "paper"])
@pytest.mark.parametrize("schema", [SCHEMA, None])
@pytest.mark.parametrize("filler", ["", "It was a quiet day for all of them. " * 200])
def test_an_example_with_no_span_is_shown(recipe, schema, filler):
    text = f"She came on 2020-01-02. {filler}Then she left."
    examples = [example(text, EventMention("Visit", None, (), {"day": "2020-01-02"}))]
    model = Scripted("None")
    Extractor(
        schema, examples=examples, model=model, method=Method(recipe=recipe, retrieval="fixed")
    ).extract(TEXT)
    code = model.prompts[0].code
    assert 'Visit(day="2020-01-02")' in code
    assert "day: date = value()" in code


def test_an_example_that_cannot_be_shown_whole_says_so(caplog):
    class Attack(Event): ...

    events = EventMention("Visit", None, (), {"day": "3 March"}), EventMention("Attack", None)
    model = Scripted("None")
    Extractor([Visit, Attack], examples=[example("Hit on 3 March.", *events)], model=model).extract(TEXT)
    assert model.prompts[0].shots == (
        ('text = "Hit on 3 March."  # this answer may leave out day, Attack', "result = [Visit()]"),
    )
    assert "Visit.day=3 March [not YYYY-MM-DD] (1), Attack with no trigger (1)" in caplog.text


def test_given_events_with_no_trigger_are_filled_from_the_whole_text():
    given = Record("", "She took Advil. Then came a rash.", events=(EventMention("Reaction", None),) * 2)
    reply = 'result = [Reaction(drug=["Advil"], effect=["rash"], days=2)]'
    first, second = answered(given, reply, schema=SCHEMA, task="eae").events
    assert (spans(first.mentions()), first.attributes["days"]) == ([("Advil", 9), ("rash", 28)], 2)
    assert second.arguments == ()


def test_grounding_keeps_who_said_so_and_how_surely():
    origin = {"confidence": 0.5, "source": "person"}
    drug, rash = Mention("Advil", type="Drug", key=("generic",), **origin), Mention("rash")
    relation = RelationMention("Causes", drug, rash, **origin)
    event = EventMention("Reaction", None, (Argument("drug", drug, **origin),), **origin)
    placed = ground(Record("", TEXT, {}, (drug,), (relation,), (event,)))
    items = *placed.entities, *placed.relations, *placed.events, *placed.events[0].arguments
    assert {(item.confidence, item.source) for item in items} == {(0.5, "person")}
    assert placed.entities[0].key == ("generic",)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("class A(Event):\n n: int", "Write `int = value"),
        ("class A(Entity):\n n: list[int] = value()", "not a type that this field can have"),
        ("class A(Entity):\n n: A = value()", "must be one of str, int"),
        ("class A(Entity):\n n: int = value(3)", "takes only key=True"),
        ("class A(Event):\n n: int = value(key=True)", "only an entity class"),
        ("class A(Entity, trigger=False): pass", "an event trigger=False"),
    ],
)
def test_a_mistake_in_a_value_field_is_named(tmp_path, source, message):
    (path := tmp_path / "schema.py").write_text(source)
    with pytest.raises(InputError, match=message):
        load_schema(path)

"""What a student cannot give is said, and left out."""

from dataclasses import replace

import pytest

from code4uie import InputError, Record
from code4uie.records import EventMention
from code4uie.schema.source import parse_schema
from code4uie.student import Student, out_of_reach
from code4uie.task import TASKS

WEATHER = """
class Weather(Event, trigger=False):
    inches: float = value()
"""


def with_values(world):
    source = world.source.replace(", role\n", ", role, value\n")
    source = source.replace("titled: bool = False", "titled: bool = value()\n    name: str = value(key=True)")
    return parse_schema((source + WEATHER).encode(), "values")


def test_written_values_are_null_and_events_with_no_trigger_are_left_out(world, tmp_path, caplog):
    schema, rain = with_values(world), EventMention("Weather", None, (), {"inches": 0.5})
    pool = [record if record.entities else replace(record, events=(rain,)) for record in world.pool]
    pool[0] = replace(pool[0], events=(EventMention("Visit", None),))
    world.teach(pool, tmp_path / "s", "ee", steps=70, schema=schema)
    student = Student(tmp_path / "s")
    assert ["cannot give Weather, PER.name." in message for message in caplog.messages] == [True, True]

    visit, weather = student.annotate(
        [Record("1", "Dr Eve visited Rome on monday."), Record("2", "It rained on friday.")]
    )
    guest = visit.events[0].arguments[0].mention
    assert (guest.text, guest.attributes, guest.key) == ("Dr Eve", {"titled": True, "name": None}, ("name",))
    assert weather.events == ()
    assert out_of_reach(world.schema, TASKS["ee"]) == []


def test_a_given_event_with_no_trigger_gets_no_arguments(world, tmp_path):
    world.teach(world.pool, tmp_path / "s", "eae", steps=3, schema=with_values(world))
    piece = Record(
        "1", "Ada visited Rome.", events=(EventMention("Weather", None), EventMention("Visit", None))
    )
    assert Student(tmp_path / "s").annotate([piece]) == [piece]


def test_a_schema_with_nothing_in_reach_is_refused(world, tmp_path):
    schema = parse_schema(f"from code4uie import Event, value\n{WEATHER}".encode(), "weather")
    with pytest.raises(InputError, match=r"no trigger \(Weather\). Use an LLM"):
        world.teach(world.pool, tmp_path / "s", steps=3, schema=schema)


def test_a_student_that_finds_nothing_says_so_whenever_it_is_opened(world, student, tmp_path, caplog):
    pool = [record for record in world.pool if not record.relations]
    assert world.teach(pool, tmp_path / "s", "ner", steps=3).finds_nothing
    Student(tmp_path / "s")
    assert caplog.messages == 2 * [
        "The student cannot find ORG, as its examples have none.",
        "The student finds nothing, even in its own examples. Train it with more minutes.",
    ]
    assert not student.report.finds_nothing

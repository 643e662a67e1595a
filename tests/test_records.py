"""An item's confidence and source."""

from dataclasses import replace

import orjson

from code4uie.records import Argument, EventMention, Mention, Record, RelationMention
from code4uie.split import join

ADA = Mention("Ada", 0, 3, "Person", confidence=0.9, source="student")
BO = Mention("Bo", 8, 10, "Person")
MET = EventMention(
    "Meet",
    Mention("met", 4, 7),
    (Argument("who", ADA, confidence=0.0, source="llm"), Argument("who", ADA)),
    confidence=0.7,
)
RECORD = Record(
    "1", "Ada met Bo", {}, (ADA, BO), (RelationMention("Knows", BO, BO, source="person"),), (MET,)
)


def origins(record):
    items = (*record.entities, *record.relations, *record.events, *record.events[0].arguments)
    return [(item.confidence, item.source) for item in items]


def test_they_survive_json_and_a_move():
    expected = [(0.9, "student"), (None, None), (None, "person"), (0.7, None), (0.0, "llm"), (None, None)]
    assert origins(Record.from_json(orjson.loads(RECORD.to_line()))) == expected
    moved = join(Record("1", "So: Ada met Bo"), [(4, RECORD)], RECORD.labelled)
    assert moved.entities[0].start == 4
    assert origins(moved) == expected


def test_they_are_written_only_when_set():
    assert BO.to_json() == {"type": "Person", "text": "Bo", "start": 8, "end": 10}
    assert "source" not in MET.to_json()


def test_they_do_not_make_items_differ():
    assert len({ADA, replace(ADA, confidence=None, source=None)}) == 1
    assert replace(MET, confidence=0.1, source="llm") == MET

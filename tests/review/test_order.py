import tracemalloc
from dataclasses import replace
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from code4uie import Files, InputError, Record, review
from code4uie.records import Argument, EventMention, Mention, Problem, RelationMention
from code4uie.review import ranked

PEOPLE, PLACES = ["Ada Byron", "Bo Diddley", "Cy Young"], ["Paris", "Oslo", "Lima"]


def trip(number, frame="{} flew to {} today.", people=PEOPLE, places=PLACES, **details):
    person, place = people[number % 3], places[number // 3 % 3]
    text = frame.format(person, place)
    entities = (
        Mention(words, text.index(words), text.index(words) + len(words), type, **details)
        for words, type in ((person, "PER"), (place, "LOC"))
    )
    return Record(str(number), text, entities=tuple(entities))


def first_after(change, **options):
    records = [trip(number, **options) for number in range(90)]
    records[45] = change(records[45], *records[45].entities)
    first, second = ranked(iter(records), 2)
    assert first.record is records[45]
    assert second.reasons == ()
    return first.reasons


def having(*entities):
    return {"entities": entities}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda who, where: having(who), "“Paris” is not marked, but looks like LOC"),
        (lambda who, where: having(who, replace(where, type="PER")), "“Paris” looks more like LOC than PER"),
        (lambda who, where: having(who, replace(where, type="CITY")), "CITY is rare"),
        (
            lambda who, where: having(who.at("Ada Byron flew", 0), where),
            "“Ada Byron flew” may have a wrong boundary",
        ),
        (lambda who, where: having(who, where, who.at("today", 24)), "“today” is unusual as PER"),
        (lambda *_: {"problems": (Problem("cut-off", "", 0, 9),)}, "a reply was cut off"),
        (
            lambda *_: {"problems": (Problem("student-disagrees", "", 0, 9),)},
            "the student disagrees with the LLM",
        ),
    ],
)
def test_with_no_confidences_the_odd_one_out_comes_first(change, reason):
    assert reason in first_after(lambda record, *found: replace(record, **change(*found)))


def test_low_confidence_comes_first():
    def unsure(record, who, where):
        return replace(record, entities=(who, replace(where, confidence=0.4)))

    assert first_after(unsure, confidence=0.95) == ("low confidence (0.40) in LOC “Paris”",)


@pytest.mark.parametrize(
    "language",
    [
        {"frame": "{}今天飞往{}。", "people": ["李明", "王芳", "张伟"], "places": ["北京", "上海", "广州"]},
        {"frame": "{} आज {} गए।", "people": ["राम", "सीता", "मोहन"], "places": ["दिल्ली", "मुंबई", "पटना"]},
    ],
)
def test_a_missed_name_is_found_in_other_scripts(language):
    reasons = first_after(lambda record, who, _: replace(record, entities=(who,)), **language)
    assert reasons == (f"“{language['places'][0]}” is not marked, but looks like LOC",)


@pytest.mark.parametrize("kind", ["relations", "events"])
def test_a_missed_link_is_found(kind):
    def linked(record):
        who, where = record.entities
        event = EventMention("Trip", None, (Argument("who", who), Argument("where", where)))
        return replace(
            record, **{kind: (event if kind == "events" else RelationMention("Visits", who, where),)}
        )

    records = [linked(trip(number)) for number in range(90)]
    records[7] = replace(records[7], **{kind: ()})
    assert ranked(records, 1)[0].record.id == "7"


def test_what_a_person_gave_is_settled():
    records = [trip(number, confidence=0.9) for number in range(30)]
    who, where = records[0].entities
    odd = replace(where, type="CITY", confidence=0.1, source="person")
    records[0] = replace(records[0], entities=(odd,), problems=(Problem("cut-off", "", 0, 9),))
    records[9] = replace(records[9], entities=(who, odd))
    order = ranked(records, 100)
    assert [(each.record.id, each.reasons) for each in order[-2:]] == [("9", ()), ("0", ())]
    assert order[-1].priority == 0


@given(st.lists(st.tuples(st.text(max_size=12), st.integers(0, 12), st.integers(0, 12)), max_size=5))
def test_any_results_are_ranked_once_each(rows):
    records = []
    for number, (text, *edges) in enumerate(rows):
        start, end = sorted(min(edge, len(text)) for edge in edges)
        span = Mention(text[start:end], start, end, "X")
        records.append(Record(str(number), text, entities=(span,), events=(EventMention("E", None),)))
    order = ranked(records, 9)
    assert sorted(each.record.id for each in order) == [record.id for record in records]
    priorities = [each.priority for each in order]
    assert priorities == sorted(priorities, reverse=True)
    assert all(0 <= priority < 100 for priority in priorities)


def test_top_must_be_positive():
    with pytest.raises(InputError, match="top must be 1 or more"):
        ranked([], 0)


def test_memory_does_not_grow_with_the_corpus(monkeypatch):
    monkeypatch.setattr(review, "BLOCK_CHARACTERS", 5_000)

    def peak(count):
        last = replace(trip(count), entities=())
        tracemalloc.start()
        order = ranked((trip(number) if number < count else last for number in range(count + 1)), 3)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert order[0].record is last
        return most

    assert peak(3_000) < 2 * peak(300)


def test_errors_put_into_real_labels_come_early(data):
    records, random = list(Files(data / "conll03/eng.testa")), Random(0)
    spoilt = random.sample([at for at, record in enumerate(records) if record.entities], 100)
    for at in spoilt:
        first, *rest = records[at].entities
        retyped = replace(first, type="LOC" if first.type == "PER" else "PER")
        records[at] = replace(records[at], entities=(*[retyped][: at % 2], *rest))
    first_tenth = {each.record.id for each in ranked(records, len(records) // 10)}
    assert sum(records[at].id in first_tenth for at in spoilt) >= 30

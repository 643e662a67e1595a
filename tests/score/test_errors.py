import json
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from code4uie import Record, evaluate
from code4uie.records import Argument, EventMention, Mention, RelationMention
from code4uie.score import mistakes

TEXT = "Ada Byron left Acme Inc for Paris in May."


def at(words, type=None):
    return Mention(words, TEXT.index(words), TEXT.index(words) + len(words), type)


def sorted_errors(measure, kind, found, right):
    result, gold = (Record("a", TEXT, **{kind: tuple(items)}) for items in (found, right))
    return sorted((each.kind, each.confusion) for each in mistakes(result, gold, [measure]))


def test_entity_errors_are_sorted_and_the_commonest_confusion_is_shown(job):
    right = at("Ada Byron", "PER"), at("Acme Inc", "ORG"), at("Paris", "LOC"), at("left", "ACT")
    found = at("Ada", "PER"), at("Acme Inc", "LOC"), at("Paris", "LOC"), at("May", "PER")
    for file, entities in ((job.input, right), (job.output, found)):
        file.write_bytes(b"".join(Record(name, TEXT, entities=entities).to_line() for name in "ab"))
    command = "evaluate", job.output, "--gold", job.input
    entities = json.loads(job.cli(*command, "--json").out)["entities"]
    assert entities["errors"] == {"missed": 2, "false": 2, "wrong_type": 2, "wrong_boundary": 2}
    assert entities["confusions"] == [{"gold": "ORG", "predicted": "LOC", "times": 2}]
    lines = [" ".join(line.split()) for line in job.cli(*command).out.splitlines()]
    assert {"errors missed false wrong type wrong boundary", "entities 2 2 2 2"} <= set(lines)
    assert "2 ORG -> LOC (entities)" in lines


def test_a_relation_is_confused_by_its_type_its_direction_or_an_end():
    ada, acme = at("Ada Byron", "PER"), at("Acme Inc", "ORG")

    def error(*found):
        gold = RelationMention("WorksFor", ada, acme)
        return sorted_errors("relations", "relations", [RelationMention(*found)], [gold])

    assert error("Owns", ada, acme) == [("wrong type", ("WorksFor", "Owns"))]
    assert error("WorksFor", acme, ada) == [("wrong type", ("WorksFor", "WorksFor, reversed"))]
    assert error("WorksFor", ada, at("Acme Inc", "LOC")) == [
        ("wrong type", ("WorksFor(PER, ORG)", "WorksFor(PER, LOC)"))
    ]
    assert error("WorksFor", ada, at("Acme", "ORG")) == [("wrong boundary", None)]
    assert error("WorksFor", ada, at("Paris", "ORG")) == [("false", None), ("missed", None)]


def test_an_argument_is_confused_by_its_role_or_its_event():
    def event(type, role):
        return [EventMention(type, at("left"), (Argument(role, at("Paris")),))]

    gold = event("Move", "to")
    assert sorted_errors("arguments", "events", event("Move", "from"), gold) == [
        ("wrong type", ("to", "from"))
    ]
    assert sorted_errors("arguments", "events", event("Quit", "to"), gold) == [
        ("wrong type", ("Move.to", "Quit.to"))
    ]
    found, right = ([Record("a", TEXT, events=tuple(events))] for events in (event("Move", "from"), gold))
    assert +Counter(evaluate(found, right).errors["events"]) == {"wrong arguments": 1}


NAMES = st.sampled_from("AB")
VALUES = st.none() | st.dictionaries(NAMES, st.sampled_from([None, False, True, 1, "x"]))
MENTIONS = st.builds(
    lambda start, width, *rest: Mention(TEXT[start : start + width], start, start + width, *rest),
    *(st.integers(0, 3), st.integers(1, 2), NAMES, VALUES),
)


def some(items):
    return st.lists(items, max_size=3).map(tuple)


RECORDS = st.builds(
    lambda *lists: Record("a", TEXT, {}, *lists),
    some(MENTIONS),
    some(st.builds(RelationMention, NAMES, MENTIONS, MENTIONS, VALUES)),
    some(
        st.builds(
            EventMention, NAMES, st.none() | MENTIONS, some(st.builds(Argument, NAMES, MENTIONS)), VALUES
        )
    ),
)


@given(RECORDS, RECORDS)
def test_each_false_or_missed_label_is_in_exactly_one_error(result, gold):
    evaluation = evaluate([result], [gold])
    errors = mistakes(result, gold, evaluation.by_type)
    for measure, score in evaluation.measures.items():
        its = [error for error in errors if error.measure == measure]
        assert sum(error.predicted is not None for error in its) == score.predicted - score.correct
        assert sum(error.gold is not None for error in its) == score.gold - score.correct
        assert Counter(error.kind for error in its) == +Counter(evaluation.errors[measure])
    backwards = Record("a", TEXT, {}, gold.entities[::-1], gold.relations[::-1], gold.events[::-1])
    assert mistakes(backwards, gold, evaluation.by_type) == []

"""The lexicon, behind a scripted model that makes the mistakes of a weak one."""

import json

import pytest
from bench.datasets import SETS
from bench.perfect import PerfectModel
from hypothesis import given, settings
from hypothesis import strategies as st

from code4uie import Extractor, InputError, Method, Record, evaluate
from code4uie.testing import Simulator
from jobs import SCHEMA, answered, documents, kinds, spans, write_lines

ON = Method(k=0, stages=1, lexicon="on")


def person(name):
    return {"type": "Person", "text": name}


def company(name):
    return {"type": "ORG", "text": name}


def hiring(name, employer):
    arguments = [{"role": "employee", **person(name)}, {"role": "New-Employer", **company(employer)}]
    return {
        "text": f"On Monday, Dr {name} joined {employer} again.",
        "entities": [person(name), company(employer)],
        "relations": [{"type": "works-for", "head": person(name), "tail": company(employer)}],
        "events": [{"type": "Hire", "trigger": {"text": "joined"}, "arguments": arguments}],
    }


POOL = [hiring(name, firm) for name in ("Ada", "Bo", "Cy") for firm in ("Acme Inc", "Hooli", "Initech")]


def corrected(text, reply, task="ner", examples=POOL, method=ON):
    return answered(text, reply, examples=examples, task=task, method=method)


def typed(mentions):
    return [(mention.type, mention.text) for mention in mentions]


@pytest.mark.parametrize(
    ("text", "reply", "expected"),
    [
        ("Zed saw Hooli.", '[Person("Zed")]', [("Person", "Zed"), ("ORG", "Hooli")]),
        ("Zed saw HOOLI.", "[]", [("ORG", "HOOLI")]),
        ("Zed saw a hooli.", "[]", []),
        ("Zed saw Hooli.", '[Person("Hooli")]', [("ORG", "Hooli")]),
        ("Dr Zed again", '[Person("Dr Zed again")]', [("Person", "Zed")]),
        ("At Acme  Inc today", '[Company("Acme")]', [("ORG", "Acme  Inc")]),
        ("Monday came.", '[Person("Monday")]', []),
        ("Adam and Bob", "[]", []),
    ],
    ids=["adds", "capitals", "lower case", "retypes", "trims", "widens", "drops", "whole words"],
)
def test_entities_follow_the_examples(text, reply, expected):
    assert typed(corrected(text, reply).entities) == expected


@pytest.mark.parametrize(
    ("name", "holder", "other"),
    [("भारत", "भारत में", "भारतीय"), ("北京", "我在北京住", "南京"), ("3", "a 3 b", "3.5")],
)
def test_a_phrase_is_found_where_a_word_may_end(name, holder, other):
    examples = [{"text": f"{name} {mark}", "entities": [company(name)]} for mark in "!?"]
    assert typed(corrected(holder, "[]", examples=examples).entities) == [("ORG", name)]
    assert corrected(other, "[]", examples=examples).entities == ()


def test_entities_nest_where_the_examples_do():
    nested = [{"text": f"Ada Labs {verb}", "entities": [company("Ada Labs"), person("Ada")]} for verb in "xy"]
    found = corrected("See Ada Labs.", '[Company("Ada Labs")]', examples=nested).entities
    assert typed(found) == [("ORG", "Ada Labs"), ("Person", "Ada")]


def test_a_relation_is_trimmed_added_or_dropped():
    def pairs(text, reply):
        return [(r.type, r.head.text, r.tail.text) for r in corrected(text, reply, "re").relations]

    assert pairs("Dr Zed left Umbrella.", 'WorkFor("Dr Zed", "Umbrella")') == [
        ("works-for", "Zed", "Umbrella")
    ]
    assert pairs("Hooli pays Bo.", "[]") == [("works-for", "Bo", "Hooli")]
    assert pairs("Ada met Bo.", 'WorkFor("Ada", "Bo")') == []


def test_an_event_with_an_invented_trigger_takes_a_known_one():
    result = corrected("Zed joined Hooli.", 'Hire("was hired", employee=["Zed"], negated=True)', "ee")
    (event,) = result.events
    assert spans(event.mentions()) == [("joined", 4), ("Zed", 0), ("Hooli", 11)]
    assert event.attributes == {"negated": True, "tense": "past"}
    assert kinds(result) == ["not-in-text"]


def test_what_the_model_never_named_has_unknown_attributes():
    (event,) = corrected("Bo joined.", "[]", "ed").events
    assert (event.type, event.arguments, event.attributes) == ("Hire", (), {"negated": None, "tense": None})


def test_a_given_event_keeps_its_trigger():
    given = {"text": "Bo came to Hooli.", "events": [{"type": "Hire", "trigger": {"text": "came"}}]}
    (event,) = corrected(given, 'Hire("came")', "eae").events
    assert spans(event.mentions()) == [("came", 3), ("Bo", 0), ("Hooli", 11)]


def test_an_empty_first_stage_is_corrected_too():
    method = Method(k=0, stages=2, lexicon="on")
    assert typed(corrected("Hi, Bo.", "from Entity import None", method=method).entities) == [
        ("Person", "Bo")
    ]


def test_a_sentence_learns_nothing_from_its_own_labels():
    examples = [*POOL, {"text": "Zed slept.", "entities": [person("Zed")]}]
    assert corrected("Zed slept.", "[]", examples=examples).entities == ()
    assert typed(corrected("Zed woke.", "[]", examples=examples).entities) == [("Person", "Zed")]


def test_it_needs_examples():
    with pytest.raises(InputError, match="lexicon is counted from the examples"):
        Extractor(SCHEMA, method=ON)


def test_a_model_on_a_server_is_left_alone_unless_asked_and_no_reply_is_paid_twice(job):
    rows = [{"text": f"Rome, day {n}.", "entities": [{"type": "LOC", "text": "Rome"}]} for n in range(200)]
    flags = ["--examples", write_lines(job.folder / "examples.jsonl", rows), "--retrieval", "random"]
    job.given([*documents(1), {"id": "rome", "text": "We saw Rome."}])
    assert job.run(*flags).status == 0
    assert job.names("rome") == []
    assert "lexicon (off to on)" in job.run(*flags, "--lexicon", "on").err
    job.output.unlink()
    assert job.run(*flags, "--lexicon", "on").status == 0
    assert (job.names("rome"), job.paid) == (["Rome"], 2)


_WORDS = st.sampled_from(
    ["Dr", "Ada", "Bo", "Zed", "joined", "Acme", "Inc", "Hooli", "again", ",", "é́", "\u200b"]
)
_STRINGS = st.lists(_WORDS, min_size=1, max_size=3).map(lambda words: json.dumps(" ".join(words)))
_FORMS = ["Person({0})", "Company({0})", "WorkFor({0}, {1})", "Hire({0}, employee=[{1}], employer=[{2}])"]
_CALLS = st.builds(str.format, st.sampled_from(_FORMS), _STRINGS, _STRINGS, _STRINGS)


@settings(max_examples=200)
@given(st.lists(_WORDS, min_size=1, max_size=14).map(" ".join), st.lists(_CALLS, max_size=6))
def test_any_result_has_true_offsets_and_obeys_the_schema(text, calls):
    result = corrected(text, f"result = [{', '.join(calls)}]", task=None)
    assert all(text[m.start : m.end] == m.text != "" for m in result.mentions())
    assert len(set(spans(result.entities))) == len(result.entities)
    for relation in result.relations:
        assert (relation.head.type, relation.tail.type) == ("Person", "ORG")
        assert {relation.head, relation.tail} <= set(result.entities)
    for event in result.events:
        assert {a.mention.type for a in event.arguments if a.role == "employee"} <= {"Person"}


@pytest.mark.usefixtures("data")
def test_on_real_data_it_knows_much_and_spoils_little():
    data = SETS["conll03"]
    gold = data.sample("dev", 300)

    def f1(answer):
        with Simulator(answer=answer) as server:
            options = {"examples": data.files("pool"), "model": "openai:simulated", "base_url": server.url}
            results = Extractor("conll03", method=ON, **options).stream(Record(r.id, r.text) for r in gold)
            return evaluate(list(results), gold).overall.f1

    assert f1(lambda _: "result = []") > 70
    assert f1(PerfectModel(gold)) > 92

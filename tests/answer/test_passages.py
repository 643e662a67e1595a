"""Several sentences in a call: what is sent, where the answers land, and what is asked again."""

import json
import re
import sqlite3
from contextlib import closing
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from code4uie import Entity, Event, Extractor, InputError, Limits, Method, Record, value
from code4uie.records import EventMention, Mention
from code4uie.split import Passage, passages, sentences
from code4uie.testing import Ending, Fault
from jobs import SCHEMA, Scripted, answered, find_names, kinds, spans, write_lines

FILLER = "Nothing much happened there during the rest of that long day. "
PASSAGES = Method(split="passage")


def story(count, first=0):
    return " ".join(f"Ada{number} met the others today." for number in range(first, first + count))


def asked(request):
    return json.loads(request.question.rpartition("text = ")[2])


def served(server, schema="conll03", model="openai:simulated", **options):
    return Extractor(schema, model=model, base_url=server.url, limits=Limits(price=(0, 0)), **options)


def test_a_served_model_gets_passages_of_one_document_and_context_adds_no_mention(job):
    job.given([{"id": "long", "text": story(300)}, {"id": "short", "text": story(2, 900)}])
    assert "calls:         4\n" in job.run("--dry-run").out
    job.run()
    assert job.paid == 4
    assert job.names("long") == [f"Ada{number}" for number in range(300)]
    assert job.results()["long"]["problems"] == []
    assert len({request.blocks[0].text for request in job.server.requests}) == 1
    last = next(request for request in job.server.requests if "Ada299" in request.question)
    context = last.question.partition("context = ")[2].partition("\n")[0]
    assert context.startswith('"Ada0 met')
    assert f"Ada{int(asked(last).split()[0][3:]) - 1} met" in context


def test_a_document_of_one_sentence_is_asked_as_it_is_with_sentences(server):
    for split in ("sentence", None):
        served(server, method=Method(split=split)).extract("Ada1 left.")
    assert server.requests[0].body == server.requests[1].body


@pytest.mark.parametrize(
    ("model", "calls"),
    [
        *((tiny, 2) for tiny in ("smollm2:360m", "Qwen3-0.6B", "SmolLM2-1.7B-Instruct", "llama3.2:1b")),
        *((larger, 1) for larger in ("qwen-7b-1m", "llama3.1:8b", "solar-10.7b", "gemma-31b")),
    ],
)
def test_a_tiny_model_keeps_sentences(server, model, calls):
    served(server, model=f"openai:{model}").extract(story(2))
    assert server.stats.answered == calls


@given(
    st.lists(st.sampled_from(["Ada left. ", FILLER, "他走了。", "word " * 400, "\n\n"])),
    st.integers(1, 4_000),
)
def test_passages_hold_each_sentence_once_and_context_is_the_documents_own_text(parts, size):
    text = "".join(parts)
    cut = list(passages(Record("", text), sentences(text), size))
    assert [(at + start, at + end) for at, one in cut for start, end in one.sentences] == sentences(text)
    halves = [
        (at + start, half)
        for at, one in cut
        if one.sentences[1:]
        for start, half in one.parts(with_context=True)
    ]
    for at, one in cut + [pair for pair in halves if isinstance(pair[1], Passage)]:
        assert len(one.text) <= size or len(one.sentences) == 1
        assert all(text.startswith(words, at + start) for start, words in (*one.context, (0, one.text)))
        edges = [edge for start, words in one.context for edge in (start, start + len(words))]
        assert all(left <= right for left, right in pairwise([*edges, 0]))


def test_a_repeated_name_is_linked_within_its_own_sentence():
    text = "Ada wrote to Acme. Ada, after many long years, joined Acme. Acme celebrated. Bo joined Acme."
    reply = """result = [Hire("joined", employee=["Ada"], employer=[Company("Acme")]),
        Hire("joined", employee=["Bo"], employer=[Company("Acme")]), WorkFor("Bo", "Acme")]"""
    result = answered(text, reply, method=PASSAGES)
    assert [[m.start for m in item.mentions()] for item in result.events + result.relations] == [
        [47, 19, 54],
        [80, 77, 87],
        [77, 87],
    ]


def test_links_reach_into_the_context_which_is_not_reported_twice():
    text = f"Ada runs Acme. {FILLER * 40}Then Bo joined it."
    first = 'Person("Ada"), Company("Acme"), WorkFor("Ada", "Acme"), Hire("runs")'
    second = f'{first}, Person("Bo"), WorkFor("Bo", "Acme"), Hire("joined", employer=[Company("Acme")])'
    replies = f"result = [{first}]", f"result = [{second}]"
    result = answered(text, *replies, method=Method(passage_size=1_500))
    bo = ("Bo", text.index("Bo"))
    assert spans(result.entities) == [("Ada", 0), ("Acme", 9), bo]
    assert [spans(r.mentions()) for r in result.relations] == [[("Ada", 0), ("Acme", 9)], [bo, ("Acme", 9)]]
    assert [spans(e.mentions()[1:]) for e in result.events] == [[], [("Acme", 9)]]
    assert result.problems == ()


def test_a_record_that_the_context_shows_again_is_one_record():
    class Drug(Entity): ...

    class Order(Event, trigger=False):
        drug: list[Drug]
        count: int = value()

    reply = 'result = [Order(drug=["Advil"], count=2), Order(drug=["Advil"])]'
    method = Method(passage_size=1_500)
    result = answered(f"She got 2 Advil. {FILLER * 40}", reply, schema=[Order], task="ee", method=method)
    assert sorted(str(event.attributes["count"]) for event in result.events) == ["2", "None"]


def test_a_given_events_arguments_may_lie_in_other_sentences():
    text = f"Acme grew. {FILLER * 40}Someone joined. It was Bo."
    event = EventMention("Hire", Mention("joined").at("joined", text.index("joined")))
    model = Scripted('result = [Hire("joined", employee=["Bo"], employer=[Company("Acme")])]')
    result = Extractor(SCHEMA, task="eae", model=model, method=PASSAGES).extract(
        Record("", text, events=(event,))
    )
    assert spans(result.events[0].mentions()[1:]) == [("Bo", text.index("Bo")), ("Acme", 0)]
    assert model.prompts[0].question.count(FILLER.strip()) < 15


@pytest.mark.parametrize("flags", [(), ("--batch-api",), ("--stages=2",)])
@pytest.mark.parametrize(
    ("fault", "kind"),
    [(Fault(400, code="content_filter"), "declined"), ("I cannot help with that.", "unreadable")],
)
def test_a_refusal_costs_only_its_sentence_even_as_context(job, flags, fault, kind):
    text = f"It was poison. {story(15)}"
    job.server.answer = lambda request: fault if "poison" in request.question else find_names(request)
    job.given([{"id": "d", "text": text}])
    job.run(*flags, "--passage-size=250")
    assert job.names("d") == [f"Ada{number}" for number in range(15)]
    assert [(p["kind"], p["start"], p["end"]) for p in job.results()["d"]["problems"]] == [(kind, 0, 14)]
    assert job.server.stats.batches <= 5


@pytest.mark.parametrize(
    "too_much", [Ending('result = [Person("Ada', "length"), Fault(400, "context_length_exceeded")]
)
def test_too_much_for_one_call_is_asked_in_parts_with_its_examples_and_paid_once(job, too_much):
    job.server.answer = lambda request: too_much if asked(request).count("Ada") > 4 else find_names(request)
    job.given([{"id": "d", "text": story(16)}])
    examples = write_lines(job.folder / "examples.jsonl", [{"text": "It rained.", "entities": []}])
    job.run("--examples", examples)
    assert (job.names("d"), job.results()["d"]["problems"]) == ([f"Ada{n}" for n in range(16)], [])
    assert all("It rained." in request.text for request in job.server.requests)
    paid = job.paid
    job.output.write_text("")
    job.run("--examples", examples)
    assert (job.paid, len(job.names("d"))) == (paid, 16)


def test_a_model_that_writes_no_code_is_not_asked_about_each_sentence(server):
    server.answer = lambda request: "What a story."
    assert kinds(served(server).extract(story(32))) == ["unreadable"] * 2
    assert server.stats.answered == 3


def test_a_passages_examples_are_short_and_none_is_its_own(server):
    texts = [
        *re.findall(r"\S.*?\.", story(30)),
        *(f"Cy{n} met the others {'today and ' * 90}." for n in range(4)),
    ]
    texts += [f"Di{number} left." for number in range(4)]
    examples = [{"text": text, "entities": []} for text in texts]
    served(server, examples=examples, method=Method(retrieval="random")).extract(story(30))
    shown = "".join(block.text for block in server.requests[0].blocks[1:-1])
    assert "Ada" not in shown
    assert shown.count("Cy") <= 2 <= shown.count("text = ")


def test_a_long_passage_is_not_sent_twice_to_save_on_a_schema_that_is_shorter(server):
    server.answer = lambda request: "None"
    extractor = served(server, "ace05", task="ee")
    for text in (story(2), story(100)):
        extractor.extract(text)
    assert ["import <" in request.text for request in server.requests] == [True, False]


def test_a_job_keeps_its_own_size(job):
    job.given([{"id": name, "text": story(40, first)} for name, first in (("a", 0), ("b", 100))])
    job.run("--passage-size=700", "--limit=1")
    assert "passage size" in job.run("--passage-size=900").err
    assert (job.run().status, job.paid) == (0, 4)


@pytest.mark.parametrize("flags", [(), ("--split=passage",)])
def test_a_job_from_before_passages_had_a_size_keeps_its_prompts(job, flags):
    job.given([{"id": "a", "text": "Ada left."}, {"id": "b", "text": story(60)}])
    job.run("--limit=1")
    with closing(sqlite3.connect(f"{job.output}.job/state.sqlite")) as db, db:
        removed = """json_remove(CAST(value AS TEXT), '$."passage size"', '$."passage stages"')"""
        db.execute(f"UPDATE facts SET value = {removed} WHERE name = 'settings'")
    assert job.run(*flags).status == 0
    first, *rest = job.server.requests
    assert sorted(len(asked(request)) // 100 for request in rest) == [6, 9]
    assert all(r.question.startswith("text = ") and r.blocks[0] == first.blocks[0] for r in rest)


@pytest.mark.parametrize("options", [{"passage_size": 0}, {"passage_size": 500, "split": "sentence"}])
def test_a_size_that_makes_no_sense_is_refused(options):
    with pytest.raises(InputError, match="passage's size"):
        Method(**options)

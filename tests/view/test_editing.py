"""Correcting results in the page, in a real browser."""

import json
import random
from dataclasses import replace
from datetime import date

import pytest

from code4uie import Entity, Event, Relation, value, write_review
from code4uie.records import Argument, EventMention, Problem, Record, RelationMention
from code4uie.schema.live import source_of
from jobs import write_lines
from labelled_samples import ADA, BANK, HIRE, OSLO, QUIT, STORY, TEXT, WORKS_FOR, about, span
from view.pages import choose_type, counts, drag_over, listed, marks, press, rows, saved


class Person(Entity):
    """A human being."""


class Organization(Entity):
    """A business."""

    ticker: str = value(key=True)


class WorkFor(Relation, label="works-for"):
    head: Person
    tail: Organization


class Founded(Relation):
    head: Person
    tail: Organization


class Hire(Event):
    employee: list[Person]
    employer: list[Organization]
    negated: bool = False


class Payment(Event, trigger=False):
    payee: list[Person]
    amount: int = value()
    day: date = value()


SCHEMA = [Person, Organization, WorkFor, Founded, Hire, Payment]


def choose(tab, name):
    tab.click(f"#selected button:has(span:text-is('{name}')), #selected button[aria-label='{name}']")


def type_in(tab, key, words):
    """Opens a box with its key, and enters the words."""
    press(tab, key)
    tab.keyboard.insert_text(words)
    press(tab, "Enter")


def test_a_span_a_relation_and_an_event_are_corrected_saved_and_used_in_the_next_run(job, tab, tmp_path):
    text = "🚀 Ada Byron joined Acme, and Bo left."
    reply = """result = [Person("Ada"), Organization("Acme", ticker="ACME"), Person("left"),
        Founded(Person("Ada"), Organization("Acme", ticker="ACME")),
        Hire("joined", employee=[Person("Bo")])]"""
    prompts = []

    def answer(request):
        prompts.append(request.text)
        return reply if "Byron" in request.question else "result = []"

    job.server.answer = answer
    job.given([{"id": "story", "text": text, "desk": "jobs"}, {"id": "other", "text": "Cy joined Initech."}])
    (schema := tmp_path / "schema.py").write_text(source_of(SCHEMA))
    assert job.run("--schema", schema).status == 0
    page = tmp_path / "check.html"
    assert job.cli("review", job.output, "--top", 5, "-o", page).status == 0
    tab.goto(page.as_uri())
    assert listed(tab)[0] == "story"

    tab.click("mark:text-is('Ada')")
    choose(tab, "Move the end forward")
    tab.click("mark:text-is('left')")
    choose(tab, "Delete")
    tab.click("li b:text-is('Founded')")
    choose(tab, "works-for")
    tab.click("li i:text-is('employee')")
    choose(tab, "Delete")
    for words, role in (("Ada Byron", "employee"), ("Acme", "employer")):
        tab.click("mark:text-is('joined')")
        choose(tab, "Add an argument")
        tab.click(f"mark:text-is('{words}')")
        choose(tab, role)
    drag_over(tab, " Bo")
    choose(tab, "Person")
    tab.click(".check")
    (story,) = saved(tab, tmp_path)

    ada, bo = span("Ada Byron", "Person", text=text), span("Bo", "Person", text=text)
    acme = replace(span("Acme", "Organization", {"ticker": "ACME"}, text), key=("ticker",))
    arguments = Argument("employee", ada), Argument("employer", acme)
    hire = EventMention("Hire", span("joined", text=text), arguments, {"negated": False})
    relation = RelationMention("works-for", ada, acme)
    assert story == Record("story", text, {"desk": "jobs"}, (ada, acme, bo), (relation,), (hire,))
    items = (*story.entities, *story.relations, *story.events, *story.events[0].arguments)
    assert {item.source for item in items} == {"person"}

    file, results = tmp_path / "corrections.jsonl", job.output
    assert 0 < json.loads(job.cli("evaluate", results, "--gold", file, "--json").out)["f1"] < 50
    assert job.cli("apply", file, results).status == 0
    paid = job.paid
    assert (job.run("--schema", schema).status, job.paid) == (0, paid)
    assert json.loads(job.cli("evaluate", results, "--gold", file, "--json").out)["f1"] == 100
    job.output = tmp_path / "next.jsonl"
    prompts.clear()
    assert job.run("--schema", schema, "--examples", file).status == 0
    assert any("Initech" in prompt and 'Person("Ada Byron")' in prompt for prompt in prompts)


def test_the_keyboard_alone_adds_spans_links_and_values(view, tmp_path):
    tab = view([Record("a", TEXT, {}, (), (), ()), about("Next", "b")], schema=SCHEMA)
    press(tab, "j ArrowRight ArrowRight 1 l")  # Past the rocket, to Ada.
    type_in(tab, "f", "bank")
    press(tab, "Shift+ArrowRight Shift+ArrowRight")
    type_in(tab, "t", "works")
    press(tab, "ArrowUp")
    type_in(tab, "v", "BOO")
    type_in(tab, "f", "joined")
    type_in(tab, "t", "hire")
    press(tab, "v t Enter l ArrowUp ArrowUp ArrowUp 1 Escape 1")
    type_in(tab, "v", "9007199254740993")
    press(tab, "v Tab 0 3 0 1 2 0 2 7 Enter c")
    assert tab.text_content(".current .c4u-id") == "b"
    bank = replace(BANK, attributes={"ticker": "BOO"}, key=("ticker",))
    hire = EventMention("Hire", HIRE.trigger, HIRE.arguments[:1], {"negated": True})
    payment = EventMention("Payment", None, (), {"amount": 2**53 + 1, "day": "2027-03-01"})
    relation = replace(WORKS_FOR, tail=bank)
    assert saved(tab, tmp_path) == [Record("a", TEXT, {}, (ADA, bank), (relation,), (hire, payment))]


def test_a_spans_links_follow_it_and_every_step_can_be_undone(view, tmp_path):
    tab = view([STORY])
    before = marks(tab), rows(tab), counts(tab)
    press(tab, "j ArrowDown Shift+ArrowUp")
    type_in(tab, "t", "Astronaut")  # With no schema, any name will do.
    press(tab, "a")
    drag_over(tab, "the Bank")
    press(tab, "r")
    tab.click("li b:has-text('works-for')")
    press(tab, "r c")
    assert choose_type(tab, "Astronaut") == ["007"]
    ada, bank = span("🚀 Ada", "Astronaut"), span("the Bank", "Organization")
    hire = replace(HIRE, arguments=(Argument("employee", ada), HIRE.arguments[1]))
    relations = (RelationMention("works-for", bank, ada),)
    expected = replace(STORY, entities=(ada, bank, OSLO), relations=relations, events=(hire, QUIT))
    assert saved(tab, tmp_path) == [expected]
    press(tab, "j ArrowDown Delete")
    assert rows(tab) == ["Hire joined position chief\r\neconomist", "Quit quit"]
    choose_type(tab, "Astronaut")
    press(tab, "Control+z " * 6)
    assert (marks(tab), rows(tab), counts(tab)) == before
    press(tab, "Control+Shift+z " * 5)
    assert saved(tab, tmp_path) == [expected]


def test_only_checked_documents_are_saved_and_a_reload_loses_nothing(view, tab, tmp_path):
    lost = Record("lost", "Nothing.", {"n": 2**60 + 1}, (), problems=(Problem("unreadable", "?", 0, 8),))
    documents = [about("Edited", "edited"), about("Unseen", "unseen"), lost, about("Right", "right")]
    results = write_lines(tmp_path / "results.jsonl", [document.to_json() for document in documents])
    view(results)
    press(tab, "Control+s j ArrowDown Delete j j c c")
    tab.reload()
    listed(tab)
    assert tab.text_content("#progress") == "2 of 4 checked, 1 edited but not checked"
    assert saved(tab, tmp_path) == [replace(lost, problems=()), documents[3]]
    assert "Left out: 1 document" in tab.text_content("#message")
    assert write_review(results, tmp_path / "another.html") == 4
    tab.goto((tmp_path / "another.html").as_uri())
    assert (listed(tab)[0], tab.locator("article:has-text('lost') .c4u-note").count() > 0) == ("lost", True)
    tab.select_option("#show", "edited")
    assert (listed(tab), marks(tab)) == (["edited"], [])
    press(tab, "j")
    choose(tab, "Discard my changes")
    assert marks(tab) == [["Edited", "Thing"]]


def test_relations_alone_are_corrected_with_no_list_of_entities_appearing(view, tmp_path):
    tab = view([Record("a", TEXT, relations=(WORKS_FOR,))])
    drag_over(tab, "she")
    choose(tab, "Link")
    tab.click("mark:text-is('Bank of Oslo')")
    choose(tab, "works-for")
    choose(tab, "Person")
    press(tab, "c")
    added = replace(WORKS_FOR, head=span("she", "Person"))
    assert saved(tab, tmp_path) == [Record("a", TEXT, relations=(WORKS_FOR, added))]


@pytest.mark.parametrize("schema", [SCHEMA, None])
def test_whatever_keys_are_pressed_the_file_is_sound_and_undo_goes_all_the_way_back(view, tmp_path, schema):
    text = "👩‍👩‍👧 中文e\u0301 😀\r\n" + TEXT
    story = Record("a", text, {}, (span("Ada", "Person", text=text),), (), ())
    tab = view([story, STORY], schema=schema)
    arrows = [{"key": f"Arrow{side}"} for side in ("Left", "Right", "Right", "Up", "Down")]
    keys = [{"key": key} for key in (*"1122334lllarz", "Delete")] + arrows * 2
    keys += [arrow | {"shiftKey": True, "altKey": alt} for arrow in arrows for alt in (True, False)]
    press(tab, "j")
    tab.evaluate(
        """async keys => {
            for (const key of keys) await document.body.dispatchEvent(new KeyboardEvent("keydown", key));
        }""",
        [key | {"bubbles": True} for key in random.Random(1).choices(keys, k=160)],
    )
    tab.click(".check")
    (record,) = saved(tab, tmp_path)
    assert (record.problems, len([*record.mentions()]) > 3) == ((), True)  # A wrong offset is a problem.
    tab.eval_on_selector("#undo", "undo => { while (undo.ariaDisabled !== 'true') undo.click() }")
    tab.click(".check")
    assert saved(tab, tmp_path) == [story]

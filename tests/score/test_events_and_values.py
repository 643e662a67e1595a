import json
from dataclasses import replace

import pytest

from code4uie import InputError, Record, evaluate
from code4uie.records import Argument, EventMention, Mention, RelationMention

TEXT = "Codeine gave Ada nausea, and aspirin gave Bo a rash."


def at(word, type=None, start=0, **values):
    start = TEXT.index(word, start)
    return Mention(word, start, start + len(word), type, values or None)


def reaction(drug=None, effect=None, trigger=None, **values):
    arguments = [Argument(role, at(word)) for role, word in (("drug", drug), ("effect", effect)) if word]
    return EventMention("Reaction", trigger, tuple(arguments), values or None)


def scores(given, right, kind="events", **options):
    results, gold = ([Record("a", TEXT, **{kind: tuple(items)})] for items in (given, right))
    evaluation = evaluate(results, gold, **options)
    counts = evaluation.measures | {"overall": evaluation.overall}
    return {name: (score.correct, score.predicted, score.gold) for name, score in counts.items()}


FIRST, SECOND = at("gave"), at("gave", start=20)


@pytest.mark.parametrize("triggers", [(FIRST, SECOND), (FIRST, FIRST), (None, None)])
def test_arguments_swapped_between_two_events_lose(triggers):
    one, other = triggers
    gold = [reaction("Codeine", "nausea", one), reaction("aspirin", "rash", other)]
    swapped = scores([reaction("Codeine", "rash", one), reaction("aspirin", "nausea", other)], gold)
    assert swapped["arguments"] == swapped["overall"] == (4, 4, 4)
    assert swapped["events"] == (0, 2, 2)
    assert scores(gold[::-1] * 2, gold)["events"] == (2, 2, 2)


@pytest.mark.parametrize("triggers", [(FIRST, SECOND), (FIRST, FIRST), (None, None)])
def test_values_swapped_between_two_events_lose(triggers):
    def both(negated):
        return [
            reaction("Codeine", "nausea", triggers[0], negated=negated, mild=False),
            reaction("aspirin", "rash", triggers[1], negated=not negated, mild=False),
        ]

    assert scores(both(True)[::-1], both(True))["attributes"] == (4, 4, 4)
    swapped = scores(both(False), both(True))
    assert (swapped["attributes"], swapped["events"]) == ((2, 4, 4), (2, 2, 2))


@pytest.mark.parametrize(
    ("given", "right", "counts"),
    [
        (False, False, (1, 1, 1)),
        (None, False, (0, 0, 1)),
        (False, None, (0, 1, 0)),
        (0, False, (0, 1, 1)),
        (1, True, (0, 1, 1)),
        (0.0, 0, (1, 1, 1)),
        (500, "500.0", (1, 1, 1)),
        (True, "True", (1, 1, 1)),
        (5, "5 mg", (0, 1, 1)),
        ("1.10", "1.1", (0, 1, 1)),
        ("2026-03-05", "2026-3-5T00:00:00", (1, 1, 1)),
        ("2026-03-05", "2026-05-03", (0, 1, 1)),
        *(("2026-03-15", day, (1, 1, 1)) for day in ("15/03/2026", "3/15/2026", "15.03.2026", "2026/03/15")),
        *(("2026-03-05", day, (1, 1, 1)) for day in ("5 Mar 2026", "March 5, 2026", "05-MAR-2026")),
        ("1/2/2026", "1/2/2026", (1, 1, 1)),
        ("José  Paz", "josé paz", (1, 1, 1)),
    ],
)
def test_values_are_compared_by_what_they_mean(given, right, counts):
    sides = ([at("Codeine", "Drug", dose=value)] for value in (given, right))
    assert scores(*sides, "entities")["attributes"] == counts


@pytest.mark.parametrize(
    ("given", "right"),
    [("2026-02-01", "01/02/2026"), ("2026-03-15", "3/15/26"), (1200, "1,200"), (2.5, "2,5")],
)
def test_a_gold_value_that_could_mean_two_things_is_refused_by_name(given, right):
    with pytest.raises(InputError, match=f'Drug.dose="{right}".* is unclear'):
        scores(*([at("Codeine", "Drug", dose=value)] for value in (given, right)), "entities")


def test_attributes_are_scored_only_where_the_gold_has_some():
    assert "attributes" not in scores([at("Ada", "PER", adult=True)], [at("Ada", "PER")], "entities")
    assert "attributes" not in scores(*[[at("Ada", "PER", adult=None)]] * 2, "entities")


def test_a_value_needs_its_item_to_be_right():
    gold = [at("Codeine", "Drug", oral=True)]
    for wrong in (at("Codeine", "Food", oral=True), at("aspirin", "Drug", oral=True)):
        assert scores([wrong], gold, "entities")["attributes"] == (0, 1, 1)
    other_event = scores([reaction("aspirin", "rash", negated=False)], [reaction("Codeine", negated=False)])
    assert other_event["attributes"] == (0, 1, 1)
    in_part = scores([reaction("Codeine", negated=False)], [reaction("Codeine", "nausea", negated=False)])
    assert (in_part["attributes"], in_part["events"]) == ((1, 1, 1), (0, 1, 1))


def test_an_entitys_value_counts_once_however_many_links_it_has():
    drug = at("Codeine", "Drug", mg=30)
    record = Record(
        "a",
        TEXT,
        entities=(drug,),
        relations=(RelationMention("Causes", drug, at("nausea", "Effect"), {"sure": True}),),
        events=(EventMention("Take", FIRST, (Argument("drug", drug),)),),
    )
    by_type = evaluate([record], [record]).by_type["attributes"]
    assert {name: (score.correct, score.gold) for name, score in by_type.items()} == {
        "Causes.sure": (1, 1),
        "Drug.mg": (1, 1),
    }
    assert evaluate([replace(record, entities=None, events=None)], [record]).measures["attributes"].f1 == 100


def test_an_event_with_no_trigger_is_not_counted_as_a_trigger():
    events = [reaction("Codeine"), EventMention("Take", SECOND, (Argument("drug", at("aspirin")),))]
    assert scores(events, events) == {
        "triggers": (1, 1, 1),
        "arguments": (2, 2, 2),
        "events": (2, 2, 2),
        "overall": (2, 2, 2),
    }
    assert scores(events, events, task="ed")["overall"] == (2, 2, 2)
    needless = scores([reaction("Codeine", trigger=FIRST)], events[:1])
    assert (needless["events"], "triggers" in needless) == ((1, 1, 1), False)


def test_events_that_are_only_values_are_matched_by_them():
    gold = [reaction(day=day, mg=10 * day, mild=False) for day in range(200)]
    given = [reaction(day=day, mg=10 * day, mild=day == 150) for day in range(199, 0, -1)]
    assert scores(given, gold) == {
        "events": (199, 199, 200),
        "attributes": (596, 597, 600),
        "overall": (199, 199, 200),
    }


def test_an_inverted_flag_loses_in_a_job_and_leaves_the_overall_figure(job):
    (schema := job.folder / "schema.py").write_text(
        "from code4uie import Event\nclass Die(Event):\n    victim: list[str]\n    negated: bool = False\n"
    )
    event = {"type": "Die", "trigger": "die", "arguments": {"victim": "Ada"}, "attributes": {"negated": True}}
    job.given([{"text": "Ada did not die.", "events": [event]}])
    job.server.answer = lambda _: 'Die("die", victim=["Ada"], negated=False)'
    assert job.run("--schema", schema, "--price", "0,0").status == 0
    found = json.loads(job.cli("evaluate", job.output, "--gold", job.input, "--json").out)
    assert (found["f1"], found["events"]["f1"], found["attributes"]["f1"]) == (100, 100, 0)
    assert found["attributes"]["errors"] == {"missed": 0, "false": 0, "wrong_value": 1}
    shown = job.cli("evaluate", job.output, "--gold", job.input).out
    assert "Die.negated=true -> Die.negated=false (attributes)" in shown

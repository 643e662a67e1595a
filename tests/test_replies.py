"""From a model's reply to a record: parsing."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from code4uie import Entity, Method, Record, Relation
from code4uie.call.model import Reply, Usage
from code4uie.records import EventMention, Mention
from jobs import answered, kinds, spans

TEXT = "Ada joined Acme and Bo."


@pytest.mark.parametrize(
    "reply",
    [
        'result = [Person("Ada"), Company("Acme")]',
        'person_entity1 = Person("Ada")\ncompany_entity1 = Company("Acme")',
        "Person('Ada')\nCompany(name='Acme')",
        '```python\nresult = [\n    Person(text="Ada"),  # she\'s one (I think\n    ORG("Acme"),\n]\n```',
        'Sure! Here\'s the list of item(s): Person("Ada") and company("Acme"). That\'s all.',
        '<think>Maybe Person("Bo")?</think>\n[Person("Ada"), Company("Acme")]',
        '<thinking>Or Person("Bo")?</thinking> ada: Person = Person ("Ada"); Company("Acme")',
        '```python\n[Person("Ada"), Company("Acme")]\n```\nI left out Person("Bo").',
        'result = []\ntext = "Ada"\nresult.append(Person("Ada"))\nresult.append(Company("Acme"))',
        'Is it Person("Bo")? No.</think>[Person("Ada"), Company("Acme")]',
        'result = []\nresult.append(Person("Ada"))\nresult.extend([Company("Acme")])',
        'text = "Person(\'Bo\')"\nresult = [Person("Ada"), Company("Acme")]\n\n'
        'text = "Bo"\nresult = [Person("Bo")]',
    ],
)
def test_every_shape_of_answer_is_read(reply):
    result = answered(TEXT, reply)
    assert [(e.type, e.text, e.start, e.end) for e in result.entities] == [
        ("Person", "Ada", 0, 3),
        ("ORG", "Acme", 11, 15),
    ]
    assert result.problems == ()


def test_a_mixed_schema_gives_all_three_kinds_with_the_users_spellings():
    reply = (
        'ada = Person("Ada")\nWorkFor(ada, tail=Company("Acme"))\n'
        'Hire(trigger=Trigger("joined"), employee=["Ada"], employer=[Company("Acme")], negated=True)'
    )
    ada = {"type": "Person", "text": "Ada", "start": 0, "end": 3}
    acme = {"type": "ORG", "text": "Acme", "start": 11, "end": 15}
    result = answered(TEXT, reply).to_json()
    assert result["entities"] == [ada]
    assert result["relations"] == [{"type": "works-for", "head": ada, "tail": acme}]
    assert result["events"] == [
        {
            "type": "Hire",
            "trigger": {"text": "joined", "start": 4, "end": 10},
            "arguments": [{"role": "employee", **ada}, {"role": "New-Employer", **acme}],
            "attributes": {"negated": True, "tense": "past"},
        }
    ]


@pytest.mark.parametrize(
    ("broken", "problem"),
    [
        ('Person("Acme)', "unreadable"),
        ('Person("Acme"', "unreadable"),
        ('Person(from="Acme")', "unreadable"),
        ('Person("Ac" + "me")', "unreadable"),
        ("Person(" + "-" * 20_000 + "1)", "unreadable"),
        ("Person(" + "[" * 400 + "]" * 400 + ")", "unreadable"),
        ('Person("Ac\0me")', "unreadable"),
        ("Planet(“Acme”)", "unreadable"),
        ("Planet(Acme)", "unknown-class"),
        ("Person(0x" + "f" * 5_000 + ")", "unreadable"),
        ('Planet("Acme")', "unknown-class"),
        ('Person("Zed")', "not-in-text"),
        ('WorkFor(Person("Ada"))', "unreadable"),
        ('WorkFor(Company("Acme"), Person("Ada"))', "wrong-type"),
    ],
    ids=lambda value: value[:30],
)
@pytest.mark.parametrize("separator", [", ", ",\n"])
def test_a_broken_item_loses_only_itself(broken, problem, separator):
    result = answered(TEXT, "result = [" + separator.join(['Person("Ada")', broken, 'Person("Bo")']) + "]")
    assert spans(result.entities) == [("Ada", 0), ("Bo", 20)]
    assert kinds(result) == [problem]


def test_a_bad_argument_loses_only_itself():
    result = answered(TEXT, 'Hire("joined", employee=["Ada", "Zed"], salary=["Acme"], tense="never")')
    assert [argument.mention.text for argument in result.events[0].arguments] == ["Ada"]
    assert result.events[0].attributes == {"negated": False, "tense": None}
    assert sorted(kinds(result)) == ["bad-attribute", "not-in-text", "unknown-role"]


@pytest.mark.parametrize(
    "reply",
    [
        "None",
        "result = []",
        "result = [\n # nothing\n]",
        "**result = []**",
        "```python\n[]\n```",
        "<think>Hm.</think>\nNone",
    ],
)
def test_nothing_found_is_no_problem(reply):
    result = answered(TEXT, reply)
    assert (result.entities, result.relations, result.events, result.problems) == ((), (), (), ())


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "None of this is clear to me.",
        '{"people": ["Ada"],\n"events": []\n}',
        "Person: Ada\nHire: None",
        "result = []\nfor word in text.split():\n    result += [word]",
        '\\"' * 200_000,
        "x" * 600_000,
    ],
    ids=len,
)
def test_a_reply_with_no_answer_is_unreadable(reply):
    assert kinds(answered(TEXT, reply)) == ["unreadable"]


def test_a_reply_that_stays_cut_off_keeps_its_whole_items():
    result = answered(TEXT, Reply('[Person("Ada"), Company("Ac', Usage(1, 1), cut_off=True))
    assert (spans(result.entities), kinds(result)) == ([("Ada", 0)], ["cut-off"])


def test_variables_and_hyphenated_labels_are_read_and_cannot_multiply():
    reply = 'ada: Person = Person("Ada")\nworks-for(ada, "Acme")\na = list(ada)\n' + "a = list(a, a)\n" * 99
    assert spans(answered(TEXT, reply).relations[0].mentions()) == [("Ada", 0), ("Acme", 11)]


def test_a_reply_is_never_run(tmp_path):
    victim = tmp_path / "made"
    result = answered(
        TEXT, f'open({str(victim)!r}, "w")\nPerson(open({str(victim)!r}, "w").name)\nPerson("Ada")'
    )
    assert spans(result.entities) == [("Ada", 0)]
    assert not victim.exists()


def test_one_label_can_name_an_entity_and_a_relation():
    class Effect(Entity, label="Adverse-Effect"): ...

    class Causes(Relation, label="Adverse-Effect"): ...

    reply = 'AdverseEffect("rash", severity="mild")\nAdverseEffect(AdverseEffect("rash"), "aspirin")'
    result = answered("A rash from aspirin.", reply, schema=[Effect, Causes])
    assert (spans(result.entities), spans(result.relations[0].mentions())) == (
        [("rash", 2)],
        [("rash", 2), ("aspirin", 12)],
    )


def test_each_task_gives_only_its_own_kind():
    reply = 'Person("Ada"), WorkFor("Ada", "Acme"), Hire("joined", employee=["Ada"])'
    assert [answered(TEXT, reply, task=task).labelled for task in ("ner", "re", "ee")] == [
        ("entities",),
        ("relations",),
        ("events",),
    ]
    assert answered(TEXT, reply, task="ed").events[0].arguments == ()


def test_arguments_are_found_for_the_given_triggers():
    text = "Ada joined, then Bo joined. Cy left."
    events = [EventMention("hire", Mention("joined", at, at + 6)) for at in (4, 20)]
    events.append(EventMention("Quit", Mention("left", 31, 35)))
    replies = (
        'Hire("left", employee=["Bo"]), Hire("joined", employee=["Ada"])',
        'Hire("**joined**", employee=["Bo"])',
    )
    result = answered(Record("a", text, events=tuple(events)), *replies, task="eae")
    assert [(event.type, spans(event.mentions())) for event in result.events] == [
        ("hire", [("joined", 4), ("Ada", 0)]),
        ("hire", [("joined", 20), ("Bo", 17)]),
        ("Quit", [("left", 31)]),
    ]
    assert [(p.kind, p.start, p.end) for p in result.problems] == [("unknown-class", 31, 35)]


@pytest.mark.parametrize(
    ("first", "entities", "problems"),
    [
        ("from Entity import Person, Planet", 1, ["unknown-class"]),
        ("Person", 1, []),
        ("from Entity import Company, \\\n Person,\n Planet", 1, ["unknown-class"]),
        ("```python\nfrom Entity import (\n    Person,\n)\n```", 1, []),
        ("from Entity import None", 0, []),
        ("None", 0, []),
        ("I cannot help.", 0, ["unreadable"]),
    ],
)
def test_the_first_stage_decides_whether_there_is_a_second(first, entities, problems):
    result = answered(TEXT, first, 'Person("Ada")', task="ner", method=Method(stages=2))
    assert (len(result.entities), kinds(result)) == (entities, problems)


FRAGMENTS = st.sampled_from(
    [
        "Person(",
        "Hire(",
        "WorkFor(",
        '"Ada"',
        "'Bo'",
        '"',
        ")",
        "[",
        "]",
        ",",
        "=",
        "employee=",
        "\n",
        "#",
        "\\",
        "*",
        "1",
        "x",
        '"\\ud83d"',
    ]
)


@given(st.lists(FRAGMENTS, max_size=25).map("".join))
def test_any_reply_gives_a_true_record(reply):
    result = answered(TEXT, reply)
    assert all(TEXT[mention.start : mention.end] == mention.text for mention in result.mentions())
    assert Record.from_json(json.loads(result.to_line())) == result


def test_completions_recorded_from_a_large_model_are_read(data):
    from code4uie.parse.calls import Call, calls_in

    lines = (data / "recorded-outputs/gollie-34b-medical/ner.predictions.jsonl").read_text().splitlines()
    replies = [json.loads(line)["model_prediction"] for line in lines]
    found = [[call for call in calls_in(reply) if isinstance(call, Call)] for reply in replies]
    assert sum(not calls for calls in found) == 110
    assert sum(map(len, found)) == sum(reply.count('(span="') for reply in replies)

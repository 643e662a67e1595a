"""From a model's reply to a record: parsing."""

import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from code4uie import Entity, Method, Record, Relation
from code4uie.call.model import Reply, Usage
from code4uie.parse import is_blank, is_visibly_whole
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
        "Person(“Ada”), Company(‘Acme’)",
        "result = [Person(“Ada”), Company(name=„Acme“)]",
        'Here it is: ```python\nresult = [Person("Ada"), Company("Acme")]\n```\nThat is all.',
        'Here it is: ```Person("Ada"), Company("Acme")``` and not Person("Bo").',
        'Here it is: ```python result = [Person("Ada"), Company("Acme")]``` Thanks!',
        'result = [Person("Ada"), Company("Acme")]\n```\nThat is all.',
        '[{"type": "Person", "text": "Ada"}, {"type": "ORG", "text": "Acme", "start": 3, "end": 5}]',
        '```json\n{"entities": [\n {\n "text": "Ada",\n "label": "person"\n },\n'
        ' {"name": "Acme", "type": "Company"}]}\n```',
        'found.append({"text": "Ada", "type": "person"})\nfound.append({"text": "Acme", "type": "org"})',
        'people = [Person("Ada")]\ncompanies = [Company("Acme")]\nresult = people + companies',
        'result = [Person("Ada")]\nresult += [Company("Acme")]',
        'ada = Person("Ada")\nresult = [ada, Company("Acme")]',
        'People: Person("Ada")\nCompanies: Company("Acme")',
        '1. Person("Ada") - a person\n2. Company("Acme") - her employer',
        'result = [\n    Person("Ada"),  # corrected spelling\n    Company("Acme"),\n]',
        '```python\n[Person("Ada")]\n```\nAnd the companies:\n```python\n[Company("Acme")]\n```',
    ],
)
def test_every_shape_of_answer_is_read(reply):
    result = answered(TEXT, reply)
    assert [(e.type, e.text, e.start, e.end) for e in result.entities] == [
        ("Person", "Ada", 0, 3),
        ("ORG", "Acme", 11, 15),
    ]
    assert result.problems == ()


@pytest.mark.parametrize(
    "shape",
    [
        "<thought>DRAFT? No.</thought>result = [FINAL]",
        '<think>A 27" screen? DRAFT</think>result = [FINAL]',
        "<seed:think>DRAFT</seed:think>FINAL",
        "◁think▷DRAFT◁/think▷FINAL",
        "[THINK]DRAFT[/THINK]FINAL",
        "FINAL\n<think>Or DRAFT?</think>",
        "<|channel|>analysis<|message|>DRAFT<|end|><|start|>assistant<|channel|>final<|message|>FINAL<|return|>",
        "analysisWe could say DRAFT.assistantfinalFINAL",
        "<|channel>thought\nDRAFT<channel|>FINAL<turn|>",
        "result = [FINAL]\nNote: I left out DRAFT",
        "result = [FINAL] (I left out DRAFT, which is a day)",
        "[FINAL]\n\nDRAFT is not included.",
        "result = [FINAL]\nI did not answer [DRAFT]. Otherwise it would be result = [].",
        "person1 = FINAL\nNote: DRAFT is a day.",
        "Is it DRAFT? No.\nresult = [FINAL]",
        "result = [DRAFT, FINAL]\nHm, that is wrong.\nresult = [FINAL]",
        "result = [DRAFT] no, wait: result = [FINAL]",
        "```python\nresult = [DRAFT]\n```\nOn second thought:\n```python\nresult = [FINAL]\n```",
        "```python\nresult = [DRAFT]\n```\nOn second thought:\nresult = [FINAL]",
        'p1 = DRAFT\n\nWait, "Bo" is no person. Corrected:\np1 = FINAL',
        "[DRAFT]\n### Final answer\n[FINAL]",
    ],
)
def test_only_the_final_answer_counts(shape):
    result = answered(TEXT, shape.replace("DRAFT", 'Person("Bo")').replace("FINAL", 'Person("Ada")'))
    assert (spans(result.entities), result.problems) == ([("Ada", 0)], ())


@pytest.mark.parametrize(
    "name",
    [
        '27" monitor',
        'the "Big" one',
        '"Big"',
        'the "in" crowd',
        "5'11\"",
        r"$\beta$-actin",
        r"\textit{Borrelia}",
        r"C:\Users\new",
        "C:\\temp\\",
        "</think>",
        "```sh",
        "final answer: None",
    ],
)
def test_the_text_settles_what_a_string_holds(name):
    result = answered(f"Ada saw {name} and Bo", f'result = [Person("Ada"), Company("{name}"), Person("Bo")]')
    assert ([entity.text for entity in result.entities], result.problems) == (["Ada", name, "Bo"], ())


def test_proper_escapes_stay_escapes():
    result = answered('A "B", C\nD e\\f', r'[Person("\"B\", C\nD"), Person("e\\f")]')
    assert [entity.text for entity in result.entities] == ['"B", C\nD', "e\\f"]


def test_relations_and_events_are_read_from_json():
    reply = [
        {"type": "works-for", "head": {"type": "Person", "text": "Ada"}, "tail": {"text": "Acme"}},
        {"type": "Hire", "trigger": "joined", "employee": ["Ada"], "negated": True},
    ]
    result = answered(TEXT, json.dumps(reply))
    assert spans(result.mentions()) == [("Ada", 0), ("Acme", 11), ("joined", 4), ("Ada", 0)]
    assert (result.events[0].attributes["negated"], result.problems) == (True, ())


def test_a_list_that_just_stops_keeps_its_items_and_has_a_problem():
    result = answered(TEXT, 'result = [Person("Ada"), Comp')
    assert (spans(result.entities), kinds(result)) == ([("Ada", 0)], ["unreadable"])


@pytest.mark.parametrize(
    ("reply", "detail"),
    [
        ('Hire("joined", tense="never")', "Hire.tense cannot be 'never'"),
        ('Person("Zed")', "Zed"),
        ('Hire("joined", employee=["Zed"])', "Zed"),
        ('Hire("signed", employee=["Ada"])', "signed (so the whole Hire event is left out)"),
        ('Person("Zed"), WorkFor("Zed", "Acme")', "Zed (so the whole works-for relation is left out)"),
    ],
)
def test_a_problem_says_what_was_wrong_and_what_went(reply, detail):
    assert [problem.detail for problem in answered(TEXT, reply).problems] == [detail]


@pytest.mark.parametrize(
    ("reply", "blank", "whole"),
    [
        (" \n", True, False),
        ("```python\n```", True, False),
        ("```python", True, False),
        ("<think>result = []</think>\n", True, False),
        ("<think>result = []", True, False),
        ("<|channel|>analysis<|message|>Hm<|end|><|start|>assistant<|channel|>final<|message|>", True, False),
        ("I cannot.", False, False),
        ("None", False, True),
        ("```\nNone\n```", False, True),
        ("result = []", False, True),
        ('<think>Hm</think>```python\nresult = [\n  Person("a]"),\n]\n```\nDone.', False, True),
        ('[{"type": "Person", "text": "Ada"}]', False, True),
        ('[{"type": "Person", "text": "Ada"},', False, False),
        ('result = [Person("Ada"),', False, False),
        ('result = [Person("a]', False, False),
        ('result = [Hire("joined", employee=["Ada"]', False, False),
        ('Hire("joined",\n employee=[Person("Ada")]', False, False),
        ('result = [Person("Bo")]\nNo:\nresult = [Person("Ada")', False, False),
        ('result = []\nresult.append(Person("Ada"))', False, False),
        ('people = [Person("Ada")]', False, False),
        ('person1 = Person("Ada")', False, False),
        ('Person("Ada")', False, False),
        ("from Entity import None", False, False),
    ],
)
def test_a_reply_shows_whether_it_is_blank_or_whole(reply, blank, whole):
    assert (is_blank(reply), is_visibly_whole(reply)) == (blank, whole)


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
        ('Person("Ac\0me")', "not-in-text"),
        ("Planet(“Acme”)", "unknown-class"),
        ('"Acme"', "unreadable"),
        ('{"text": "Acme"}', "unreadable"),
        ('{"Acme", "type": "ORG"}', "unreadable"),
        ('Hire("joined", employee=["Ada"]])', "unreadable"),
        ('Person("the "Big" one")', "unreadable"),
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
        'None\nNote: Person("Bo") is not named.',
        'result = [Person("Bo")]\nNo, that is wrong.\nresult = []',
    ],
)
def test_nothing_found_is_no_problem(reply):
    result = answered(TEXT, reply)
    assert (result.entities, result.relations, result.events, result.problems) == ((), (), (), ())


@pytest.mark.parametrize(
    "reply",
    [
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
        *("{", "}", '"type":', "“", "”", "```", "<think>", "</think>", "result = "),
    ]
)


@given(st.lists(FRAGMENTS, max_size=25).map("".join))
def test_any_reply_gives_a_true_record(reply):
    assume(not is_blank(reply))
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

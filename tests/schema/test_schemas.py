"""Schemas from files, live classes and labels, and the prompts that they give."""

import ast
import importlib
import logging
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from code4uie import Extractor, InputError, Method
from code4uie.prompt.compact import CompactRecipe
from code4uie.prompt.paper import PaperRecipe
from code4uie.records import EventMention, Mention, Record
from code4uie.schema import load_schema, shipped_schemas
from code4uie.task import TASKS
from jobs import SCHEMA, Hire, Scripted, answered

EXAMPLES = [
    {
        "text": "Cy joined Initech.",
        "entities": [{"type": "person", "text": "Cy"}, {"type": "ORG", "text": "Initech"}],
        "relations": [{"type": "Works For", "head": {"text": "Cy"}, "tail": {"text": "Initech"}}],
        "events": [
            {
                "type": "Hire",
                "trigger": {"text": "joined"},
                "arguments": [{"role": "employee", "text": "Cy"}],
                "attributes": {"negated": True},
            }
        ],
    },
    {"text": "It rained.", "entities": []},
]


def prompts(text, *replies, schema=SCHEMA, **options):
    model = Scripted(*replies or ["None"])
    Extractor(schema, model=model, **options).extract(text)
    return model.prompts


def test_the_default_prompt():
    assert prompts("Ada left.", examples=EXAMPLES)[0].code.partition("# The task:\n")[2] == (
        'class Person(Entity): "A named human being."\n'
        'class Company(Entity): "A named business."\n'
        'class WorkFor(Relation): "head is employed by tail."; head: Person; tail: Company\n'
        'class Hire(Event): "Someone starts a job."; trigger: str; employee: list[Person]; '
        'employer: list[Company | Person]; negated: bool = False; tense: Literal["past", "future"] = "past"\n'
        "# List all entities, relations, events in text, in order, copying its words exactly. "
        "Answer in code only.\n\n"
        'text = "It rained."  # entities only\nresult = []\n\n'
        'text = "Cy joined Initech."\n'
        'result = [Person("Cy"), Company("Initech"), WorkFor(Person("Cy"), Company("Initech")), '
        'Hire("joined", employee=[Person("Cy")], negated=True, tense=None)]\n\n'
        'text = "Ada left."\nresult = ['
    )


@pytest.mark.parametrize(
    ("task", "answer"),
    [
        ("ner", '[Animal("red fox"), Animal("crows"), Food("cheese")]'),
        ("re", '[Steals(Animal("red fox"), Food("cheese")), Steals(Animal("crows"), Food("cheese"))]'),
        ("ed", '[Theft("stole")]'),
        ("ee", '[Theft("stole", thief=[Animal("red fox"), Animal("crows")], goods=[Food("cheese")])]'),
    ],
)
def test_with_no_examples_a_miniature_job_shows_the_form_of_the_answer(task, answer):
    assert f"result = {answer}\n" in prompts("Ada left.", task=task)[0].header


def test_enough_examples_need_no_miniature():
    examples = [{"text": f"It rained {number} times.", "entities": []} for number in range(8)]
    assert prompts("Ada left.", examples=examples, task="ner")[0].header.startswith("class Person")


def test_the_papers_prompt():
    method = Method(recipe="paper", retrieval="fixed", stages=2)
    first, second = prompts(
        "Ada left.", "from Entity import Person", "None", examples=EXAMPLES, task="ner", method=method
    )
    assert first.code.endswith('"Ada left."\n"""\nfrom Entity import')
    assert '"Cy joined Initech."\n"""\nfrom Entity import Person, Company\n' in first.code
    assert (
        'class Person(Entity):\n    """A named human being."""\n    def __init__(self, name: str):'
        in second.code
    )
    assert second.code.index('person_entity1 = Person("Cy")') < second.code.index('"It rained."\n"""\nNone')
    assert "Company" not in second.code


def test_the_second_stage_shows_the_imported_classes_and_their_arguments_classes():
    first, second = prompts("They wed.", "from Event import Marry", "None", schema="ace05", task="ee")
    assert "class Attack" in first.code
    assert "list[" not in first.code
    shown = {node.name for node in ast.parse(second.header.partition("# The task:")[2]).body}
    assert {"Life", "Marry", "Person"} <= shown
    assert not shown & {"Attack", "Die", "Weapon"}


def test_auto_keeps_one_stage_for_a_small_schema():
    assert "import" not in prompts("Ada left.", schema="conll04")[0].code


@pytest.mark.parametrize("recipe", ["compact", "paper"])
@given(text=st.text("\"\\\n\r\0\u2028'a #)", min_size=1).filter(str.strip))
def test_a_documents_text_stays_text(recipe, text):
    def statements(text):
        (prompt,) = prompts(text, method=Method(recipe=recipe, split="none", stages=1))
        return [type(node) for node in ast.parse(prompt.code.removesuffix(prompt.opening)).body]

    assert statements(text) == statements("plain")


def test_a_file_and_live_classes_give_one_schema_and_the_file_is_not_run(tmp_path):
    file = tmp_path / "schema.py"
    file.write_text(
        '''raise SystemExit("never run")
Party = Company | Person
class Person(code4uie.Entity):
    """A named human
    being."""
class Company(Entity, label="ORG"):
    "A named business."
class Hire(Event):
    """Someone starts a job."""
    employee: "List[Person]"
    employer: list[Party] | None = role("New-Employer")
    negated: bool
    tense: typing.Literal["past", "future"] = "past"
''',
        encoding="utf-8-sig",
    )
    assert set(load_schema(file).classes) == set(load_schema([Hire]).classes)


def test_subclasses_inherit_fields_and_fill_their_parents_roles(tmp_path):
    file = tmp_path / "schema.py"
    file.write_text(
        "class Finding(Entity, abstract=True):\n 'A sign.'\n negated: bool = False\n"
        "class Rash(Finding): 'Red skin.'\n"
        "class Seen(Event):\n what: list[Finding]\n 'What was looked for.'\n"
    )
    result = answered(
        "No rash was seen.", 'Rash("rash", negated=True), Seen("seen", what=["rash"])', schema=file
    )
    assert result.entities[0].attributes == {"negated": True}
    assert result.events[0].arguments[0].mention == result.entities[0]
    late = answered(
        "No rash was seen.",
        'Rash("rash"), Seen("seen", what=[Rash("rash", negated=True, tense=None)])',
        schema=file,
    )
    assert late.events[0].arguments[0].mention.attributes == {"negated": True}
    assert all(
        doc in prompts("x", schema=file)[0].code for doc in ("A sign.", "Red skin.", "What was looked for.")
    )


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("class A(Entity)\n", ":1: not valid Python"),
        ("x = 1\n", "no subclass of Entity"),
        ("\nclass A(Thing): ...", ":2: A must inherit"),
        ("class A(Event):\n who: list[Nobody]", ":2: Nobody is no entity class"),
        ("class A(Entity):\n age: int", ":2: A may only have bool, Literal or value"),
        ("class A(Entity):\n mood: Literal['a'] = 'b'", ":2: the default of mood"),
        ("class A(Entity): ...\nclass B(Entity, label='a'): ...", ":2: B repeats"),
        ("class A(Entity, label=f()): ...", "never run"),
        ("A = A\nclass B(Event):\n who: A", "not a readable schema"),
        ("".join(f"class C{n}(Entity): ...\n" for n in range(2001)), "at most 2,000 classes"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_schema_names_its_line_and_cause(tmp_path, source, message):
    (file := tmp_path / "schema.py").write_text(source)
    with pytest.raises(InputError, match=message):
        Extractor(file)


def test_the_shipped_schemas_have_guidelines_and_run_as_python(monkeypatch):
    assert set(shipped_schemas()) == {"conll03", "ace04", "ace05", "conll04", "ade", "nyt", "casie", "phee"}
    for name, path in shipped_schemas().items():
        monkeypatch.syspath_prepend(path.parent)
        namespace = vars(importlib.import_module(name))
        classes = load_schema(name).classes
        assert all(cls.doc for cls in classes)
        assert set(load_schema([namespace[cls.name] for cls in classes]).classes) == set(classes)
    assert sum(not cls.abstract for cls in load_schema("ace05").of_kind("events")) == 33


@pytest.mark.parametrize(
    "label", ["/people/person/children", "class", "Entity", "3D-model", "C++", "人名", "???", 'a"\nb']
)
def test_a_schema_taken_from_examples_keeps_their_spelling(label):
    examples = [
        {
            "text": "Cy ran.",
            "events": [
                {
                    "type": label,
                    "trigger": {"text": "ran"},
                    "arguments": [{"role": label, "text": "Cy"}],
                    "attributes": {"2nd-hand": True},
                }
            ],
        }
    ]
    (prompt,) = prompts("Al ran.", schema=None, examples=examples)
    ast.parse(prompt.header)
    (event,) = answered(
        "Al ran.", prompt.shots[0].answer.replace("Cy", "Al"), schema=None, examples=examples
    ).events
    assert (event.type, event.arguments[0].role, event.attributes) == (label, label, {"2nd-hand": True})


def test_labels_that_match_nothing_are_reported(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("code4uie"), "propagate", True)
    planet = {"text": "Mars is red.", "entities": [{"type": "Planet", "text": "Mars"}]}
    Extractor(SCHEMA, examples=[*EXAMPLES, planet])
    assert "Planet (1)" in caplog.text
    with pytest.raises(InputError, match=r"no label in the examples matches.*Planet"):
        Extractor(SCHEMA, examples=[planet])


@pytest.mark.parametrize("recipe", [CompactRecipe, PaperRecipe])
@pytest.mark.parametrize(
    ("attributes", "shown", "in_version_1"),
    [
        ({"negated": False, "tense": "past"}, [], []),
        ({"tense": "future", "negated": True}, *[['tense="future"', "negated=True"]] * 2),
        ({"negated": True}, ["negated=True", "tense=None"], ["negated=True"]),
        ({"negated": None, "tense": "soon"}, ["negated=None", "tense=None"], []),
        (None, ["negated=None", "tense=None"], []),
    ],
)
def test_an_unknown_attribute_is_never_shown_as_a_default(recipe, attributes, shown, in_version_1):
    example = Record(
        "", "Ada joined.", events=(EventMention("Hire", Mention("joined", 4, 10), (), attributes),)
    )
    for options, expected in (({}, shown), ({"version": 1}, in_version_1)):
        answer = recipe(load_schema(SCHEMA), TASKS["ee"], [example], **options).answer(example)
        assert re.findall(r'(?:negated|tense)=[\w"]+', answer) == expected

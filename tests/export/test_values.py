"""Values, keys, confidence and events with no trigger, in one class's table, the graph and each tool."""

import csv
import json
from dataclasses import replace
from datetime import date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from code4uie import InputError, convert
from code4uie.export import table_rows
from code4uie.read import read
from code4uie.records import Argument, EventMention, Record, RelationMention
from jobs import documents, write_lines
from labelled_samples import STORY, span

TEXT = "She took Tylenol and codeine. It rained. A rash followed."
SURE = {"confidence": 0.75, "source": "student"}


def drug(words, generic, milligrams=None, text=TEXT):
    values = {"generic": generic, "milligrams": milligrams}
    return replace(span(words, "Drug", values, text), key=("generic",))


TYLENOL, CODEINE, RASH = drug("Tylenol", "paracetamol", 500), drug("codeine", None), span("rash", text=TEXT)
VALUES = {"onset": date(2024, 3, 1).isoformat(), "days": 2.5, "severe": False, "note": "=1+1"}
REACTION = EventMention(
    "Reaction", None, (Argument("drug", TYLENOL), Argument("effect", RASH)), VALUES, **SURE
)
SPANLESS = EventMention("Reaction", None, (), dict.fromkeys(VALUES) | {"days": 3})
CAUSES = RelationMention("causes", TYLENOL, RASH, {"chance": 0.5}, **SURE)
REPORT = Record(
    "007", TEXT, {"ward": "B"}, (replace(TYLENOL, **SURE), CODEINE), (CAUSES,), (REACTION, SPANLESS)
)


def rows_of(records, folder, wanted):
    convert(records, folder / "t.csv", rows=wanted)
    with (folder / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def filled(row):
    return {name: cell for name, cell in row.items() if cell not in ("", None)}


def test_a_row_for_each_event_with_typed_columns(tmp_path):
    parquet, openpyxl = pytest.importorskip("pyarrow.parquet"), pytest.importorskip("openpyxl")
    for name in ("t.parquet", "t.xlsx"):
        assert convert([REPORT, STORY], tmp_path / name, rows="reaction") == {"documents with no row": 1}
    first, second = parquet.read_table(tmp_path / "t.parquet").to_pylist()
    assert list(first.items()) == [
        *{"id": "007", "type": "Reaction"}.items(),
        *{"drug": "Tylenol", "drug_generic": "paracetamol", "drug_milligrams": 500, "effect": "rash"}.items(),
        *(VALUES | {"onset": date(2024, 3, 1), "ward": "B"}).items(),
        *{"sentence": "She took Tylenol and codeine. … A rash followed.", **SURE}.items(),
        *{"drug_type": "Drug", "drug_start": 9, "drug_end": 16, "effect_start": 43, "effect_end": 47}.items(),
        ("kind", "event"),
    ]
    assert filled(second) == {
        "id": "007",
        "type": "Reaction",
        "days": 3,
        "ward": "B",
        "sentence": TEXT,
        "kind": "event",
    }
    header, cells, _ = openpyxl.load_workbook(tmp_path / "t.xlsx").active.values
    assert dict(zip(header, cells, strict=True)) == first | {"onset": datetime(2024, 3, 1)}


def test_rows_of_relations_and_entities(tmp_path):
    [row] = rows_of([REPORT], tmp_path, "Causes")
    assert [row[name] for name in ("head", "head_generic", "tail", "chance")] == [
        "Tylenol",
        "paracetamol",
        "rash",
        "0.5",
    ]
    assert [(row["text"], row["generic"], row["start"]) for row in rows_of([REPORT], tmp_path, "drug")] == [
        ("Tylenol", "paracetamol", "9"),
        ("codeine", "", "21"),
    ]


def test_a_roles_fillers_share_a_cell_and_take_their_entities_values(tmp_path):
    bare = replace(TYLENOL, type=None, attributes=None, key=())
    event = replace(REACTION, arguments=(Argument("drug", CODEINE), Argument("drug", bare)))
    [row] = rows_of([replace(REPORT, events=(event,))], tmp_path, "Reaction")
    assert [row[f"drug{end}"] for end in ("", "_generic", "_start")] == [
        "codeine; Tylenol",
        "; paracetamol",
        "21; 9",
    ]
    assert row["note"] == "'=1+1"


def test_what_has_no_span_is_given_no_false_evidence(tmp_path):
    [row] = rows_of([Record("a", TEXT * 100, events=(SPANLESS,))], tmp_path, "Reaction")
    assert row["sentence"] == ""


NAMES = st.sampled_from(
    ["id", "ID", "type", "kind", "sentence", "source", "a", "a_start", "meta_a", "code4uie_id"]
)


@given(*[st.sets(NAMES, max_size=4)] * 3)
@settings(max_examples=60)
def test_no_column_hides_another(tmp_path_factory, roles, values, meta):
    arguments = tuple(Argument(role, replace(RASH, text=f"role {role}")) for role in sorted(roles))
    event = EventMention("E", None, arguments, {name: f"value {name}" for name in values}, **SURE)
    record = Record("007", TEXT, {name: f"meta {name}" for name in meta}, events=(event,))
    [row] = rows_of([record], tmp_path_factory.mktemp("clash"), "E")
    assert len({name.casefold() for name in row}) == len(row) == 6 + 3 * len(roles) + len(values) + len(meta)
    assert all(row[role] == f"role {role}" for role in roles - {"id"})


def test_a_documents_source_keeps_its_name(tmp_path):
    record = replace(REPORT, meta={"source": "Reuters"})
    for row in (*rows_of([record], tmp_path, "causes"), next(table_rows(record))):
        assert (row["source"], row["code4uie_source"], float(row["confidence"])) == (
            "Reuters",
            "student",
            0.75,
        )


@pytest.mark.parametrize(
    ("wanted", "types"),
    [
        ("attack", ["Attack"]),
        ("attacks", ["Attack"]),
        ("conflict attack bomb", ["Conflict.Attack.Bomb"]),
        ("Conflict:Attack", ["Conflict.Attack.Bomb", "Conflict.Attack.Other"]),
        ("event:drug", ["Drug"]),
        ("Drug", ["Drug"]),
        ("entity:Drug", ["Drug"] * 2),
    ],
)
def test_a_class_is_found_as_people_type_it(tmp_path, wanted, types):
    labels = ["Conflict.Attack.Bomb", "Attack", "Conflict.Attack.Other", "Drug"]
    records = [REPORT, *(Record(label, TEXT, events=(replace(SPANLESS, type=label),)) for label in labels)]
    assert [row["type"] for row in rows_of(records, tmp_path, wanted)] == types


def test_an_unknown_class_or_a_format_that_is_no_table_is_refused(tmp_path):
    with pytest.raises(
        InputError, match=r"events Reaction \(2\); relations causes \(1\); entities Drug \(2\)"
    ):
        convert([REPORT], tmp_path / "t.csv", rows="Dose")
    with pytest.raises(InputError, match="graphml is none"):
        convert([REPORT], tmp_path / "t.graphml", rows="Drug")
    assert not list(tmp_path.iterdir())


def test_the_command_knows_a_jobs_class_names_and_its_table_is_no_input(job):
    job.input = job.folder / "d"
    job.input.mkdir()
    write_lines(job.input / "in.jsonl", documents(3))
    (schema := job.folder / "named.py").write_text('class Person(Entity, label="PER"): ...')
    assert job.run("--schema", schema).status == 0
    before = job.results()
    done = job.cli("convert", job.output, "-o", job.input / "people.csv", "--rows", "person")
    assert (done.status, "The rows are of the entities PER" in done.err) == (0, True)
    again = job.run("--schema", schema)
    assert (again.status, job.results(), "people.csv" in again.err) == (0, before, True)


def test_the_flat_table_has_events_with_no_trigger():
    *_, effect, spanless = table_rows(REPORT)
    assert (effect["argument"], effect["sentence"], effect["confidence"]) == (
        "rash",
        "A rash followed.",
        0.75,
    )
    assert (spanless["event"], spanless["attr_days"], "text" in spanless) == (2, 3, False)


def test_the_graph_merges_by_key_and_keeps_each_edges_evidence(tmp_path):
    text = "Panadol, not morphine or Codeine, gave a rash."
    drugs = (
        drug("Panadol", " Paracetamol", 250, text),
        drug("morphine", None, text=text),
        drug("Codeine", "", text=text),
    )
    other = Record("b", text, {}, drugs, (RelationMention("causes", drugs[0], span("rash", text=text)),))
    lost = convert([REPORT, other], tmp_path / "g.graphml")
    graph = pytest.importorskip("networkx").read_graphml(tmp_path / "g.graphml", force_multigraph=True)
    nodes = {data["label"]: data for _, data in reversed([*graph.nodes(data=True)])}
    assert {label: data.get("mentions") for label, data in nodes.items()} == {
        **{"paracetamol": 2, "codeine": 2, "morphine": 1, "rash": 2, "Reaction": None}
    }
    assert json.loads(nodes["paracetamol"]["names"]) == ["Tylenol", "Panadol"]
    assert "attr_milligrams" not in nodes["paracetamol"]
    assert lost["values on which an entity's mentions differ"] == lost["confidences of entities"] == 1
    assert [nodes["Reaction"][name] for name in ("attr_days", "attr_severe", "confidence")] == [
        2.5,
        False,
        0.75,
    ]
    edges = [data for _, _, data in graph.edges(data=True)]
    assert [(e["document"], e["head"], e["head_attr_milligrams"]) for e in edges if "head" in e] == [
        ("007", "Tylenol", 500),
        ("b", "Panadol", 250),
    ]
    assert {e["label"]: e["sentence"] for e in edges if "argument" in e} == {
        "drug": "She took Tylenol and codeine.",
        "effect": "A rash followed.",
    }


def plain(record):
    """Each item as JSON, without the confidence of a relation's end, which is its entity's."""
    fields = record.to_json()
    for relation in fields["relations"]:
        relation["head"] = {k: v for k, v in relation["head"].items() if k not in SURE}
    return [fields[kind] for kind in ("entities", "relations", "events")]


def without(names, value):
    if isinstance(value, list):
        return [without(names, each) for each in value]
    return (
        {k: without(names, v) for k, v in value.items() if k not in names}
        if isinstance(value, dict)
        else value
    )


@pytest.mark.parametrize(
    ("to", "dropped", "lost"),
    [
        ("brat", (), {"meta fields": 1}),
        ("label-studio", (), {"confidences": 1, "sources": 1}),
        ("doccano", ("key", *SURE), {"confidences": 3, "sources": 3, "keys": 2}),
    ],
)
def test_annotation_tools_give_back_all_that_is_not_counted_as_lost(tmp_path, to, dropped, lost):
    path = tmp_path / ("a" if to == "brat" else "a.json")
    assert convert([REPORT], path, to=to) == lost
    [back] = read(path)
    expected = without(dropped, plain(REPORT))
    if to == "label-studio":
        expected[1] = without(SURE, expected[1])
    assert (plain(back), back.problems) == (expected, ())


def test_a_brat_library_reads_events_with_no_trigger(tmp_path):
    convert([REPORT], tmp_path / "brat", to="brat")
    [example] = pytest.importorskip("pybrat.parser").BratParser(error="raise").parse(tmp_path / "brat")
    assert [[argument.mention for argument in e.arguments] for e in example.events] == [
        ["Tylenol", "rash"],
        [],
    ]


def test_spacy_and_conll_hold_or_count_an_entitys_details(tmp_path):
    lost = convert([REPORT], tmp_path / "a.conll")
    assert (lost["confidences"], lost["sources"], lost["keys"], lost["events"]) == (1, 1, 2, 2)
    pytest.importorskip("spacy")
    convert([REPORT], tmp_path / "a.spacy")
    assert next(read(tmp_path / "a.spacy")).to_json()["entities"] == REPORT.to_json()["entities"]


@pytest.mark.parametrize("to", ["label-studio", "brat"])
def test_free_values_come_back_and_do_not_swell_the_tools_setup(tmp_path, to):
    values = [*(f"药 {n}\n\u2028" for n in range(300)), 1e-7, 2.0, "2.0", "1.10", -0.5, None, True, ""]
    events = tuple(replace(SPANLESS, attributes={"note": value}) for value in values)
    named = EventMention("Reaction", None, (Argument("drug", drug("Tylenol", "other")),))
    record = replace(REPORT, events=(*events, named))
    convert([record], tmp_path / "a", to=to)
    [back] = read(tmp_path / "a")
    assert repr(back.events) == repr(record.events)
    setup = tmp_path / ("a/annotation.conf" if to == "brat" else "a.label-config.xml")
    assert setup.read_text("utf-8").count("药") == 50

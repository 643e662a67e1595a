"""Annotation formats: each comes back through our reader, and is read by its own tool's library."""

import json
import re
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from code4uie.export import write
from code4uie.read import read
from code4uie.records import Argument, Record
from labelled_samples import ADA, BANK, CUT_OFF, HIRE, STORY, TEXT, WORKS_FOR, about, records, span

NAMES = {"label-studio": "a.json", "doccano": "a.jsonl", "brat": "a", "conll": "a.conll", "spacy": "a.spacy"}


def round_trip(originals, to):
    if to == "spacy":
        pytest.importorskip("spacy")
    with tempfile.TemporaryDirectory() as folder:
        lost = write(originals, Path(folder, NAMES[to]), to=to)
        return list(read(str(Path(folder, NAMES[to])))), lost


def squeezed(entities):
    return [(entity.type, "".join(entity.text.split())) for entity in entities]


@pytest.mark.parametrize("to", ["label-studio", "doccano"])
@given(record=records().filter(lambda record: any(record.mentions())))
@settings(max_examples=40)
def test_label_studio_and_doccano_give_back_the_record(to, record):
    entities_only = Record("ner", record.text, entities=record.entities)
    originals = [STORY, record, entities_only]
    back, lost = round_trip(originals, to)
    assert (back[:2], back[2].entities, lost) == (originals[:2], record.entities, {})


@given(records())
@settings(max_examples=40)
def test_brat_gives_back_the_text_and_labels(record):
    (back,), _ = round_trip([record], "brat")
    assert Path(back.id).name == "doc.txt"
    assert replace(back, id=record.id) == record


@given(st.lists(records(), min_size=10, max_size=10))
@settings(max_examples=6)
def test_spacy_gives_back_the_text_and_entities(drawn):
    originals = [Record(str(number), r.text, {"desk": "news"}, r.entities) for number, r in enumerate(drawn)]
    assert round_trip(originals, "spacy") == (originals, {})


@given(records())
@settings(max_examples=40)
def test_conll_gives_back_every_character_and_holds_or_counts_every_entity(record):
    back, lost = round_trip([record], "conll")
    assert "".join("".join(sentence.text for sentence in back).split()) == "".join(record.text.split())
    held = Counter(squeezed(entity for sentence in back for entity in sentence.entities))
    assert held <= Counter(squeezed(record.entities))
    assert held.total() + lost["nested or overlapping entities"] == len(record.entities)


@pytest.mark.parametrize("to", NAMES)
@pytest.mark.parametrize("corpus", ["conll04/conll04_dev.json", "wikievents/dev.jsonl"])
def test_real_corpora_round_trip(data, corpus, to):
    (path,) = data.glob(f"{corpus}*")
    originals = list(read(str(path)))[:100]
    back, lost = round_trip(originals, to)
    before, after = (Counter(squeezed(e for r in side for e in r.entities)) for side in (originals, back))
    assert after <= before
    assert before.total() - after.total() == lost["nested or overlapping entities"]
    for kind in ("relations", "events"):
        before, after = (sum(len(getattr(r, kind) or ()) for r in side) for side in (originals, back))
        assert before - after == lost[kind]


@pytest.mark.parametrize(
    ("to", "expected"),
    [
        ("label-studio", {}),
        ("spacy", {"relations": 1, "events": 1}),
        ("brat", {"meta fields": 1}),
        (
            "conll",
            {"attributes": 1, "relations": 1, "events": 1, "document ids": 1, "meta fields": 1}
            | {"nested or overlapping entities": 1},
        ),
    ],
)
def test_what_a_format_cannot_hold_is_counted(to, expected):
    record = replace(STORY, events=(replace(HIRE, attributes={"planned": True}),), problems=(CUT_OFF,))
    assert round_trip([record], to)[1] == {"problems": 1, **expected}


@pytest.mark.parametrize("to", ["label-studio", "doccano", "spacy"])
def test_an_unlabelled_document_stays_unlabelled(to):
    assert round_trip([Record("a", "Not read yet.")], to)[0] == [Record("a", "Not read yet.")]


@pytest.mark.parametrize("to", ["label-studio", "doccano"])
def test_meta_fields_come_back_whatever_their_names(to):
    record = about("Bo", text="t", meta={"a": 1}, label="spam", entities=2, data="d")
    assert round_trip([record], to)[0][0].meta == record.meta


def test_doccano_rows_have_the_shape_of_their_project_and_ids_of_their_own(tmp_path):
    write([about("Bo", label="spam"), STORY, replace(STORY, id="b")], tmp_path / "a", to="doccano")
    plain, *linked = map(json.loads, (tmp_path / "a").read_bytes().splitlines())
    assert plain == {"id": "a", "text": "Bo", "meta": {"label": "spam"}, "label": [[0, 2, "Thing"]]}
    assert len({span["id"] for row in linked for span in row["entities"]}) == 12
    assert linked[0]["entities"][0] == {
        "id": 1,
        "label": "Person",
        "start_offset": 3,
        "end_offset": 6,
    }  # UTF-16


def test_label_studio_accepts_the_tasks_under_the_setup_beside_them(tmp_path):
    interface = pytest.importorskip("label_studio_sdk.label_interface")
    write([STORY], tmp_path / "tasks.json", to="label-studio")
    (task,) = json.loads((tmp_path / "tasks.json").read_bytes())
    setup = interface.LabelInterface((tmp_path / "tasks.label-config.xml").read_text())
    setup.validate()
    assert setup.validate_task({"data": task["data"]})
    assert setup.validate_annotation(task["annotations"][0])
    assert setup.get_control("label").labels == [
        "Organization",
        "Person",
        "Place",
        "event:Hire",
        "event:Quit",
        "span:",
    ]


def test_a_brat_library_reads_the_folder(tmp_path):
    parser = pytest.importorskip("pybrat.parser")
    write([STORY], tmp_path / "brat", to="brat")
    (example,) = parser.BratParser(error="raise").parse(tmp_path / "brat")
    assert {(entity.type, entity.mention) for entity in example.entities} >= {
        *((entity.type, entity.text) for entity in STORY.entities),
        ("Span", "chief economist"),
    }
    assert [(r.type, r.arg1.mention, r.arg2.mention) for r in example.relations] == [
        ("works-for", "Ada", "Bank of Oslo")
    ]
    assert [[argument.mention for argument in e.arguments] for e in example.events] == [
        ["Ada", "chief economist"],
        [],
    ]
    assert "Hire\temployee*:<ENTITY>, position*:<ENTITY>" in (tmp_path / "brat/annotation.conf").read_text()


VALUES = {"a": True, "b": False, "c": "x y", "d": 3, "e": None, "text": "true", "f": "3", "g": "", "h": 1}


@pytest.mark.parametrize("to", ["label-studio", "doccano", "brat", "spacy"])
def test_attributes_come_back(to):
    ada = replace(ADA, attributes=VALUES)
    relation = replace(WORKS_FOR, head=ada, attributes={"former": False})
    event = replace(HIRE, arguments=(Argument("employee", ada),), attributes={"negated": True})
    record = Record("a", TEXT, {}, (ada, BANK), (relation,), (event,))
    (back,), _ = round_trip([record], to)
    assert repr(back.entities) == repr(record.entities)  # True is not 1.
    assert to == "spacy" or (back.relations, back.events) == (record.relations, record.events)


def test_brat_gets_names_that_it_takes_and_gives_back_the_labels(tmp_path):
    roles = ["A0", "A0", "to", "to", "to2", "a b:c", "a.b.c", "Treatment.Drug", "地点", "人物", "-"]
    event = replace(HIRE, type="Conflict.Attack", arguments=tuple(Argument(role, ADA) for role in roles))
    record = replace(STORY, meta={}, entities=(ADA, replace(BANK, type="Conflict_Attack")), events=(event,))
    assert write([record], tmp_path / "brat", to="brat") == {}
    (back,) = read(tmp_path / "brat")
    assert replace(back, id=record.id) == record
    for line in (tmp_path / "brat/007.ann").read_text("utf-8").splitlines():
        assert re.fullmatch(r"([\w-]+(:T\d+)?( |$))+", line.split("\t")[1].replace(";", " "), re.ASCII)
    assert "| Conflict.Attack\n" in (tmp_path / "brat/visual.conf").read_text("utf-8")


def test_every_brat_document_gets_a_file_of_its_own_inside_the_folder(tmp_path):
    ids = ["../up", "a/b", "a_b", "", "😀" * 300, "é" * 300]
    (tmp_path / "brat").mkdir()
    write([about(f"text {number}", id) for number, id in enumerate(ids)], tmp_path / "brat", to="brat")
    assert [path.name for path in tmp_path.iterdir()] == ["brat"]
    assert sorted(record.text for record in read(str(tmp_path / "brat"))) == [f"text {n}" for n in range(6)]


def test_spacy_reads_the_docbin_and_converts_the_conll(tmp_path):
    spacy = pytest.importorskip("spacy")
    from spacy.training.converters import conll_ner_to_docs

    padded = span(" rained. ", "Weather")
    write([STORY, Record("b", TEXT, entities=(padded,)), Record("empty", "")], tmp_path / "a.spacy")
    story, other, empty = spacy.tokens.DocBin().from_disk(tmp_path / "a.spacy").get_docs(spacy.vocab.Vocab())
    assert (story.text, other.text, empty.text, other.ents[0].text) == (TEXT, TEXT, "", padded.text)
    assert [span.text for span in story.spans["sc"]] == ["Ada", "Bank of Oslo", "Oslo"]
    write([STORY], tmp_path / "a.conll")
    (converted,) = conll_ner_to_docs((tmp_path / "a.conll").read_text(encoding="utf-8"), no_print=True)
    for doc in (story, converted):
        assert [(e.text, e.label_) for e in doc.ents] == [("Ada", "Person"), ("Bank of Oslo", "Organization")]


def test_conll_tokens_are_words_in_any_script_cut_at_entities(tmp_path):
    text = "Oslo-based firms don't pay 3.50 in दिल्ली or 北京"
    write([Record("a", text, entities=(span("Oslo", "Home Town", text=text),))], tmp_path / "a.conll")
    first, *rest = (tmp_path / "a.conll").read_text(encoding="utf-8").splitlines()[2:-1]
    assert first == "Oslo B-Home_Town"
    assert (
        " ".join(line.removesuffix(" O") for line in rest) == "- based firms don't pay 3.50 in दिल्ली or 北 京"
    )


def test_a_doccano_row_with_nothing_in_it_is_read_as_doccanos(tmp_path):
    (file := tmp_path / "empty.jsonl").write_text(
        '{"id": 1, "text": "Hm.", "entities": [], "relations": [], "Comments": []}'
    )
    (record,) = read(file)
    assert (record.meta, record.entities, record.relations) == ({}, (), ())

"""What a trained student gives."""

import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from code4uie import InputError, Record
from code4uie.schema.source import parse_schema
from code4uie.score import score
from code4uie.split import join
from code4uie.student import Student
from code4uie.student.windows import Reader, find_words
from code4uie.task import TASKS


def blank(records):
    return [Record(record.id, record.text) for record in records]


def test_it_learns_nested_entities_relations_events_and_their_attributes(world, student):
    assert student.annotate(blank(world.new)) == world.new


def test_every_item_has_a_confidence_and_its_source(world, student):
    results = student.annotate(blank(world.new))
    items = [item for r in results for item in (*r.entities, *r.relations, *r.events)]
    items += [argument for r in results for event in r.events for argument in event.arguments]
    assert len({type(item) for item in items}) == 4
    assert all(0.2 <= item.confidence <= 1 and item.source == "student" for item in items)


def test_the_report_has_held_out_scores_by_type(student):
    report = student.report
    assert (report.examples, report.held_out) == (200, 20)
    assert set(report.by_type["entities"]) == {"PER", "LOC", "ORG"}
    assert set(report.by_type["arguments"]) == {"Guest", "Day"}
    assert report.measures["relations"].f1 == 100


def test_strange_text_is_riskier(student):
    pieces = [
        Record("1", "Ada works at Bank of Oslo."),
        Record("2", "Bank Ada of Bo at visited Oslo works Cy"),
    ]
    (_, usual), (_, strange) = student.annotate_with_risk(pieces)
    assert 0 < usual < strange


def test_text_of_many_windows_is_read_to_its_end_and_nothing_is_doubled(world, student):
    """The toy encoder slips now and then in a passage. That windows leave no gap is tested below."""
    parts, text = [], ""
    for record in world.new:
        parts.append((len(text), record))
        text += record.text + " "
    gold = join(Record("1", text), parts, student.task.kinds)
    (result,) = student.annotate(blank([gold]))
    assert len(world.tokenizer(text).input_ids) > 10 * student.report.settings.window
    assert score([result], [gold]).measures["entities"].recall > 85
    assert result.entities[-1] == gold.entities[-1]
    assert len({(e.start, e.end) for e in result.entities}) == len(result.entities)
    assert score([result], [gold]).measures["relations"].recall > 80


TEXTS = st.lists(
    st.sampled_from(
        ["Ada", " ", "works at", "Bank of 北京", "[SEP]", "\n", "😀", "x" * 90, "é", "\u200b", "\0"]
    )
    | st.text(max_size=5),
    max_size=40,
).map("".join)


@settings(max_examples=15)
@given(st.lists(TEXTS, max_size=3))
def test_offsets_are_exact_in_any_text(student, texts):
    results = student.annotate(
        [Record(str(number), text, {"n": number}) for number, text in enumerate(texts)]
    )
    assert [(r.text, r.meta["n"]) for r in results] == [(text, n) for n, text in enumerate(texts)]
    assert all(m.text and r.text[m.start : m.end] == m.text for r in results for m in r.mentions())


@pytest.fixture(scope="module")
def reader(world):
    return Reader(world.tokenizer, 32)


@given(TEXTS)
def test_each_word_is_answered_for_by_one_window_that_has_it(reader, text):
    windows = reader.windows([text + " end"])
    assert all(len(window.tokens) <= 32 for window in windows)
    for word in find_words(text + " end"):
        (owner,) = [window for window in windows if window.owns(*word.span())]
        assert word.start() in owner.starts


@pytest.mark.parametrize("has_bfloat16", [False, True])
def test_either_number_format_gives_the_same_items(world, student, monkeypatch, has_bfloat16):
    monkeypatch.setattr("code4uie.student.network.best_device", lambda: ("cpu", has_bfloat16))
    assert Student(student.folder).annotate(blank(world.new)) == world.new


def test_another_schema_or_task_is_refused(world, student):
    def changed(old, new):
        return parse_schema(world.source.replace(old, new).encode(), "changed")

    student.check(changed('label="LOC"): ...', 'label="LOC"): "A city."'), student.task)
    with pytest.raises(InputError, match=r"never learnt GPE .* lacks LOC"):
        student.check(changed('"LOC"', '"GPE"'), student.task)
    with pytest.raises(InputError, match=r"never learnt works-at\.tense=future"):
        student.check(changed('"past",', '"past", "future",'), student.task)
    with pytest.raises(InputError, match="not for task ner"):
        student.check(world.schema, TASKS["ner"])


def test_the_folder_has_its_schema_and_no_pickle_and_opens_without_torch(world, student):
    assert student.schema == world.schema
    assert {path.suffix for path in student.folder.rglob("*.*")} == {".json", ".safetensors"}
    code = (
        "import sys, code4uie.student as s; print(s.Student(sys.argv[1]).fingerprint, 'torch' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, student.folder], text=True)
    assert printed.split() == [student.fingerprint, "False"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("student.json", None, "not a student"),
        ("student.json", b'{"version": 1', "damaged"),
        ("student.json", b'{"version": 99}', "upgrade code4uie"),
        ("heads.safetensors", b"cut", "damaged"),
        ("encoder/model.safetensors", b"cut", "damaged"),
        ("encoder/tokenizer.json", None, "damaged"),
    ],
)
def test_a_broken_folder_gets_a_message(student, tmp_path, name, content, message):
    folder = shutil.copytree(student.folder, tmp_path / "copy")
    (folder / name).write_bytes(content) if content else (folder / name).unlink()
    with pytest.raises(InputError, match=message):
        Student(folder).annotate([Record("1", "Ada")])


def test_given_events_get_their_arguments(world, tmp_path):
    world.teach(world.pool, tmp_path / "eae", "eae", steps=70)
    gold = [replace(record, entities=None, relations=None) for record in world.new if record.events]
    unknown = replace(
        gold[0], events=(replace(gold[0].events[0], type="Flood", arguments=(), attributes=None),)
    )
    pieces = [replace(r, events=(replace(r.events[0], arguments=(), attributes=None),)) for r in gold]
    assert Student(tmp_path / "eae").annotate([*pieces, unknown]) == [*gold, unknown]

"""A student as a job's model: named, or trained by default."""

import shutil
from dataclasses import replace
from itertools import islice

import pytest

import code4uie
from code4uie import Extractor, Files, InputError, Method, Record, evaluate
from code4uie.answer import student as answering
from code4uie.records import Problem
from code4uie.student import Student
from jobs import write_lines


def saved(path, records):
    path.write_bytes(b"".join(map(Record.to_line, records)))
    return path


@pytest.fixture
def extract(job, world):
    job.given({"id": record.id, "text": record.text} for record in world.new)
    return lambda *flags: job.cli("extract", job.input, "-o", job.output, *flags)


@pytest.fixture
def trainings(monkeypatch, student):
    """The default encoder is too slow for a test, so a trained student stands in for each training."""
    folders = []

    async def train_apart(examples, schema, task, folder, **options):
        folders.append(shutil.copytree(student.folder, folder))

    monkeypatch.setattr(answering, "train_apart", train_apart)
    return folders


@pytest.fixture
def examples(job, world, monkeypatch):
    monkeypatch.setenv("CODE4UIE_CACHE", str(job.folder / "cache"))
    (schema := job.folder / "schema.py").write_text(world.source)
    pool = [replace(record, text=f"{record.text[:-1]} {record.id}.") for record in world.pool]
    return "--schema", schema, "--examples", saved(job.folder / "pool.jsonl", pool)


def test_a_named_student_runs_a_job_that_resumes(job, extract, student, world):
    model = "--model", f"student:{student.folder}"
    assert extract(*model, "--limit", 10).status == 0
    outcome = extract(*model)
    assert (outcome.status, "60 done (10 by earlier runs)" in outcome.err) == (0, True)
    assert evaluate(job.output, world.new).overall.f1 > 80
    entities = [entity for result in job.results().values() for entity in result["entities"]]
    assert all(entity["source"] == "student" and 0 < entity["confidence"] <= 1 for entity in entities)
    assert job.cli("convert", job.output, "-o", job.folder / "table.csv").status == 0
    assert job.cli("view", job.output).status == 0
    refused = job.run()
    assert (refused.status, "model (student to openai:simulated)" in refused.err) == (2, True)


def test_a_student_answers_python_with_a_documents_offsets(student, world):
    text = " ".join(record.text for record in world.new)
    with Extractor(model=f"student:{student.folder}") as extractor:
        result = extractor.extract(text)
    assert len(result.entities) > 60
    assert all(text[mention.start : mention.end] == mention.text for mention in result.mentions())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--schema", "conll03"], "trained for another schema"),
        (["--task", "ner"], "was trained for"),
        (["-k", "3"], "a student takes no k"),
        (["--batch-api"], "the Batch API needs"),
        (["--student"], "--from-student"),
    ],
)
def test_what_a_student_cannot_do_is_refused(extract, student, flags, message):
    outcome = extract("--model", f"student:{student.folder}", *flags)
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err


def test_enough_examples_train_a_student_once_and_a_dry_run_never(job, extract, examples, trainings):
    outcome = extract(*examples, "--dry-run")
    assert (outcome.status, "with training it" in outcome.out, trainings) == (0, True, [])
    assert "Training a student of the" in extract(*examples, "--limit", 5).err
    outcome = extract(*examples)
    assert (outcome.status, "Answering with a student" in outcome.err, len(trainings)) == (0, True, 1)
    shutil.rmtree(trainings[0])
    job.given([{"id": "late", "text": "Ada visited Rome on monday."}])
    assert (extract(*examples).status, len(job.results())) == (0, 61)


@pytest.mark.parametrize(
    ("size", "options"),
    [
        (12, {}),
        (200, {"method": Method(k=2)}),
        (200, {"method": Method(stages=1)}),
        (200, {"model": "local"}),
    ],
)
def test_few_examples_or_an_llms_option_keep_the_embedded_llm(world, examples, size, options):
    with Extractor(examples[1], examples=islice(Files(examples[3]), size), **options) as extractor:
        assert extractor.forecast(["Ada visited Rome."]).calls >= 1


def test_a_job_of_the_embedded_llm_goes_on_with_it_and_without_the_lexicon(job, extract, examples, trainings):
    job.given([{"id": "blank", "text": ""}])
    assert extract(*examples, "--model", "local:HuggingFaceTB/SmolLM2-135M-Instruct").status == 0
    with code4uie.store.database.Database(job.output) as db:
        db.set_fact("settings", db.fact("settings") | {"lexicon": "on"})
    db.close()
    outcome = extract(*examples)
    assert (outcome.status, trainings) == (0, [])
    assert "goes on with its own model, local:" in outcome.err and "the lexicon, which is gone" in outcome.err


def test_train_learns_from_results_but_not_from_a_students_or_partial_ones(job, world):
    by_student = [replace(e, source="student") for e in world.new[0].entities or world.new[1].entities]
    text = "Cy visited Oslo today. Bo visited Rome today."
    results = [
        *world.pool[:40],
        Record(
            "own",
            "A student answered this.",
            entities=tuple(replace(e, start=0, end=1, text="A") for e in by_student),
        ),
        Record("empty", "A student found nothing here.", entities=()),
        Record("part", text, entities=(), problems=(Problem("unreadable", "no code", 23, len(text)),)),
    ]
    folder, source = job.folder / "student", saved(job.folder / "answers.jsonl", results)
    outcome = job.cli("train", source, "-o", folder, "--task", "ner", "--base", world.base, "--minutes", 0.04)
    assert outcome.status == 0, outcome.err
    assert "a student answered: 1 are" in outcome.err and "no whole answer: 1 are" in outcome.err
    assert "held-out sentences" in outcome.out and f"--model student:{folder}" in outcome.err
    assert Student(folder).report.examples == len({record.text for record in world.pool[:40]}) + 1


def test_examples_with_no_arguments_keep_the_embedded_llm(world, examples):
    bare = [replace(r, events=tuple(replace(e, arguments=()) for e in r.events)) for r in Files(examples[3])]
    with Extractor(examples[1], examples=bare) as extractor:
        assert extractor.forecast(["Ada visited Rome."]).calls >= 1


def test_an_attribute_that_no_example_shows_stays_null(world, tmp_path, caplog):
    pool = [
        Record(r.id, r.text, entities=tuple(replace(e, attributes=None) for e in r.entities))
        for r in world.pool
    ]
    world.teach(pool, tmp_path / "student", "ner", steps=80)
    results = Student(tmp_path / "student").annotate(world.new)
    assert {e.attributes["titled"] for result in results for e in result.entities if e.type == "PER"} == {
        None
    }
    assert "cannot find PER.titled" in caplog.text


def test_the_current_folder_is_refused_before_training(world, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="Give one inside"):
        code4uie.train(world.pool, ".", base=world.base)


def test_a_student_learns_from_text_that_is_cut_as_a_job_cuts_it(world, tmp_path):
    rows = [{"text": f"{n}. Ada ( Rome )", "entities": [{"type": "PER", "text": "Ada"}]} for n in range(1, 9)]
    code4uie.train(rows, tmp_path / "student", base=world.base, minutes=0.02)
    assert Student(tmp_path / "student").report.examples == len(rows)


def test_training_on_nothing_is_refused(tmp_path, world):
    rows = [{"text": f"Nothing {number}.", "entities": []} for number in range(9)]
    with pytest.raises(InputError, match="nothing to learn"):
        code4uie.train(write_lines(tmp_path / "none.jsonl", rows), tmp_path / "student", schema="conll03")

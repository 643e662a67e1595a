"""What the commands read: encodings, and folders that hold code4uie's own outputs."""

import json
from importlib.util import find_spec

import pytest

from code4uie import Files
from jobs import documents, write_lines

EXPORTS = {
    **{"copy.jsonl": "records", "copy.json": "records", "t.csv": "csv", "g.graphml": "graphml"},
    **{"c.conll": "conll", "brat": "brat", "tasks.json": "label-studio", "d.jsonl": "doccano"},
    **({"t.xlsx": "xlsx", "t.parquet": "parquet"} if find_spec("pyarrow") else {}),
    **({"d.spacy": "spacy"} if find_spec("spacy") else {}),
}


@pytest.fixture
def folder(job):
    job.input = job.folder / "d"
    job.input.mkdir()
    job.output = job.input / "r.jsonl"
    write_lines(job.input / "in.jsonl", documents(3))
    assert job.run().status == 0
    return job.input


def test_our_own_outputs_in_a_folder_are_no_input(job, folder):
    before, paid = job.results(), job.paid
    for name, to in EXPORTS.items():
        assert job.cli("convert", job.output, "-o", folder / name, "--to", to).status == 0
    assert job.cli("view", job.output).status == 0
    again = job.run()
    assert (again.status, job.results(), job.paid) == (0, before, paid)
    assert again.err.count("Skipped code4uie's own outputs") == 1
    job.output, job.input = folder / "other.jsonl", folder / "**"
    assert (job.run().status, job.results()) == (0, before)


def test_outputs_are_read_when_named(job, folder):
    job.cli("convert", job.output, "-o", folder / "brat", "--to", "brat")
    assert len(list(Files(folder / "brat"))) == 3
    results = job.output
    for number, job.input in enumerate((results, folder / "brat")):
        job.output = job.folder / f"{number}.jsonl"
        assert (job.run("--examples", folder / "brat").status, len(job.results())) == (0, 3)
    job.input = folder / "r.*"
    refusal = job.run()
    assert (refusal.status, "only code4uie's own outputs" in refusal.err) == (2, True)


def test_a_users_files_that_resemble_outputs_are_read(job, folder):
    (folder / "a.jsonl").write_text('{"id":"a","text":"Ada1","meta":{},"label":"spam"}')
    (folder / "b.csv").write_text("id,kind,type,text\nb,x,y,Bo1\n")
    (folder / "c.txt").write_text("<title>code4uie")
    assert (job.run().status, len(job.results())) == (0, 6)


def test_every_command_takes_an_encoding_and_json_beside_it_stays_utf8(job):
    text, flag = "Zoë met Ada1", ("--encoding", "cp1252")
    job.input, gold, typed = (job.folder / name for name in ("in.csv", "gold.conll", "typed.jsonl"))
    job.input.write_text(f"id,text\n1,{text}\n", "cp1252")
    gold.write_text("Zoë O\nmet O\nAda1 B-PER\n\nRené B-PER\nleft O\n", "cp1252")
    typed.write_text('{"text": "René left", "entities": [{"type": "PER", "text": "René"}]}', "utf-8")
    for examples in (gold, typed):
        assert "René left" in job.run(*flag, "--examples", examples, "--dry-run").out
    assert (job.run(*flag).status, job.results()["1"]["text"]) == (0, text)
    assert json.loads(job.cli("evaluate", job.output, "--gold", gold, "--json", *flag).out)["correct"] == 1
    assert job.cli("view", job.output, "--gold", gold, *flag).status == 0
    assert job.cli("convert", gold, "-o", job.folder / "gold.jsonl", *flag).status == 0
    assert list(Files(job.folder / "gold.jsonl")) == list(Files(gold, encoding="cp1252"))

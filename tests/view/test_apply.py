"""Corrections in a job's results, and what later runs do with them."""

import json

import pytest

from code4uie import Files, apply_corrections, write_review
from code4uie.store.state import open_database
from jobs import documents, find_names, write_lines

TODAY = {"type": "Location", "text": "today", "start": 13, "end": 18}


def correct(job, *rows):
    return job.cli("apply", write_lines(job.folder / "corrections.jsonl", rows), job.output)


def checked(number, *entities):
    return documents(5)[number] | {"entities": list(entities)}


def displaced(job):
    return [json.loads(line) for line in (job.folder / "results.jsonl.job/displaced.jsonl").open()]


def test_a_rerun_neither_overwrites_a_corrected_document_nor_pays_for_it(job):
    job.server.answer = lambda request: "I am lost" if "Ada2" in request.question else find_names(request)
    assert job.run().status == 1
    before, paid = job.results(), job.paid
    assert correct(job, checked(0, TODAY), checked(1), checked(2)).err.startswith("Changed 3 results")
    after = job.results()
    assert after["d0"] == before["d0"] | {"entities": [TODAY | {"source": "person"}]}
    assert (job.names("d1"), after["d2"]["problems"], after["d3"]) == ([], [], before["d3"])
    assert sorted(displaced(job), key=lambda row: row["id"]) == [before[id] for id in ("d0", "d1", "d2")]
    for flags in ((), ("--prune",)):
        assert (job.run(*flags).status, job.paid, job.results()) == (0, paid, after)
    assert correct(job, checked(1)).err.startswith("Changed 0 results")
    job.given(row | {"desk": "news"} for row in documents(5))
    assert (job.run().status, job.paid, job.names("d0"), job.names("d1")) == (0, paid, ["today"], [])
    assert write_review(job.output, job.folder / "page.html") == 2


def test_when_its_text_is_edited_a_corrected_document_is_answered_anew_and_the_correction_kept_aside(job):
    job.run()
    correct(job, checked(0, TODAY))
    corrected = job.results()["d0"]
    job.given([{"id": "d0", "text": "Cy0 left."}])
    assert "your edit of its result moved to" in job.run().err
    assert (job.names("d0"), displaced(job)[-1]) == (["Cy0"], corrected)
    assert write_review(job.output, job.folder / "page.html") == 5


def test_a_corrected_trigger_does_not_count_as_a_change_to_the_events_given(job):
    def attack(word, start):
        return documents(1)[0] | {"events": [{"type": "Attack", "trigger": {"text": word, "start": start}}]}

    job.server.answer = lambda request: 'result = [Attack("met")]'
    job.given([attack("met", 5)])
    flags = "--schema", "ace05", "--task", "eae"
    assert (job.run(*flags).status, correct(job, attack("today", 13)).status) == (0, 0)
    assert (job.run(*flags).status, job.results()["d0"]["events"][0]["trigger"]["text"]) == (0, "today")


def test_a_bad_file_changes_nothing(job):
    job.run()
    before = job.output.read_bytes()
    for row, cause in (
        (checked(1) | {"text": "Else."}, "one text in the results and another"),
        (checked(1) | {"id": "absent"}, "no document 'absent'"),
        (checked(1, TODAY | {"source": "llm"}), "is not checked"),
        (checked(1, TODAY | {"text": "never"}), "has a problem"),
        (documents(5)[1], "no list of labels"),
    ):
        outcome = correct(job, checked(0, TODAY), row)
        assert (outcome.status, cause in outcome.err, job.output.read_bytes()) == (2, True, before)
    assert "corrections first" in job.cli("apply", job.output, job.folder / "corrections.jsonl").err
    with open_database(job.output, preview=False):
        assert "another process is running" in correct(job, checked(0)).err
    assert job.output.read_bytes() == before


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_results_with_no_job_are_corrected_and_do_not_become_one(job, ending):
    rows = [checked(0) | {"relations": [], "mine": 1}, checked(1)]
    job.output.write_bytes(ending.join(map(json.dumps, rows)).encode("utf-8-sig"))
    corrections = Files(write_lines(job.folder / "corrections.jsonl", [checked(0, TODAY)]))
    assert apply_corrections(corrections, job.output) == 1
    assert job.results() == {"d0": rows[0] | {"entities": [TODAY | {"source": "person"}]}, "d1": rows[1]}
    assert job.run().status == 2

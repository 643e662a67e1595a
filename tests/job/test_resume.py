"""Lose nothing, and pay once."""

import json
import random
import resource
import shutil
import signal
import sqlite3
import time
from contextlib import closing

import pytest

from code4uie.testing import Fault
from jobs import documents, find_names, wait_until


def test_a_pilot_is_reused_and_a_finished_job_costs_nothing(job):
    assert (job.run("--limit", 2).status, list(job.results()), job.paid) == (0, ["d0", "d1"], 2)
    assert (job.run("--concurrency", 2, "--rpm", 60000).status, len(job.results()), job.paid) == (0, 5, 5)
    before = job.output.read_bytes()
    assert (job.run().status, job.output.read_bytes(), job.paid) == (0, before, 5)


def test_identical_requests_are_sent_once(job):
    job.server.latency = 0.05
    job.given([{"text": "Ada1 came."}] * 20 + [{"text": "Nobody came."}] * 20)
    assert (job.run().status, len(job.results()), job.paid) == (0, 40, 2)


def test_changed_input_redoes_only_what_changed(job):
    rows = documents(5)
    job.run()
    rows[0] = {"id": "d0", "text": rows[0]["text"] + " Then Cy9 came."}
    rows[1]["source"] = "wire"
    job.given([{"id": "new", "text": "Di3 left."}, *reversed(rows[:4])])
    assert (job.run().status, job.paid) == (0, 7)
    assert job.names("d0") == ["Ada0", "Bo0", "Cy9"]
    assert job.results()["d1"]["meta"] == {"source": "wire"}
    assert set(job.results()) == {"new", "d0", "d1", "d2", "d3", "d4"}


def test_a_users_edits_are_never_overwritten(job):
    job.run("--limit", 3)
    edited = {**job.results()}
    edited["d0"]["entities"] = edited["d1"]["entities"] = []
    job.output.write_text("\ufeff" + "\r\n\r\n".join(json.dumps(row) for row in edited.values()))
    job.given([{"id": "d0", "text": "Zed1 came."}, *documents(5)[1:]])
    outcome = job.run()
    rows = {
        row["id"]: row
        for row in map(json.loads, filter(None, job.output.read_text("utf-8-sig").splitlines()))
    }
    assert (len(rows), rows["d1"], rows["d0"]["text"]) == (5, edited["d1"], "Zed1 came.")
    assert "your edit" in outcome.err
    assert json.loads((job.folder / "results.jsonl.job/displaced.jsonl").read_bytes()) == edited["d0"]


def test_a_line_that_the_user_broke_stops_the_job_untouched(job):
    job.run("--limit", 3)
    job.output.write_bytes(broken := job.output.read_bytes().replace(b'"d1"', b"d1"))
    outcome = job.run()
    assert (outcome.status, job.output.read_bytes()) == (2, broken)
    assert "results.jsonl:2" in outcome.err


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b[:-30],
        lambda b: b[:-1],
        lambda b: b + b'{"id": "d',
        lambda b: b[:-400] + bytes(400),
        lambda b: b"",
    ],
)
def test_a_torn_file_is_mended_for_free(job, damage):
    job.run()
    whole = job.results()
    job.output.write_bytes(damage(job.output.read_bytes()))
    assert (job.run().status, job.results(), job.paid) == (0, whole, 5)


def test_results_that_the_state_lost_in_a_power_cut_are_not_written_twice(job):
    job.run("--limit", 2)
    shutil.copytree(job.folder / "results.jsonl.job", job.folder / "old")
    job.run()
    shutil.copytree(job.folder / "old", job.folder / "results.jsonl.job", dirs_exist_ok=True)
    assert (job.run().status, len(job.results()), job.paid) == (0, 5, 5)


def test_a_failed_documents_paid_sentences_are_kept(job):
    job.given([{"id": "long", "text": "Ada1 came. Nothing happened. Poison here."}])
    job.server.answer = lambda request: (
        Fault(400, message="No.") if "Poison" in request.question else find_names(request)
    )
    assert (job.run("--split", "sentence").status, job.results(), job.status()["failures"]) == (
        1,
        {},
        {"long": "HTTP 400: No."},
    )
    job.server.answer = find_names
    assert (job.run("--split", "sentence").status, job.names("long"), job.paid, job.status()["failures"]) == (
        0,
        ["Ada1"],
        3,
        {},
    )


def test_bad_rows_and_duplicate_ids_are_reported_and_the_job_goes_on(job):
    job.input.write_text(
        '{"id": "a", "text": "Ada1."}\n{oops\n{"id": "a", "text": "Bo2."}\n{"id": "b", "text": "Cy3."}\n'
    )
    outcome = job.run()
    assert (outcome.status, set(job.results())) == (1, {"a", "b"})
    assert "input.jsonl:2" in outcome.err
    assert "input.jsonl:3" in job.cli("status", job.output).out


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--model", "openai:other"], "model"),
        (["--schema", "ace04"], "schema"),
        (["--stages", 2], "stages"),
        (["--request-fields", '{"seed": 1}'], "extra fields"),
    ],
)
def test_other_settings_are_never_mixed_in(job, flags, named):
    job.run("--limit", 2)
    outcome = job.run(*flags)
    assert (outcome.status, job.paid) == (2, 2)
    assert f"Changed: {named}" in outcome.err
    job.output.unlink()
    assert (job.run(*flags).status, len(job.results())) == (0, 5)


def test_a_half_done_job_goes_on_with_its_own_settings_where_none_are_given(job):
    job.given([{"id": str(n), "text": f"Ada{n} came. Then Bo{n} left."} for n in range(4)])
    job.run("--limit", 2, "--split", "sentence", "--stages", 2)
    outcome = job.run()
    assert (outcome.status, job.paid, "its own stages (2), split (sentence)" in outcome.err) == (0, 16, True)
    job.output.unlink()
    assert (job.run().status, job.paid) == (0, 20)


def test_each_pieces_result_is_stored_with_its_source(job):
    job.given([{"id": "a", "text": "Ada1 came. Then Bo1 left."}])
    job.run("--split", "sentence")
    with closing(sqlite3.connect(job.folder / "results.jsonl.job/state.sqlite")) as db, db:
        assert db.execute("SELECT document, source FROM pieces").fetchall() == [("a", "llm")] * 2
        db.execute("DELETE FROM replies")
    job.given([{"id": "a", "text": "Cy2 spoke first. Ada1 came. Then Bo1 left."}])
    assert (job.run("--split", "sentence").status, job.paid) == (0, 3)
    assert [(e["text"], e["start"]) for e in job.results()["a"]["entities"]] == [
        ("Cy2", 0),
        ("Ada1", 17),
        ("Bo1", 33),
    ]


def test_a_file_that_is_not_the_jobs_is_left_alone(job):
    job.output.write_text("my notes\n")
    assert (job.run().status, job.output.read_text(), job.paid) == (2, "my notes\n", 0)


def test_a_job_resumes_after_its_folder_moves(job, tmp_path_factory):
    job.run("--limit", 3)
    moved = shutil.move(job.folder, tmp_path_factory.mktemp("elsewhere") / "job")
    job.input, job.output = moved / "input.jsonl", moved / "results.jsonl"
    assert (job.run().status, len(job.results()), job.paid) == (0, 5, 5)


def test_state_from_a_later_release_is_refused(job):
    job.run()
    with closing(sqlite3.connect(job.folder / "results.jsonl.job/state.sqlite")) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (2,)
        db.execute("PRAGMA user_version = 99")
    assert "upgrade" in job.run().err


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_running_job_is_locked_shows_its_status_and_stops_cleanly(job, stop, status):
    job.given(documents(400))
    job.server.latency = 0.1
    # A shell starts a background command with Ctrl-C ignored, and that is inherited.
    process = job.start("--concurrency", 4, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_until(lambda: job.paid > 30)
    running = job.status()
    assert (running["state"], running["done"] > 0, running["eta_seconds"] > 0) == ("running", True, True)
    assert "another process" in job.run().err
    process.send_signal(stop)
    assert "Traceback" not in process.communicate(timeout=20)[1]
    assert (process.returncode, job.status()["state"]) == (status, "stopped")
    job.server.latency = 0
    assert (job.run().status, len(job.results()), job.paid) == (0, 400, 400)


@pytest.mark.parametrize("padding", [0, 20_000], ids=["state fills", "results fill"])
def test_a_full_disk_stops_the_job_and_it_resumes(job, padding):
    job.given([{**row, "pad": "x" * padding} for row in documents(200)])
    process = job.start(
        "--concurrency", 4, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000,) * 2)
    )
    errors = process.communicate(timeout=60)[1]
    assert (process.returncode, "Traceback" in errors, "written to disk" in errors) == (3, False, True)
    assert (job.run().status, len(job.results())) == (0, 200)
    assert job.paid <= 200 + 8


def test_random_kills_of_a_two_stage_job_change_nothing(job):
    kills, width, flags = 6, 4, ("--stages", 2, "--concurrency", 4)
    job.given(
        [{"id": str(n), "text": f"Ada{n} came. Nothing {n} stirred. Then Bo{n} left."} for n in range(80)]
    )
    job.run(*flags)
    unbroken, calls = job.results(), job.paid
    job.output, job.server.latency = job.folder / "killed.jsonl", 0.003
    moments = random.Random(1)
    for _ in range(kills):
        process, target = job.start(*flags), job.paid + moments.randint(1, 45)
        wait_until(lambda target=target: job.paid >= target)
        time.sleep(moments.random() * 0.004)
        process.kill()
        process.communicate()
    assert job.status()["reason"] == "its process was killed"
    assert (job.run(*flags).status, job.results()) == (0, unbroken)
    assert job.paid - 2 * calls <= kills * width


def test_the_prompts_and_replies_behind_a_result_can_be_seen(job):
    job.run("--stages", 2)
    sent = [request for request in job.server.requests if "Ada3" in request.question]
    outcome = job.run("--stages", 2, "--explain", "d3")
    assert all(message["content"] in outcome.out for request in sent for message in request.body["messages"])
    assert all(find_names(request) in outcome.out for request in sent)
    assert (len(sent), job.paid) == (2, 10)

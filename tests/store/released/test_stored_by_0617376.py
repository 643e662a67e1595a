"""What the release at 0617376 stored goes on, and what it paid for is not paid for again."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import openai
import pytest


@pytest.fixture
def old(job, monkeypatch):
    shutil.copytree(Path(__file__).parent / "0617376", job.folder, dirs_exist_ok=True)
    monkeypatch.chdir(job.folder)
    job.output = job.folder / "pilot.jsonl"
    return job


def asked(job):
    return sorted(request.question.split()[2].strip('"') for request in job.server.requests)


def test_a_half_done_job_goes_on_with_its_index(old):
    before = old.results()
    assert old.status()["done"] == 6
    assert "calls:         5\n" in old.run("--examples=index", "--dry-run").out
    assert old.run("--examples=index").status == 0
    # The release took an empty reply for the answer to Ada91.
    assert asked(old) == ["Ada4", "Ada5", "Ada6", "Ada7", "Ada91"]
    assert old.names("empty") == ["Ada91"]
    assert all(old.results()[name] == row for name, row in before.items() if name != "empty")
    assert old.status()["spent"]["calls"] == 5 + 7


def test_looking_at_an_old_job_leaves_it_as_it_is(old):
    old.status()
    old.run("--examples=index", "--dry-run")
    assert 'Person("Ada2")' in old.run("--examples=index", "--explain=d2").out.replace("'", '"')
    with closing(sqlite3.connect("pilot.jsonl.job/state.sqlite")) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (1,)


def test_its_kept_replies_still_serve(old):
    old.output.write_text("".join(line for line in old.output.open() if '"d1"' not in line))
    assert (old.run("--examples=index").status, old.names("d1")) == (0, ["Ada1", "Bo1"])
    assert "Ada1" not in asked(old)


def test_its_tokens_are_priced_and_its_settings_hold(old):
    assert "Changed: examples" in old.run().err
    old.run("--examples=index", "--price=100,100")
    spent = old.status()["spent"]
    assert spent["cost"] == pytest.approx((spent["input_tokens"] + spent["output_tokens"]) / 10_000)


def test_a_file_that_it_did_is_known_under_another_spelling(old):
    old.input, old.output = "notes", old.folder / "notes.jsonl"
    assert (old.run().status, list(old.results()), old.paid) == (0, ["./notes/a.txt"], 0)


def test_an_open_batch_is_collected_and_not_paid_for_again(old):
    held = json.loads(Path("provider.json").read_text())
    client = openai.OpenAI(base_url=old.server.url, api_key="any")
    lines = "\n".join(map(json.dumps, held["requests"])).encode()
    file = client.files.create(file=("requests.jsonl", lines), purpose="batch")
    batch = client.batches.create(
        input_file_id=file.id, endpoint="/v1/chat/completions", completion_window="24h"
    )
    with closing(sqlite3.connect("batch.jsonl.job/state.sqlite")) as db, db:
        db.execute("UPDATE batches SET ids = ?", (json.dumps([batch.id]),))
    old.output = old.folder / "batch.jsonl"
    assert old.run("--examples=examples.jsonl", "--retrieval=fixed", "--batch-api").status == 0
    assert (old.paid, old.server.stats.batches) == (len(held["requests"]), 1)
    assert (len(old.results()), old.names("german")) == (10, ["Ada90", "Bo90"])

"""A job that learns, with a toy student and a simulated teacher that knows the right labels."""

import re
import shutil
from dataclasses import replace
from random import Random

import pytest
from bench.perfect import PerfectModel

from code4uie import Record, evaluate
from code4uie.answer.router import tutor
from code4uie.answer.router.audit import Audit, Counts, Guess
from code4uie.split import join
from jobs import wait_until

SIZE = 2_000


@pytest.fixture
def learning(job, world, student):
    """Distinct sentences, and the flags of a job that starts from the toy student."""
    random = Random(1)
    drawn = [random.choice(world.new) for _ in range(SIZE)]
    # A number before the full stop makes the student miss the last name, and be sure of it.
    texts = [f"{r.text}({n})" if n % 4 else f"{r.text[:-1]} {n}." for n, r in enumerate(drawn)]
    job.gold = [replace(r, id=str(n), text=texts[n]) for n, r in enumerate(drawn)]
    job.given({"id": record.id, "text": record.text} for record in job.gold)
    job.server.answer = PerfectModel(job.gold, with_values=True)
    (schema := job.folder / "schema.py").write_text(world.source)
    job.flags = ["--schema", schema, "--price", "1,5", "--stages", 1, "--from-student", student.folder]
    return job


def agreement(job):
    return evaluate(job.output, job.gold).overall.f1


def test_the_student_answers_most_and_the_promise_holds_through_a_kill(learning):
    job, width = learning, 8
    job.server.latency = 0.01
    running = job.start(*job.flags, "--agreement", 90, "--concurrency", width)
    wait_until(lambda: job.paid > 340)
    running.kill()
    running.communicate()
    outcome = job.run(*job.flags, "--agreement", 90)
    assert (outcome.status, len(job.results())) == (0, SIZE), outcome.err
    assert agreement(job) >= 90 and job.paid < SIZE / 2
    assert job.paid <= len({request.text for request in job.server.requests}) + width
    assert re.search(
        r"student: \d+% of the sentences, agreement [\d.]+ \(.* to .*\), saved about \$", outcome.err
    )
    sources = {item["source"] for result in job.results().values() for item in result["entities"]}
    assert sources == {"llm", "student"}
    paid = job.paid
    assert (job.run(*job.flags).status, job.paid) == (0, paid)


def test_on_a_batch_api_it_goes_in_rounds(learning):
    outcome = learning.run(*learning.flags, "--agreement", 90, "--batch-api")
    assert (outcome.status, len(learning.results())) == (0, SIZE), outcome.err
    stats = learning.server.stats
    assert agreement(learning) >= 90 and stats.batch_items < SIZE / 2 and stats.batches >= 2


def test_passages_and_two_stages_are_routed_whole(learning):
    job, documents = learning, []
    for first in range(0, SIZE, 4):
        parts = job.gold[first : first + 4]
        text = " ".join(part.text for part in parts)
        placed = [(text.index(part.text), part) for part in parts]
        documents.append(join(Record(str(first), text), placed, ("entities", "relations", "events")))
    job.gold, job.server.answer = documents, PerfectModel(documents, with_values=True)
    job.given({"id": record.id, "text": record.text} for record in documents)
    outcome = job.run(*job.flags, "--agreement", 85, "--stages", 2)
    assert outcome.status == 0, outcome.err
    assert agreement(job) >= 85 and job.status()["student_share"] > 0.3


def test_a_teacher_that_varies_is_named_and_the_student_trains_again(learning, monkeypatch):
    job, perfect, random = learning, learning.server.answer, Random(0)
    job.server.answer = lambda request: perfect(request) if random.random() < 0.6 else "result = []"
    monkeypatch.setattr(tutor, "_MOST_PASSES", 100)
    outcome = job.run(*job.flags)
    assert outcome.status == 0, outcome.err
    assert re.search(r"agrees with itself at only \d+ F1.*--agreement \d+", outcome.err)
    assert job.status()["student"].endswith("student-1") and job.status()["student_share"] < 0.25

    shutil.move(job.status()["student"], job.folder / "kept")
    job.given([{"id": "late", "text": job.gold[0].text}])
    assert (job.run(*job.flags).status, "late" in job.results()) == (0, True)


def test_a_retrained_student_keeps_what_it_knew_and_a_good_one_trains_no_more(learning, monkeypatch):
    for name, value in {"_LEAST_WARM_UP": 40, "_MOST_PASSES": 30, "_GOOD_ENOUGH": 0.7}.items():
        monkeypatch.setattr(tutor, name, value)
    job = learning
    assert job.run(*job.flags, "--agreement", 85).status == 0
    assert job.paid > 4 * 40 * 1.6 * 1.1, "a second training would be overdue"
    assert job.status()["student"].endswith("student-1")
    assert agreement(job) >= 85 and job.status()["student_share"] > 0.6


def test_a_pilot_leaves_the_warm_up_and_earlier_runs_count_as_no_saving(learning):
    job = learning
    assert job.run(*job.flags[:-2], "--limit", 1_000).status == 0
    assert job.run(*job.flags, "--agreement", 90, "--limit", 10).status == 0
    before = job.paid
    assert job.run(*job.flags, "--agreement", 90).status == 0
    asked_first = [int(re.findall(r"\d+", request.question)[-1]) for request in job.server.requests[before:]]
    assert max(asked_first[:100]) > 1_800
    status = job.status()
    assert status["saved"] == pytest.approx((SIZE - job.paid) * status["spent"]["cost"] / job.paid, rel=0.2)


def test_a_student_with_the_wrong_values_does_not_agree(learning):
    job = learning
    job.server.answer = PerfectModel(job.gold)  # Every attribute has its default.
    assert job.run(*job.flags, "--agreement", 90, "--limit", 1_000).status == 0
    disputed = [result["text"] for result in job.results().values() if result.get("problems")]
    assert any("worked" in text and text.endswith(")") for text in disputed)
    assert job.status()["agreement"][0] < 97


def test_fields_that_a_student_cannot_give_are_refused(job):
    (schema := job.folder / "schema.py").write_text(
        "from code4uie import Entity, value\nclass Drug(Entity):\n    dose: float = value()\n"
    )
    outcome = job.run("--schema", schema, "--student")
    assert (outcome.status, "dose" in outcome.err, job.paid) == (2, True, 0)


@pytest.mark.parametrize("later_errors", [1, 4])
def test_the_audit_keeps_its_promise_though_the_student_gets_worse_unawares(later_errors):
    kept = 0
    for seed in range(20):
        random, audit, errors = Random(seed), Audit(95, Counts(), seed), 0
        audit.count(500, 1_000)
        for number in range(4_000):
            guess = Guess(random.expovariate(4), 1, 2)
            wrong = 2 * (random.random() < guess.risk / 2 * (later_errors if number > 2_000 else 1))
            audit.see(guess)
            if audit.trusts(guess):
                if not (draw := audit.draw(guess)):
                    errors += wrong
                    continue
                audit.correct(draw, wrong)
            audit.count(1, 2)
        assert audit.counts.by_student > 1_000
        kept += errors <= 0.05 * audit.counts.labels
    assert kept >= 19

"""Limits, retries and outages, against the simulator on a real socket."""

import asyncio
import json
import resource
import threading
from itertools import count, pairwise

import pytest

from code4uie.testing import Fault
from jobs import documents, find_names, wait_until, write_lines

EXAMPLES = [{"text": f"Cy{n} wrote a long letter. ".replace(".", ",") * 9, "entities": []} for n in range(8)]


def failing(fault, when):
    return lambda request: fault if when(request) else find_names(request)


@pytest.mark.parametrize(
    "fault", [Fault(500), Fault(529), Fault(429), Fault(408), Fault(200, code=502), Fault.dropped()], ids=str
)
def test_passing_faults_lose_nothing(job, fault):
    job.given(documents(60))
    calls = count()
    job.server.answer = failing(fault, lambda request: next(calls) % 5 == 0)
    assert (job.run().status, len(job.results()), job.paid) == (0, 60, 60)


@pytest.mark.parametrize("fault", [Fault(500), Fault(400)], ids=str)
def test_a_poison_document_fails_alone(job, fault):
    job.server.answer = failing(fault, lambda request: "Ada2" in request.question)
    assert (job.run().status, set(job.results()), list(job.status()["failures"])) == (
        1,
        {"d0", "d1", "d3", "d4"},
        ["d2"],
    )


def test_a_call_that_always_hangs_fails_alone(job):
    async def answer(request):
        await asyncio.sleep(5 * ("Ada2" in request.question))
        return find_names(request)

    job.server.answer = answer
    assert (job.run("--timeout", 0.5).status, list(job.status()["failures"])) == (1, ["d2"])


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        ("openai", Fault(401)),
        ("openai", Fault(429, type="insufficient_quota")),
        ("openai", Fault(402)),
        ("anthropic", Fault(429, code="enforced_spend_limit_reached")),
        ("anthropic", Fault(400, message="You have reached your specified API usage limits.")),
    ],
    ids=str,
)
def test_a_bad_key_or_no_credit_stops_the_job_at_once(job, model, fault):
    job.given(documents(100))
    job.model, job.server.answer = f"{model}:simulated", lambda request: fault
    assert (job.run().status, len(job.server.requests)) == (3, 1)
    assert (job.status()["state"], job.status()["failed"]) == ("stopped", 0)


def test_an_outage_is_waited_out_without_failing_documents(job):
    job.given(documents(150))
    job.server.latency = 0.02
    process = job.start("--concurrency", 8)
    wait_until(lambda: job.paid > 20)
    job.server.stop()
    job.server.answer = lambda request: Fault(500)
    threading.Event().wait(0.5)
    job.server.start()
    wait_until(lambda: any("Hello" in request.question for request in job.server.requests))
    job.server.answer = find_names
    process.communicate(timeout=60)
    assert (process.returncode, len(job.results())) == (0, 150)


def test_an_endpoint_that_stays_dead_stops_the_job(job):
    job.server.stop()
    outcome = job.run("--patience", 0.3)
    assert (outcome.status, job.status()["failed"], "cannot connect" in outcome.err) == (3, 0, True)


def test_a_job_of_unreadable_replies_stops_early(job):
    job.given(documents(2000))
    job.server.answer = lambda request: "I would rather chat."
    outcome = job.run()
    assert (outcome.status, "unreadable" in outcome.err) == (3, True)
    assert job.paid < 150


def test_replies_that_were_unreadable_before_do_not_block_the_rest(job):
    job.server.answer = lambda request: "Sorry (" if "0 met" in request.question else find_names(request)
    job.given(documents(600))
    assert (job.run().status, len(job.results())) == (1, 600)
    job.given(documents(610))
    outcome = job.run("--concurrency", 1)
    assert (outcome.status, len(job.results())) == (1, 610), outcome.err


def test_documents_that_failed_before_do_not_block_the_rest(job):
    job.given([{"text": f"Poison {n}." if n % 3 == 0 else f"Ada{n}."} for n in range(150)])
    job.server.answer = failing(Fault(400), lambda request: "Poison" in request.question)
    assert [job.run().status, job.run().status, len(job.results())] == [1, 1, 100]


def test_retry_after_holds_back_every_call(job):
    job.server.answer = failing(
        Fault(429, headers={"Retry-After": "1"}), lambda _: len(job.server.requests) == 1
    )
    assert job.run().status == 0
    assert job.server.requests[1].time - job.server.requests[0].time >= 1


@pytest.mark.parametrize("model", ["openai", "anthropic"])
@pytest.mark.parametrize("quota", [{"rpm": 3_000}, {"tpm": 500_000}], ids=str)
def test_limits_are_learnt_from_headers(job, model, quota):
    job.given(documents(130))
    job.model = f"{model}:simulated"
    for name, value in quota.items():
        setattr(job.server, name, value)
    assert (job.run().status, len(job.results()), job.status()["bottleneck"]) == (0, 130, "quota")
    assert job.server.stats.refused <= 1


def test_limits_are_learnt_from_refusals_alone(job):
    job.given(documents(250))
    job.server.rpm, job.server.limit_headers = 3_000, False
    assert (job.run().status, len(job.results())) == (0, 250)
    assert job.server.stats.refused < 60


@pytest.mark.parametrize("flags", [("--rpm", 1200), ("--tpm", 160_000)])
def test_the_users_ceilings_pace_calls_evenly(job, flags):
    job.given(documents(20))
    job.run(*flags)
    times = [request.time for request in job.server.requests]
    gaps = sorted(later - earlier for earlier, later in pairwise(times))
    assert times[-1] - times[0] > 0.7
    assert gaps[len(gaps) // 2] > 0.03


@pytest.mark.parametrize(
    ("slots", "latency", "size", "flags", "peaks"),
    [
        (1, 0.03, 100, (), range(2, 17)),
        (None, 0.3, 900, (), range(200, 1025)),
        (None, 0.1, 80, ("--concurrency", 10), [10]),
    ],
)
def test_concurrency_fits_the_server(job, slots, latency, size, flags, peaks):
    job.given(documents(size))
    job.server.slots, job.server.latency = slots, latency
    assert job.run(*flags).status == 0
    assert job.server.stats.peak_in_flight in peaks


def test_a_low_open_file_limit_only_narrows_the_job(job):
    job.given(documents(400))
    job.server.latency = 0.1
    process = job.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100)))
    process.communicate(timeout=60)
    assert (process.returncode, len(job.results()), job.status()["retries"]) == (0, 400, 0)


def test_a_slow_call_holds_up_no_other_and_stage_two_does_not_wait(job):
    async def answer(request):
        while "Ada1 " in request.question and job.paid < 598:
            await asyncio.sleep(0.01)
        return find_names(request)

    job.given(documents(300))
    job.server.answer = answer
    assert (job.run("--stages", 2, "--concurrency", 2).status, list(job.results())[-1]) == (0, "d1")
    first, second = (at for at, request in enumerate(job.server.requests) if "Ada100 " in request.question)
    assert second - first <= 2


@pytest.mark.parametrize("model", ["openai", "anthropic", "ollama"])
def test_a_prompt_that_is_too_long_sheds_examples_and_then_splits(job, model):
    text = " ".join(f"Then Ada{n} spoke for a good while about nothing at all." for n in range(60))
    job.given([*documents(1), {"id": "long", "text": text}])
    job.model, job.server.context_tokens = f"{model}:simulated", 500
    assert (
        job.run("--examples", write_lines(job.folder / "examples.jsonl", EXAMPLES), "--split", "none").status
        == 0
    )
    assert job.names("d0") == ["Ada0", "Bo0"]
    assert [(e["text"], e["start"]) for e in job.results()["long"]["entities"]] == [
        (f"Ada{n}", text.index(f"Ada{n} ")) for n in range(60)
    ]


def test_a_cut_off_reply_is_completed_with_more_room(job):
    job.server.answer = lambda request: "# " + " ".join(map(str, range(250))) + "\n" + find_names(request)
    assert (job.run().status, job.names("d1"), job.results()["d1"]["problems"]) == (0, ["Ada1", "Bo1"], [])
    bodies = [json.dumps(request.body) for request in job.server.requests]
    assert len(set(bodies)) == len(bodies) == 10


def test_a_reply_that_loops_is_not_given_more_room(job):
    job.server.answer = lambda request: "result = [" + 'Person("today"), ' * 500
    assert (job.run().status, job.paid, job.names("d1")) == (0, 5, ["today"])
    assert [problem["kind"] for problem in job.results()["d1"]["problems"]] == ["cut-off"]


@pytest.mark.parametrize("fault", [Fault(400), "Sorry?"], ids=str)
def test_a_long_poison_document_is_given_up_alone(job, fault):
    job.given([{"text": "Poison here. " + " ".join(f"Poison {n} too." for n in range(400))}, *documents(50)])
    job.server.answer = failing(fault, lambda request: "Poison" in request.question)
    assert (
        job.run("--concurrency", 8, "--split", "sentence").status,
        len(job.results()),
        job.paid < 150,
    ) == (1, 50, True)


def test_a_job_of_long_unreadable_documents_stops_early(job):
    job.given([{"text": " ".join(f"Poison {d} and {n} too." for n in range(200))} for d in range(20)])
    job.server.answer = lambda request: "Sorry?"
    assert (job.run("--concurrency", 8, "--split", "sentence").status, job.paid < 250) == (3, True)


def test_one_oversized_text_takes_no_room_to_think_from_the_others(job):
    job.model, job.server.reasoning_tokens, job.server.context_tokens = "openai:o3", 1_500, 8_000
    job.server.rejected = {"reasoning_effort", "temperature"}
    job.given([{"id": "long", "text": "Ada1 spoke for a good while. " * 1_350}])
    assert job.run("--split", "none").status == 0
    job.given(documents(20))
    before = job.paid
    assert (job.run().status, job.paid - before) == (0, 20)


def test_a_busy_server_fails_no_document(job):
    job.given(documents(80))
    job.server.slots, job.server.max_queue, job.server.latency = 1, 0, 0.01
    assert (job.run().status, len(job.results())) == (0, 80)


def test_dropped_connections_in_an_outage_do_not_use_up_the_budget(job):
    job.server.answer = lambda request: Fault.dropped()
    assert job.run("--price", "1,1", "--patience", 2).status == 3
    assert sum("Ada0" in request.question for request in job.server.requests) == 3


def test_room_for_thinking_is_given_up_where_it_does_not_fit(job):
    job.given(documents(30))
    job.server.context_tokens = 1_000
    job.server.answer = lambda request: "<think>" + "hm " * 900 if job.paid == 0 else find_names(request)
    assert (job.run().status, len(job.results())) == (0, 30)

"""Budgets, forecasts and the Batch APIs."""

import math
import re

import pytest

from code4uie.testing import Fault
from jobs import documents, find_names, wait_until

DOLLAR_A_THOUSAND = ("--price", "1000,1000")


def billed(job):
    return (job.server.stats.input_tokens + job.server.stats.output_tokens) / 1000


@pytest.fixture(params=["openai:gpt-6-luna", "anthropic:claude-haiku-5-5"])
def batched(job, request):
    job.model = request.param
    job.given(documents(20))
    return job


def test_a_budget_holds_across_runs_and_can_be_raised(job):
    job.given(documents(100))
    job.server.latency = 0.01
    outcomes = [job.run(*DOLLAR_A_THOUSAND, "--budget", 4) for _ in range(2)]
    assert [outcome.status for outcome in outcomes] == [3, 3]
    assert 3 < billed(job) <= 4
    assert job.status()["spent"]["cost"] == pytest.approx(billed(job))
    spent = billed(job)
    assert (job.run(*DOLLAR_A_THOUSAND, "--budget", 99).status, job.paid) == (0, 100)
    rest = float(re.search(r"rest would cost about \$([\d.]+\d)", outcomes[0].err)[1])
    assert rest == pytest.approx(billed(job) - spent, rel=0.1)


def test_calls_lost_in_a_kill_count_against_the_budget(job):
    job.given(documents(100))
    job.server.latency = 0.2
    for _ in range(2):
        process, target = job.start(*DOLLAR_A_THOUSAND, "--budget", 8), job.server.stats.accepted + 5
        wait_until(lambda target=target: job.server.stats.accepted >= target)
        process.kill()
        process.communicate()
    job.server.latency = 0
    assert job.run(*DOLLAR_A_THOUSAND, "--budget", 8).status == 3
    spent = job.status()["spent"]
    assert billed(job) <= spent["cost"] + spent["unconfirmed"] <= 8
    assert spent["unconfirmed"] > 0


def test_with_no_budget_a_priced_job_warns_first_and_stops_at_five_dollars(job):
    job.given(documents(100))
    outcome = job.run(*DOLLAR_A_THOUSAND)
    assert (outcome.status, billed(job) <= 5) == (3, True)
    assert "stops at $5.00" in outcome.err.splitlines()[0]


def test_a_budget_for_an_unknown_model_asks_for_its_price(job):
    outcome = job.run("--budget", 1)
    assert (outcome.status, "--price" in outcome.err, job.paid) == (2, True, 0)


def test_listed_prices_are_used(job):
    import genai_prices

    job.model = "openai:gpt-5.4-mini"
    job.run()
    usage = genai_prices.Usage(
        input_tokens=job.server.stats.input_tokens, output_tokens=job.server.stats.output_tokens
    )
    assert job.status()["spent"]["cost"] == pytest.approx(
        float(genai_prices.calc_price(usage, "gpt-5.4-mini").total_price)
    )


def test_a_dry_run_calls_and_writes_nothing_and_learns_from_a_pilot(job):
    job.given(documents(600))
    job.server.count_tokens = lambda text: len(text) // 2
    first = job.run("--dry-run", *DOLLAR_A_THOUSAND).out
    assert (job.server.requests, job.output.exists()) == ([], False)
    assert all(
        part in first for part in ('text = "Ada', "calls:         600", "cost:          $", "time:", "disk:")
    )
    job.run("--limit", 10)
    pilot = job.server.stats.input_tokens
    expected = int(re.search(r"input tokens: +([\d,]+)", job.run("--dry-run").out)[1].replace(",", ""))
    job.run()
    assert expected == pytest.approx(job.server.stats.input_tokens - pilot, rel=0.03)


def test_both_stages_go_through_batches_at_half_price(batched):
    job = batched
    assert job.run("--batch-api", "--stages", 2, *DOLLAR_A_THOUSAND, "--budget", 99).status == 0
    assert (job.names("d7"), job.server.stats.batches, job.server.stats.accepted) == (["Ada7", "Bo7"], 2, 0)
    assert job.status()["spent"]["cost"] == pytest.approx(billed(job) / 2)


@pytest.mark.parametrize(
    "trouble",
    [
        {"batch_max_items": 6},
        {"batch_max_bytes": 5_000},
        {"batch_partial": 7},
        {"batch_queue_tokens": 700},
        {"batch_replies_lost": 1},
        {"rejected": ("thinking", "temperature")},
    ],
    ids=str,
)
def test_each_request_in_a_batch_is_paid_once(batched, trouble):
    for name, value in trouble.items():
        setattr(batched.server, name, value)
    assert (batched.run("--batch-api").status, len(batched.results()), batched.paid) == (0, 20, 20)
    assert batched.server.stats.batches == 1 or "batch_replies_lost" not in trouble


@pytest.mark.parametrize("fault", [Fault(400), Fault(500)], ids=str)
def test_a_poison_document_in_a_batch_fails_alone(batched, fault):
    batched.server.answer = lambda request: fault if "Ada3 " in request.question else find_names(request)
    assert (
        batched.run("--batch-api").status,
        list(batched.status()["failures"]),
        len(batched.results()),
    ) == (1, ["d3"], 19)


@pytest.mark.parametrize(("lost", "flags"), [(0, ["--batch-api"]), (1, ["--batch-api"]), (0, [])])
def test_a_killed_job_picks_its_batch_up_again(batched, lost, flags):
    job = batched
    job.server.batch_seconds, job.server.batch_replies_lost = math.inf, lost
    process = job.start("--batch-api")
    wait_until(lambda: job.server.stats.batches)
    process.kill()
    process.communicate()
    assert "batches under way" in job.run("--stages", 2).err
    job.server.batch_seconds = 0
    assert (job.run(*flags).status, len(job.results()), job.server.stats.batches, job.paid) == (0, 20, 1, 20)


def test_cancelling_keeps_the_replies_that_were_paid_for(batched):
    job = batched
    job.server.batch_seconds, job.server.batch_partial = math.inf, 8
    process = job.start("--batch-api")
    assert "Submitted" in process.stderr.readline()
    process.terminate()
    process.communicate()
    assert (job.run("--cancel-batches").status, len(job.results())) == (3, 8)
    assert (job.run().status, job.paid) == (0, 20)


def test_batches_keep_within_the_budget(batched):
    assert batched.run("--batch-api", *DOLLAR_A_THOUSAND, "--budget", 1).status == 3
    assert 0 < billed(batched) / 2 <= 1


def test_an_endpoint_with_no_batch_api_leaves_the_job_free_to_run_online(batched):
    assert batched.run("--batch-api", "--base-url", f"{batched.server.origin}/elsewhere").status == 3
    assert (batched.run().status, batched.paid) == (0, 20)

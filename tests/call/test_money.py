"""Budgets, forecasts and the Batch APIs."""

import math
import re
from itertools import count

import pytest

from code4uie.testing import Fault, Raw
from jobs import documents, find_names, wait_until, write_lines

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


@pytest.mark.parametrize("model", ["azure:my-extractor", "openai:proxied", "anthropic:alias"])
def test_a_paid_model_with_no_listed_price_is_capped_at_an_assumed_one(job, model):
    job.given([{"text": f"Ada{n} came. " * 2_000} for n in range(300)])
    job.model, job.server.count_tokens = model, lambda text: len(text.encode())
    outcome = job.run("--split", "none", "--schema", "conll03")
    stats = job.server.stats
    assert (outcome.status, "assumed: $5 in and $25 out" in outcome.err) == (3, True)
    assert 4 < (5 * stats.input_tokens + 25 * stats.output_tokens) / 1e6 <= 5


@pytest.mark.parametrize(
    "flags",
    [("--price", "0,0"), *(("--model", f"{name}:m") for name in ("ollama", "vllm", "llamacpp"))],
    ids=str,
)
def test_what_is_free_has_no_cap(job, flags):
    job.server.count_tokens = lambda text: 1_000_000 * ("Ada" in text and "class" not in text) + 1
    job.server.answer = lambda request: "None"
    assert (job.run(*flags).status, job.status()["spent"]["cost"]) == (0, 0)
    assert job.status()["spent"]["input_tokens"] >= 5_000_000


def test_a_budget_for_a_free_server_asks_for_its_price(job):
    outcome = job.run("--model", "vllm:m", "--budget", 1)
    assert (outcome.status, "--price" in outcome.err, job.paid) == (2, True, 0)


@pytest.mark.parametrize("served", ["gpt-4o-2024-08-06", "models/gemini-2.5-flash"])
def test_a_deployment_is_priced_as_the_model_that_answers(job, served):
    choice = {"message": {"content": "None"}, "finish_reason": "stop"}
    body = {"model": served, "choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 0}}
    job.model, job.server.answer = "azure:my-extractor", lambda request: Raw(body)
    assert "assumed" not in job.run("--limit", 4).err + job.run("--dry-run").out
    assert job.status()["spent"]["cost"] == pytest.approx(400 * (2.5 if "gpt" in served else 0.3) / 1e6)


@pytest.mark.parametrize("model", ["openai:proxied", "vllm:m"])
def test_a_price_given_later_prices_the_earlier_tokens(job, model):
    job.model = model
    job.run("--limit", 2)
    job.run("--limit", 3)
    outcome = job.run(*DOLLAR_A_THOUSAND)
    status = job.status()
    assert (status["spent"]["cost"], status["run_calls"]) == (pytest.approx(billed(job)), 2)
    assert status["run_cost"] == pytest.approx(billed(job) * 2 / 5, rel=0.02)
    assert f"this run: 2 calls, cost ${status['run_cost']:.2f}" in outcome.err


def test_leaving_out_a_price_neither_lifts_the_cap_nor_forgives_what_was_spent(job):
    job.run("--limit", 2, "--price", "0,0")
    assert (job.run("--budget", 0.001).status, job.paid) == (3, 2)
    job.run("--limit", 3, *DOLLAR_A_THOUSAND)
    spent = billed(job)
    assert (job.run().status, job.status()["spent"]["cost"] > spent) == (0, True)


def test_a_dropped_call_is_charged_its_input_alone(job):
    calls = count()
    job.given(documents(60))
    job.server.answer = lambda request: Fault.dropped() if next(calls) % 4 == 3 else find_names(request)
    outcome = job.run(*DOLLAR_A_THOUSAND, "--budget", 12)
    spent, stats = job.status()["spent"], job.server.stats
    lost_input = stats.failed * stats.input_tokens / stats.answered / 1000
    assert (outcome.status, "is unconfirmed" in outcome.err) == (3, True)
    assert lost_input <= spent["unconfirmed"] <= 1.3 * lost_input
    assert spent["cost"] + spent["unconfirmed"] <= 12


def test_more_examples_in_a_new_job_pay_only_for_the_prompts_that_change(job):
    def example(number):
        return {
            "text": f"Cy{number} met Bo{number} today.",
            "entities": [{"type": "PER", "text": f"Bo{number}"}],
        }

    job.given(documents(40))
    for size, name in ((40, "results.jsonl"), (41, "better.jsonl")):
        job.output, examples = (
            job.folder / name,
            write_lines(job.folder / "e.jsonl", map(example, range(size))),
        )
        assert (job.run("--examples", examples, "-k", 1).status, len(job.results())) == (0, 40)
    assert len({request.text for request in job.server.requests}) == job.paid < 60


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


def test_batches_near_the_budget_take_two_rounds_or_name_the_budget_that_they_need(batched):
    job, flags = batched, ("--batch-api", *DOLLAR_A_THOUSAND, "--budget")
    job.given(documents(200))
    assert "it needs a --budget of about" in job.run(*flags, 30, "--dry-run").out
    outcome = job.run(*flags, 30)
    assert (outcome.status, job.server.stats.batches) == (3, 1)
    spent, needed = billed(job) / 2, re.search(r"Give --budget ([\d.]+)", outcome.err)[1]
    assert (job.run(*flags, needed).status, job.server.stats.batches, job.paid) == (0, 2, 200)
    rest = float(re.search(r"rest would cost about \$([\d.]+\d)", outcome.err)[1])
    assert rest == pytest.approx(billed(job) / 2 - spent, rel=0.05)


def test_a_batch_uses_what_the_pilot_learnt_of_the_model(batched):
    job = batched
    job.server.reasoning_tokens, job.server.rejected = 1_000, {"thinking", "reasoning_effort", "temperature"}
    job.run("--limit", 10)
    before = job.server.stats.output_tokens
    expected = re.search(r"output tokens: +([\d,]+)", job.run("--dry-run").out)[1].replace(",", "")
    assert (job.run("--batch-api").status, job.server.stats.batches) == (0, 1)
    assert int(expected) == pytest.approx(job.server.stats.output_tokens - before, rel=0.1)


def test_a_batchs_files_are_deleted_once_it_is_collected(job):
    job.server.answer = lambda request: Fault(400) if "Ada3 " in request.question else find_names(request)
    assert (job.run("--batch-api").status, len(job.results()), job.server.stats.files) == (1, 4, 0)


def test_an_endpoint_with_no_batch_api_leaves_the_job_free_to_run_online(batched):
    assert batched.run("--batch-api", "--base-url", f"{batched.server.origin}/elsewhere").status == 3
    assert (batched.run().status, batched.paid) == (0, 20)

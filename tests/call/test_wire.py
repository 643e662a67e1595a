"""What responses mean, and which fields are sent: one attempt at a time, on a real socket."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from code4uie.call.backends.served import ServedBackend, interpret
from code4uie.call.batch.base import BatchTooLarge
from code4uie.call.faults import Cause, Declined, NotFound, TryAgain
from code4uie.call.providers import provider_for
from code4uie.errors import CallFailed, JobStopped
from code4uie.prompt.form import Prompt
from code4uie.testing import Ending, Fault, Raw, Simulator
from code4uie.testing.batches import OpenAIBatches

NO_ROOM = Fault(
    400, message="Could not finish the message because max_tokens or model output limit was reached."
)
BILLING = Fault(400, code="billing_hard_limit_reached", message="Billing hard limit has been reached")


def prompt(question="Ada left.", cap=100):
    return Prompt("Find the names.", (), question, cap)


def make(model, url):
    return provider_for(*model.split(":", 1), url, None, {})


@asynccontextmanager
async def served(provider):
    model = ServedBackend("any", provider, 10)
    try:
        yield model
    finally:
        await model.disconnect()


def ask_all(provider, questions, limits=None):
    """Each question's reply or error, asked at once, and again for as long as a field is to blame."""

    async def one(model, question):
        for _ in range(40):
            try:
                return await model.complete(prompt(question))
            except (TryAgain, CallFailed, JobStopped) as error:
                if getattr(error, "cause", None) is not Cause.PARAMETER:
                    return error
        pytest.fail("the retries do not end")

    async def main():
        async with served(provider) as model:
            model.on_rate_limits = ([] if limits is None else limits).extend
            return await asyncio.gather(*(one(model, question) for question in questions))

    return asyncio.run(main())


def ask(server, answer, model="openai:m"):
    server.answer = lambda _: answer
    return ask_all(make(model, server.url), ["Ada left."])[0]


@asynccontextmanager
async def batch_api(provider):
    async with served(provider) as model:
        yield provider.batch_api(model.connection())


def batch_round(provider, questions):
    async def main():
        async with batch_api(provider) as api:
            lines = [api.line(q, provider.request(prompt(q, cap=777), cache=False)) for q in questions]
            sent, results = provider.request(prompt("Any."), cache=False), {}
            batch_id = await api.create(lines, "token")
            for path in (await api.ended(batch_id)).result_paths:
                async for name, status, body in api.outcomes(path):
                    try:
                        results[name] = interpret(provider, status, body, {}, sent)
                    except (TryAgain, CallFailed) as error:
                        results[name] = error
            await api.discard(batch_id)
            await api.discard(batch_id)
            return results

    return asyncio.run(main())


@pytest.mark.parametrize("service", ["openai", "anthropic", "ollama"])
def test_only_a_known_ending_is_normal(server, service):
    normal = ["stop", "STOP", "eos", "eos_token", "end_turn", "stop_sequence"]
    cut = ["length", "model_length", "max_tokens", "MAX_TOKENS", "model_context_window_exceeded"]
    other = ["abort", "error", None, "", "insufficient_system_resource", "content_filter: RECITATION"]
    other += ["pause_turn", "tool_calls", "new"]
    for reason in normal + cut + other:
        reply = ask(server, Ending("half", reason), f"{service}:m")
        assert (reply.cut_off, reply.interrupted) == (reason in cut, reason in other), reason
        assert (reply.text, reply.model) == ("half", "m")


def test_a_reply_with_no_usage_keeps_its_ending_and_model(server):
    choice = {"message": {"content": "half"}, "finish_reason": "error", "error": {"code": 502}}
    reply = ask(server, Raw({"model": "real", "choices": [choice]}))
    assert (reply.interrupted, reply.model, reply.usage.input > 0) == (True, "real", True)
    assert ask(server, Raw({"choices": [{"finish_reason": "length"}]})).usage.output == 100
    assert ask(server, Raw({"message": {"content": "x"}, "done": False}), "ollama:m").interrupted
    assert ask(server, "").text == ""


def google(status, message, **details):
    return Raw([{"error": {"code": status, "message": message, "details": [details]}}], status)


@pytest.mark.parametrize(
    ("model", "answer", "meaning"),
    [
        ("openai", Ending("", "content_filter"), Declined),
        ("anthropic", Ending("", "refusal"), Declined),
        ("azure", Fault(400, code="content_filter"), Declined),
        ("openai", Fault(400, code="invalid_prompt"), Declined),
        ("openai", Fault(403, message="x requires moderation. Your input was flagged"), Declined),
        ("openai", Raw({"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}), Declined),
        ("openai", Raw({"choices": [{"index": 0}]}), Declined),
        ("openai", Fault(403, message="Request blocked: prompt injection patterns"), Cause.REJECTED),
        ("anthropic", Raw("<html>Held for moderation</html>", 403), Cause.REJECTED),
        ("openai", Fault(404), Cause.REJECTED),
        ("ollama", Raw("<html>Sign in</html>"), Cause.REJECTED),
        ("openai", Fault(401), JobStopped),
        ("openai", google(400, "Bad.", reason="API_KEY_INVALID"), JobStopped),
        ("openai", google(400, "Please pass a valid API key"), JobStopped),
        ("openai", Fault(400, message="Incorrect API key provided"), JobStopped),
        ("openai", BILLING, JobStopped),
        ("openai", Fault(403, message="Key limit exceeded"), JobStopped),
        ("openai", google(429, "Quota exceeded, check your plan and billing details."), Cause.QUOTA),
    ],
)
def test_what_an_error_means(server, model, answer, meaning):
    error = ask(server, answer, f"{model}:m")
    assert (getattr(error, "cause", type(error)), len(server.requests)) == (meaning, 1)


def test_gemini_states_its_wait_in_the_body_and_blocks_with_no_choices(server):
    assert ask(server, google(429, "Wait.", retryDelay="26.5s")).after == 26.5
    error = ask(server, Raw({"usage": {"prompt_tokens": 9}}), "openai:gemini-3-flash")
    assert (type(error), error.usage.input) == (Declined, 9)


def test_a_400_for_lack_of_room_is_a_cut_off_reply(server):
    online = ask(server, NO_ROOM, "openai:gpt-6-luna")
    batched = batch_round(make("openai:m", server.url), ["a", "b" * 400])
    assert [(r.text, r.cut_off, r.usage.output) for r in (online, batched["a"])] == [
        ("", True, 100),
        ("", True, 777),
    ]
    assert 0 < batched["a"].usage.input < 100 < batched["b" * 400].usage.input


@pytest.mark.parametrize(
    ("model", "url", "fields", "reasons"),
    [
        ("openai:gpt-6-luna", None, {"reasoning_effort": "none"}, False),
        ("openai:o4-mini", None, {"reasoning_effort": "low"}, True),
        ("openai:any", "http://api.deepseek.com", {"thinking": {"type": "disabled"}}, False),
        ("openai:deepseek-flash", None, {"thinking": {"type": "disabled"}}, False),
        ("openai:models/gemini-2.5-flash", None, {"reasoning_effort": "none"}, False),
        ("openai:gemini-3.1-pro", None, {"reasoning_effort": "minimal"}, True),
        (
            "openai:deepseek/deepseek-v4",
            "http://openrouter.ai/api/v1",
            {"reasoning": {"effort": "none"}},
            False,
        ),
        ("openai:openai/gpt-oss-20b", None, {"reasoning_effort": "low"}, True),
        ("vllm:openai/gpt-oss-20b", None, {"reasoning_effort": "low"}, True),
        ("ollama:gpt-oss:20b", None, {"think": "low"}, True),
        ("ollama:qwen3", None, {"think": False}, False),
        ("anthropic:claude-sonnet-5-5", None, {"thinking": {"type": "between_tools"}}, False),
        ("anthropic:claude-opus-5-6", None, {"output_config": {"effort": "low"}}, True),
    ],
)
def test_the_least_reasoning_is_asked_for(model, url, fields, reasons):
    provider = make(model, url or "http://127.0.0.1:1")  # Nothing is sent.
    assert (provider.request(prompt()).items() >= fields.items(), provider.reasons) == (True, reasons)


def test_the_users_own_reasoning_field_replaces_ours():
    provider = provider_for(
        "openai", "deepseek-flash", "http://127.0.0.1:1", None, {"reasoning_effort": "max"}
    )
    assert "thinking" not in provider.request(prompt())


def test_what_is_learnt_of_a_model_can_be_stored(server):
    server.rejected = ["thinking"]
    first, second = make("anthropic:new", server.url), make("anthropic:new", server.url)
    assert ask_all(first, ["Hi."])[0].model == "new"
    assert not second.reasons
    second.restore(json.loads(json.dumps(first.learnt())))
    assert (second.reasons, second.request(prompt())["output_config"]) == (True, {"effort": "low"})
    assert "thinking" not in second.request(prompt())


def test_a_deployment_that_does_not_reason_keeps_its_temperature(job):
    job.model, job.server.rejected = "azure:mine", ["reasoning_effort", "prompt_cache_options"]
    assert (job.run().status, job.server.requests[-1].body["temperature"], job.server.stats.invalid) == (
        0,
        0,
        2,
    )


def test_a_field_is_dropped_even_where_the_error_does_not_name_it(job):
    fault, answer = (
        Fault(400, message="chat_template is not supported for Mistral tokenizers."),
        job.server.answer,
    )
    job.server.answer = lambda request: fault if "chat_template_kwargs" in request.body else answer(request)
    job.model = "vllm:mistral"
    assert (job.run().status, job.paid, job.server.requests[-1].body["temperature"]) == (0, 5, 0)


@settings(max_examples=20)
@given(
    efforts=st.sampled_from([["none", "low", None], ["minimal", "low", None], ["low", None], [None]]),
    unknown=st.sets(st.sampled_from(["temperature", "prompt_cache_options"])),
    poison=st.sets(st.integers(0, 11), max_size=8),
    names_the_field=st.booleans(),
    batched=st.booleans(),
)
def test_exactly_the_rejected_fields_are_given_up(efforts, unknown, poison, names_the_field, batched):
    def answer(request):
        bad = [name for name in sorted(unknown) if name in request.body]
        bad += ["reasoning_effort"] * (request.body.get("reasoning_effort") not in efforts)
        if bad or int(request.question) in poison:
            return Fault(400, message=f"Bad {bad[0]}." if bad and names_the_field else "No.")
        return "fine"

    with Simulator(answer=answer) as server:
        provider, questions = make("openai:gpt-6-luna", server.url), [str(n) for n in range(12)]
        results = {} if batched else dict(zip(questions, ask_all(provider, questions), strict=True))
        for _ in range(17):
            if left := [q for q in questions if isinstance(results.get(q), TryAgain | None)]:
                learnt, provider = provider.learnt(), make("openai:gpt-6-luna", server.url)
                provider.restore(learnt)
                results |= batch_round(provider, left)
    assert {int(q) for q, result in results.items() if isinstance(result, CallFailed)} == poison
    assert server.stats.answered == 12 - len(poison)
    body = provider.request(prompt())
    assert {"temperature", "prompt_cache_options"} - body.keys() == unknown
    assert (body.get("reasoning_effort"), "max_completion_tokens" in body) == (efforts[0], True)


def test_a_poison_document_that_comes_first_changes_no_field(server):
    provider = make("openai:gpt-6-luna", server.url)
    server.answer = lambda request: (
        Fault(400, message="temperature?") if request.question == "bad" else "fine"
    )
    before = provider.request(prompt())
    assert isinstance(ask_all(provider, ["bad"])[0], CallFailed)
    assert [reply.text for reply in ask_all(provider, ["bad", *map(str, range(200))])[1:]] == ["fine"] * 200
    assert provider.request(prompt()) == before


@pytest.mark.parametrize(
    ("headers", "per_minute"),
    [
        ({"limit-requests": 100, "remaining-requests": 99, "reset-requests": "600ms"}, [100]),
        ({"limit-requests": 100, "renewalperiod-requests": 10, "limit-tokens": 9000}, [600, 9000]),
        ({"limit-requests": 150, "renewalperiod-requests": 86400}, []),
        ({"limit-requests": 14400, "remaining-requests": 14370, "reset-requests": "2m59.56s"}, []),
        ({"limit-requests": 14400, "remaining-requests": 14399, "reset-requests": "6s"}, []),
        ({"limit-requests-day": 1000, "limit-tokens-minute": 60000}, [60000]),
    ],
)
def test_a_limit_is_read_in_the_providers_window(server, headers, per_minute):
    server.answer = lambda _: Fault(429, headers={f"x-ratelimit-{k}": str(v) for k, v in headers.items()})
    ask_all(make("openai:m", server.url), ["Hi."], limits := [])
    assert [limit.per_minute for limit in limits] == per_minute


def test_a_collected_batch_leaves_no_files(server):
    server.answer = lambda request: Fault(500) if request.question == "a" else "fine"
    assert (len(batch_round(make("openai:m", server.url), "ab")), server.stats.files) == (2, 0)


@pytest.mark.parametrize(
    ("fault", "meaning"),
    [
        (BILLING, JobStopped),
        (Fault(403), JobStopped),
        (Fault(404), NotFound),
        (Fault(400, message="The batch has too many requests."), BatchTooLarge),
        (Fault(400, message="This model is not available for batches."), CallFailed),
    ],
)
def test_a_refused_batch_leaves_no_file(server, monkeypatch, fault, meaning):
    async def refuse(*_):
        raise fault

    monkeypatch.setattr(OpenAIBatches, "create", refuse)
    with pytest.raises(meaning) as caught:
        batch_round(make("openai:m", server.url), "ab")
    assert (isinstance(caught.value, BatchTooLarge), server.stats.files) == (meaning is BatchTooLarge, 0)


@pytest.mark.parametrize("limit", [{"batch_max_items": 1}, {"batch_max_bytes": 9}])
def test_a_size_limit_is_told_as_such(limit):
    with Simulator(**limit) as server, pytest.raises(BatchTooLarge):
        batch_round(make("anthropic:m", server.url), "ab")


@pytest.mark.parametrize(
    ("fault", "queue_full"),
    [
        (BILLING, False),
        (Fault(400, code="invalid_api_key", message="Over the request limit."), False),
        (Fault(400, code="token_limit_exceeded"), True),
        (Fault(400, code="too_many_tasks"), True),
    ],
)
def test_only_a_size_limit_is_a_full_queue(server, monkeypatch, fault, queue_full):
    def fail(*_):
        raise fault

    async def main():
        async with batch_api(make("openai:m", server.url)) as api:
            return await api.ended(await api.create([b"{}"], "token"))

    monkeypatch.setattr(OpenAIBatches, "_validate", fail)
    ended = asyncio.run(main())
    assert (fault.code in ended.failure, ended.queue_full) == (True, queue_full)

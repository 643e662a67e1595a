"""The simulator, with the providers' own SDKs as its clients."""

import asyncio
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from http.client import HTTPConnection
from threading import Event
from urllib.parse import urlsplit

import anthropic
import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

from code4uie.testing import Ending, Fault, Raw, Simulator

CHAT, MESSAGES, OLLAMA = "/v1/chat/completions", "/v1/messages", "/api/chat"
SHARED = "abcd" * 1100


def body(content="hi", **fields):
    return {"model": "m", "messages": [{"role": "user", "content": content}], **fields}


def send(port, path, payload=None, headers=()):
    connection = HTTPConnection("127.0.0.1", port, timeout=10)
    content = json.dumps(payload) if isinstance(payload, dict | list) else payload
    try:
        headers = {"anthropic-version": "2023-06-01", **dict(headers)}
        connection.request("GET" if payload is None else "POST", path, content, headers)
        response = connection.getresponse()
        return response.status, response.headers, [json.loads(line) for line in response.read().splitlines()]
    finally:
        connection.close()


def status(server, path=CHAT, content="hi", **fields):
    return send(server.port, path, body(content, **{"max_tokens": 5, **fields}))[0]


def ollama(server, payload):
    code, _, (reply,) = send(server.port, OLLAMA, {"stream": False, **payload})
    return code, reply


def test_openai_reply_is_valid_billed_and_recorded(server, gpt):
    parts = [{"type": "text", "text": "four"}, {"type": "text", "text": "more"}]
    messages = [{"role": "system", "content": "rule"}, {"role": "user", "content": parts}]
    reply = gpt.chat.completions.create(model="m", messages=messages)
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == ("FOURMORE", "stop")
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (3, 2)
    assert (server.stats.accepted, server.stats.input_tokens, server.stats.output_tokens) == (1, 3, 2)
    (request,) = server.requests
    assert (request.wire, request.text, request.question) == ("openai", "rule\nfourmore", "fourmore")
    assert request.headers["authorization"] == "Bearer key"


def test_anthropic_reply_stops_at_the_earliest_stop_sequence(server, claude):
    reply = claude.messages.create(**body("a;b!c", system="rule", max_tokens=9, stop_sequences=["!", ";"]))
    assert (reply.content[0].text, reply.stop_reason, reply.stop_sequence) == ("A", "stop_sequence", ";")
    assert server.requests[0].text == "rule\na;b!c"


def test_ollama_streams_unless_told_not_to(server):
    _, _, (chunk, last) = send(server.port, OLLAMA, body())
    assert (chunk["message"]["content"], chunk["done"], last["done"]) == ("HI", False, True)
    _, reply = ollama(server, body("abcdefgh", options={"num_predict": 1}))
    assert (reply["message"]["content"], reply["done_reason"], reply["eval_count"]) == ("ABCD", "length", 1)


@pytest.mark.parametrize(
    ("path", "header", "value"),
    [
        (CHAT, "Authorization", "Bearer key"),
        ("/openai/v1/chat/completions", "api-key", "key"),
        (MESSAGES, "x-api-key", "key"),
    ],
)
def test_key_is_checked(server, path, header, value):
    server.api_key = "key"
    codes = [send(server.port, path, body(max_tokens=5), {header: key})[0] for key in (value, "wrong")]
    assert codes == [200, 401]


def test_cap_keeps_the_longest_text_that_fits(server):
    @given(st.text("AB ", min_size=1, max_size=40), st.integers(1, 12))
    def check(text, cap):
        _, _, (reply,) = send(server.port, CHAT, body(text, max_completion_tokens=cap))
        (choice,) = reply["choices"]
        assert choice["message"]["content"] == text[: 4 * cap]
        assert choice["finish_reason"] == ("length" if len(text) > 4 * cap else "stop")

    check()


def test_tokens_can_be_counted_another_way(server, claude):
    server.count_tokens = lambda text: len(text.split())
    reply = claude.messages.create(**body("a bb ccc", max_tokens=2))
    assert (reply.content[0].text, reply.stop_reason, reply.usage.input_tokens) == ("A BB ", "max_tokens", 3)


def test_faults_take_each_wires_shape(server, gpt, claude):
    server.answer = lambda _: Fault(429, code="no_credit", message="Pay.", headers={"Retry-After": "7"})
    with pytest.raises(openai.RateLimitError) as caught:
        gpt.chat.completions.create(**body())
    assert (caught.value.code, caught.value.response.headers["retry-after"]) == ("no_credit", "7")
    with pytest.raises(anthropic.RateLimitError) as caught:
        claude.messages.create(**body(max_tokens=5))
    assert anthropic.types.ErrorResponse.model_validate(caught.value.body).error.type == "rate_limit_error"
    assert caught.value.body["error"]["details"] == {"error_code": "no_credit"}
    assert ollama(server, body()) == (429, {"error": "Pay."})
    assert (server.stats.failed, server.stats.input_tokens) == (3, 0)


def test_connection_can_be_dropped(server, gpt):
    async def drop(request):
        raise Fault.dropped()

    server.answer = drop
    with pytest.raises(openai.APIConnectionError):
        gpt.chat.completions.create(**body())


def test_a_bug_in_answer_fails_the_test():
    with pytest.raises(ZeroDivisionError), Simulator(answer=lambda _: 1 / 0) as server:
        assert status(server) == 500


@pytest.mark.parametrize("path", [CHAT, MESSAGES, OLLAMA])
def test_malformed_requests_get_a_400(server, path):
    contents = [None, 5, [], [{"type": "image"}], [{"type": "text", "text": 5}]]
    payloads = ["{", [], {}, body(messages=[]), body(messages=[{"role": "king", "content": "x"}])]
    payloads += [body(content, max_tokens=5) for content in contents]
    for cap, stops in [("5", []), (2.5, []), (5, [1])]:
        options = {"num_predict": cap, "stop": stops}
        payloads.append(body(max_tokens=cap, stop=stops, stop_sequences=stops, options=options))
    assert [send(server.port, path, payload)[0] for payload in payloads] == [400] * len(payloads)
    assert server.stats.invalid == len(payloads)


def test_anthropic_parameter_rules(server):
    assert status(server, MESSAGES, temperature=0) == 200
    newer = {"anthropic-version": "2026-10-21"}
    assert send(server.port, MESSAGES, body(max_tokens=5, temperature=0), newer)[0] == 400
    assert status(server, MESSAGES, max_tokens=None) == 400
    assert status(server, MESSAGES, stop_sequences=["\n"]) == 400


def test_failures_are_seeded():
    def run(seed):
        with Simulator(fail_rate=0.3, seed=seed) as server:
            return [status(server) for _ in range(40)]

    assert run(1) == run(1) != run(2)
    assert set(run(1)) == {200, 500, 503}


def test_reasoning_eats_the_cap(server, gpt, claude):
    server.reasoning_tokens = 50
    reply = gpt.chat.completions.create(**body(max_completion_tokens=20))
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == ("", "length")
    assert reply.usage.completion_tokens_details.reasoning_tokens == reply.usage.completion_tokens == 20
    quick = gpt.chat.completions.create(**body(reasoning_effort="none", temperature=0))
    assert quick.usage.completion_tokens == 1
    reply = claude.messages.create(**body(max_tokens=60))
    assert ([block.type for block in reply.content], reply.usage.output_tokens) == (["thinking", "text"], 51)


@pytest.mark.parametrize(("name", "value"), [("max_tokens", 99), ("temperature", 0), ("stop", "x"), ("n", 1)])
def test_reasoning_models_reject_parameters(server, gpt, name, value):
    server.reasoning_tokens = 5
    with pytest.raises(openai.BadRequestError) as caught:
        gpt.chat.completions.create(**body(**{name: value}))
    assert (caught.value.param, caught.value.code) == (name, "unsupported_parameter")
    server.rejected = {"top_p"}
    assert gpt.chat.completions.create(**body(**{name: value})).choices[0].message.content == "HI"


def test_context_overflow(server, gpt, claude):
    server.context_tokens = 10
    with pytest.raises(openai.BadRequestError) as caught:
        gpt.chat.completions.create(**body("x" * 32, max_tokens=3))
    assert caught.value.code == "context_length_exceeded"
    with pytest.raises(anthropic.BadRequestError, match="prompt is too long"):
        claude.messages.create(**body("x" * 44, max_tokens=3))
    reply = claude.messages.create(**body("x" * 32, max_tokens=3))
    assert (reply.stop_reason, reply.usage.output_tokens) == ("model_context_window_exceeded", 2)


def test_ollama_silently_drops_examples_unless_told_not_to(server):
    server.context_tokens = 10
    turns = [("system", "rule"), ("user", "x" * 40), ("assistant", "reply"), ("user", "last")]
    payload = body(messages=[{"role": role, "content": text} for role, text in turns])
    assert ollama(server, payload)[1]["prompt_eval_count"] == 4
    assert server.requests[0].text == "rule\nreply\nlast"
    assert ollama(server, body("x" * 80))[1]["prompt_eval_count"] == 5
    assert ollama(server, payload | {"truncate": False})[0] == 400
    assert ollama(server, payload | {"truncate": False, "options": {"num_ctx": 99}})[0] == 200


@pytest.mark.parametrize("fixed_window", [False, True])
def test_request_quota_is_enforced_by_the_second_and_failures_count(server, fixed_window):
    server.rpm, server.fixed_window, server.fail_rate = 6, fixed_window, 1.0
    code, headers, _ = send(server.port, CHAT, body())
    assert code >= 500
    assert (headers["x-ratelimit-limit-requests"], headers["x-ratelimit-remaining-requests"]) == ("6", "5")
    code, headers, (reply,) = send(server.port, CHAT, body())
    assert (code, reply["error"]["code"]) == (429, "rate_limit_exceeded")
    assert 8 <= int(headers["Retry-After"]) <= 10
    assert 7 < float(headers["x-ratelimit-reset-requests"].removesuffix("s")) <= 10
    server.limit_headers = False
    assert not [name for name in send(server.port, CHAT, body())[1] if "ratelimit" in name]
    assert (server.stats.accepted, server.stats.refused) == (1, 2)


def test_bucket_gives_one_seconds_burst_and_then_the_rate(server):
    server.rpm, started = 1200, time.monotonic()
    while server.stats.accepted < 26:
        status(server)
    assert time.monotonic() - started >= 6 / 20


def test_fixed_window_admits_its_allowance_on_each_whole_second(server):
    server.rpm, server.fixed_window, seconds = 180, True, []
    server.answer = lambda request: seconds.append(int(request.time)) or "ok"
    while len(seconds) < 5:
        status(server)
        time.sleep(0.01)
    assert max(map(seconds.count, seconds)) <= 3


def test_openai_charges_the_cap_up_front_and_anthropic_does_not(server):
    server.tpm = 6000
    assert [status(server, MESSAGES, max_tokens=5000) for _ in range(2)] == [200, 200]
    assert server.stats.quota_tokens == 2
    time.sleep(0.03)
    assert [status(server, max_tokens=5000) for _ in range(2)] == [200, 429]
    _, headers, (reply,) = send(server.port, CHAT, body(max_tokens=6001))
    assert "Request too large" in reply["error"]["message"]
    assert "Retry-After" not in headers


def test_anthropic_limits_real_output(server, claude):
    server.rpm, server.tpm, server.output_tpm = 600, 600_000, 600
    headers = claude.messages.with_raw_response.create(**body("x" * 1600, max_tokens=999)).headers
    limits = {name.removeprefix("anthropic-ratelimit-"): value for name, value in headers.items()}
    assert (limits["requests-limit"], limits["input-tokens-remaining"]) == ("600", "600000")
    assert 30 < datetime.fromisoformat(limits["output-tokens-reset"]).timestamp() - time.time() <= 40
    with pytest.raises(anthropic.RateLimitError) as caught:
        claude.messages.create(**body(max_tokens=1))
    assert caught.value.body["error"]["type"] == "rate_limit_error"


def wait_until(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_calls_queue_for_slots(server):
    release, serving = Event(), []

    async def answer(request):
        serving.append(request)
        await asyncio.to_thread(release.wait, 10)
        return "ok"

    server.answer, server.slots, server.max_queue = answer, 2, 3
    with ThreadPoolExecutor(5) as pool:
        codes = pool.map(lambda _: status(server), range(5))
        wait_until(lambda: server.stats.peak_in_flight == 5)
        assert (status(server), len(serving)) == (503, 2)
        release.set()
    assert list(codes) == [200] * 5


def test_stop_drops_calls_in_flight_and_start_resumes_on_the_same_port(server):
    server.latency, server.slots, url = 60, 1, server.url
    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(status, server) for _ in range(2)]
        wait_until(lambda: server.stats.accepted == 2)
        server.stop()
        assert all(isinstance(call.exception(), ConnectionError) for call in calls)
    with pytest.raises(ConnectionRefusedError):
        status(server)
    server.latency = 0
    server.start()
    assert (server.url, status(server), server.stats.accepted) == (url, 200, 3)


EXPLICIT = {"mode": "explicit"}


@pytest.mark.parametrize(
    ("path", "mark", "fields", "read", "written"),
    [
        (CHAT, {"prompt_cache_breakpoint": EXPLICIT}, {"prompt_cache_options": EXPLICIT}, 2200, 1100),
        (CHAT, {}, {}, 0, 3303),
        (CHAT, {}, {"prompt_cache_options": EXPLICIT}, 0, 0),
        (MESSAGES, {"cache_control": {"type": "ephemeral"}}, {}, 2200, 1100),
        (MESSAGES, {}, {"cache_control": {"type": "ephemeral"}}, 0, 3303),
        (MESSAGES, {}, {}, 0, 0),
    ],
)
def test_only_a_marked_shared_prefix_is_read_back(server, path, mark, fields, read, written):
    for query in "abc":
        parts = [{"type": "text", "text": SHARED, **mark}, {"type": "text", "text": query}]
        assert status(server, path, parts, **fields) == 200
    stats = server.stats
    assert (stats.input_tokens, stats.cache_read_tokens, stats.cache_write_tokens) == (3303, read, written)


def test_usage_includes_cached_tokens_at_openai_only(server, gpt, claude):
    for _ in range(2):
        theirs = claude.messages.create(**body(SHARED, max_tokens=1, cache_control={"type": "ephemeral"}))
        usage = gpt.chat.completions.create(**body(SHARED)).usage
    assert (usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens) == (1100, 1100)
    assert (theirs.usage.input_tokens, theirs.usage.cache_read_input_tokens) == (0, 1100)
    server.cache_min_tokens = 4096
    assert gpt.chat.completions.create(**body(SHARED)).usage.prompt_tokens_details.cached_tokens == 0


def test_runs_in_a_process_of_its_own():
    command = [sys.executable, "-m", "code4uie.testing", "--rpm", "6", "--answer", "canned"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = urlsplit(process.stdout.readline().strip()).port
            (_, _, (reply,)), (code, _, _) = send(port, CHAT, body()), send(port, CHAT, body())
            _, _, (stats,) = send(port, "/stats")
        finally:
            process.terminate()
    assert (reply["choices"][0]["message"]["content"], code) == ("canned", 429)
    assert (stats["accepted"], stats["refused"], process.returncode) == (1, 1, 0)


@pytest.mark.parametrize("reason", ["abort", None])
def test_a_reply_can_have_any_ending(server, reason):
    server.answer = lambda _: Ending("half", reason)
    (gpt,), (claude,) = (send(server.port, path, body(max_tokens=5))[2] for path in (CHAT, MESSAGES))
    assert (gpt["choices"][0]["finish_reason"], claude["stop_reason"]) == (reason, reason)
    _, reply = ollama(server, body())
    assert (reply["message"]["content"], reply["done_reason"], reply["done"]) == (
        "half",
        reason,
        bool(reason),
    )
    assert server.stats.output_tokens == 3


def test_a_raw_response_is_sent_as_it_is(server):
    server.answer = lambda _: Raw([{"error": 1}], 403, {"X-Gateway": "yes"})
    code, headers, content = send(server.port, CHAT, body())
    assert (code, headers["X-Gateway"], content) == (403, "yes", [[{"error": 1}]])
    server.answer = lambda _: Raw("7")
    code, headers, content = send(server.port, CHAT, body())
    assert (code, headers["Content-Type"], content, server.stats.input_tokens) == (200, "text/html", [7], 0)

"""Wire formats, keys and proxies."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import anthropic.types.message_create_params
import openai.types.chat.completion_create_params
import pydantic
import pytest

from code4uie.call.providers import provider_for
from code4uie.errors import InputError
from code4uie.testing import Fault
from jobs import documents, write_lines

KEY = "sk-very-secret-123"
EXAMPLES = [{"text": f"Cy{n} wrote.", "entities": [{"type": "PER", "text": f"Cy{n}"}]} for n in range(3)]


@pytest.fixture
def canned():
    """A server that gives one fixed body, for what the simulator does not say."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.seen.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(server.body).encode())

        def log_message(self, *_): ...

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.seen = f"http://127.0.0.1:{server.server_port}", []
        server.body = {"choices": [{"message": {"content": "None"}, "finish_reason": "stop"}]}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("service", ["openai", "azure", "anthropic", "gemini", "ollama", "vllm", "llamacpp"])
def test_each_provider_finishes_a_job_with_its_key(job, service, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    job.model, job.server.api_key = f"{service}:simulated", KEY
    outcome = job.run("--api-key-env", "MY_KEY", "--base-url", job.server.origin)
    assert (outcome.status, job.names("d2")) == (0, ["Ada2", "Bo2"])
    spent, stats = job.status()["spent"], job.server.stats
    assert (spent["input_tokens"], spent["output_tokens"]) == (stats.input_tokens, stats.output_tokens)


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        ("openai:gpt-6-luna", openai.types.chat.completion_create_params.CompletionCreateParamsNonStreaming),
        ("anthropic:claude-haiku-5-5", anthropic.types.message_create_params.MessageCreateParamsNonStreaming),
    ],
    ids=["openai", "anthropic"],
)
def test_requests_fit_the_official_sdks_types(job, model, shape):
    def unrolled(value):  # The SDKs' lists are Iterables, which pydantic checks only as they are read.
        if isinstance(value, dict):
            return {name: unrolled(inner) for name, inner in value.items()}
        return [*map(unrolled, value)] if hasattr(value, "__iter__") and not isinstance(value, str) else value

    job.model = model
    job.run("--examples", write_lines(job.folder / "examples.jsonl", EXAMPLES))
    adapter, body = pydantic.TypeAdapter(shape), job.server.requests[-1].body
    assert unrolled(adapter.validate_python(body)) == body  # A field that the SDK lacks would be dropped.


@pytest.mark.parametrize(
    ("service", "url", "is_sent"),
    [
        ("openai", None, True),
        ("anthropic", None, True),
        ("azure", "https://mine.openai.azure.com", True),
        ("openai", "http://api.openai.com/v1", False),
        ("openai", "https://api.openai.com.example.org/v1", False),
        ("azure", "https://notopenai.azure.com", False),
        ("anthropic", "http://127.0.0.1:1", False),
        ("vllm", None, False),
        ("vllm", "https://api.openai.com/v1", False),
        ("gemini", None, True),
        ("openai", "https://generativelanguage.googleapis.com/v1beta/openai/", True),
        ("openai", "https://api.deepseek.com", False),
        ("openai", "https://openrouter.ai/api/v1", False),
    ],
)
def test_a_providers_key_goes_only_to_its_own_host(service, url, is_sent, monkeypatch):
    for variable in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "AZURE_OPENAI_API_KEY", "GEMINI_API_KEY"):
        monkeypatch.setenv(variable, KEY)
    provider = provider_for(service, "m", url)  # Nothing is sent.
    assert (KEY in str(provider.headers(provider.endpoint.key.fixed()))) == is_sent


def test_openai_with_geminis_url_is_gemini_and_is_made_with_no_key(monkeypatch):
    monkeypatch.delenv("GEMINI_API_KEY", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    gemini = provider_for("gemini", "gemini-3-flash")
    provider = provider_for("openai", "tuned", str(gemini.endpoint.url))
    assert (type(provider), provider.price_id, gemini.reasons) == (type(gemini), "google", True)
    with pytest.raises(InputError, match="GEMINI_API_KEY"):
        provider.endpoint.check_key()


@pytest.mark.parametrize("status", [400, 401])
def test_a_key_never_reaches_logs_or_files(job, status, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    job.server.answer = lambda request: Fault(status, message=f"Incorrect key: {KEY}")
    outcomes = [job.run("--api-key-env", "MY_KEY"), job.run("--api-key-env", KEY)]
    assert "Incorrect key" in outcomes[0].err
    assert KEY not in str(outcomes)
    assert not any(KEY.encode() in path.read_bytes() for path in job.folder.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    "model", ["openai:gpt-6-luna", "openai:alias", "azure:mine", "anthropic:claude-opus-5-5"]
)
@pytest.mark.parametrize(
    "rejected", [None, {"max_tokens", "temperature", "reasoning_effort", "thinking"}], ids=["stops", "always"]
)
def test_reasoning_models_work_by_default(job, model, rejected):
    job.given(documents(30))
    job.model, job.server.reasoning_tokens = model, 1_000
    if rejected:
        job.server.rejected = rejected - {"max_tokens"} if "anthropic" in model else rejected
    assert job.run().status == 0
    assert all(len(row["entities"]) == 2 and not row["problems"] for row in job.results().values())
    assert job.paid <= 31


def test_extra_fields_are_sent_and_win(job):
    job.run("--request-fields", '{"seed": 7, "temperature": null}')
    body = job.server.requests[0].body
    assert (body["seed"], "temperature" in body) == (7, False)


@pytest.mark.parametrize("model", ["openai:gpt-6-luna", "anthropic:claude-haiku-5-5"])
@pytest.mark.parametrize("flags", [(), ("-k", 2, "--retrieval", "random")], ids=["fixed", "varying"])
def test_only_the_shared_prefix_is_written_to_the_cache_and_once(job, model, flags):
    job.given(documents(30))
    job.model, job.server.cache_min_tokens = model, 20
    job.run("--examples", write_lines(job.folder / "examples.jsonl", EXAMPLES), *flags)
    stats = job.server.stats
    assert stats.cache_read_tokens == 29 * stats.cache_write_tokens > 0


def test_a_proxy_is_used(job, canned, monkeypatch):
    monkeypatch.setenv("http_proxy", canned.url)
    monkeypatch.setenv("no_proxy", "")
    assert job.run("--base-url", "http://127.0.0.2:9/v1", "--limit", 1).status == 0
    assert canned.seen[0][0] == "http://127.0.0.2:9/v1/chat/completions"


def test_ollamas_silent_truncation_is_no_result(job, canned):
    canned.body |= {"system_fingerprint": "fp_ollama", "usage": {"prompt_tokens": 20, "completion_tokens": 1}}
    outcome = job.run("--base-url", canned.url)
    assert (outcome.status, job.results(), "Ollama cut the prompt" in outcome.err) == (1, {}, True)


def test_a_refusal_fails_its_document_and_is_billed(job, canned):
    canned.body = {
        "choices": [{"message": {"content": None, "refusal": "No."}}],
        "usage": {"prompt_tokens": 9},
    }
    assert (job.run("--base-url", canned.url).status, job.status()["spent"]["input_tokens"]) == (1, 45)

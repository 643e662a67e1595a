"""Keys given in Python, and keys that expire."""

import asyncio
import itertools

import pytest

from code4uie import Extractor, InputError, JobStopped, Limits
from code4uie.testing import Fault
from jobs import documents, find_names


def extractor(server, api_key, model="openai:m", **limits):
    return Extractor("conll03", model=model, base_url=server.url, api_key=api_key, limits=Limits(**limits))


def tokens(calls):
    def fetch():
        with pytest.raises(RuntimeError):  # It may block, so it is not called on an event loop.
            asyncio.get_running_loop()
        calls.append(f"token-{len(calls)}")
        return calls[-1]

    return fetch


def test_azure_gets_a_key_as_such_and_a_token_as_a_bearer(server):
    async def token():
        return "entra"

    for key in ("plain", token):
        extractor(server, key, "azure:mine").extract("Ada1 left.")
    sent = [(r.headers.get("api-key"), r.headers.get("Authorization")) for r in server.requests]
    assert sent == [("plain", None), (None, "Bearer entra")]


def test_a_key_that_expires_in_mid_job_is_fetched_once_for_all_calls(server):
    def answer(request):
        server.api_key = "token-1" if server.stats.answered >= 50 else "token-0"
        return find_names(request)

    server.answer, server.latency, calls = answer, 0.005, []
    results = list(extractor(server, tokens(calls)).stream(documents(200)))
    assert (len(results), server.stats.answered, calls) == (200, 200, ["token-0", "token-1"])


def test_a_key_is_renewed_before_it_is_refused(server, monkeypatch):
    monkeypatch.setattr("code4uie.call.connection.KEY_SECONDS", 0)
    list(extractor(server, tokens([])).stream(documents(3)))
    assert server.requests[0].headers["Authorization"] != server.requests[-1].headers["Authorization"]


@pytest.mark.parametrize("model", ["openai:m", "anthropic:m"])
def test_batches_renew_their_key_too(server, model, tmp_path):
    server.api_key = "token-1"
    extractor(server, tokens([]), model).run(documents(3), tmp_path / "results.jsonl", batch_api=True)
    assert (server.stats.batches, server.stats.answered) == (1, 3)


def test_a_second_401_stops_the_job_and_shows_neither_key(server):
    server.answer, calls = lambda _: Fault(401, message="Not token-0, nor token-1."), []
    with pytest.raises(JobStopped, match=r"Not \[key\], nor \[key\]"):
        extractor(server, tokens(calls)).extract("Ada1 left.")
    assert len(calls) == 2


def test_an_outage_of_the_token_service_is_waited_out(server):
    attempts = itertools.count()
    assert extractor(server, lambda: f"key-{1 / next(attempts)}").extract("Ada1 left.").entities
    with pytest.raises(JobStopped, match="api_key raised ZeroDivisionError"):
        extractor(server, lambda: 1 / 0, patience=0.1).extract("Ada1 left.")


@pytest.mark.parametrize("key", ["", "two\nlines", 7, lambda: None])
def test_what_is_no_key_is_refused(server, key):
    with pytest.raises(InputError, match="api_key"):
        extractor(server, key).extract("Ada1 left.")
    assert not server.requests

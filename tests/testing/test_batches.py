"""The simulator's Batch APIs, with the providers' own SDKs as their clients."""

import json
import math

import anthropic
import openai
import pytest

from code4uie.testing import Ending, Fault, Raw

CHAT = "/v1/chat/completions"


def asking(question):
    return {"model": "m", "max_tokens": 5, "messages": [{"role": "user", "content": question}]}


def submit_openai(gpt, names, **fields):
    lines = [json.dumps({"custom_id": n, "method": "POST", "url": CHAT, "body": asking(n)}) for n in names]
    file = gpt.files.create(file=("items.jsonl", "\n".join(lines).encode()), purpose="batch")
    return gpt.batches.create(input_file_id=file.id, endpoint=CHAT, completion_window="24h", **fields)


def submit_anthropic(claude, names):
    requests = [{"custom_id": name, "params": asking(name)} for name in names]
    return claude.messages.batches.create(requests=requests)


def file_lines(gpt, file_id):
    return {line["custom_id"]: line for line in map(json.loads, gpt.files.content(file_id).text.splitlines())}


def fail_on_b(request):
    return Fault(400) if request.question == "b" else "fine"


def test_openai_batch_that_expires_keeps_its_finished_items(server, gpt):
    server.answer, server.batch_seconds, server.batch_partial = fail_on_b, math.inf, 2
    batch = submit_openai(gpt, "abc", metadata={"job": "1"})
    assert (batch.status, gpt.batches.retrieve(batch.id).status) == ("validating", "in_progress")
    server.stop()
    server.start()
    server.batch_seconds = 0
    batch = gpt.batches.retrieve(batch.id)
    assert (batch.status, batch.metadata, batch.request_counts.completed) == ("expired", {"job": "1"}, 1)
    reply = file_lines(gpt, batch.output_file_id)["a"]["response"]["body"]
    assert openai.types.chat.ChatCompletion.model_validate(reply).choices[0].message.content == "fine"
    errors = file_lines(gpt, batch.error_file_id)
    assert errors["b"]["response"]["status_code"] == 400
    assert (errors["c"]["response"], errors["c"]["error"]["code"]) == (None, "batch_expired")
    assert [request.batched for request in server.requests] == [True, True]


def test_anthropic_batch_that_expires_keeps_its_finished_items(server, claude):
    server.answer, server.batch_partial = fail_on_b, 2
    batch = submit_anthropic(claude, "abc")
    assert (batch.processing_status, batch.request_counts.processing) == ("in_progress", 3)
    results = {line.custom_id: line.result.type for line in claude.messages.batches.results(batch.id)}
    assert results == {"a": "succeeded", "b": "errored", "c": "expired"}
    assert (server.stats.batch_items, server.stats.answered) == (3, 1)


def test_batches_are_listed_newest_first_even_where_the_reply_was_lost(server, gpt, claude):
    for submit, client, api in (
        (submit_openai, gpt, gpt.batches),
        (submit_anthropic, claude, claude.messages.batches),
    ):
        server.batch_replies_lost = 1
        with pytest.raises((openai.APIConnectionError, anthropic.APIConnectionError)):
            submit(client, "a")
        ids = [submit(client, name).id for name in "bc"]
        assert [batch.id for batch in api.list(limit=2)][:-1] == ids[::-1]
    assert gpt.batches.list().data[0].status == "completed"


def test_cancelled_batches_bill_nothing(server, gpt, claude):
    server.batch_seconds = math.inf
    batch = gpt.batches.cancel(submit_openai(gpt, "a").id)
    assert (batch.status, gpt.batches.retrieve(batch.id).status) == ("cancelling", "cancelled")
    batch = claude.messages.batches.cancel(submit_anthropic(claude, "a").id)
    assert batch.processing_status == "canceling"
    assert [line.result.type for line in claude.messages.batches.results(batch.id)] == ["canceled"]
    assert server.stats.input_tokens == 0


def test_openai_batch_faults_show_only_after_creation(server, gpt):
    def failure(names):
        created = submit_openai(gpt, names)
        assert (created.status, created.errors) == ("validating", None)
        batch = gpt.batches.retrieve(created.id)
        return batch.errors.data[0].code if batch.status == "failed" else None

    server.batch_seconds, server.batch_queue_tokens, server.batch_max_items = math.inf, 3, 2
    assert [failure("aa"), failure("abc")] == ["duplicate_custom_id", "too_many_tasks"]
    assert [failure("ab"), failure("cd")] == [None, "token_limit_exceeded"]
    server.batch_seconds = 0
    assert failure("cd") is None


def test_batch_limits(server, gpt, claude):
    server.batch_max_items = 2
    for names in ("abc", "aa", ["no spaces"]):
        with pytest.raises(anthropic.BadRequestError):
            submit_anthropic(claude, names)
    big = gpt.files.create(file=("big.jsonl", b"x" * 3_000_000), purpose="batch")
    assert big.bytes == 3_000_000
    server.batch_max_bytes = 50
    for submit, client in ((submit_openai, gpt), (submit_anthropic, claude)):
        with pytest.raises((openai.APIStatusError, anthropic.APIStatusError)) as caught:
            submit(client, "a")
        assert caught.value.status_code == 413


def test_files_are_counted_until_they_are_deleted(server, gpt):
    server.answer = lambda request: Raw({"odd": 1}) if request.question == "a" else Ending("half", "abort")
    batch = gpt.batches.retrieve(submit_openai(gpt, "ab").id)
    bodies = {name: line["response"]["body"] for name, line in file_lines(gpt, batch.output_file_id).items()}
    assert (bodies["a"], bodies["b"]["choices"][0]["finish_reason"]) == ({"odd": 1}, "abort")
    assert (server.stats.files, gpt.files.delete(batch.input_file_id).deleted) == (2, True)
    assert server.stats.files == 1

"""One extractor, shared by a service's tasks and threads."""

import asyncio
import gc
import math
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from code4uie import Extractor, JobStopped, Limits, Method
from code4uie.call.model import Reply, Usage
from code4uie.testing import Fault
from jobs import documents, find_names, wait_until, write_lines

EIGHT_SENTENCES = " ".join(f"Then Ada{number} came." for number in range(8))


@pytest.fixture
def make(server):
    made = []

    def make(examples=None, **limits):
        options = {"model": "openai:simulated", "base_url": server.url, "limits": Limits(**limits)}
        made.append(Extractor("conll03", examples=examples, method=Method(split="sentence"), **options))
        return made[-1]

    yield make
    for extractor in made:
        extractor.close()


def our_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("code4uie-loop")]


def all_at_once(extractor, count):
    async def main():
        calls = (extractor.aextract(f"Ada{number} came.") for number in range(count))
        return await asyncio.gather(*calls, return_exceptions=True)

    return asyncio.run(main())


def test_a_thousand_calls_share_a_few_threads_and_one_quota(make, server):
    examples = [{"text": f"Cy{n} wrote.", "entities": [{"type": "PER", "text": f"Cy{n}"}]} for n in range(20)]
    before, counts = threading.active_count(), []
    server.rpm = 30_000
    server.answer = lambda request: counts.append(threading.active_count()) or find_names(request)
    results = all_at_once(make(examples), 1_000)
    assert [result.entities[0].text for result in results] == [f"Ada{number}" for number in range(1_000)]
    assert (max(counts) - before <= 6, server.stats.refused) == (True, 0)


def test_calls_share_one_budget(make, server):
    extractor = make(price=(1000, 1000), budget=10)
    stopped = [result for result in all_at_once(extractor, 300) if isinstance(result, JobStopped)]
    billed = (server.stats.input_tokens + server.stats.output_tokens) / 1000
    assert (8 < billed <= 10, len(stopped)) == (True, 300 - server.stats.answered)
    assert extractor.spent.cost == pytest.approx(billed)
    with pytest.raises(JobStopped, match=r"budget of \$10"):
        extractor.run(documents(50))


def test_a_service_can_have_no_cap(make):
    extractor = make(price=(1000, 1000), budget=math.inf)
    assert extractor.run(documents(100)).done == 100
    assert extractor.spent.cost > 10


def test_threads_share_the_connections(make, server):
    extractor = make(concurrency=4)
    with ThreadPoolExecutor(8) as threads:
        results = list(threads.map(extractor.extract, (f"Ada{number} came." for number in range(100))))
    sockets = [c for c in psutil.Process().net_connections() if c.raddr and f":{c.raddr.port}/" in server.url]
    assert (results[99].entities[0].text, 0 < len(sockets) <= 4) == ("Ada99", True)


def test_a_first_documents_sentences_all_go_at_once(make, server):
    server.latency = 0.3
    assert len(make().extract(EIGHT_SENTENCES).entities) == server.stats.peak_in_flight == 8


@pytest.mark.parametrize("small", ["extract", "stream"])
@pytest.mark.parametrize("limits", [{"concurrency": 8}, {"rpm": 3_000}], ids=str)
def test_a_small_request_does_not_queue_behind_a_big_job(make, server, limits, small):
    server.latency = 0.1
    extractor = make(**limits)
    with ThreadPoolExecutor() as threads:
        big = threads.submit(extractor.run, documents(5_000))
        wait_until(lambda: server.stats.answered > 60)
        before = len(server.requests)
        extractor.extract("Cy1 came.") if small == "extract" else list(extractor.stream(["Cy1 came."]))
        assert any("Cy1" in request.question for request in server.requests[before : before + 20])
        extractor.close()
    assert "closed" in str(big.exception())


def test_a_cancelled_or_failed_request_harms_no_other(make, server):
    async def answer(request):
        await asyncio.sleep(0.05)
        return Fault(401) if "Bad" in request.question else find_names(request)

    async def main():
        texts = [*[EIGHT_SENTENCES] * 20, "Bad1 came."]
        tasks = [asyncio.create_task(extractor.aextract(text)) for text in texts]
        for task in tasks[:20:2]:
            await asyncio.sleep(0.02)
            task.cancel()
        return await asyncio.gather(*tasks, return_exceptions=True)

    server.answer, extractor = answer, make(concurrency=8)
    *results, failed = asyncio.run(main())
    assert ([len(result.entities) for result in results[1::2]], type(failed)) == ([8] * 10, JobStopped)
    server.stats.peak_in_flight = 0
    wait_until(lambda: extractor.spent.in_flight == 0)
    extractor.extract(EIGHT_SENTENCES)
    assert (server.stats.peak_in_flight, extractor.spent.unconfirmed) == (8, 0)


def test_an_idle_extractor_has_no_thread_and_wakes_with_what_it_learnt(make, server, monkeypatch):
    monkeypatch.setattr("code4uie.api.engine._IDLE_SECONDS", 0.05)
    gc.collect()
    others, extractor = our_threads(), make()
    server.rpm = 1_200
    assert our_threads() == others
    extractor.extract("Cy1 came.")
    wait_until(lambda: set(our_threads()) <= set(others))
    assert (len(extractor.extract(" ".join([EIGHT_SENTENCES, "Then Bo1 left."])).entities)) == 9
    assert server.requests[-1].time - server.requests[1].time > 0.25


def test_a_users_model_and_callbacks_run_where_the_user_does():
    places = set()

    class Model:
        async def complete(self, prompt):
            places.add(threading.current_thread())
            return Reply("None", Usage(1, 1))

    def note(_):
        places.add(threading.current_thread())

    asyncio.run(Extractor("conll03", model=Model()).arun(documents(3), on_result=note, on_progress=note))
    assert places == {threading.current_thread()}


@pytest.mark.parametrize("method", ["run", "stream", "arun"])
@pytest.mark.parametrize("wrapped", [False, True], ids=["cursor", "generator"])
def test_a_sqlite_cursor_is_input(make, method, wrapped):
    extractor, results = make(), []
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE notes (id, text)")
        db.executemany("INSERT INTO notes VALUES (:id, :text)", documents(150))
        rows = db.execute("SELECT * FROM notes")
        rows = ({"id": id_, "text": text} for id_, text in rows) if wrapped else rows
        if method == "stream":
            results.extend(extractor.stream(rows))
        elif method == "run":
            extractor.run(rows, on_result=results.append)
        else:
            asyncio.run(extractor.arun(rows, on_result=results.append))
    assert {r.id: r.entities[0].text for r in results} == {f"d{n}": f"Ada{n}" for n in range(150)}


@pytest.mark.parametrize(("sentences", "most"), [(1, 100), (200, 800)])
def test_a_slow_reader_holds_the_job_back(make, server, sentences, most):
    texts = (" ".join(f"Then Ada{d}{n:03} came." for n in range(sentences)) for d in range(5_000))
    for _ in make().stream(texts):
        time.sleep(1)
        break
    assert server.stats.answered < most


def test_async_sources_and_callbacks_work_with_the_plain_methods(make):
    async def texts():
        for row in documents(5):
            yield row

    async def note(result):
        await asyncio.sleep(0)
        seen.append(result)

    async def notebook():
        return list(extractor.stream(texts()))

    extractor, seen = make(), []
    extractor.run(texts(), on_result=note)
    assert (len(seen), len(asyncio.run(notebook()))) == (5, 5)


def test_every_saved_result_reaches_the_callback_though_the_job_is_cancelled(make, server, tmp_path):
    async def main():
        task = asyncio.create_task(
            extractor.arun(documents(200), tmp_path / "out.jsonl", on_result=seen.append)
        )
        while len(seen) < 20:
            await asyncio.sleep(0.01)
        task.cancel()
        await asyncio.wait([task])

    server.latency, extractor, seen = 0.05, make(), []
    asyncio.run(main())
    assert 20 < len(seen) == server.stats.answered < 200


def test_a_model_that_cancels_its_own_call_does_not_finish_the_job():
    class Model:
        async def complete(self, prompt):
            raise asyncio.CancelledError

    with pytest.raises(JobStopped, match="cancelled"):
        Extractor("conll03", model=Model()).run(documents(3))


def test_an_open_batch_keeps_its_share_of_the_budget(make, server, tmp_path):
    async def submit():
        task = asyncio.create_task(extractor.arun(documents(20), tmp_path / "out.jsonl", batch_api=True))
        while not server.stats.batches:
            await asyncio.sleep(0.01)
        task.cancel()
        await asyncio.wait([task])

    server.batch_seconds, extractor = math.inf, make(price=(1000, 1000), budget=15)
    asyncio.run(submit())
    with pytest.raises(JobStopped):
        extractor.run(documents(500)[20:])
    server.batch_seconds = 0
    assert extractor.run(documents(20), tmp_path / "out.jsonl", batch_api=True).done == 20
    assert extractor.spent.cost <= 15


def test_an_error_in_a_callback_stops_the_job_and_it_resumes(make, server, tmp_path):
    extractor = make()
    with pytest.raises(ZeroDivisionError):
        extractor.run(documents(500), tmp_path / "out.jsonl", on_result=lambda result: 1 / 0)
    assert server.stats.answered < 100
    assert (extractor.run(documents(500), tmp_path / "out.jsonl").done, server.stats.answered) == (500, 500)


def test_retrieval_in_a_second_process_picks_the_same_examples_and_may_be_killed(
    make, server, tmp_path, monkeypatch
):
    def searchers():
        return [child for child in psutil.Process().children() if "retrieve.process" in str(child.cmdline())]

    def prompts(extractor):
        server.requests.clear()
        extractor.run(documents(300))
        return sorted(request.text for request in server.requests)

    examples = [
        {"text": f"Cy{n} met Bo{n}.", "entities": [{"type": "PER", "text": f"Bo{n}"}]} for n in range(300)
    ]
    examples = write_lines(tmp_path / "examples.jsonl", examples)
    alone = prompts(make(examples))
    for name in ("_SECONDS_WORTH_MOVING", "_SHARE_WORTH_MOVING"):
        monkeypatch.setattr(f"code4uie.retrieve.process.{name}", 0)
    assert prompts(extractor := make(examples)) == alone
    (searcher,) = searchers()
    searcher.kill()
    assert prompts(extractor) == alone

"""The Python API and the CLI, as a new user meets them."""

import asyncio
import json
import os
import queue
import subprocess
import sys
from itertools import count, islice

import pytest
from tqdm import tqdm

import code4uie
from code4uie import CallFailed, Extractor, Files
from code4uie.testing import Fault
from jobs import documents, find_names

TEXTS = [f"Ada{number} came." for number in range(20)]


@pytest.fixture
def extractor(server):
    return Extractor("conll03", model="openai:simulated", base_url=server.url)


def first_names(results):
    return sorted(result.entities[0].text for result in results)


def test_the_public_names():
    classes = (
        "CallFailed Code4UIEError Entity Event Extractor Files InputError JobStopped Limits Method Record"
    )
    functions = "apply_corrections build_index compare convert evaluate job_status role train value"
    expected = f"{classes} Relation {functions} write_review write_viewer".split()
    assert [getattr(code4uie, name).__name__ for name in code4uie.__all__] == expected


def test_sync_and_async_both_work_inside_a_running_loop(extractor):
    async def texts():
        for text in TEXTS:
            yield text

    async def notebook():
        streamed = [result async for result in extractor.astream(texts())]
        return extractor.extract("Bo1 left."), await extractor.aextract("Bo2 left."), streamed

    one, other, streamed = asyncio.run(notebook())
    assert first_names([one, other]) == ["Bo1", "Bo2"]
    assert first_names(streamed) == sorted(text.split()[0] for text in TEXTS)
    assert "Bo1" in one._repr_html_()


def test_results_stream_from_an_endless_source_that_is_read_only_a_little_ahead(extractor):
    numbers = count()
    results = extractor.stream(f"Ada{number} came." for number in numbers)
    assert len(list(islice(results, 50))) == 50
    results.close()
    assert next(numbers) < 3_000


def test_a_dataframe_keeps_its_other_columns(extractor):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"id": ["007", "008"], "text": TEXTS[:2], "year": [2001, 2002]})
    assert {r.id: r.meta for r in extractor.stream(frame)} == {"007": {"year": 2001}, "008": {"year": 2002}}
    assert first_names(extractor.stream(frame["text"])) == ["Ada0", "Ada1"]


def test_python_resumes_a_job_of_the_cli_and_yields_all_its_results(extractor, job):
    job.run("--limit", 3)
    assert first_names(extractor.stream(job.input, job.output)) == [f"Ada{number}" for number in range(5)]
    summary = extractor.run(Files(job.input), job.output)
    assert (summary.done, summary.resumed, job.paid) == (5, 5, 5)


def test_a_stream_never_drops_a_failure_silently(extractor, server):
    server.answer = lambda request: Fault(400) if "Ada3 " in request.question else find_names(request)
    results = []
    with pytest.raises(CallFailed, match="1 with no result"):
        results.extend(extractor.stream(TEXTS))
    assert len(results) == 19


def test_a_callback_may_return_anything(extractor, tmp_path):
    with (tmp_path / "names.txt").open("w") as file:
        extractor.run(TEXTS, on_result=lambda result: file.write(f"{result.entities[0].text}\n"))
    assert len((tmp_path / "names.txt").read_text().split()) == 20


def test_a_dry_run_prints_any_script_on_any_console(job):
    job.given([{"text": "她去了长沙。"}])
    command = [sys.executable, "-m", "code4uie", *job.arguments("--dry-run")]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert (done.returncode, b"calls:" in done.stdout) == (0, True)


def test_stdin_goes_to_stdout(job):
    flags = ["--schema", "conll03", "--model", job.model, "--base-url", job.server.url]
    command = [sys.executable, "-m", "code4uie", "extract", "-", *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        output = process.communicate("".join(json.dumps(row) + "\n" for row in documents(3)))[0]
    assert sorted(json.loads(line)["id"] for line in output.splitlines()) == ["d0", "d1", "d2"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--schema", "nothing"], "one of: ace04"),
        (["--task", "re"], "needs a subclass of Relation"),
        (["--schema", "ace05", "--task", "ed", "--stages", 2], "one stage only"),
        (["--schema", "ace05", "--task", "eae"], "needs events"),
        (["--model", "gpt-6"], "PROVIDER:NAME"),
        (["--model", "local"], "need a model on a server"),
        (["--base-url", "localhost:80"], "http://"),
        (["--api-key-env", "UNSET_KEY"], "UNSET_KEY is not set"),
        (["--examples", "nowhere.jsonl"], "nowhere.jsonl"),
        (["--concurrency", 0], "above 0"),
        (["--budget", "nan"], "must be a number"),
        (["--request-fields", '{"n": 4}'], "cannot be set"),
        (["--limit", 0], "1 or more"),
        (["-o", "results.csv"], "convert"),
        (["-o", "."], "not a plain file"),
        (["--model", "vllm:m", "--batch-api"], "openai or anthropic"),
    ],
)
def test_bad_usage_is_named_before_any_call(job, flags, message):
    outcome = job.run(*flags)
    assert (outcome.status, job.server.requests) == (2, [])
    assert message in outcome.err


def test_convert_replaces_no_file_unasked_and_never_a_jobs_results(job):
    job.run()
    table = job.folder / "table.csv"
    assert [
        job.cli("convert", job.output, "-o", table, *flags).status for flags in ([], [], ["--force"])
    ] == [0, 2, 0]
    assert job.cli("convert", job.input, "-o", job.output, "--force").status == 2
    assert [job.cli("view", job.output).status for _ in range(2)] == [0, 0]


def test_convert_shows_where_a_label_is_flawed(job):
    job.given([{"id": "a", "text": "Ada left.", "entities": [{"type": "Person", "text": "Aba"}]}])
    outcome = job.cli("convert", job.input, "-o", job.folder / "checked.jsonl")
    assert "a: not-in-text: Aba (at 'Ada left.')" in outcome.err


def test_bench_stays_within_its_calls_and_names_a_width(job):
    job.given(documents(400))
    job.server.slots, job.server.latency = 4, 0.03
    flags = ["--schema", "conll03", "--model", job.model, "--base-url", job.server.url, "--calls", 100]
    report = json.loads(job.cli("bench", job.input, *flags, "--json", "--plot", job.folder / "plot.png").out)
    assert [step["concurrency"] for step in report["steps"]] == [1, 4, 16]
    assert report["concurrency"] in (4, 16)
    assert job.paid <= 100
    assert (job.folder / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert (
        "Use --concurrency"
        in job.cli("bench", job.input, "--schema", "conll03", "--simulate", 0.01, "--calls", 30).out
    )


def test_a_hosted_job_with_the_default_retriever_never_imports_torch(job):
    examples = code4uie.__path__[0] + "/demo/examples.jsonl"
    script = "import sys; from code4uie.cli import main; sys.exit(main() or 'torch' in sys.modules)"
    assert (
        subprocess.run([sys.executable, "-c", script, *job.arguments("--examples", examples)]).returncode == 0
    )


def test_the_demo_runs_on_a_real_embedded_model(job):
    outcome = job.cli("demo", "-o", job.output, "--model", "local:HuggingFaceTB/SmolLM2-135M-Instruct")
    assert (outcome.status, len(job.results())) == (0, 3)
    assert "Northwind Robotics [0:18]" in outcome.out


def test_no_row_waits_for_the_next(extractor):
    answered = queue.Queue()

    def conversation():
        yield from TEXTS[:3]
        assert len([answered.get(timeout=20) for _ in range(3)]) == 3

    for result in extractor.stream(conversation()):
        answered.put(result)


def test_input_that_can_be_read_only_once_is_not_spent_on_a_forecast(server):
    extractor = Extractor("conll03", model="openai:gpt-5.4-mini", base_url=server.url)
    assert extractor.run(tqdm(iter(TEXTS), total=20, disable=True)).done == 20

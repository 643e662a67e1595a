"""Jobs on a real Ray cluster of two nodes. test_ray.py runs this file, in a network of its own."""

import os
import signal
import subprocess
import sys

import psutil
import pytest
from bench.cluster import two_nodes

from code4uie import Extractor, Method, evaluate
from jobs import documents, wait_until, write_lines
from student.conftest import student, world  # noqa: F401

SMALL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
POOL = [
    {"text": f"Cy{n} met Bo{n} on day {n}.", "entities": [{"type": "PER", "text": f"Bo{n}"}]}
    for n in range(40)
]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with two_nodes(tmp_path_factory.mktemp("node-cache")) as nodes:
        yield nodes


def workers():
    return [p for p in psutil.Process().children(recursive=True) if p.name() in ("ray::IDLE", "ray::search")]


def test_the_embedded_model_gives_the_same_records_on_ray(cluster, tmp_path):
    rows = documents(2)
    with Extractor("conll03", examples=POOL, model=SMALL, method=Method(k=2)) as extractor:
        local = sorted(result.to_line() for result in extractor.stream(rows))
    files = [
        write_lines(tmp_path / "in.jsonl", rows),
        "--examples",
        write_lines(tmp_path / "pool.jsonl", POOL),
    ]
    flags = ["--schema", "conll03", "-k", "2", "--model", SMALL, "--ray", cluster.address]
    done = subprocess.run(
        [sys.executable, "-m", "code4uie", "extract", *files, *flags], stdout=subprocess.PIPE
    )
    assert sorted(done.stdout.splitlines(keepends=True)) == local


def test_a_student_gives_the_same_records_on_ray(job, cluster, student, world):  # noqa: F811
    job.given({"id": record.id, "text": record.text} for record in world.new)
    model = f"student:{student.folder}"
    flags = [job.input, "-o", job.output, "--model", model, "--ray", cluster.address]
    subprocess.run([sys.executable, "-m", "code4uie", "extract", *flags], check=True)
    with Extractor(model=model) as extractor:
        assert evaluate(job.output, list(extractor.stream(job.input))).overall.f1 > 98


def test_killing_a_worker_the_driver_and_a_node_loses_and_repeats_nothing(job, cluster):
    size, width = 4_000, 8
    job.given(documents(size))
    flags = ["--examples", write_lines(job.folder / "pool.jsonl", POOL), "--concurrency", width]
    flags += ["--price", "0,0"]
    on_ray = [*flags, "--ray", cluster.address]
    job.run(*flags)
    local, prompts = job.results(), {request.text for request in job.server.requests}
    job.output = job.folder / "on-ray.jsonl"

    job.run(*flags, "--limit", 100)
    driver = job.start(*on_ray)
    wait_until(lambda: job.paid > size + 300)
    assert workers()
    for worker in workers():
        worker.kill()
    wait_until(lambda: job.paid > size + 1_200)
    driver.kill()
    driver.communicate()

    driver = job.start(*on_ray, "--limit", size - 100)
    wait_until(lambda: job.paid > size + 1_600)
    os.killpg(cluster.second.pid, signal.SIGKILL)
    errors = driver.communicate(timeout=120)[1]
    assert (driver.returncode, len(job.results())) == (0, size - 100), errors

    assert (job.run(*flags).status, job.results()) == (0, local)
    assert {request.text for request in job.server.requests} == prompts
    assert job.paid <= 2 * size + width

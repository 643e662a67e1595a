"""How much sooner a job ends with a student, when a quota holds the LLM back."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from bench.datasets import table
from bench.learning.corpus import with_names_swapped
from bench.perfect import PerfectModel
from bench.workload import command
from code4uie import Record, evaluate
from code4uie.testing import Simulator

CALLS_A_SECOND = 50


def quota(size: int) -> str:
    """The job with no student is not run: it gets credit for using the whole quota."""
    gold = with_names_swapped(size)
    server = Simulator(answer=PerfectModel(gold), rpm=60 * CALLS_A_SECOND, latency=0.5, record=False)
    with server, TemporaryDirectory() as folder:
        documents, results = Path(folder, "documents.jsonl"), Path(folder, "results.jsonl")
        documents.write_bytes(b"".join(Record(record.id, record.text).to_line() for record in gold))
        flags = "--schema", "conll03", "--split", "none", "--student"
        began, memory = time.perf_counter(), []
        job = psutil.Popen(command(documents, "-o", results, *flags, url=server.url))
        while job.poll() is None:
            memory.append(job.memory_info().rss / 1e6)
            time.sleep(0.5)
        seconds = time.perf_counter() - began
        if job.returncode:
            raise RuntimeError(f"the job ended with status {job.returncode}")
        f1 = evaluate(results, gold).overall.f1
    quarters = [round(max(memory[len(memory) * n // 4 : len(memory) * (n + 1) // 4])) for n in range(4)]
    header = ["Sentences", "Calls", "Seconds", "With no student", "Sooner", "F1", "Peak MB in each quarter"]
    alone = size / CALLS_A_SECOND
    row = [size, server.stats.answered, round(seconds), round(alone), f"{alone / seconds:.2f}x", f1, quarters]
    return table(header, [row])

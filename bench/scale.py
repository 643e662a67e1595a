"""Large jobs and large pools, against the simulated endpoint.

python -m bench.scale [million] [pool] [kills]
"""

import argparse
import os
import random
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench.datasets import RUNS, in_loads, table
from bench.endpoint import endpoint
from bench.workload import POOL, command, documents, finish, real_sentences
from code4uie import Files, Method, Record
from code4uie.answer.llm.plan import open_plan
from code4uie.call.backends.local import LocalBackend

FLAGS = ("--schema", "conll03", "--examples", POOL, "-k", 8, "--concurrency", 64)


def million(folder: Path) -> str:
    """The large job stops at 99%, and the time to the first request of its resumption is taken."""
    rows = []
    for count, done in ((100_000, 100_000), (1_000_000, 990_000)):
        job = (documents(count), "-o", folder / f"{count}.jsonl", *FLAGS)
        with endpoint() as served:
            run = finish(command(*job, "--limit", done, url=served.url))
        rows.append([f"{done:,} documents", round(served.rate), round(run.peak_mb), run.seconds])
    with endpoint() as served:
        started = time.monotonic()
        run = finish(command(*job, url=served.url))
    rows.append(
        ["resumed at 99%, to its first request", "", round(run.peak_mb), served.first_accepted - started]
    )
    return table(["Job", "Calls a second", "Peak MB", "Seconds"], rows)


def pool(folder: Path) -> str:
    queries = [Record("", text) for text in real_sentences()[:5_120]]
    rows = []
    for source in (POOL, _large_pool(500_000)):
        os.environ["CODE4UIE_CACHE"], index = str(folder / "cache"), folder / f"index-{source.name}"
        build = finish([sys.executable, "-m", "code4uie", "index", str(source), "-o", str(index)])
        started = time.perf_counter()
        plan = open_plan("conll03", index, None, Method(k=8), LocalBackend(""))
        search, opened = plan.open_search(), time.perf_counter()
        for load in in_loads(queries):
            plan.picks(load, search)
        rate = len(queries) / (time.perf_counter() - opened)
        with endpoint() as served:
            one = command(documents(1), "--schema", "conll03", "--examples", index, url=served.url)
            alone = median(finish(one).seconds for _ in range(3))
        rows.append(
            [
                len(plan.pool),
                build.seconds,
                round(build.peak_mb),
                f"{opened - started:.2f}",
                round(rate),
                f"{alone:.2f}",
            ]
        )
    header = [
        "Distinct examples",
        "Build, s",
        "Build, MB",
        "Open, s",
        "Sentences a second",
        "One-document job, s",
    ]
    return table(header, rows)


def kills(folder: Path) -> str:
    """Each kill comes a random time after the job's first result, or during its start one time in five."""
    moments, width = random.Random(0), 8
    flags = ("--schema", "conll03", "--stages", 2, "--concurrency", width)
    unbroken, killed = folder / "unbroken.jsonl", folder / "killed.jsonl"
    inputs = documents(20_000)
    with endpoint(latency=0.002) as whole:
        finish(command(inputs, "-o", unbroken, *flags, url=whole.url))
    with endpoint(latency=0.002) as served:
        job = command(inputs, "-o", killed, *flags, url=served.url)
        killed.touch()
        for _ in range(100):
            size, process = killed.stat().st_size, subprocess.Popen(job, stderr=subprocess.DEVNULL)
            early = moments.random() < 0.2
            while not early and killed.stat().st_size <= size and process.poll() is None:
                time.sleep(0.002)
            time.sleep(moments.random() * (0.7 if early else 0.1))
            if process.poll() is not None:
                raise RuntimeError(f"the job ended before its kill, with status {process.returncode}")
            process.kill()
            process.wait()
        finish(job)
    same = sorted(killed.read_bytes().splitlines()) == sorted(unbroken.read_bytes().splitlines())
    row = [100, str(same), whole.accepted, served.accepted - whole.accepted, 100 * width]
    return table(["Kills", "Same results", "Calls unbroken", "Calls paid again", "At most in flight"], [row])


def _large_pool(size: int) -> Path:
    """No labelled set is this large, so each sentence joins half of one real sentence to half of another."""
    path = RUNS / f"pool-{size}.jsonl"
    if not path.exists():
        labelled = [record for record in Files(POOL) if len(record.text) > 40]
        tails, draws = [text[text.find(" ", len(text) // 2) :] for text in real_sentences()], random.Random(0)
        with path.open("wb") as file:
            for number, record in enumerate(islice(cycle(labelled), size)):
                head = record.text[: record.text.find(" ", len(record.text) // 2)]
                entities = tuple(entity for entity in record.entities if entity.end <= len(head))
                file.write(Record(str(number), head + draws.choice(tails), entities=entities).to_line())
    return path


if __name__ == "__main__":
    parts = {part.__name__: part for part in (million, pool, kills)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    for part in parser.parse_args().parts or parts:
        with TemporaryDirectory(dir=RUNS) as scratch:
            print(f"\n{part}\n\n{parts[part](Path(scratch))}", flush=True)

"""code4uie beside its peers, against one simulated endpoint in another process.

    python -m bench.throughput [instant] [latency] [quota] [tasks] [service] [--repeats 3]
        [--release CHECKOUT]

A rate is calls answered a second, at the endpoint, over the middle 80% of a run.
With --release, that checkout of an earlier code4uie runs beside the rest.
"""

import argparse
import asyncio
import os
import sys
import threading
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench.datasets import DATA, SETS, table
from bench.endpoint import endpoint
from bench.peers import ANSWERS, run_peer
from bench.workload import PAID, POOL, command, documents, finish, fixed_examples, real_sentences
from code4uie import Extractor, JobStopped, Limits, Method

RETRIEVED, FIXED = "code4uie, 8 retrieved", "code4uie, 8 fixed"
THROUGH_PYTHON, RELEASE = "code4uie, 8 retrieved, from Python", "the release, 8 retrieved"
_SLOW_PEERS = ("llm-ie", "curator", "langextract")
_API = """import sys, code4uie
inputs, output, schema, task, stages, concurrency, url, *examples = sys.argv[1:]
method = code4uie.Method(k=8, stages=int(stages), split="sentence")
limits = code4uie.Limits(concurrency=int(concurrency), price=(1, 5), budget=100_000)
code4uie.Extractor(
    schema, examples=examples, task=task, model="openai:simulated", base_url=url, method=method, limits=limits
).run(inputs, output)"""


def through_python(*arguments: object) -> list[str]:
    return [sys.executable, "-c", _API, *map(str, arguments)]


def trial(name: str, count: int, concurrency: int | None, **server):
    """The endpoint's counts, with the tool's `seconds` and `lost`. Only the peers are told the quota."""
    inputs = documents(count)
    with TemporaryDirectory() as folder, endpoint(answer=ANSWERS.get(name), **server) as served:
        if name in ANSWERS:
            quota = {limit: server.get(limit) for limit in ("rpm", "tpm")}
            run = run_peer(
                name,
                url=served.url,
                documents=inputs,
                examples=fixed_examples(),
                concurrency=concurrency or 256,
                **quota,
            )
            served.seconds, served.lost = run.seconds, run.lost
        else:
            output = Path(folder, "results.jsonl")
            flags = ["-k", 8, "--examples", fixed_examples() if name == FIXED else POOL]
            flags += ["--concurrency", concurrency] if concurrency else []
            job = command(inputs, "-o", output, "--schema", "conll03", *flags, url=served.url)
            if name == THROUGH_PYTHON:
                job = through_python(inputs, output, "conll03", "ner", 1, concurrency, served.url, POOL)
            elif name == RELEASE:  # With no price, as it had none for this model by default.
                job = ["env", f"PYTHONPATH={os.environ['RELEASE']}/engine", *job[: -len(PAID)]]
            served.seconds = finish(job).seconds
            served.lost = count - len(output.read_bytes().splitlines())
    return served


def side_by_side(repeats: int, concurrency: int, count: int, **server) -> str:
    ours = (FIXED, RETRIEVED, THROUGH_PYTHON, *[RELEASE] * bool(os.environ.get("RELEASE")))
    rates: dict[str, list[float]] = {name: [] for name in ("aiohttp", *ours, "lm-deluge", *_SLOW_PEERS)}
    for _ in range(repeats):
        for name, runs in rates.items():
            run = trial(name, count // 8 if name in _SLOW_PEERS else count, concurrency, **server)
            if run.lost:
                raise RuntimeError(f"{name} lost {run.lost} documents, so its rate would mean nothing")
            runs.append(run.rate)
    rows = [
        [name, round(median(runs)), f"{min(runs):,.0f} to {max(runs):,.0f}"] for name, runs in rates.items()
    ]
    return table(["Tool", "Calls a second", "Range"], rows)


def instant(repeats: int) -> str:
    return side_by_side(repeats, 64, 24_000)


def latency(repeats: int) -> str:
    """A long run: calls that come in waves of 1,000 would make a short one's rate pass what is possible."""
    return side_by_side(repeats, 1_000, 48_000, latency=0.5)


def quota(repeats: int) -> str:
    """4,000 sentences, once for each case: the quota, not the machine, sets the time."""
    requests, tokens = {"rpm": 6_000}, {"tpm": 3_000_000}
    cases = {
        "100 requests a second": (requests, [FIXED, "curator", "lm-deluge"]),
        "the same, 10% failing": (requests | {"fail_rate": 0.1}, [FIXED, "curator", "lm-deluge"]),
        "the same, no limit headers": (requests | {"limit_headers": False}, [FIXED]),
        "50,000 tokens a second": (tokens, [RETRIEVED]),
        "the same tokens, 10% failing": (tokens | {"fail_rate": 0.1}, [RETRIEVED]),
    }
    rows = []
    for case, (server, names) in cases.items():
        for name in names:
            run = trial(name, 4_000, None, latency=0.2, **server)
            used = run.accepted / server["rpm"] if "rpm" in server else run.quota_tokens / server["tpm"]
            share = 100 * 60 * used / (run.last_accepted - run.first_accepted)
            rows.append([case, name, share, run.refused, run.lost, run.seconds])
            print(rows[-1], file=sys.stderr)
    return table(["Quota", "Tool", "% used", "Refused", "Lost", "Seconds"], rows)


def tasks(repeats: int) -> str:
    news, emma = documents(10_000), DATA / "raw" / "austen-emma.txt"
    cases = {
        "entities": (news, "conll03", 1),
        "relations": (news, "conll04", 1),
        "events, two stages": (news, "casie", 2),
        "entities, 1,000 articles": (DATA / "casie" / "source", "conll03", 1),
        "entities, one novel": (emma, "conll03", 1),
    }
    rows = []
    for case, (inputs, name, stages) in cases.items():
        data, row = SETS[name], [case]
        examples = [str(path) for path in data.files("pool")]
        for through_cli in (True, False):
            rates = []
            for _ in range(repeats):
                with TemporaryDirectory() as folder, endpoint(task=data.task) as served:
                    output = f"{folder}/results.jsonl"
                    flags = ["--schema", name, "--task", data.task, "--stages", stages, "--concurrency", 64]
                    cli = command(
                        inputs,
                        "-o",
                        output,
                        *flags,
                        "-k=8",
                        "--split=sentence",
                        *(f"--examples={path}" for path in examples),
                        url=served.url,
                    )
                    api = through_python(inputs, output, name, data.task, stages, 64, served.url, *examples)
                    finish(cli if through_cli else api)
                rates.append(served.rate)
            row.append(round(median(rates)))
        rows.append(row)
    return table(["Job", "CLI, calls a second", "Python, calls a second"], rows)


def service(repeats: int) -> str:
    """One extractor, with retrieval, called as a service would, at 1 s of latency and 200 calls a second."""
    texts, rows = real_sentences(), []
    article = " ".join([text for text in texts[1_000:] if text[0].isupper() and text.endswith("s.")][:8])

    async def at_once(extractor: Extractor) -> tuple[int, int]:
        calls = asyncio.gather(*map(extractor.aextract, texts[:1_000]), return_exceptions=True)
        threads = 0
        while not calls.done():
            threads = max(threads, threading.active_count())
            await asyncio.sleep(0.002)
        return threads, sum(isinstance(result, JobStopped) for result in calls.result())

    for case, budget in (
        ("1,000 calls at once", 5),
        ("the same, on too small a budget", 0.2),
        ("8 sentences", 5),
    ):
        with endpoint(latency=1, rpm=12_000) as served:
            options = {
                "model": "openai:simulated",
                "base_url": served.url,
                "method": Method(split="sentence"),
                "limits": Limits(price=(1, 5), budget=budget),
            }
            with Extractor("conll03", examples=POOL, **options) as extractor:
                extractor.forecast(["Loading the index is not timed."])
                started, threads, stopped = time.perf_counter(), "", 0
                if case == "8 sentences":
                    extractor.extract(article)
                else:
                    threads, stopped = asyncio.run(at_once(extractor))
                seconds = time.perf_counter() - started
        billed = (served.input_tokens + 5 * served.output_tokens) / 1e6
        rows.append(
            [
                case,
                served.answered,
                threads,
                served.refused,
                stopped,
                f"{billed:.3f} of {budget}",
                f"{seconds:.2f}",
            ]
        )
    return table(["Case", "Calls", "Threads", "Refused", "Stopped", "$ billed", "Seconds"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (instant, latency, quota, tasks, service)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--release", default="", metavar="CHECKOUT")
    given = parser.parse_args()
    os.environ["RELEASE"] = given.release
    for part in given.parts or parts:
        print(f"\n{part}\n\n{parts[part](given.repeats)}", flush=True)

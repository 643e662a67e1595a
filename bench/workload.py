"""Real, distinct sentences as files, and code4uie as a timed process."""

import json
import subprocess
import sys
from dataclasses import replace
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from random import Random
from typing import NamedTuple

from bench.datasets import DATA, RUNS, SETS
from code4uie import Files
from code4uie.split import sentences

POOL = SETS["conll03"].files("pool")[0]

PAID = ("--price", "1,5", "--budget", "100000")
"""With a price and a budget, each call's cost is set aside on disk, as for a hosted model."""

RUNS.mkdir(exist_ok=True)

_MEASURE = """import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


class Finished(NamedTuple):
    seconds: float
    peak_mb: float


@cache
def real_sentences() -> list[str]:
    """News from CoNLL03's dev and test splits, NYT and CASIE: about 30,000, none of them in the pool."""
    records = [
        *(record for split in ("dev", "test") for record in SETS["conll03"].records(split)),
        *(record for split in ("pool", "test") for record in SETS["nyt"].records(split)),
        *Files(DATA / "casie" / "annotation"),
    ]
    found = {record.text[start:end] for record in records for start, end in sentences(record.text)}
    found -= {record.text for record in Files(POOL)}
    whole = sorted(text for text in found if len(sentences(f"0: {text}")) == 1)
    Random(0).shuffle(whole)
    return whole


def documents(count: int) -> Path:
    """One sentence each. Past the supply they come round again, numbered, so that no request repeats."""
    path = RUNS / f"sentences-{count}.jsonl"
    if not path.exists():
        texts = real_sentences()
        with path.open("w") as file:
            for number, text in enumerate(islice(cycle(texts), count)):
                lap = number // len(texts)
                print(json.dumps({"id": str(number), "text": f"{lap}: {text}" if lap else text}), file=file)
    return path


@cache
def fixed_examples() -> Path:
    path = RUNS / "eight-examples.jsonl"
    chosen = SETS["conll03"].sample("pool", 8)
    path.write_bytes(b"".join(replace(record, meta={}).to_line() for record in chosen))
    return path


def command(*arguments: object, url: str) -> list[str]:
    model = ["--model", "openai:simulated", "--base-url", url, *PAID]
    return [sys.executable, "-m", "code4uie", "extract", *map(str, arguments), *model]


def finish(command: list[str]) -> Finished:
    """It runs under a small process, since a child's peak memory is never less than its parent's."""
    measured = subprocess.run(
        [sys.executable, "-S", "-c", _MEASURE, *command], capture_output=True, text=True
    )
    if measured.returncode:
        raise RuntimeError(measured.stderr)
    seconds, peak = map(float, measured.stdout.split())
    return Finished(seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024))

"""The simulator in a process of its own, noting when each call is answered."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from types import SimpleNamespace

from code4uie.testing import Request, Simulator

_words = re.compile(r"(?<= )[A-Za-z]+(?= )").findall
# Each names two words of the sentence, so that grounding has real work to do.
ANSWERS = {
    "ner": 'result = [Person("{0}"), Location("{1}")]',
    "re": 'result = [Kill(Person("{0}"), Person("{1}"))]',
    "ee": 'result = [Databreach("{0}", victim=[Person("{1}")])]',
}


@contextmanager
def endpoint(*, answer: str | None = None, task: str = "ner", **settings) -> Iterator[SimpleNamespace]:
    """Gives `url` at once, and the simulator's counts and `rate` when the block ends."""
    command = [sys.executable, "-m", "bench.endpoint", json.dumps([answer, task, settings])]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        served = SimpleNamespace(url=process.stdout.readline().strip())
        yield served
        vars(served).update(json.loads(process.communicate()[0]))


def _serve(canned: str | None, task: str, settings: dict) -> None:
    times = []

    def answer(request: Request) -> str:
        times.append(time.monotonic())
        if canned:
            return canned
        if "import <" in request.body["messages"][0]["content"][-40:]:
            return f"from Schema import {ANSWERS[task][10:].partition('(')[0]}"
        words = _words(request.question, 7)
        return ANSWERS[task].format(words[0], words[-1]) if words[1:] else "result = []"

    with Simulator(answer=answer, record=False, **settings) as server:
        print(server.url, flush=True)
        sys.stdin.read()
    middle = times[len(times) // 10 : -len(times) // 10]
    rate = (len(middle) - 1) / (middle[-1] - middle[0]) if middle[1:] else 0
    print(json.dumps({**asdict(server.stats), "rate": rate}))


if __name__ == "__main__":
    _serve(*json.loads(sys.argv[1]))

"""Retrieval in a second process, so that a fast job's engine has the interpreter to itself."""

import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from time import perf_counter, thread_time

import orjson

from code4uie.records import Record
from code4uie.retrieve.index import Retriever, Search, load_search

_SECONDS_WORTH_MOVING = 0.2
_SHARE_WORTH_MOVING = 0.03


class MovingSearch:
    """Searches in this process, and moves to a child process once that takes enough of the job's time."""

    def __init__(self, search: Search, folder: Path) -> None:
        self.here, self._folder = search, folder
        self._child: subprocess.Popen[bytes] | None = None
        self.go_idle()

    def search(self, sentences: Sequence[Record], count: int) -> list[list[int]]:
        if (child := self._child) and child.stdin and child.stdout:
            with suppress(OSError, ValueError):  # It was killed, and this process can do the same work.
                child.stdin.write(orjson.dumps([[sentence.text for sentence in sentences], count]) + b"\n")
                child.stdin.flush()
                return list(orjson.loads(child.stdout.readline()))
        began_at = thread_time()
        found = self.here.search(sentences, count)
        self._seconds += thread_time() - began_at
        worth = max(_SECONDS_WORTH_MOVING, _SHARE_WORTH_MOVING * (perf_counter() - self._since))
        if self._seconds > worth and not child:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, self._folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"},
            )
        return found

    def go_idle(self) -> None:
        child, self._child = self._child, None
        self._seconds, self._since = 0.0, perf_counter()
        if child:
            with suppress(OSError), child:
                child.kill()


if __name__ == "__main__":
    # It ends with its input, and so with its parent, however that ends.
    if sys.platform != "win32":
        os.nice(5)  # It works ahead, so it can wait for a core when a reply cannot.
    search = load_search(Path(sys.argv[1]), Retriever())
    for texts, count in map(orjson.loads, sys.stdin.buffer):
        found = search.search([Record("", text) for text in texts], count)
        print(orjson.dumps(found).decode(), flush=True)

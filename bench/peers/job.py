"""What the runners share. They run in the peers' environments, so this needs only the standard library."""

import json
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from time import perf_counter
from typing import Any

Json = dict[str, Any]

API_KEY = "none"
MAX_TOKENS = 256
NO_LIMIT = 10**12
"""For peers whose own default is a low quota."""


@dataclass(frozen=True)
class Job:
    url: str
    model: str
    documents: list[Json]
    examples: list[Json]
    concurrency: int
    rpm: int | None
    tpm: int | None
    output: str | None
    chunk_chars: int | None

    @cached_property
    def instruction(self) -> str:
        types = sorted({entity["type"] for example in self.examples for entity in example["entities"]})
        return (
            f"Extract the named entities ({', '.join(types)}) in order of appearance. "
            "Use the exact text, and do not paraphrase or overlap entities."
        )

    def preamble(self, show: Callable[[Json], Json] | None = None) -> str:
        """The instruction and the examples, for peers that leave the prompt to their users."""
        show = show or (lambda entity: {"type": entity["type"], "text": entity["text"]})
        shots = [f"{ask(shot)} {json.dumps(list(map(show, shot['entities'])))}" for shot in self.examples]
        return "\n\n".join([f"{self.instruction} Answer with a JSON list.", *shots, ""])


def ask(document: Json) -> str:
    return f"Text: {document['text']}\nEntities:"


def measure(run: Callable[[Job], int]) -> None:
    """Time `run`, which returns how many documents it finished. If it raises, its user has no results."""
    fields = json.loads(sys.argv[1])
    report = Path(fields.pop("report"))
    for name in ("documents", "examples"):
        fields[name] = [json.loads(line) for line in Path(fields[name]).read_bytes().splitlines()]
    job = Job(**fields)
    started = perf_counter()
    try:
        finished = run(job)
    except Exception:
        traceback.print_exc()
        finished = 0
    seconds, lost = perf_counter() - started, len(job.documents) - finished
    report.write_text(json.dumps({"seconds": seconds, "finished": finished, "lost": lost}))

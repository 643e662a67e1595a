"""Check an install: run a job with retrieval through its `code4uie` command, and compare every result.

The simulated model knows only the names that the prompt's examples show, so poor retrieval fails too.
"""

import json
import os
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from code4uie.testing import Simulator

NAMES = [f"Ada{number}" for number in range(600)]  # Enough for the search to go through HNSW.


def labelled(before, name, after):
    entity = {"type": "PER", "text": name, "start": len(before), "end": len(before + name)}
    return {"id": name, "text": before + name + after, "entities": [entity]}


def answer(request):
    call = f'Person("{re.search(r"Ada\d+", request.question)[0]}")'
    return f"result = [{call if call in request.text else ''}]"


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


expected = [labelled("In Zürich, they met ", name, " at noon.") for name in NAMES[::3]]
with TemporaryDirectory() as folder, Simulator(answer=answer) as server:
    write(Path(folder, "examples.jsonl"), [labelled("Then ", name, " left.") for name in NAMES])
    write(Path(folder, "in.jsonl"), [{"id": row["id"], "text": row["text"]} for row in expected])
    flags = "in.jsonl -o out.jsonl --examples examples.jsonl --schema conll03 --model vllm:any --base-url"
    subprocess.run(
        [Path(sys.executable).with_name("code4uie"), "extract", *flags.split(), server.url],
        cwd=folder,
        env=os.environ | {"CODE4UIE_CACHE": folder, "PYTHONWARNINGS": "error::DeprecationWarning"},
        check=True,
    )
    results = list(map(json.loads, Path(folder, "out.jsonl").read_bytes().splitlines()))

assert len(results) == len(expected), f"{len(results)} results for {len(expected)} documents"
found = {result["id"]: result["entities"] for result in results}
for row in expected:
    (wanted,) = row["entities"]
    assert [{key: entity[key] for key in wanted} for entity in found[row["id"]]] == [wanted], row
print(f"{len(results)} right results on Python {sys.version.split()[0]}, tokenizers {version('tokenizers')}")

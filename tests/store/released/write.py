"""Wrote the folder 0617376 beside it: jobs and an index as that release saves them.

Run it from an empty folder, with a checkout of that commit first on PYTHONPATH.
"""

import json
import math
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import openai
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers

from code4uie.testing import Simulator
from jobs import documents, find_names, write_lines

EXAMPLES = [
    {"text": f"Cy{n} met Di{n} on 3. Mai. Then Cy{n} left.", "entities": [{"type": "PER", "text": f"Di{n}"}]}
    for n in range(12)
]
ROWS = [
    {"id": "german", "text": "Ada90 kam am 3. Oktober 2021 zu Bo90.", "desk": "Köln"},
    {"id": "empty", "text": "Ada91 got no reply."},
    *documents(8),
]


def start(*arguments):
    return subprocess.Popen([sys.executable, "-m", "code4uie", *arguments], stderr=subprocess.PIPE, text=True)


def write_encoder(folder):
    words = ["[UNK]", "met", "on", "Then", "left", "today", "."]
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    folder.mkdir()
    tokenizer.save(str(folder / "tokenizer.json"))
    table = np.random.default_rng(0).normal(size=(len(words), 8)).astype(np.float32)
    save_file({"embeddings": table}, folder / "model.safetensors")


write_lines(Path("examples.jsonl"), EXAMPLES)
write_lines(Path("input.jsonl"), ROWS)
write_encoder(Path("encoder"))
start("index", "examples.jsonl", "-o", "index", "--encoder", "encoder").communicate()
shutil.rmtree("encoder")
Path("notes").mkdir()
Path("notes/a.txt").write_text("Ada1 wrote.")
with Simulator(answer=lambda request: "" if "Ada91" in request.question else find_names(request)) as server:
    flags = ["--schema", "conll03", "--model", "openai:simulated", "--base-url", server.url]
    start(
        "extract", "input.jsonl", "-o", "pilot.jsonl", *flags, "--examples=index", "--limit=6"
    ).communicate()
    start("extract", "./notes", "-o", "notes.jsonl", *flags).communicate()
    server.requests.clear()
    server.batch_seconds = math.inf
    fixed = ["--examples=examples.jsonl", "--retrieval=fixed", "--batch-api"]
    process = start("extract", "input.jsonl", "-o", "batch.jsonl", *flags, *fixed)
    process.stderr.readline()
    process.terminate()
    process.communicate()
    # What the provider holds: the batch's requests, which a test gives to a new simulator.
    client = openai.OpenAI(base_url=server.url, api_key="any")
    (batch,) = client.batches.list()
    requests = [json.loads(line) for line in client.files.content(batch.input_file_id).text.splitlines()]
    Path("provider.json").write_text(json.dumps({"id": batch.id, "requests": requests}))

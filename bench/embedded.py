"""Sentences a minute: the default recipe on the embedded model, against the paper's through plain `generate`.

python -m bench.embedded [--set conll03] [-n 16]
"""

import argparse
import time

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from bench.datasets import SETS, table
from code4uie import Extractor, Method
from code4uie.answer.llm.plan import open_plan
from code4uie.call.backends.local import LocalBackend
from code4uie.call.embedded import DEFAULT_MODEL
from code4uie.compute.device import best_device
from code4uie.prompt.form import Prompt

GENERATE_BATCH = 8


def seconds_of_generate(name: str, prompts: list[Prompt]) -> float:
    """Left-padded batches, each row stopping at its stop strings, in the precision that we use too."""
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    device, has_bfloat16 = best_device()
    network = AutoModelForCausalLM.from_pretrained(
        name, dtype=torch.bfloat16 if has_bfloat16 else torch.float32
    )
    network.to(device)
    started = time.perf_counter()
    for start in range(0, len(prompts), GENERATE_BATCH):
        batch = prompts[start : start + GENERATE_BATCH]
        network.generate(
            **tokenizer([prompt.code for prompt in batch], padding=True, return_tensors="pt").to(device),
            do_sample=False,
            max_new_tokens=max(prompt.max_tokens for prompt in batch),
            stop_strings=list(batch[0].stop),
            tokenizer=tokenizer,
        )
    return time.perf_counter() - started


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", default="conll03", choices=SETS)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("-k", type=int, default=20, help="examples in the paper's prompt")
    parser.add_argument("-n", type=int, default=16, help="sentences")
    given = parser.parse_args()
    data = SETS[given.set]
    sentences, pool = data.sample("test", given.n), data.files("pool")
    plan = open_plan(
        data.schema, pool, data.task, Method(recipe="paper", k=given.k, stages=1), LocalBackend("")
    )
    prompts = list(map(plan.first_prompt, sentences, plan.picks(sentences, plan.open_search()), strict=False))
    plain = seconds_of_generate(given.model, prompts)
    with Extractor(data.schema, examples=pool, task=data.task, model=f"local:{given.model}") as extractor:
        extractor.extract("Loading is not timed.")
        ours = extractor.run(sentences).seconds
    rows = [
        [f"the paper's, k={given.k}, generate", 60 * given.n / plain],
        ["the default, embedded", 60 * given.n / ours],
    ]
    print(table(["Recipe", "Sentences a minute"], rows))

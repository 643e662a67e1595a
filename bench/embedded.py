"""Sentences a minute of the embedded model, against transformers' batched `generate` on the same prompts.

python bench/embedded.py --schema conll03 --examples eng.train.gz eng.testa
"""

import argparse
import asyncio
import random
import time
from contextlib import aclosing, contextmanager
from typing import get_args

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from code4uie.call.embedded import DEFAULT_MODEL, EmbeddedModel, Precision
from code4uie.prompt.compact import CompactRecipe
from code4uie.prompt.form import Prompt
from code4uie.read import read
from code4uie.retrieve.index import Retriever, open_pool, open_search
from code4uie.schema import load_schema
from code4uie.task import task_for

GENERATE_BATCH = 8


def default_prompts(arguments):
    schema = load_schema(arguments.schema)
    task = task_for(arguments.task, schema)
    pool = open_pool(arguments.examples)
    sentences = random.Random(0).sample(list(read(arguments.sentences)), arguments.n)
    recipe = CompactRecipe(schema, task, pool)
    picks = open_search(pool, Retriever(), schema, task).search(sentences, recipe.default_k)
    return [recipe.extraction(sentence.text, near) for sentence, near in zip(sentences, picks, strict=True)]


@contextmanager
def timed(label, sentences):
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{label:<18} {60 * sentences / wall:7.1f} sentences a minute {cpu / sentences:7.2f} CPU s each")


def plain_replies(name, prompts):
    """Left-padded float32 batches on the CPU, each row stopping at its stop strings."""
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    network = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    replies = []
    with timed("generate, float32", len(prompts)):
        for start in range(0, len(prompts), GENERATE_BATCH):
            batch = prompts[start : start + GENERATE_BATCH]
            tokens = tokenizer([prompt.code for prompt in batch], padding=True, return_tensors="pt")
            output = network.generate(
                **tokens,
                do_sample=False,
                max_new_tokens=max(prompt.max_tokens for prompt in batch),
                stop_strings=list(batch[0].stop),
                tokenizer=tokenizer,
            )
            texts = tokenizer.batch_decode(output[:, tokens.input_ids.shape[1] :], skip_special_tokens=True)
            for prompt, text in zip(batch, texts, strict=True):
                replies.append(prompt.opening + min((text.partition(s)[0] for s in prompt.stop), key=len))
    return replies


async def embedded_replies(name, prompts, precision):
    async with aclosing(EmbeddedModel(name, precision=precision)) as model:
        await model.complete(Prompt("Loading is not timed.", (), "", max_tokens=1))
        slots = asyncio.Semaphore(model.width)

        async def ask(prompt):
            async with slots:
                return (await model.complete(prompt)).text

        with timed(f"embedded, {precision}", len(prompts)):
            return await asyncio.gather(*map(ask, prompts))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sentences", help="a file with one sentence a record")
    parser.add_argument("--schema", required=True)
    parser.add_argument("--examples", required=True)
    parser.add_argument("--task", choices=["ner", "re", "ed", "ee"])
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("-n", type=int, default=32, help="how many sentences to draw")
    parser.add_argument("--precision", nargs="+", choices=get_args(Precision), default=["auto", "int8"])
    arguments = parser.parse_args()
    prompts = default_prompts(arguments)
    plain = plain_replies(arguments.model, prompts)
    for precision in arguments.precision:
        replies = asyncio.run(embedded_replies(arguments.model, prompts, precision))
        same = sum(ours == theirs for ours, theirs in zip(replies, plain, strict=True))
        print(f"{'':<18} {same} of {len(prompts)} replies are the same as generate's")


if __name__ == "__main__":
    main()

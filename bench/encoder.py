"""MPNet as code4uie runs it, beside `SentenceTransformer.encode` with its defaults.

python -m bench.encoder [--set conll03] [--pool 768] [--queries 256]
"""

import argparse
import time

import numpy as np
from sentence_transformers import SentenceTransformer

from bench.datasets import SETS, in_loads, table
from code4uie.retrieve.embedding import DEFAULT_ENCODER
from code4uie.retrieve.transformer import load_encoder


def neighbours(encode, pool: list[str], queries: list[str]) -> tuple[float, np.ndarray]:
    encode(pool[:8])
    texts, started = pool + queries, time.perf_counter()
    vectors = encode(texts)
    rate = len(texts) / (time.perf_counter() - started)
    distances = ((vectors[len(pool) :, None] - vectors[: len(pool)]) ** 2).sum(axis=2)
    return rate, distances.argsort(axis=1)[:, :8]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", default="conll03", choices=SETS)
    parser.add_argument("--pool", type=int, default=768)
    parser.add_argument("--queries", type=int, default=256)
    given = parser.parse_args()
    pool, queries = (
        list(dict.fromkeys(record.text for record in SETS[given.set].sample(split, size)))
        for split, size in (("pool", given.pool), ("test", given.queries))
    )
    ours = load_encoder(DEFAULT_ENCODER)
    plain_rate, plain = neighbours(SentenceTransformer(DEFAULT_ENCODER).encode, pool, queries)
    rate, found = neighbours(
        lambda texts: np.concatenate([ours(load) for load in in_loads(texts)]),
        pool,
        queries,
    )
    same = 100 * np.mean([len(set(a) & set(b)) / 8 for a, b in zip(plain, found, strict=True)])
    rows = [["SentenceTransformer.encode", plain_rate, ""], ["code4uie", rate, float(same)]]
    print(table(["Encoder", "Sentences a second", "% of the same 8 neighbours"], rows))

"""How well and how fast examples are found, with no language model.

    python -m bench.retrieval [--split dev] [--methods hybrid embedding random]

Coverage is the share of a sentence's gold mentions, by type and string, that its 8 examples also have.
"""

import argparse
import time

from bench.datasets import SETS, in_loads, table
from code4uie import Method
from code4uie.answer.llm.plan import open_plan
from code4uie.call.backends.local import LocalBackend
from code4uie.prompt.tokens import chat_tokens


def measure(name: str, split: str, retrieval: str, size: int) -> list[object]:
    data = SETS[name]
    plan = open_plan(
        data.schema, data.files("pool"), data.task, Method(k=8, retrieval=retrieval), LocalBackend("")
    )
    sentences, search = data.sample(split if getattr(data, split) else "test", size), plan.open_search()
    started = time.perf_counter()
    picks = [found for load in in_loads(sentences) for found in plan.picks(load, search)]
    seconds = time.perf_counter() - started
    covered = wanted = tokens = 0
    for sentence, found in zip(sentences, picks, strict=True):
        shown = {(m.type, m.text) for at in found for m in plan.pool[at].mentions()}
        mentions = {(m.type, m.text) for m in sentence.mentions()}
        covered, wanted = covered + len(mentions & shown), wanted + len(mentions)
        tokens += chat_tokens(plan.recipe.extraction(sentence, found))
    row = [name, retrieval, 100 * covered / wanted, tokens // len(sentences), round(len(sentences) / seconds)]
    return [*row, f"{recall(search.here, sentences):.3f}" if retrieval == "hybrid" else ""]


def recall(search, sentences) -> float:
    """The share of HNSW's 8 neighbours that are as near as exact search's eighth, so that ties are fair."""
    graph, queries = search.graph, search.encode(sentences)

    def distances(positions):
        return ((graph.vectors[positions] - queries[:, None]) ** 2).sum(axis=2)

    limit = distances(graph.exact(queries, 8))[:, -1:]
    return float((distances(graph.nearest(queries, 8)) <= limit + 1e-6).mean())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--sets", nargs="+", default=["conll03", "conll04", "ade"])
    parser.add_argument("--methods", nargs="+", default=["hybrid", "random"])
    parser.add_argument("--size", type=int, default=1000)
    given = parser.parse_args()
    rows = [measure(name, given.split, method, given.size) for name in given.sets for method in given.methods]
    print(table(["Set", "Retrieval", "Coverage", "Prompt tokens", "Sentences a second", "HNSW recall"], rows))

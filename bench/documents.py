"""Whole documents: what passages cost, and what they do to the results.

python -m bench.documents cost       prompt tokens and bills, against LangExtract and one sentence a call
python -m bench.documents perfect    F1 of a simulated model that answers the gold strings
python -m bench.documents curve      F1 of a real model for each passage size. It takes hours, and resumes
"""

import argparse
import json
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from tokenizers import Tokenizer

from bench.accuracy.runs import Outcome, interval, scored
from bench.accuracy.tables import gain
from bench.datasets import DATA, RUNS, SETS, DataSet, table
from bench.peers import run_peer
from bench.perfect import FREE, PerfectModel, ceiling
from code4uie import Extractor, Files, Method, Record
from code4uie.options import PASSAGE_SIZE
from code4uie.prompt.tokens import TOKENS_A_MESSAGE
from code4uie.split import join, sentences
from code4uie.testing import Request, Simulator

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
TOKENIZER = "HuggingFaceTB/SmolLM2-360M-Instruct"
SIZES = (1_000, 1_500, 2_000, 3_000)
SENTENCE = Method(split="sentence")
LANGEXTRACT_CHARS = 1_000  # Its default.

# The shortest prefix that is cached, whether a request must mark it, and the prices of a write and a read.
CACHING = {
    "OpenAI, automatic": (1_024, False, 1, 0.1),
    "OpenAI, marked": (1_024, True, 1.25, 0.1),
    "Anthropic": (512, True, 1.25, 0.1),
}


def cost(count: int) -> str:
    articles = SETS["casie"].records("test")[:count]
    with Simulator(answer=lambda _: '{"extractions": []}') as server:
        langextract(articles, server.url)
    runs = {"LangExtract, 4 examples": server.requests}
    methods = {"A sentence a call": SENTENCE} | {_named(size): Method(passage_size=size) for size in SIZES}
    runs |= {
        name: _requests(SETS["conll03"], articles, method, _no_entities) for name, method in methods.items()
    }
    events = {
        name: _requests(SETS["casie"], articles, methods[name], PerfectModel(articles))
        for name in ("A sentence a call", _named(PASSAGE_SIZE))
    }
    alone = sum(_tokens(article.text) for article in articles)
    return f"{_bills('conll03', runs)}\n\n{_bills('casie', events)}\n\nThe articles alone: {alone:,} tokens"


def _no_entities(request: Request) -> str:
    return "result = []"


def _named(size: int) -> str:
    return f"Passages of {size:,}" + " (default)" * (size == PASSAGE_SIZE)


def _requests(data: DataSet, documents: list[Record], method: Method, answer: Callable) -> list[Request]:
    with Simulator(answer=answer) as server:
        _extract(data, documents, method, "openai:gpt-6-luna", server.url)
    return server.requests


def _extract(data: DataSet, documents: list[Record], method: Method, model: str, url: str) -> list[Record]:
    limits = replace(FREE, concurrency=8, timeout=3_600)
    options = {"examples": data.files("pool"), "task": data.task, "method": method, "limits": limits}
    with Extractor(data.schema, model=model, base_url=url, **options) as extractor:
        return list(extractor.stream(Record(document.id, document.text) for document in documents))


def langextract(documents: list[Record], url: str) -> list[Record]:
    """It cannot retrieve, so it gets four examples from the pool that between them show every type."""
    pool = SETS["conll03"].sample("pool", 1_000)
    types = ("PER", "ORG", "LOC", "MISC")
    examples = [next(r for r in pool if r.entities and r.entities[0].type == type_) for type_ in types]
    with TemporaryDirectory() as folder:
        paths = {name: Path(folder, f"{name}.jsonl") for name in ("documents", "examples", "output")}
        for name, records in (("documents", documents), ("examples", examples)):
            paths[name].write_bytes(b"".join(map(Record.to_line, records)))
        if run_peer("langextract", url=url, concurrency=8, chunk_chars=LANGEXTRACT_CHARS, **paths).lost:
            raise RuntimeError("LangExtract failed: see last-run.log in its environment")
        return list(Files(paths["output"]))


def _bills(schema: str, runs: dict[str, list[Request]]) -> str:
    """Each figure but the calls and tokens is a share of the first row's."""
    figures = {
        name: [
            sum(map(_prompt_tokens, requests)),
            sum(len(request.text.encode()) for request in requests),
            *(_billed(requests, *rule) for rule in CACHING.values()),
        ]
        for name, requests in runs.items()
    }
    first = next(iter(figures.values()))
    rows = [
        [name, len(runs[name]), row[0], *(f"{one / base:.2f}" for one, base in zip(row, first, strict=True))]
        for name, row in figures.items()
    ]
    return table([f"`{schema}`", "Calls", "Prompt tokens", "Share", "In bytes", *CACHING], rows)


def _billed(requests: list[Request], shortest: int, needs_mark: bool, write: float, read: float) -> float:
    """The prompts' price, in tokens at the plain price. The cache is taken never to expire."""
    common = os.path.commonprefix([request.text for request in requests])  # noqa: RUF071
    total, seen = 0.0, set()
    for request in requests:
        first = request.blocks[0]
        prefix = first.text if first.role == "system" and len(first.text) > len(common) else common
        total += _prompt_tokens(request)
        if _tokens(prefix) >= shortest and (first.breakpoint or not needs_mark):
            total += _tokens(prefix) * ((read if prefix in seen else write) - 1)
            seen.add(prefix)
    return total


def _prompt_tokens(request: Request) -> int:
    return sum(_tokens(block.text) + TOKENS_A_MESSAGE for block in request.blocks)


@cache
def _tokens(text: str) -> int:
    return len(_tokenizer().encode(text))


@cache
def _tokenizer() -> Tokenizer:
    return Tokenizer.from_pretrained(TOKENIZER)


def perfect() -> str:
    names = ("conll03", "conll04", "ade", "nyt", "phee")
    sets = {name: (SETS[name], list(joined(SETS[name].records("test"), PASSAGE_SIZE))) for name in names}
    sets["casie"] = SETS["casie"], SETS["casie"].records("test")
    sets["wikievents"] = DataSet(None, "ee", "", ""), list(with_informative_mentions("test"))
    rows = []
    for name, (data, gold) in sets.items():
        alone, together = (ceiling(data, gold, split=split) for split in ("sentence", "passage"))
        for measure in together:
            scores = alone[measure].f1, together[measure].f1, alone[measure].recall, together[measure].recall
            outside = f"{_share_outside(gold):.0%}" if measure == "arguments" else ""
            rows.append([name, measure, together[measure].gold, outside, *(f"{s:.2f}" for s in scores)])
    columns = [f"{score}, {split}" for score in ("F1", "Recall") for split in ("sentences", "passages")]
    return table(["Set", "Measure", "Gold", "In another sentence", *columns], sorted(rows))


def joined(records: list[Record], length: int) -> Iterator[Record]:
    """Sentences as the paragraphs of documents, each as long as fits in `length` characters."""
    text, parts = "", []
    for number, record in enumerate(records):
        if parts and len(text) + len(record.text) > length:
            yield join(Record(str(number), text), parts, record.labelled)
            text, parts = "", []
        parts.append((len(text), record))
        text += f"{record.text}\n\n"


def with_informative_mentions(split: str) -> Iterator[Record]:
    """WikiEvents, with each argument moved to the nearest mention that has its cluster's informative name."""
    path, coreference = DATA / f"wikievents/{split}.jsonl", DATA / f"wikievents/coref/{split}.jsonlines"
    clusters = {row["doc_key"]: row for row in map(json.loads, coreference.read_bytes().splitlines())}
    for record, row in zip(Files(path), map(json.loads, path.read_bytes().splitlines()), strict=True):
        pairs = zip(row["entity_mentions"], record.entities, strict=True)
        mentions = {raw["id"]: (raw["text"], mention) for raw, mention in pairs}
        named, own = {}, clusters[row["doc_id"]]
        for ids, name in zip(own["clusters"], own["informative_mentions"], strict=True):
            named |= dict.fromkeys(ids, [mentions[id_][1] for id_ in ids if mentions[id_][0] == name])  # noqa: RUF024
        events = []
        for event, raw in zip(record.events, row["event_mentions"], strict=True):
            arguments = []
            for argument, its in zip(event.arguments, raw["arguments"], strict=True):
                options = named.get(its["entity_id"]) or [argument.mention]
                nearest = min(options, key=lambda mention: abs(mention.start - event.trigger.start))
                arguments.append(replace(argument, mention=nearest))
            events.append(replace(event, arguments=tuple(dict.fromkeys(arguments))))
        yield Record(record.id, record.text, events=tuple(events))


def _share_outside(gold: list[Record]) -> float:
    outside = []
    for record in gold:
        spans = sentences(record.text)
        for event in record.events:
            start, end = next(span for span in spans if span[1] > event.trigger.start)
            outside += [not start <= argument.mention.start < end for argument in event.arguments]
    return sum(outside) / len(outside)


def curve(model: str, count: int, length: int, sizes: list[int]) -> str:
    from bench.accuracy.chat import chat_server

    data = SETS["conll03"]
    documents = list(joined(data.records("test"), length))
    Random(0).shuffle(documents)  # A larger count then reuses the replies of a smaller one.
    gold = documents[:count]
    methods = {"A sentence a call": SENTENCE} | {_named(size): Method(passage_size=size) for size in sizes}
    outcomes: dict[str, Outcome] = {}
    with chat_server(model, RUNS / "documents" / re.sub(r"\W+", "-", model)) as server:
        for name, method in {"LangExtract, 4 examples": None, **methods}.items():
            before = server.stats.input_tokens
            results = (
                _extract(data, gold, method, "openai:chat", server.url)
                if method
                else langextract(gold, server.url)
            )
            tokens = (server.stats.input_tokens - before) / len(gold)
            outcomes[name] = scored(results, gold, "ner", prompt_tokens=tokens)
    theirs, alone, *_, longest = outcomes.values()
    rows = [
        [
            name,
            one.f1,
            interval(one.resampled()),
            round(one.prompt_tokens),
            *(gain([one], [other]) for other in (theirs, alone, longest)),
        ]
        for name, one in outcomes.items()
    ]
    gains = "Over LangExtract", "Over sentences", "Over the last row"
    return table([model, "F1", "95% interval", "Tokens a document", *gains], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=("cost", "perfect", "curve"))
    parser.add_argument("--documents", type=int, help="default: 60 for cost, and 20 for curve")
    parser.add_argument("--model", default=MODEL, help="for curve: a chat model's name or folder")
    parser.add_argument("--length", type=int, default=max(SIZES), help="for curve: characters in a document")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES, help="for curve")
    given = parser.parse_args()
    parts = {
        "cost": lambda: cost(given.documents or 60),
        "perfect": perfect,
        "curve": lambda: curve(given.model, given.documents or 20, given.length, given.sizes),
    }
    print(parts[given.part]())

"""The most that any model could score: a simulated one answers the gold strings, and the engine places them.

python -m bench.perfect
"""

import json
import re
from bisect import bisect_left
from itertools import batched

from bench.datasets import DATA, OPEN_SETS, SETS, table
from code4uie import Entity, Extractor, Files, Limits, Method, Record, evaluate
from code4uie.records import Mention
from code4uie.score import Evaluation
from code4uie.split import sentences
from code4uie.testing import Request, Simulator

# Corpora for running text, each with how many of its records make a document and what goes between them.
RUNNING_TEXT = {
    "CoNLL03": ("conll03/eng.testb", 20, " "),
    "CoNLL04": ("conll04/conll04_test.json", 20, " "),
    "WikiEvents": ("wikievents/test.jsonl", 1, ""),
    "WNUT17": ("wnut17/emerging.test.annotated", 20, " "),
    "CrossNER": ("crossner/ai/test.txt", 20, " "),
    "SciERC": ("scierc/train.json", 1, ""),
    "ADE": ("ade/ade_split_0_test.json", 20, " "),
    "NCBI": ("instructuie-format/ncbi/test.json", 20, " "),
    "GENIA": ("genia/dev.jsonlines", 20, " "),
    "Portuguese": ("uner-pt/pt_bosque-ud-test.iob2", 20, " "),
    "Chinese": ("weibo/weiboNER_2nd_conll.test", 20, ""),
}
_TOKENISERS_SPACE = re.compile(r" (?=[.,;:!?)](?: |$))|(?<=\() ")


class Thing(Entity):
    """Any mention."""


FREE = Limits(price=(0, 0))


class PerfectModel:
    """Answers with the gold strings that lie inside the sentence that it is shown, in reading order."""

    def __init__(self, gold: list[Record]) -> None:
        self._sentences: dict[str, tuple[Record, int, int]] = {}
        for record in gold:
            for start, end in [*sentences(record.text), (0, len(record.text))]:
                self._sentences.setdefault(record.text[start:end], (record, start, end))

    def __call__(self, request: Request) -> str:
        record, start, end = self._sentences[json.loads(request.question.removeprefix("text = "))]

        def inside(*mentions) -> bool:
            return all(start <= mention.start and mention.end <= end for mention in mentions)

        calls = [(e.start, e.type, [_span(e, typed=False)]) for e in record.entities or () if inside(e)]
        for relation in record.relations or ():
            if inside(relation.head, relation.tail):
                calls.append(
                    (relation.head.start, relation.type, [_span(relation.head), _span(relation.tail)])
                )
        for event in record.events or ():
            roles: dict[str, list[str]] = {}
            for argument in sorted(event.arguments, key=lambda argument: argument.mention.start):
                if inside(argument.mention):
                    roles.setdefault(_name(argument.role), []).append(_span(argument.mention))
            if inside(event.trigger):
                values = [f"{role}=[{', '.join(spans)}]" for role, spans in roles.items()]
                calls.append((event.trigger.start, event.type, [_span(event.trigger), *values]))
        calls.sort(key=lambda call: call[0])
        written = (f"{_name(label)}({', '.join(values)})" for _, label, values in calls)
        return f"result = [{', '.join(written)}]"


def _name(label: str) -> str:
    return re.sub(r"\W", "_", label)


def _span(mention, *, typed: bool = True) -> str:
    return f"{_name(mention.type)}({mention.text!r})" if typed and mention.type else repr(mention.text)


def gold_of(name: str) -> list[Record]:
    """The test split, and for CASIE every article."""
    splits = ("pool", "dev", "test") if name == "casie" else ("test",)
    return [record for split in splits for record in SETS[name].records(split)]


def ceiling(name: str, gold: list[Record], **method) -> Evaluation:
    data = SETS[name]
    with Simulator(answer=PerfectModel(gold), record=False) as server:
        extractor = Extractor(
            data.schema,
            examples=None if data.schema else gold,
            task=data.task,
            model="openai:perfect",
            base_url=server.url,
            limits=FREE,
            method=Method(k=0, stages=1, **method),
        )
        results = list(extractor.stream(Record(record.id, record.text) for record in gold))
    return evaluate(results, gold, task=data.task)


def as_documents(records: list[Record], size: int, gap: str) -> list[Record]:
    """The records joined, with punctuation closed up as people write it. Each entity becomes a Thing."""
    documents = []
    for batch in batched(records, size, strict=False):
        text, spans = "", set()
        for record in batch:
            removed = [space.start() for space in _TOKENISERS_SPACE.finditer(record.text)]
            for entity in record.entities or ():
                spans.add(
                    tuple(len(text) + at - bisect_left(removed, at) for at in (entity.start, entity.end))
                )
            text += _TOKENISERS_SPACE.sub("", record.text) + gap
        things = tuple(Mention(text[start:end], start, end, "Thing") for start, end in sorted(spans))
        documents.append(Record(str(len(documents)), text, entities=things))
    return documents


def running_text(name: str) -> dict[str, int]:
    """What splitting and grounding do to a perfect model's mentions, with default settings."""
    path, size, gap = RUNNING_TEXT[name]
    gold = as_documents(list(Files(DATA / path)), size, gap)
    with Simulator(answer=PerfectModel(gold), record=False) as server:
        extractor = Extractor([Thing], model="openai:perfect", base_url=server.url, limits=FREE)
        results = list(extractor.stream(Record(record.id, record.text) for record in gold))
    wanted, placed = (
        {(r.id, e.start, e.end) for r in records for e in r.entities} for records in (gold, results)
    )
    return {
        "Documents": len(gold),
        "Calls": sum(len(sentences(record.text)) for record in gold),
        "Mentions": len(wanted),
        "Lost": len(wanted - placed),
        "Falsely placed": len(placed - wanted),
    }


if __name__ == "__main__":
    counts = {name: running_text(name) for name in RUNNING_TEXT}
    counts["All"] = {key: sum(row[key] for row in counts.values()) for key in counts["Chinese"]}
    rows = [
        [name, *row.values(), f"{row['Lost'] / row['Mentions']:.2%}", row["Calls"] / row["Documents"]]
        for name, row in counts.items()
    ]
    print(table(["Set", *counts["All"], "Share lost", "Calls a document"], rows), end="\n\n", flush=True)
    rows = []
    for name in (*OPEN_SETS, "genia"):
        gold = gold_of(name)
        for measure, score in ceiling(name, gold).measures.items():
            rows.append([name, len(gold), measure, score.gold, score.gold - score.correct, f"{score.f1:.2f}"])
    print(table(["Set", "Documents", "Measure", "Gold", "Missed", "F1"], rows))

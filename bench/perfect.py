"""The most that any model could score: a simulated one answers the gold strings, and the engine places them.

python -m bench.perfect
"""

import json
import re
from bisect import bisect_left
from collections import defaultdict
from itertools import batched, chain

from bench.datasets import DATA, OPEN_SETS, SETS, DataSet, table
from code4uie import Entity, Extractor, Files, Limits, Method, Record, evaluate
from code4uie.records import Mention
from code4uie.score import Score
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
_OPENING = 20
_TOKENISERS_SPACE = re.compile(r" (?=[.,;:!?)](?: |$))|(?<=\() ")


class Thing(Entity):
    """Any mention."""


FREE = Limits(price=(0, 0))


class PerfectModel:
    """Answers with the gold strings that it is shown, in reading order. It never says where they are."""

    def __init__(self, gold: list[Record], *, with_values: bool = False) -> None:
        self._with_values = with_values
        self._by_opening: defaultdict[str, list[tuple[Record, int]]] = defaultdict(list)
        for record in gold:
            for start, end in [(0, len(record.text)), *sentences(record.text)]:
                for stop in {min(end, start + _OPENING), start + _OPENING}:
                    self._by_opening[record.text[start:stop]].append((record, start))

    def __call__(self, request: Request) -> str:
        fields = dict(re.findall(r"^(text|context) = (.*)", request.question, re.MULTILINE))
        record, start, end = self._find(json.loads(fields["text"]))
        shown = [(start, end)]
        if "context" in fields:
            excerpts = json.loads(fields["context"]).split(" [...] ")
            starts = record.text.find(excerpts[0]), record.text.rfind(excerpts[-1], 0, start)
            shown += [(starts[at], starts[at] + len(excerpts[at])) for at in (0, -1)]

        def own(mention) -> bool:
            return start <= mention.start and mention.end <= end

        def visible(mention) -> bool:
            return any(left <= mention.start and mention.end <= right for left, right in shown)

        calls = [(e.start, e.type, [repr(e.text), *self._values(e)]) for e in record.entities or () if own(e)]
        for relation in record.relations or ():
            if all(map(visible, ends := relation.mentions())) and any(map(own, ends)):
                calls.append(
                    (relation.head.start, relation.type, [*map(self._span, ends), *self._values(relation)])
                )
        for event in record.events or ():
            roles: dict[str, list[str]] = {}
            for argument in sorted(event.arguments, key=lambda argument: argument.mention.start):
                if visible(argument.mention):
                    roles.setdefault(_name(argument.role), []).append(self._span(argument.mention))
            if own(event.trigger):
                values = [f"{role}=[{', '.join(spans)}]" for role, spans in roles.items()] + self._values(
                    event
                )
                calls.append((event.trigger.start, event.type, [self._span(event.trigger), *values]))
        calls.sort(key=lambda call: call[0])
        if "import <" in request.text:
            return f"from Schema import {', '.join({_name(label): 0 for _, label, _ in calls}) or None}"
        written = (f"{_name(label)}({', '.join(values)})" for _, label, values in calls)
        return f"result = [{', '.join(written)}]"

    def _span(self, mention) -> str:
        if not mention.type:
            return repr(mention.text)
        return f"{_name(mention.type)}({', '.join([repr(mention.text), *self._values(mention)])})"

    def _values(self, item) -> list[str]:
        return [f"{name}={value!r}" for name, value in (item.attributes or {}).items() if self._with_values]

    def _find(self, text: str) -> tuple[Record, int, int]:
        """A whole document, if one has this text, or else the first that holds it."""
        places = self._by_opening.get(text[:_OPENING]) or chain(*self._by_opening.values())
        places = [(record, start) for record, start in places if record.text.startswith(text, start)]
        record, start = min(places, key=lambda place: place[0].text != text)
        return record, start, start + len(text)


def _name(label: str) -> str:
    return re.sub(r"\W", "_", label)


def gold_of(name: str) -> list[Record]:
    """The test split, and for CASIE every article."""
    splits = ("pool", "dev", "test") if name == "casie" else ("test",)
    return [record for split in splits for record in SETS[name].records(split)]


def ceiling(data: DataSet, gold: list[Record], **method) -> dict[str, Score]:
    """The measures that depend on offsets. The model gives no attributes."""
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
    measures = evaluate(results, gold, task=data.task).measures
    return {name: score for name, score in measures.items() if name not in ("events", "attributes")}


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
        "Calls": server.stats.answered,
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
        for measure, score in ceiling(SETS[name], gold).items():
            rows.append([name, len(gold), measure, score.gold, score.gold - score.correct, f"{score.f1:.2f}"])
    print(table(["Set", "Documents", "Measure", "Gold", "Missed", "F1"], rows))

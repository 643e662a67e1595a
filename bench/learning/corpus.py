"""The sentences of the jobs, with their gold labels."""

from collections import defaultdict
from dataclasses import replace
from random import Random

from bench.datasets import RUNS
from bench.student import STUDENT_SETS
from code4uie import Record
from code4uie.split import cut, spans_of

FOLDER = RUNS / "learning"
WARM_UP = 1_500


def corpus(name: str) -> list[Record]:
    """The distinct sentences of all its splits, in their own order."""
    data = STUDENT_SETS[name]
    records = [r for split in ("pool", "dev", "test") if getattr(data, split) for r in data.records(split)]
    if name == "casie":
        records = [piece for record in records for piece in cut(record, spans_of(record, "sentence"))]
    distinct = {record.text: record for record in records}.values()
    return [replace(record, id=str(number), meta={}) for number, record in enumerate(distinct)]


def with_names_swapped(size: int) -> list[Record]:
    """CoNLL03's sentences at random, each name replaced by a random one of its type, and no two alike."""
    real, names, random = corpus("conll03"), defaultdict(list), Random(0)
    for entity in (entity for record in real for entity in record.entities):
        names[entity.type].append(entity.text)
    made: dict[str, Record] = {}
    while len(made) < size:
        record, text, entities, read = random.choice(real), "", [], 0
        for entity in record.entities:
            text += record.text[read : entity.start]
            name = random.choice(names[entity.type])
            entities.append(replace(entity, text=name, start=len(text), end=len(text) + len(name)))
            text, read = text + name, entity.end
        text += record.text[read:]
        made.setdefault(text, Record(str(len(made)), text, entities=tuple(entities)))
    return list(made.values())

"""Examples chosen without regard to meaning. Each draw is seeded by its sentence, so it repeats."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest
from random import Random

from code4uie.records import Record
from code4uie.schema.model import Schema
from code4uie.task import Task


class Baseline:
    """`fixed` takes the pool's first examples. `random` draws from all of it, `semi-random` from each type
    in turn, and `sibling` from the event types that share a parent with the given event's."""

    def __init__(self, pool: Sequence[Record], method: str, schema: Schema, task: Task) -> None:
        self._method, self._schema = method, schema
        self._everything = range(len(pool))
        self._by_class: defaultdict[str, list[int]] = defaultdict(list)
        for position, example in enumerate(() if method in ("fixed", "random") else pool):
            labels = ((kind, item.type) for kind in task.kinds for item in getattr(example, kind) or ())
            classes = (schema.find(kind, label) for kind, label in labels)
            for name in dict.fromkeys(cls.name for cls in classes if cls):
                self._by_class[name].append(position)

    def search(self, sentences: Sequence[Record], count: int) -> list[list[int]]:
        if self._method == "fixed":
            return [list(self._everything[:count])] * len(sentences)
        return [self._draw(sentence, count) for sentence in sentences]

    def _draw(self, sentence: Record, count: int) -> list[int]:
        random = Random(sentence.text)
        names = self._siblings(sentence) if self._method == "sibling" else list(self._by_class)
        random.shuffle(names)
        groups: list[Sequence[int]] = [self._by_class[name] for name in names] or [self._everything]
        drawn = zip_longest(*(random.sample(group, min(count, len(group))) for group in groups))
        return [at for at in dict.fromkeys(chain.from_iterable(drawn)) if at is not None][:count]

    def _siblings(self, sentence: Record) -> list[str]:
        given = [cls for event in sentence.events or () if (cls := self._schema.find("events", event.type))]
        parents = {cls.parent for cls in given}
        family = [name for name in self._by_class if self._schema[name].parent in parents]
        return [name for name in family if self._schema[name] not in given] or family

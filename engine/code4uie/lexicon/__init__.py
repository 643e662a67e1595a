"""Correct a weak model's answer with what the examples know. It costs no tokens."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from code4uie.lexicon import pairs, spans
from code4uie.lexicon.revise import ENTITIES, TRIGGERS, Reviser
from code4uie.lexicon.spans import Judge, Phrases, Slot
from code4uie.lexicon.tally import Observation, Tally
from code4uie.lexicon.words import Run, Words
from code4uie.records import Mention, Record
from code4uie.schema.model import Schema
from code4uie.task import Task

MAX_EXAMPLES = 50_000
"""A larger pool is sampled evenly, which bounds the time and memory that counting takes."""


class Lexicon:
    def __init__(self, pool: Sequence[Record], schema: Schema, task: Task) -> None:
        self._pool, self._schema, self._task = pool, schema, task
        positions = range(0, len(pool), (len(pool) - 1) // MAX_EXAMPLES + 1)
        examples = [_Example(pool[at], schema, task) for at in positions]
        self._position = {example.text: at for example, at in zip(examples, positions, strict=True)}
        self._phrases = Phrases((example.words, example.slots) for example in examples)
        self._related = {pairs.names(e.words, pair) for e in examples for pair in e.links or ()}
        self._tally = Tally(chain.from_iterable(map(self._observe, examples)))

    def ground(self, found: Record) -> Record:
        """Place a reply's strings, and then trim, retype, drop and add to them."""
        tally = self._tally
        if (own := self._position.get(found.text)) is not None:  # No sentence is its own example.
            tally = tally.without(self._observe(_Example(self._pool[own], self._schema, self._task)))
        return Reviser(Judge(Words(found.text), tally, self._phrases), self._schema, self._task).revise(found)

    def _observe(self, example: _Example) -> Iterator[Observation]:
        words, known = example.words, self._phrases.find(example.words)
        for slot, labels in example.slots.items():
            yield from spans.observe(words, slot, labels, self._phrases.compatible(slot, known[slot]))
        if example.links is not None:
            # Where only relations are labelled, the entities that are in none have to be guessed.
            guessed = () if example.lists_entities else self._phrases.compatible(ENTITIES, known[ENTITIES])
            entities = {**dict.fromkeys(guessed, ""), **example.slots[ENTITIES]}
            yield from pairs.observe(words, entities, example.links, self._related)


class _Example:
    """An example's labels by runs of words and classes' names, less those that the schema lacks."""

    def __init__(self, record: Record, schema: Schema, task: Task) -> None:
        self.text, self.words, self._schema = record.text, Words(record.text), schema
        self.lists_entities = record.entities is not None
        self.slots: dict[Slot, dict[Run, str]] = {}
        self.links: dict[pairs.Pair, set[str]] | None = None
        if self.lists_entities and task.kinds != ("events",):
            self._add(ENTITIES, (m for m in record.entities or () if schema.find("entities", m.type)))
        if record.relations is not None and "relations" in task.kinds:
            self._add_relations(record)
        if record.events is not None and "events" in task.kinds:
            self._add_events(record, task)

    def _add_relations(self, record: Record) -> None:
        self.links = defaultdict(set)
        self._add(ENTITIES, ())
        for relation in record.relations or ():
            head, tail = map(self.words.run_of, relation.mentions())
            if (cls := self._schema.find("relations", relation.type)) and head and tail:
                self.links[head, tail].add(cls.name)
                self._add(ENTITIES, relation.mentions())

    def _add_events(self, record: Record, task: Task) -> None:
        triggers = self.slots[TRIGGERS] = {}
        for event in record.events or ():
            if (cls := self._schema.find("events", event.type)) and (run := self.words.run_of(event.trigger)):
                triggers[run] = cls.name
                for role in cls.roles if task.with_roles else ():
                    self._add(role.name, (a.mention for a in event.arguments if cls.field(a.role) is role))

    def _add(self, slot: Slot, mentions: Iterable[Mention]) -> None:
        labels = self.slots.setdefault(slot, {})
        for mention in mentions:
            if run := self.words.run_of(mention):
                cls = self._schema.find("entities", mention.type)
                labels[run] = labels.get(run) or (cls.name if cls else "")

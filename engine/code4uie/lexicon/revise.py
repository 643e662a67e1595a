"""Rebuild one result from the runs and pairs that are likely."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from code4uie.ground import ground
from code4uie.ground.find import Finder
from code4uie.lexicon import pairs
from code4uie.lexicon.spans import LIKELY, Judge, Slot
from code4uie.lexicon.words import Run, shared
from code4uie.records import Argument, Attributes, EventMention, Kind, Mention, Record, RelationMention
from code4uie.schema.model import Class, Role, Schema
from code4uie.task import Task

# Any other slot is a role's name.
ENTITIES: Slot = 0
TRIGGERS: Slot = 1

_POSSIBLE = 0.1
"""Enough for a trigger, once the model has said that there is an event."""


class Reviser:
    def __init__(self, judge: Judge, schema: Schema, task: Task) -> None:
        self._judge, self._words, self._schema, self._task = judge, judge.words, schema, task

    def revise(self, found: Record) -> Record:
        placed = ground(found)
        ends = [end for relation in placed.relations or () for end in relation.mentions()]
        entities = self._mentions(ENTITIES, [*ends, *(placed.entities or ())])
        if placed.entities is not None:
            placed = replace(placed, entities=tuple(entity for entity in entities.values() if entity.type))
        if placed.relations is not None:
            placed = replace(placed, relations=tuple(self._relations(placed.relations, entities)))
        if placed.events is not None:
            events = (
                placed.events if self._task.events_given else tuple(self._with_triggers(found, placed.events))
            )
            placed = replace(placed, events=tuple(self._with_arguments(events, entities)))
        return placed

    def _mentions(self, slot: Slot, named: Sequence[Mention]) -> dict[Run, Mention]:
        said = {run: mention for mention in named if (run := self._words.run_of(mention))}
        labels = {run: self._class_name("entities", mention.type) for run, mention in said.items()}
        mentions = {}
        for run, (label, _) in self._judge.beliefs(slot, labels).items():
            mention = said.get(run) or self._words.mention(run)
            if label:
                source = said.get(_most_like(run, said))
                cls = self._schema[label]
                mention = replace(mention, type=cls.label, attributes=_attributes(cls, source))
            mentions[run] = mention
        return mentions

    def _relations(
        self, named: Sequence[RelationMention], entities: dict[Run, Mention]
    ) -> Iterator[RelationMention]:
        said: defaultdict[pairs.Pair, dict[str, RelationMention]] = defaultdict(dict)
        for relation in named:
            head, tail = (_most_like(self._words.run_of(end), entities) for end in relation.mentions())
            if head and tail and head != tail and (cls := self._schema.find("relations", relation.type)):
                said[head, tail][cls.name] = relation
        labels = {run: self._class_name("entities", entity.type) for run, entity in entities.items()}
        stated: set[object] = set()
        closest_first = sorted(pairs.nearby(entities), key=lambda pair: -shared(*pair))
        for pair in dict.fromkeys([*said, *closest_first]):
            chances = pairs.chances(self._judge.tally, self._words, labels, pair, said.get(pair, {}))
            for name in (name for name, chance in chances.items() if chance >= LIKELY):
                cls, source = self._schema[name], said.get(pair, {}).get(name)
                ends = [self._filler(role, entities[run]) for role, run in zip(cls.roles, pair, strict=True)]
                fact = name, pairs.names(self._words, pair)
                if ends[0] and ends[1] and (source or fact not in stated):
                    stated.add(fact)
                    yield RelationMention(cls.label, ends[0], ends[1], _attributes(cls, source))

    def _with_triggers(self, found: Record, placed: Sequence[EventMention]) -> Iterator[EventMention]:
        """An event whose trigger is made up, or is hardly ever one, takes the likeliest that is free."""
        said = {run: event for event in placed if (run := self._words.run_of(event.trigger))}
        labels = {run: self._class_name("events", event.type) for run, event in said.items()}
        beliefs = self._judge.beliefs(TRIGGERS, labels, _POSSIBLE)
        events = {run: said[like] for run in beliefs if (like := _most_like(run, said))}
        finder = Finder(found.text)
        homeless = [event for run, event in said.items() if not _most_like(run, beliefs)]
        homeless += [event for event in found.events or () if not finder.find(event.trigger.text)]
        free = sorted((run for run in beliefs if run not in events), key=lambda run: -beliefs[run].chance)
        for run, event in zip(free, homeless, strict=False):
            anchored = replace(event, trigger=self._words.mention(run))
            (events[run],) = ground(Record("", found.text, events=(anchored,))).events or ()
        for run, (label, chance) in beliefs.items():
            if (source := events.get(run)) or (not events and run == free[0] and chance >= LIKELY):
                cls, arguments = self._schema[label], source.arguments if source else ()
                yield EventMention(cls.label, self._words.mention(run), arguments, _attributes(cls, source))

    def _with_arguments(
        self, events: Sequence[EventMention], entities: dict[Run, Mention]
    ) -> Iterator[EventMention]:
        triggers = [self._words.run_of(event.trigger) for event in events]
        for event, trigger in zip(events, triggers, strict=True):
            cls = self._schema.find("events", event.type)
            assert cls
            arguments = []
            for role in cls.roles if self._task.with_roles else ():
                named = [argument.mention for argument in event.arguments if argument.role == role.label]
                said = list(map(self._words.run_of, named))
                for run, mention in self._mentions(role.name, named).items():
                    is_ours = _most_like(run, said) or max(triggers, key=lambda t: shared(t, run)) == trigger
                    if is_ours and (filler := self._filler(role, entities.get(run, mention))):
                        arguments.append(Argument(role.label, filler))
            yield replace(event, arguments=tuple(arguments))

    def _filler(self, role: Role, mention: Mention) -> Mention | None:
        """The mention, if the role admits it."""
        cls = self._schema.find("entities", mention.type) or self._schema.implied(role)
        if cls is None:
            return mention
        return replace(mention, type=cls.label) if cls in self._schema.fillers(role) else None

    def _class_name(self, kind: Kind, label: str | None) -> str:
        cls = self._schema.find(kind, label)
        return cls.name if cls else ""


def _most_like(run: Run, others: Iterable[Run]) -> Run:
    """The one that shares the most words with the run, or else an empty one."""
    overlapping = (other for other in others if shared(run, other) > 0)
    return max(overlapping, key=lambda other: (shared(run, other), -len(other)), default=Run(0))


def _attributes(cls: Class, source: Mention | RelationMention | EventMention | None) -> Attributes | None:
    """What the model said of the item. Where it said nothing, a value is unknown."""
    said = (source and source.attributes) or {}
    return {
        f.label: said[f.label] if said.get(f.label, ()) in f.choices else None for f in cls.attributes
    } or None

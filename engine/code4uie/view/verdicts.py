"""A result beside its gold, as one set of labels in which each says how the scorer counted it."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from typing import Any

from code4uie.records import EventMention, Json, Mention, Record, RelationMention
from code4uie.score import Key, Label, Mistake, argument_key, comparable, key
from code4uie.score.labels import labels_of
from code4uie.score.mistakes import sorted_out
from code4uie.view.palette import Tag

_DETAILS = ("events", "attributes")
"""The measures that judge an item which another measure has already placed."""


class Judged:
    """Items gain a `verdict`, a note of what `differs`, and the `tags` of their whole event and values."""

    def __init__(self, result: Record | None, gold: Record, measures: Collection[str]) -> None:
        self._result = comparable(result, gold) if result else Record(gold.id, gold.text)
        self._gold = gold
        self._sides = labels_of(result, gold, measures)
        self.measures = self._sides.keys()
        self._notes = defaultdict[Hashable, list[str]](list)
        self._details = defaultdict[Hashable, list[Tag]](list)
        for measure, (given, right) in self._sides.items():
            for label in (*given.values(), *right.values()) if measure in _DETAILS else ():
                tag = Tag(measure, label.name, self._verdict(measure, label.key))
                self._details[_identity(label.item)].append(tag)
            for mistake in sorted_out(measure, given, right):
                if measure in _DETAILS:
                    self._note_detail(mistake)
                elif (
                    measure != "entities" and mistake.predicted and mistake.gold
                ):  # Entities lie side by side.
                    self._note_other_reading(measure, mistake.predicted, mistake.gold)

    def tags(self) -> Iterator[Tag]:
        """What the scorer counts, and for an event's type, that one of its arguments is wrong."""
        for measure, (given, right) in self._sides.items():
            for label in (given | right).values():
                yield Tag(measure, label.name, self._verdict(measure, label.key))
        for event in (*(self._result.events or ()), *(self._gold.events or ())):
            yield from (Tag("triggers", event.type, f"{each} part") for each in self._wrong_arguments(event))

    def labels(self) -> Json:
        """The result's items, and then those of the gold that it lacks."""
        labels: Json = {"events": self._events(), "problems": [p.to_json() for p in self._result.problems]}
        for kind in ("entities", "relations"):
            right = (self._item(kind, item) for item in getattr(self._gold, kind) or ())
            labels[kind] = [self._item(kind, item) for item in getattr(self._result, kind) or ()]
            labels[kind] += (fields for fields in right if fields.get("verdict") == "missed")
        return labels

    def _events(self) -> list[Json]:
        events = self._result.events or ()
        listed = [self._event(event) for event in events]
        by_key = {key(event): fields for event, fields in zip(events, listed, strict=True)}
        for event in self._gold.events or ():
            fields = self._event(event)
            missed = [argument for argument in fields["arguments"] if argument.get("verdict") == "missed"]
            if fields.get("verdict") == "missed" or (missed and key(event) not in by_key):
                listed.append(fields | ({} if "arguments" in self._sides else {"arguments": []}))
            elif missed:
                by_key[key(event)]["arguments"] += missed
        return listed

    def _event(self, event: EventMention) -> Json:
        fields = self._item("triggers", event)
        for argument, part in zip(event.arguments, fields["arguments"], strict=True):
            part |= self._judgement("arguments", argument_key(event, argument), argument.mention)
        return fields

    def _whole_verdict(self, event: EventMention) -> str | None:
        """An event with no trigger is judged whole."""
        tags = () if event.trigger else self._details[_identity(event)]
        return next((tag.verdict for tag in tags if tag.group == "events"), None)

    def _item(self, measure: str, item: Mention | RelationMention | EventMention) -> Json:
        return item.to_json() | self._judgement(measure, key(item), item)

    def _judgement(self, measure: str, match: Key, item: Any) -> Json:
        verdict = self._verdict(measure, match) if measure in self._sides else None
        if isinstance(item, EventMention) and not item.trigger:
            verdict = self._whole_verdict(item)
        notes, owners = self._notes.get((measure, match), []), [_identity(item)]
        if verdict not in ("false", "missed"):
            ends = item.mentions() if isinstance(item, RelationMention) else ()
            owners = [*dict.fromkeys([*owners, *map(_place, (item, *ends))])]
            notes = [note for owner in owners for note in self._notes.get(owner, ())]
        tags = [list(tag) for owner in owners for tag in self._details.get(owner, ())]
        fields = {"verdict": verdict, "differs": "; ".join(notes), "tags": tags}
        return {name: value for name, value in fields.items() if value}

    def _verdict(self, measure: str, match: Key) -> str:
        given, right = self._sides[measure]
        return "false" if match not in right else "correct" if match in given else "missed"

    def _note_other_reading(self, measure: str, ours: Label, theirs: Label) -> None:
        is_same_place = [(m.start, m.end) for m in ours.mentions] == [
            (m.start, m.end) for m in theirs.mentions
        ]
        for label, other, side in ((ours, theirs, "gold"), (theirs, ours, "result")):
            words = " → ".join(f"“{mention.text}”" for mention in other.mentions)
            self._notes[measure, label.key].append(f"{side}: {other.full_name if is_same_place else words}")

    def _note_detail(self, mistake: Mistake) -> None:
        """The gold's item is not shown where the result has its like, so that one speaks for it."""
        ours, theirs = mistake.predicted, mistake.gold
        items: list[Any] = [label.item for label in (ours, theirs) if label]
        is_shown = ours or (isinstance(items[0], EventMention) and self._whole_verdict(items[0]) == "missed")
        owner = _identity(items[0]) if is_shown else _place(items[0])
        if theirs:
            self._details[owner].append(Tag(mistake.measure, theirs.name, "missed"))
        if mistake.measure == "attributes":
            self._notes[owner].append(f"gold: {theirs.full_name if theirs else f'no {ours and ours.name}'}")
        elif mistake.kind == "wrong arguments" and not any(map(self._wrong_arguments, items)):
            self._notes[owner].append("the gold gives these arguments to other events")

    def _wrong_arguments(self, event: EventMention) -> set[str]:
        """Their verdicts."""
        arguments = event.arguments if "arguments" in self._sides else ()
        return {self._verdict("arguments", argument_key(event, each)) for each in arguments} - {"correct"}


def _place(item: Any) -> Hashable:
    """What an item shares with its like on the other side."""
    if isinstance(item, EventMention) and not item.trigger:
        return key(item), frozenset(argument_key(item, each) for each in item.arguments)
    return key(item)


def _identity(item: Any) -> Hashable:
    """Events in one place are told apart by the rest of them."""
    if not isinstance(item, EventMention):
        return key(item)
    return key(item), tuple(argument_key(item, each) for each in item.arguments), repr(item.attributes)

"""A look at the examples before training: which to hold out, and what their labels are like."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from typing import Any

import numpy as np

from code4uie.errors import InputError
from code4uie.records import Mention, Record
from code4uie.schema.model import Attribute, Class, Role
from code4uie.student.labels import Labels, fillers_of
from code4uie.student.windows import find_words

_MOST_READ = 20_000
_WIDEST = 64
_RARELY = 0.01


class Survey:
    """Reads a random sample of a large pool, and all of a small one."""

    def __init__(
        self, examples: Sequence[Record], labels: Labels, seed: int, unseen: int, most_held_out: int
    ) -> None:
        """Only the last `unseen` examples may be held out."""
        self._labels = labels
        # Neighbours often come from one document. Holding them out together makes the held-out text new.
        run = int(np.clip(len(examples) // 250, 1, 25))
        starts = np.random.default_rng(seed).permutation(np.arange(0, len(examples), run))
        order = (starts[:, None] + np.arange(run)).ravel()
        order = order[order < len(examples)]
        usable = ((at, example) for at in map(int, order) if labels.teaches(example := examples[at]))
        read, self._fields_shown = {}, set[str]()
        for at, example in islice(usable, _MOST_READ):
            read[at] = labels.conformed(example)
            self._fields_shown.update(_field_names(example))
        self.sample = list(read.values())
        counts = Counter(cls.name for example in self.sample for cls, _ in self._items(example))
        if not counts:
            names = ", ".join(cls.label for cls in labels.classes if cls.kind in labels.task.kinds)
            raise InputError(
                f"the examples hold no {' or '.join(labels.task.kinds)} of the schema's types "
                f"({names:.200}), so a student has nothing to learn from"
            )

        held_out: dict[int, Record] = {}
        new = ((at, example) for at, example in read.items() if at >= len(examples) - unseen)
        for at, example in islice(new, min(len(read) // 10, 200 + len(read) // 25, most_held_out)):
            own = Counter(cls.name for cls, _ in self._items(example))
            # A rare type is all needed for learning.
            if all(counts[name] >= 3 * count for name, count in own.items()):
                held_out[at] = example
                counts -= own
        self.held_out = list(held_out.values())
        unread = order[:0]
        if len(read) == _MOST_READ:
            unread = order[order.tolist().index(next(reversed(read))) + 1 :]
        self.positions = np.concatenate([np.array([at for at in read if at not in held_out], int), unread])
        """Where the examples to train on are."""
        scale = len(order) / (len(order) - len(unread))
        self.mentions = {name: round(count * scale) for name, count in counts.items()}
        self.empty_share = sum(map(is_empty, self.sample)) / len(self.sample)
        digest = hashlib.sha256(f"{len(examples)} {getattr(examples, 'fingerprint', '')}".encode())
        for example in self.sample:
            digest.update(example.to_line())
        self.fingerprint = digest.hexdigest()

    def widest(self) -> int:
        widths = [len(list(find_words(m.text))) for example in self.sample for m in example.mentions()]
        return min(max(int(np.percentile(widths, 99.8, method="higher")) + 2, 8), _WIDEST)

    def overlaps(self) -> dict[str, str]:
        return {
            "entities": _overlaps([example.entities or () for example in self.sample]),
            "triggers": _overlaps(
                [[e.trigger for e in example.events or () if e.trigger] for example in self.sample]
            ),
        }

    def untyped(self) -> list[str]:
        balance: Counter[str] = Counter()
        for example in self.sample:
            for cls, item in self._items(example):
                for role, filler in fillers_of(cls, item):
                    balance[f"{cls.name}.{role.name}"] += -1 if filler.type else 1
        return sorted(+balance)

    def untaught(self) -> list[str]:
        labels, names = self._labels, []
        for cls in labels.classes:
            fields: list[Attribute | Role] = [each for each in cls.attributes if labels.choices(cls, each)]
            fields += labels.roles(cls) if cls.kind == "events" else ()
            shown = [cls.field(name) for name in self._fields_shown]
            names += [f"{cls.label}.{field.label}" for field in fields if field not in shown]
        return names

    def _items(self, example: Record) -> Iterator[tuple[Class, Any]]:
        for kind in self._labels.task.kinds:
            yield from ((self._labels.class_of(kind, item), item) for item in getattr(example, kind) or ())


def is_empty(example: Record) -> bool:
    return next(example.mentions(), None) is None


def _field_names(example: Record) -> Iterator[str]:
    items: list[Any] = [*example.mentions(), *(example.relations or ()), *(example.events or ())]
    for item in items:
        yield from (name for name, value in (item.attributes or {}).items() if value is not None)
    yield from (argument.role for event in example.events or () for argument in event.arguments)


def _overlaps(groups: Sequence[Sequence[Mention]]) -> str:
    """A few overlaps are more likely slips than a rule."""
    same = nested = 0
    for one, other in (pair for group in groups for pair in combinations(group[:200], 2)):
        if (one.start, one.end) == (other.start, other.end):
            same += 1
        else:
            nested += one.start < other.end and other.start < one.end
    few = _RARELY * sum(map(len, groups))
    return "any" if same > few else "nested" if nested > few else "none"

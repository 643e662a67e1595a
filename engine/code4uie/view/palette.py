"""The types on a page: their numbers, their colours and their counts."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from code4uie.records import Record, loose

VERDICTS = ("found", "correct", "false", "missed", "problem", "false part", "missed part")
"""The last two are not counted. They let a filter find the events that have such an argument."""


class Tag(NamedTuple):
    group: str
    """Named as the scorer names its measures, or `problems`."""
    label: str
    verdict: str = "found"


def tags_of(record: Record) -> Iterator[Tag]:
    yield from (Tag("entities", entity.type or "") for entity in record.entities or ())
    yield from (Tag("relations", relation.type) for relation in record.relations or ())
    for event in record.events or ():
        yield Tag("triggers", event.type)
        yield from (Tag("arguments", argument.role) for argument in event.arguments)
    yield from (Tag("problems", problem.kind, "problem") for problem in record.problems)


@dataclass(slots=True)
class Swatch:
    number: int
    group: str
    label: str
    step: int
    """The style sheet makes a hue of it."""
    spellings: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)


class Palette:
    """Numbers each type as it first appears. Names that differ only in case or punctuation are one."""

    def __init__(self) -> None:
        self.swatches: dict[tuple[str, str], Swatch] = {}
        self._steps = Counter({"relations": 2, "triggers": 4})  # So that the groups start on different hues.

    def swatch(self, group: str, label: str) -> Swatch:
        if not (swatch := self.swatches.get(name := (group, loose(label)))):
            swatch = self.swatches[name] = Swatch(len(self.swatches), group, label, self._steps[group])
            self._steps[group] += 1
        if label not in swatch.spellings:
            swatch.spellings.append(label)
        return swatch

    def count(self, tag: Tag) -> int:
        """Returns the tag as the one number by which the page's filters know it."""
        swatch = self.swatch(tag.group, tag.label)
        if not tag.verdict.endswith(" part"):
            swatch.counts[tag.verdict] += 1
        return swatch.number * len(VERDICTS) + VERDICTS.index(tag.verdict)

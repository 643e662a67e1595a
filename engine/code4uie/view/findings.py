"""What the viewer lists for a document, each with its verdict where there is gold to judge it by."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from code4uie.records import Attributes, EventMention, Mention, Record
from code4uie.score import Key, argument_key, comparable, key

Group = Literal["entities", "relations", "triggers", "arguments"]
"""Named as the scorer names its measures."""
Verdict = Literal["found", "correct", "false", "missed"]


@dataclass(frozen=True, slots=True)
class Finding:
    group: Group
    label: str
    key: Key
    mentions: tuple[Mention, ...]
    attributes: Attributes | None = None
    arguments: tuple[Finding, ...] = ()
    verdict: Verdict = "found"


def findings(record: Record) -> list[Finding]:
    return [
        *(Finding("entities", e.type or "", key(e), (e,)) for e in record.entities or ()),
        *(Finding("relations", r.type, key(r), r.mentions(), r.attributes) for r in record.relations or ()),
        *map(_event, record.events or ()),
    ]


def flattened(found: Iterable[Finding]) -> Iterator[Finding]:
    for finding in found:
        yield finding
        yield from finding.arguments


def judged(result: Record | None, gold: Record, measures: Collection[str]) -> list[Finding]:
    """The result's findings, then the gold's that it lacks. Only `measures` get a verdict."""
    given = findings(comparable(result, gold)) if result else []
    right = [finding for finding in findings(gold) if finding.group in measures]
    given_keys, right_keys = ({(f.group, f.key) for f in flattened(side)} for side in (given, right))
    labelled = {*gold.labelled, *(("triggers", "arguments") if "events" in gold.labelled else ())}

    def judge(finding: Finding) -> Finding:
        if finding.group not in measures or finding.group not in labelled:
            return finding
        identity = finding.group, finding.key
        if_in_gold: Verdict = "correct" if identity in given_keys else "missed"
        verdict = if_in_gold if identity in right_keys else "false"
        return replace(finding, verdict=verdict, arguments=tuple(map(judge, finding.arguments)))

    listed = list(map(judge, given))
    position = {(finding.group, finding.key): index for index, finding in enumerate(listed)}
    for finding in map(judge, right):
        if finding.verdict == "missed":
            listed.append(replace(finding, arguments=finding.arguments if "arguments" in measures else ()))
        elif missed := tuple(argument for argument in finding.arguments if argument.verdict == "missed"):
            index = position[finding.group, finding.key]
            listed[index] = replace(listed[index], arguments=listed[index].arguments + missed)
    return listed


def _event(event: EventMention) -> Finding:
    roles = tuple(Finding("arguments", a.role, argument_key(event, a), (a.mention,)) for a in event.arguments)
    return Finding("triggers", event.type, key(event), (event.trigger,), event.attributes, roles)

"""The measures, and which of them apply."""

from collections.abc import Collection, Iterable, Sequence

from code4uie.records import Kind, Record
from code4uie.task import Task

KIND_OF: dict[str, Kind] = {
    "entities": "entities",
    "relations": "relations",
    "triggers": "events",
    "arguments": "events",
}
"""The paper's measures, with the kind of label that each scores."""
MEASURES = (*KIND_OF, "events", "attributes")


def measures_of(task: Task) -> tuple[str, ...]:
    """The paper's measures for a task."""
    skipped = {"triggers"} if task.events_given else set() if task.with_roles else {"arguments"}
    return tuple(m for m, kind in KIND_OF.items() if kind in task.kinds and m not in skipped)


def with_details(measures: Sequence[str]) -> tuple[str, ...]:
    """The paper's measures, and with them whole events and attributes."""
    return (*measures, *(["events"] if "events" in kinds_in(measures) else []), "attributes")


def kinds_in(measures: Iterable[str]) -> set[Kind]:
    return {"events" if m == "events" else KIND_OF[m] for m in measures if m != "attributes"}


def measures_asked(results: Iterable[Record]) -> tuple[str, ...]:
    """Results with no list of some kind were not asked for it."""
    kinds = {kind for record in results for kind in record.labelled}
    return with_details([measure for measure, kind in KIND_OF.items() if kind in kinds])


def measures_in(gold: Sequence[Record], among: Collection[str] = MEASURES) -> tuple[str, ...]:
    """Those of `among` that the gold has labels for."""
    held = set(measures_asked(gold)).intersection(among)
    events = [event for record in gold for event in record.events or ()]
    if not any(event.arguments for event in events):
        held.discard("arguments")
    if events and not any(event.trigger for event in events):
        held.discard("triggers")
    items = (item for kind in kinds_in(held) for record in gold for item in getattr(record, kind) or ())
    if not any(part.attributes for item in items for part in (item, *item.mentions())):
        held.discard("attributes")
    return tuple(measure for measure in MEASURES if measure in held)

"""Give every string its offsets in the text."""

from code4uie.ground.passage import PassagePlacer
from code4uie.ground.placer import Placer
from code4uie.records import Problem, Record
from code4uie.split import Passage


def ground(record: Record, piece: Record | None = None) -> Record:
    """Place each mention that has no offsets. A string that is not in the text becomes a problem.

    `piece` is what the record answers. If it is a passage, its sentences and its context count.
    """
    if not (record.entities or record.relations or record.events):
        return record
    placer = PassagePlacer(piece) if isinstance(piece, Passage) else Placer(record.text)
    entities = record.entities and placer.entities(record.entities)
    relations = record.relations and tuple(placer.relations(record.relations))
    events = record.events and tuple(placer.events(record.events))
    problems = record.problems
    if placer.missing:
        problems += tuple(_not_in_text(*missing, record.text) for missing in placer.missing.items())
    return Record(record.id, record.text, record.meta, entities, relations, events, problems)


def _not_in_text(string: str, lost: list[str], text: str) -> Problem:
    detail = f"{string} (so {' and '.join(dict.fromkeys(lost))} is left out)" if lost else string
    return Problem("not-in-text", detail, 0, len(text))

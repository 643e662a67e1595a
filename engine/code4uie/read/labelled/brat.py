"""BRAT standoff: a `.txt` file with its labels in the `.ann` file beside it."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import orjson

from code4uie.read.labelled import BadLabel, Labelled, Labels, MentionsByKey, noted
from code4uie.read.limits import Unusable
from code4uie.read.sources import File
from code4uie.read.streams import as_utf8, opened, whole_text
from code4uie.records import Argument, EventMention, Json, Mention, RelationMention

SPAN_ONLY = "SpanOnly"
"""The attribute of a span that is a relation's end or an argument, but no entity."""
NO_TRIGGER = "NoTrigger"
"""The attribute of an event whose span is there only because brat needs one."""
UNTYPED = "Span"
"""brat has no span without a type."""
NAMES_NOTE = "# Written by code4uie, which reads these names back as: "
"""Opens the annotation.conf of an export. JSON follows, since brat takes few characters in a name."""
_NOTE = re.compile(r"\S+\s+AnnotatorNotes (\S+)\s(.*)")


def brat_document(text: str, annotations: File, encoding: str | None) -> Labelled:
    try:
        with opened(annotations) as stream:
            standoff = whole_text(as_utf8(stream, encoding))
    except Unusable as fault:
        raise Unusable(f"{annotations.name}: {fault}") from None
    return Labelled({"text": text}, partial(_label, standoff, Path(annotations.name).parent))


def exported_names(folder: Path) -> Json | None:
    """What each name in a folder that code4uie wrote stands for, or None for any other folder."""
    try:
        with (folder / "annotation.conf").open(encoding="utf-8-sig") as file:
            note = file.readline()
        return dict(orjson.loads(note.removeprefix(NAMES_NOTE))) if note.startswith(NAMES_NOTE) else None
    except OSError, ValueError:
        return None


def _label(standoff: str, folder: Path, labels: Labels) -> None:
    names = exported_names(folder) or {}

    def original(word: str) -> Any:
        return names.get(word, word)

    lines: dict[str, list[str]] = defaultdict(list)
    for line in re.split(r"[\r\n]", standoff):
        if line.strip():
            lines["A" if line[0] == "M" else line[0]].append(line)
    values: dict[str, Json] = defaultdict(dict)
    used_as_trigger = set()
    notes = {found[1]: found[2] for line in lines.pop("#", ()) if (found := _NOTE.fullmatch(line))}

    def attribute(line: str) -> None:
        _, attribute_name, target, *value = line.split(maxsplit=3)
        values[target][original(attribute_name)] = original(value[0].strip()) if value else True

    def span(line: str) -> tuple[str, Mention]:
        key, where, *says = line.split("\t", 2)
        mention = _span(labels, where, says[0] if says else None)
        own = {name: value for name, value in values[key].items() if name != SPAN_ONLY}
        kind = None if mention.type == UNTYPED and SPAN_ONLY in values[key] else original(mention.type or "")
        return key, noted(replace(mention, type=kind, attributes=own or None), notes.get(key))

    def filler(reference: str) -> Mention:
        role, _, key = reference.rpartition(":")
        if key.startswith("E"):
            raise BadLabel(f"{role} is the event {key}, and is left out", "unsupported")
        return spans[key]

    def relation(line: str) -> RelationMention:
        key, kind, *ends = line.split()
        head, tail = map(filler, reversed(ends) if ends[0].startswith("Arg2:") else ends)
        return noted(RelationMention(original(kind), head, tail, values[key] or None), notes.get(key))

    def event(line: str) -> EventMention:
        key, head, *references = line.split()
        kind, _, trigger = head.rpartition(":")
        used_as_trigger.add(trigger)
        roles = {reference.rpartition(":")[0] for reference in references}

        def argument(reference: str) -> Argument:
            role = reference.rpartition(":")[0]
            base = role.rstrip("0123456789")  # A role's second filler is written as Theme2.
            return Argument(original(base if base in roles else role), filler(reference))

        mention = None if values[key].pop(NO_TRIGGER, False) else replace(spans[trigger], type=None)
        found = EventMention(original(kind), mention, labels.each(references, argument), values[key] or None)
        return noted(found, notes.get(key))

    labels.each(lines.pop("A", ()), attribute)
    spans = MentionsByKey(labels.each(lines.pop("T", ()), span))
    labels.relations = labels.each(lines.pop("R", ()), relation)
    labels.events = labels.each(lines.pop("E", ()), event)
    entity_keys = (key for key in spans if key not in used_as_trigger and SPAN_ONLY not in values[key])
    labels.entities = [spans[key] for key in entity_keys]
    for mark, rest in lines.items():
        for line in rest:
            labels.report("unsupported" if mark in "*N" else "bad-label", f"left out: {line[:200]!r}")


def _span(labels: Labels, where: str, says: str | None) -> Mention:
    kind, offsets = where.split(maxsplit=1)
    parts = [[int(offset) for offset in part.split()] for part in offsets.split(";")]
    if len(parts) == 1:
        return labels.span(parts[0][0], parts[0][1], kind, says)
    mention = labels.span(min(parts)[0], max(parts)[1], kind)
    words = " ".join(labels.text[start:end] for start, end in parts).split()
    if says is not None and words != says.split():
        raise BadLabel(f"{says[:100]!r} is not at offsets {offsets}")
    if words != mention.text.split():  # BRAT also cuts a span at each line end.
        labels.report("unsupported", "a discontinuous span is read with its gaps", mention)
    return mention

"""Our own records, as code4uie writes them and as people type them."""

from typing import Any

from code4uie.read.labelled import BadLabel, Labels, attributes, index, key_names, name, provenance
from code4uie.read.labelled.formats import Format, first_of, holds, without
from code4uie.records import KINDS, UNPLACED, Argument, EventMention, Json, Mention, Problem, RelationMention

_PARTS = {
    "entities": {"text", "start"},
    "relations": {"head"},
    "events": {"trigger", "arguments", "attributes"},
}
_DETAILS = {"attributes", "key", "confidence", "source"}


def _is_ours(items: Any, kind: str) -> bool:
    return isinstance(items, list) and any(
        isinstance(item, dict) and ("type" in item or "label" in item) and _PARTS[kind] & item.keys()
        for item in items
    )


def _label_fields(row: Json) -> list[str]:
    return [kind for kind in KINDS if kind in row and (row[kind] == [] or _is_ours(row[kind], kind))]


def _has_our_problems(row: Json) -> bool:
    is_shaped = holds(row.get("problems"), "kind", "detail", "start", "end")
    return is_shaped and bool(row["problems"] or "meta" in row or _label_fields(row))


def _document(row: Json) -> Json:
    ours = _label_fields(row) + ["problems"] * _has_our_problems(row)
    return {key: row[key] for key in row if not (key in ours or (key in KINDS and row[key] is None))}


def users_fields(row: Json) -> Json:
    """Fields with the names of ours that may be the user's own, as none points into the row's text."""
    texts = [value for value in row.values() if isinstance(value, str)]

    def points_into_text(kind: str, item: Any) -> bool:
        part = _first_span(kind, item) if isinstance(item, dict) else None
        words = part.get("text") if isinstance(part, dict) else part
        has_offsets = isinstance(part, dict) and "start" in part
        return has_offsets or (isinstance(words, str) and any(words in text for text in texts))

    is_record = "meta" in row and _has_our_problems(row)
    if is_record or any(points_into_text(kind, item) for kind in _label_fields(row) for item in row[kind]):
        return {}
    return {key: row[key] for key in (*KINDS, "problems") if key in row}


def _first_span(kind: str, item: Json) -> Any:
    if kind == "events":
        return item.get("trigger") or first_of(_listed(item.get("arguments"))) or item
    return item.get("head", item) if kind == "relations" else item


def _label(row: Json, labels: Labels) -> None:
    def type_of(item: Json) -> str:
        return name(item["label"] if "label" in item and "type" not in item else item["type"])

    def mention(item: Json | str, type: str | None = None) -> Mention:
        if isinstance(item, str):
            item = {"text": item}
        type = type or (None if item.get("type") is None else name(item["type"]))
        text, start, end = item.get("text"), item.get("start"), item.get("end")
        if start is not None and start != UNPLACED:
            found = labels.span(start, index(start) + len(item["text"]) if end is None else end, type, text)
        elif isinstance(text, str) and text.strip():
            found = Mention(text, type=type)
        else:
            advice = "; a value goes under 'attributes'" * ("role" in item)
            raise BadLabel(f"a mention needs its text as a string, or offsets: {repr(item)[:200]}{advice}")
        if _DETAILS.isdisjoint(item):
            return found
        details = attributes(item.get("attributes")), key_names(item)
        return Mention(found.text, found.start, found.end, type, *details, **provenance(item))

    def argument(item: Json) -> Argument:
        filler = mention(without("confidence", "source")(item))
        return Argument(name(item["role"]), filler, **provenance(item))

    def relation(item: Json) -> RelationMention:
        head, tail = mention(item["head"]), mention(item["tail"])
        return RelationMention(
            type_of(item), head, tail, attributes(item.get("attributes")), **provenance(item)
        )

    def event(item: Json) -> EventMention:
        kind = type_of(item)
        if _PARTS["events"].isdisjoint(item):
            raise BadLabel(f"the {kind} event has no 'trigger', 'arguments' or 'attributes', and is left out")
        trigger = mention(item["trigger"]) if item.get("trigger") else None
        arguments = labels.each(_listed(item.get("arguments")), argument)
        return EventMention(kind, trigger, arguments, attributes(item.get("attributes")), **provenance(item))

    def problem(item: Json) -> Problem:
        where = (min(max(int(item[edge]), 0), len(labels.text)) for edge in ("start", "end"))
        return Problem(name(item["kind"]), str(item["detail"]), *where)

    if row.get("problems") and _has_our_problems(row):
        labels.problems += labels.each(row["problems"], problem)
    readers = {"entities": lambda item: mention(item, type_of(item)), "relations": relation, "events": event}
    ours = _label_fields(row)
    for kind in KINDS:
        if kind in ours:
            setattr(labels, kind, labels.each(row[kind], readers[kind]))
        elif kind not in row:
            continue
        elif holds(row[kind]):
            labels.each(row[kind], readers[kind])  # None can be read, and each says what it lacks.
        elif isinstance(row[kind], list | dict):
            labels.report("bad-label", f"{kind!r} is not a list of labels: {repr(row[kind])[:200]}")


def _listed(arguments: Any) -> Any:
    """People also type arguments as `{"role": "text"}` or `{"role": ["text", ...]}`, with null for none."""
    if not isinstance(arguments, dict):
        return arguments
    return [
        {"role": role, **(filler if isinstance(filler, dict) else {"text": filler})}
        for role, fillers in arguments.items()
        for filler in (fillers if isinstance(fillers, list) else [fillers])
        if filler is not None
    ]


FORMAT = Format("a code4uie record", "entities|relations|events|problems", lambda _: True, _document, _label)

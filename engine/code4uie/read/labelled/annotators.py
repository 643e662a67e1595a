"""Exports of Label Studio and Doccano.

Both know only spans and links. So a span labelled `event:TYPE` is a trigger, a link labelled `role:ROLE`
leads from it to an argument, and a span labelled `span:TYPE` is an end or an argument but no entity.
An event with no trigger is a span labelled `no-trigger:TYPE`, on any words.
Where a tool has no place for attributes, they follow the label as JSON: `works-for {"former":true}`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any
from urllib.parse import urlsplit

import orjson

from code4uie.read.labelled import BadLabel, Labels, MentionsByKey, attributes, index, name, noted
from code4uie.read.labelled.formats import Format, first_of, holds, parsed, without
from code4uie.read.limits import Unusable
from code4uie.records import Argument, Attributes, EventMention, Json, Mention, RelationMention

Link = tuple[Any, str, Any]

SPAN_PREFIXES = ("event:", "no-trigger:", "span:")
_JSON_VALUE = re.compile(r'true|false|null|-?\d[\d.e+-]{0,24}|".*"', re.DOTALL)
_ADDRESS = re.compile(r"/data/(upload|local-files)/.*|(https?|s3|gs|azure-blob)://\S+")
_BOOKKEEPING = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time")


def from_choice(choice: str) -> Any:
    """Label Studio's values are text, so one of another type is spelled as in JSON. `1.10` is no number."""
    with suppress(orjson.JSONDecodeError):
        value = orjson.loads(choice) if _JSON_VALUE.fullmatch(choice) else choice
        if isinstance(value, str) or orjson.dumps(value).decode() == choice:
            return value
    return choice


def _with_attributes(label: str) -> tuple[str, Attributes | None]:
    kind, brace, rest = label.partition(' {"')
    return (kind, attributes(orjson.loads(brace + rest))) if brace else (label, None)


def _assemble(labels: Labels, spans: Iterable[tuple[Any, Mention]], links: Iterable[Link] | None) -> None:
    def typed(pair: tuple[Any, Mention]) -> tuple[Any, Mention]:
        key, span = pair
        kind, values = _with_attributes(span.type or "")
        return key, replace(span, type=kind, attributes=values or span.attributes)

    entities, triggers, ends = [], [], MentionsByKey()
    for key, span in labels.each(spans, typed):
        prefix, colon, kind = (span.type or "").partition(":")
        if colon and prefix in ("event", "no-trigger") and kind:
            trigger = Mention(span.text, span.start, span.end) if prefix == "event" else None
            origin: Json = {"confidence": span.confidence, "source": span.source}
            triggers.append((key, EventMention(kind, trigger, (), span.attributes, **origin)))
        elif colon and prefix == "span":
            ends.setdefault(key, replace(span, type=kind or None))
        else:
            ends.setdefault(key, span)
            entities.append(span)
    trigger_keys = {key for key, _ in triggers}
    arguments = defaultdict(list)

    def relation(link: Link) -> RelationMention | None:
        source, kind, target = link
        if kind.startswith("role:") and source in trigger_keys and target not in trigger_keys:
            arguments[source].append(Argument(name(kind.removeprefix("role:")), ends[target]))
            return None
        if source in trigger_keys or target in trigger_keys:
            raise BadLabel(f"{kind!r} links to an event, and is left out", "unsupported")
        if kind.startswith("role:"):
            raise BadLabel(f"{kind!r} must start at a span labelled event:TYPE")
        kind, values = _with_attributes(kind)
        return RelationMention(kind, ends[source], ends[target], values)

    labels.entities = entities
    if links is not None:
        labels.relations = labels.each(links, relation)
        labels.events = [replace(event, arguments=tuple(arguments[key])) for key, event in triggers]


def _task_document(task: Json) -> Json:
    return ({"id": task["id"]} if "id" in task else {}) | dict(task["data"])


def _text_field(data: Json, spans: list[Any]) -> str | None:
    """A project names its text as it likes: it is the field that the spans quote, or else the only one."""
    texts = {key: value for key, value in data.items() if isinstance(value, str) and key not in _BOOKKEEPING}
    quotes = [span["text"] for span in spans[:20] if isinstance(span.get("text"), str)]
    quoted = [key for key, text in texts.items() if quotes and all(quote in text for quote in quotes)]
    found = ["text"] if "text" in texts else quoted if len(quoted) == 1 else list(texts)
    if len(found) == 1 and _ADDRESS.fullmatch(address := texts[found[0]]):
        file = urlsplit(address).path  # Without the rest, which may hold a signature.
        raise Unusable(f"the text is not in the file: {found[0]!r} has only its address ({file[:100]})")
    return found[0] if len(found) == 1 else None


def _task_text(task: Json) -> str | None:
    annotations = chain(task.get("annotations") or (), task.get("predictions") or ())
    results = (result for annotation in annotations for result in annotation.get("result") or ())
    return _text_field(task["data"], [each["value"] for each in results if each.get("type") == "labels"])


def _region(labels: Labels, value: Json) -> list[Mention]:
    """A span, once for each of its labels."""
    says = value.get("text")
    if says and says != labels.text[index(value["start"]) : index(value["end"])]:
        says = says.replace("\\n", "\n")  # The editor escapes line ends in a span's text.
    span = labels.span(value["start"], value["end"], says=says)
    if not value["labels"]:
        raise BadLabel(f"{span.text[:100]!r} has no label")
    return [replace(span, type=name(kind)) for kind in value["labels"]]


def _task(task: Json, labels: Labels) -> None:
    kept = [annotation for annotation in task.get("annotations") or () if not annotation.get("was_cancelled")]
    if not (annotations := kept or task.get("predictions")):
        return
    chosen = max(reversed(annotations), key=lambda annotation: bool(annotation.get("ground_truth")))
    if len(annotations) > 1:
        labels.report("unsupported", f"of {len(annotations)} annotations, the ground truth or last is read")
    spans: list[tuple[Any, Mention]] = []
    links: list[Link] = []
    choices: defaultdict[Any, Json] = defaultdict(dict)
    typed: defaultdict[Any, Json] = defaultdict(dict)

    def take(result: Json) -> None:
        value = result.get("value", {})
        if result["type"] == "relation":
            if not result.get("labels"):
                raise BadLabel("a relation has no label")
            source, target = result["from_id"], result["to_id"]
            forth, back = (source, target), (target, source)
            ways = {"left": [back], "bi": [forth, back]}.get(result.get("direction", ""), [forth])
            links.extend((head, name(kind), tail) for kind in result["labels"] for head, tail in ways)
        elif result["type"] == "labels":
            notes = result["meta"].get("text") if isinstance(result.get("meta"), dict) else None
            spans.extend((result.get("id"), noted(span, first_of(notes))) for span in _region(labels, value))
        elif result["type"] == "choices" and "start" in value and len(value["choices"]) == 1:
            attribute = result["from_name"].removeprefix("attr_")
            choices[result["id"]][attribute] = from_choice(name(value["choices"][0]))
        elif result["type"] == "textarea" and "start" in value and result["from_name"].startswith("value_"):
            typed[result["id"]][result["from_name"].removeprefix("value_")] = from_choice(value["text"][-1])
        else:
            raise BadLabel(f"a result of type {result['type']!r} is left out", "unsupported")

    labels.each(chosen["result"], take)
    valued = [(key, replace(span, attributes=choices[key] | typed[key] or None)) for key, span in spans]
    _assemble(labels, valued, links)


def _flat_spans(row: Json) -> dict[str, list[Any]]:
    """In JSON-MIN and CSV, each set of labels in the project is a field beside the text."""
    fields = {key: parsed(value) for key, value in row.items()}
    return {key: spans for key, spans in fields.items() if holds(spans, "start", "end", "labels") and spans}


def _flat_document(row: Json) -> Json:
    return without(*_flat_spans(row))(row)


def _flat_text(row: Json) -> str | None:
    return _text_field(_flat_document(row), [*chain.from_iterable(_flat_spans(row).values())])


def _flat(row: Json, labels: Labels) -> None:
    regions = labels.each(chain(*_flat_spans(row).values()), partial(_region, labels))
    _assemble(labels, [(None, span) for spans in regions for span in spans], None)


def _is_flat(row: Json) -> bool:
    """A task in which the annotator found nothing has no field of spans."""
    return bool(_flat_spans(row) or (row.get("annotation_id") and "lead_time" in row))


_DOCCANO_SPANS = ("entities", "label", "labels")


def _doccano_key(row: Json) -> str | None:
    """The field that holds the spans, as objects or as `[start, end, label]`."""
    for key in _DOCCANO_SPANS:
        match first_of(row.get(key)):
            case list([int(), _, _]) | {"start_offset": _}:
                return key
    # An empty "entities" is read as one of our records, to the same effect.
    return next((key for key in _DOCCANO_SPANS[1:] if row.get(key) == [] and "entities" not in row), None)


def _is_doccano(row: Json) -> bool:
    is_empty = row.get("entities") == [] and ("Comments" in row or isinstance(row.get("data"), dict))
    return is_empty or _doccano_key(row) is not None


def _doccano_document(row: Json) -> Json:
    fields = without(_doccano_key(row) or "entities", "relations", "Comments")(row)
    if isinstance(fields.get("data"), dict):
        fields |= fields.pop("data") | ({"text": row["text"]} if "text" in row else {})
    elif "text" not in fields:
        fields["text"] = fields.pop("data")  # As older versions call it.
    return fields


def _doccano(row: Json, labels: Labels) -> None:
    def span(item: Any) -> tuple[Any, Mention]:
        if isinstance(item, list):
            return None, _triple(labels, *item)
        start, end = (labels.from_utf16(index(item[edge])) for edge in ("start_offset", "end_offset"))
        return item.get("id"), labels.span(start, end, name(item["label"]))

    spans = labels.each(row[_doccano_key(row) or "entities"], span)
    links = labels.each_in(row, "relations", lambda r: (r["from_id"], name(r["type"]), r["to_id"]))
    _assemble(labels, spans, links)


def _triple(labels: Labels, start: int, end: int, kind: str) -> Mention:
    """Doccano counts an emoji as two, but Python scripts, which write this shape too, count it as one."""
    text, moved = labels.text, (labels.from_utf16(start), labels.from_utf16(end))
    if moved == (start, end) or (_whole_words(text, start, end) and not _whole_words(text, *moved)):
        return labels.span(start, end, name(kind))
    mention = labels.span(*moved, name(kind))
    labels.report("repaired", f"offsets {start} to {end} are read as UTF-16, as Doccano counts", mention)
    return mention


def _whole_words(text: str, start: int, end: int) -> bool:
    inside = text[start:end]
    cut = any(edge and re.fullmatch(r"\w\w", text[edge - 1 : edge + 1]) for edge in (start, end))
    return end <= len(text) and inside == inside.strip() and not cut


def _is_task(row: Json) -> bool:
    results = (holds(row.get(key), "result") for key in ("annotations", "predictions"))
    return isinstance(row["data"], dict) and "text" not in row and any(results)


_FLAT_KEYS = "annotation_id|label|labels|ner"
FORMATS = (
    Format("Label Studio", "data annotations|predictions", _is_task, _task_document, _task, _task_text),
    Format("Label Studio's JSON-MIN", _FLAT_KEYS, _is_flat, _flat_document, _flat, _flat_text),
    Format("Doccano", "text|data entities|label|labels", _is_doccano, _doccano_document, _doccano),
)

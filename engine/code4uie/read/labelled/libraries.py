"""What spaCy's training scripts, Prodigy and LangExtract keep labels in. Their offsets count code points."""

from dataclasses import replace
from typing import Any

from code4uie.read.labelled import BadLabel, Labelled, Labels, name
from code4uie.read.labelled.formats import Format, holds, without
from code4uie.records import Json, Mention, RelationMention


def is_spacy_pair(row: Any) -> bool:
    return isinstance(row, list | tuple) and [*map(type, row)] == [str, dict]


def spacy_document(text: str, fields: Json) -> Labelled:
    """From `["text", {"entities": [[start, end, label]]}]`."""

    def label(labels: Labels) -> None:
        labels.entities = labels.each_in(fields, "entities", lambda e: labels.span(e[0], e[1], name(e[2])))

    return Labelled(without("entities")(fields) | {"text": text}, label)


def _is_prodigy(row: Json) -> bool:
    if row.get("entities") or row.get("events"):
        return False
    if row.get("spans"):
        return holds(row["spans"], "start", "end", "label")
    # A task with nothing marked may have no "spans" at all.
    return row.get("spans") == [] or str(row.get("_view_id")).startswith(("ner", "spans", "relations"))


def _prodigy(row: Json, labels: Labels) -> None:
    def span(item: Json) -> Mention:
        kind = name(item["label"]) if item.get("label") else None
        return labels.span(item["start"], item["end"], kind, item.get("text"))

    def relation(item: Json) -> RelationMention:
        return RelationMention(name(item["label"]), span(item["head_span"]), span(item["child_span"]))

    if (answer := row.get("answer", "accept")) != "accept":
        raise BadLabel(f"the annotator's answer is {answer!r}, so its labels are left out", "unsupported")
    labels.entities = labels.each(row.get("spans"), lambda s: replace(span(s), type=name(s["label"])))
    labels.relations = labels.each_in(row, "relations", relation)


def _langextract(row: Json, labels: Labels) -> None:
    def entity(item: Json) -> Mention:
        kind, place = name(item["extraction_class"]), item.get("char_interval") or {}
        if place.get("start_pos") is None:
            mention = Mention(name(item["extraction_text"]), type=kind)
        else:  # Its aligner is fuzzy, so the text at these offsets need not be the model's string.
            mention = labels.span(place["start_pos"], place["end_pos"], kind)
        given = item.get("attributes") or {}
        values = {key: value for key, value in given.items() if isinstance(value, str | int | float | None)}
        for key in sorted(given.keys() - values.keys()):
            detail = f"the attribute {key!r} is no single value, and is left out"
            labels.report("unsupported", detail, mention)
        return replace(mention, attributes=values or None)

    labels.entities = labels.each(row["extractions"], entity)


def _is_langextract(row: Json) -> bool:
    return holds(row["extractions"], "extraction_class")


FORMATS = (
    Format("Prodigy", "text spans|_view_id", _is_prodigy, without("spans", "relations", "tokens"), _prodigy),
    Format("LangExtract", "text extractions", _is_langextract, without("extractions"), _langextract),
)

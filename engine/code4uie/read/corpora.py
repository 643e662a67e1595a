"""The JSON formats that research corpora come in."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from code4uie.read.labels import BadLabel, Format, Labels, Spans, first_of, holds, index, name, without
from code4uie.read.tokens import TAG, TAG_COLUMNS, tagged_spans
from code4uie.records import Argument, EventMention, Json, Mention, RelationMention


def _tokenized(
    name: str,
    marks: tuple[str, ...],
    fits: Callable[[Json], bool],
    label: Callable[[Json, Labels], None],
    fields: tuple[str, ...],
    ids: tuple[str, ...] = (),
) -> Format:
    """A format whose labels count the tokens in the first of its `marks`. `fields` are its others."""
    key = marks[0]

    def by_tokens(row: Json, labels: Labels) -> None:
        labels.use_tokens(row[key])
        label(row, labels)

    return Format(name, marks, fits, without(key, *fields), by_tokens, ids=ids, tokens=lambda row: [row[key]])


def _lists(*keys: str) -> Callable[[Json], bool]:
    return lambda row: all(isinstance(row.get(key, []), list) for key in keys)


def _spert(row: Json, labels: Labels) -> None:
    spans = labels.by_key(
        enumerate(row["entities"]), lambda item: labels.tokens(item["start"], item["end"], name(item["type"]))
    )
    labels.entities = list(spans.values())
    if "relations" in row:
        labels.relations = labels.each(
            row["relations"],
            lambda item: RelationMention(
                name(item["type"]), spans[index(item["head"])], spans[index(item["tail"])]
            ),
        )


def _tagged(key: str) -> Format:
    def fits(row: Json) -> bool:
        """Only `ner_tags` is always tags: the other names are those of ordinary columns too."""
        tags = row[key] if isinstance(row[key], list) else [None]
        certain = key == "ner_tags" or (tags and all(TAG.fullmatch(str(tag)) for tag in tags))
        return isinstance(row["tokens"], list) and bool(certain)

    def label(row: Json, labels: Labels) -> None:
        if len(row[key]) != len(row["tokens"]) or not all(isinstance(tag, str) for tag in row[key]):
            raise BadLabel(f"{key} must have one tag a token, as a name such as B-PER, not a number")
        labels.entities = labels.each(tagged_spans(row[key]), lambda span: labels.tokens(*span))

    return _tokenized("tagged tokens", ("tokens", key), fits, label, (key,))


def _casrel(row: Json, labels: Labels) -> None:
    def relation(triple: list[str]) -> RelationMention:
        head, kind, tail = map(name, triple)
        return RelationMention(kind, Mention(head), Mention(tail))

    labels.relations = labels.each(row["triple_list"], relation)


def _casie(row: Json, labels: Labels) -> None:
    def span(item: Json, type: str | None = None) -> Mention:
        return labels.span(item["startOffset"], item["endOffset"], type, item["text"])

    def event(item: Json) -> EventMention:
        trigger = span(item["nugget"])
        arguments = labels.each(
            item.get("argument"), lambda a: Argument(name(a["role"]["type"]), span(a, name(a["type"])))
        )
        realis = {"realis": name(item["realis"])} if "realis" in item else None
        return EventMention(name(item["subtype"]), trigger, arguments, realis)

    hoppers = row["cyberevent"].get("hopper", ())
    labels.events = labels.each((item for hopper in hoppers for item in hopper["events"]), event)


_PHEE_FLAGS = ("Negated", "Speculated")


def _phee(row: Json, labels: Labels) -> None:
    def spans(field: Json) -> Iterator[Mention]:
        for texts, starts in zip(field["text"], field["start"], strict=True):
            parts = labels.each(
                zip(texts, starts, strict=True),
                lambda part: labels.span(part[1], index(part[1]) + len(part[0]), says=part[0]),
            )
            if len(parts) > 1:
                labels.report("unsupported", f"a discontinuous span is read as its parts: {texts}", parts[0])
            yield from parts

    def arguments(role: str, field: Json) -> Iterator[Argument]:
        yield from (Argument(role, mention) for mention in spans(field))
        for key, inner in field.items():
            if key == "Combination":
                for combination in inner:
                    yield from arguments("Combination.Drug", combination["Drug"])
            elif key[0].isupper():
                yield from arguments(f"{role}.{key}", inner)

    def event(item: Json) -> EventMention:
        values: Json = {flag.lower(): bool(item.get(flag, {}).get("value")) for flag in _PHEE_FLAGS}
        if "Severity" in item:
            values["severity"] = name(item["Severity"]["value"])
        roles = [key for key in item if key[0].isupper() and key not in ("Trigger", "Severity", *_PHEE_FLAGS)]
        found = tuple(argument for role in roles for argument in arguments(role, item[role]))
        trigger, *_ = spans(item["Trigger"])
        return EventMention(name(item["event_type"]), trigger, found, values)

    labels.events = labels.each((item for part in row["annotations"] for item in part["events"]), event)


def _inclusive(labels: Labels, start: int, entities: Any, relations: Any, events: Any) -> None:
    """DyGIE++ and EEQA: inclusive token offsets into a document, of which this text begins at `start`."""

    def span(first: int, last: int, type: str | None = None) -> Mention:
        return labels.tokens(index(first) - start, index(last) - start + 1, type)

    def typed(first: int, last: int) -> Mention:
        return known.get((first, last)) or span(first, last)

    def event(item: list[Any]) -> EventMention:
        (*where, kind), *rest = item
        arguments = labels.each(rest, lambda a: Argument(name(a[2]), typed(a[0], a[1])))
        return EventMention(name(kind), span(where[0], where[-1]), arguments)

    found = labels.each(entities, lambda item: ((item[0], item[1]), span(item[0], item[1], name(item[2]))))
    known = dict(found)
    if entities is not None:
        labels.entities = [mention for _, mention in found]
    if relations is not None:
        labels.relations = labels.each(
            relations, lambda item: RelationMention(name(item[4]), typed(*item[:2]), typed(*item[2:4]))
        )
    if events is not None:
        labels.events = labels.each(events, event)


def _eeqa(row: Json, labels: Labels) -> None:
    # PHEE, which labels neither, leaves "ner" and "relation" empty.
    _inclusive(
        labels, row.get("s_start", 0), row.get("ner") or None, row.get("relation") or None, row["event"]
    )


def _gliner(row: Json, labels: Labels) -> None:
    _inclusive(labels, 0, row["ner"], None, None)


_DYGIE_LISTS = ("ner", "relations", "events")


def _dygie(row: Json, labels: Labels) -> None:
    labels.use_tokens([*chain.from_iterable(row["sentences"])])
    _inclusive(labels, 0, *([*chain.from_iterable(row[key])] if key in row else None for key in _DYGIE_LISTS))
    if clusters := row.get("clusters"):
        labels.report("unsupported", f"coreference is left out ({len(clusters)} clusters)")


_ONEIE_LISTS = ("entity_mentions", "relation_mentions", "event_mentions")


def _oneie(row: Json, labels: Labels) -> None:
    def filler(item: Json) -> Mention:
        if "start" in item and item.get("entity_id") not in spans:
            return labels.tokens(item["start"], item["end"])
        return spans[item["entity_id"]]

    def relation(item: Json) -> RelationMention:
        head, tail = map(filler, sorted(item["arguments"], key=lambda end: str(end.get("role"))))
        return RelationMention(name(item["relation_type"]), head, tail)

    def event(item: Json) -> EventMention:
        trigger = labels.tokens(item["trigger"]["start"], item["trigger"]["end"])
        arguments = labels.each(item.get("arguments"), lambda a: Argument(name(a["role"]), filler(a)))
        return EventMention(name(item["event_type"]), trigger, arguments)

    def entity(item: Json) -> tuple[Any, Mention]:
        return item.get("id"), labels.tokens(item["start"], item["end"], name(item["entity_type"]))

    entities = labels.each(row.get("entity_mentions"), entity)
    spans = Spans(pair for pair in entities if pair[0] is not None)
    if "entity_mentions" in row:
        labels.entities = [mention for _, mention in entities]
    if "relation_mentions" in row:
        labels.relations = labels.each(row["relation_mentions"], relation)
    if "event_mentions" in row:
        labels.events = labels.each(row["event_mentions"], event)


def _uie(row: Json, labels: Labels) -> None:
    def span(item: Json, *, typed: bool = True) -> Mention:
        first, last = index(item["offset"][0]), index(item["offset"][-1])
        mention = labels.tokens(first, last + 1, name(item["type"]) if typed else None)
        if len(item["offset"]) != last + 1 - first:
            labels.report("unsupported", "a discontinuous span is read with its gaps", mention)
        return mention

    def relation(item: Json) -> RelationMention:
        head, tail = map(span, item["args"])
        return RelationMention(name(item["type"]), head, tail)

    def event(item: Json) -> EventMention:
        arguments = labels.each(item["args"], lambda a: Argument(name(a["type"]), span(a, typed=False)))
        return EventMention(name(item["type"]), span(item, typed=False), arguments)

    labels.entities = labels.each(row["entity"], span)
    labels.relations = labels.each(row["relation"], relation)
    labels.events = labels.each(row["event"], event)


def _is_instructuie(row: Json) -> bool:
    relation = first_of(row.get("relations"))
    named = (
        isinstance(relation, dict) and isinstance(relation.get("head"), dict) and "name" in relation["head"]
    )
    event = first_of(row.get("events"))
    triggered = isinstance(event, dict) and "pos" in event
    return named or triggered or (bool(row.get("entities")) and holds(row["entities"], "name", "type"))


def _instructuie(row: Json, labels: Labels) -> None:
    def span(item: Json, key: str = "name") -> Mention:
        kind = None if key != "name" or item.get("type") in (None, "", "NA") else name(item["type"])
        if position := item.get("pos"):
            return labels.span(position[0], position[1], kind, item[key])
        return Mention(name(item[key]), type=kind)

    def event(item: Json) -> EventMention:
        arguments = labels.each(item.get("arguments"), lambda a: Argument(name(a["role"]), span(a)))
        return EventMention(name(item["type"]), span(item, "trigger"), arguments)

    if "entities" in row:
        labels.entities = labels.each(row["entities"], span)
    if "relations" in row:
        labels.relations = labels.each(
            row["relations"], lambda r: RelationMention(name(r["type"]), span(r["head"]), span(r["tail"]))
        )
    if "events" in row:
        labels.events = labels.each(row["events"], event)


def _is_spert(row: Json) -> bool:
    # An entity with its text is one of ours, whose offsets count characters.
    entities = row["entities"]
    by_token = holds(entities, "type", "start") and not (entities and "text" in row and "text" in entities[0])
    return by_token and isinstance(first_of(row["tokens"]) or "", str) and isinstance(row["tokens"], list)


FORMATS = (
    _tokenized("SpERT", ("tokens", "entities"), _is_spert, _spert, ("entities", "relations"), ("orig_id",)),
    *map(_tagged, TAG_COLUMNS),
    _tokenized("GLiNER", ("tokenized_text", "ner"), _lists("tokenized_text", "ner"), _gliner, ("ner",)),
    Format("CasRel", ("text", "triple_list"), _lists("triple_list"), without("triple_list"), _casrel),
    Format(
        "CASIE",
        ("content", "cyberevent"),
        lambda row: isinstance(row["cyberevent"], dict),
        without("cyberevent"),
        _casie,
        text=lambda row: "content",
    ),
    Format(
        "PHEE",
        ("context", "annotations"),
        lambda row: (
            holds(row["annotations"], "events") and bool(row["annotations"] or "is_mult_event" in row)
        ),
        without("annotations", "is_mult_event"),
        _phee,
        text=lambda row: "context",
    ),
    _tokenized(
        "EEQA",
        ("sentence", "event"),
        _lists("sentence", "event"),
        _eeqa,
        ("event", "ner", "relation", "s_start"),
    ),
    Format(
        "DyGIE++",
        ("sentences", "doc_key"),
        lambda row: isinstance(first_of(row["sentences"]), list),
        without("sentences", "clusters", *_DYGIE_LISTS),
        _dygie,
        ids=("doc_key",),
        tokens=lambda row: row["sentences"],
    ),
    _tokenized(
        "OneIE",
        ("tokens", "|".join(_ONEIE_LISTS)),
        _lists("tokens"),
        _oneie,
        (*_ONEIE_LISTS, "sentences", "pieces", "token_lens"),
        ("wnd_id", "sent_id"),
    ),
    _tokenized(
        "UIE",
        ("tokens", "entity", "relation", "event"),
        _lists("tokens", "entity"),
        _uie,
        ("entity", "relation", "event", "record", "spot", "asoc", "spot_asoc"),
    ),
    Format(
        "InstructUIE",
        ("sentence", "entities|relations|events"),
        _is_instructuie,
        without("entities", "relations", "events"),
        _instructuie,
        text=lambda row: "sentence",
    ),
)

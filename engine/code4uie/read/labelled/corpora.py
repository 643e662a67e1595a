"""The JSON formats that research corpora come in."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from code4uie.read.labelled import BadLabel, Labels, MentionsByKey, index, name
from code4uie.read.labelled.formats import Format, first_of, holds, without
from code4uie.read.labelled.tokens import TAG, TAG_COLUMNS
from code4uie.records import Argument, EventMention, Json, Mention, RelationMention

Reader = Callable[[Json, Labels], None]
RowTest = Callable[[Json], bool]


def _format(
    title: str, keys: str, fits: RowTest, drops: str = "", ids: str = "", has_tokens: bool = True
) -> Callable[[Reader], Format]:
    """The first of `keys` holds the text or its tokens. The others, and `drops`, are kept out of the meta."""
    first, *others = f"{keys} {drops}".replace("|", " ").split()

    def sentences(row: Json) -> list[list[str]]:
        return list(row[first]) if first == "sentences" else [row[first]]

    def declare(read: Reader) -> Format:
        def by_tokens(row: Json, labels: Labels) -> None:
            labels.use_tokens([*chain.from_iterable(sentences(row))])
            read(row, labels)

        if not has_tokens:
            return Format(title, keys, fits, without(*others), read, lambda row: first)
        return Format(title, keys, fits, without(first, *others), by_tokens, ids=ids, tokens=sentences)

    return declare


def _lists(keys: str) -> RowTest:
    return lambda row: all(isinstance(row.get(key, []), list) for key in keys.split())


def _is_spert(row: Json) -> bool:
    # An entity with its text is one of ours, whose offsets count characters.
    entities = row["entities"]
    by_token = holds(entities, "type", "start") and not (entities and "text" in row and "text" in entities[0])
    return by_token and isinstance(first_of(row["tokens"]) or "", str) and isinstance(row["tokens"], list)


@_format("SpERT", "tokens entities", _is_spert, drops="relations", ids="orig_id")
def _spert(row: Json, labels: Labels) -> None:
    def entity(numbered: tuple[int, Json]) -> tuple[int, Mention]:
        number, item = numbered
        return number, labels.tokens(item["start"], item["end"], name(item["type"]))

    def relation(item: Json) -> RelationMention:
        return RelationMention(name(item["type"]), spans[index(item["head"])], spans[index(item["tail"])])

    spans = MentionsByKey(labels.each(enumerate(row["entities"]), entity))
    labels.entities = list(spans.values())
    labels.relations = labels.each_in(row, "relations", relation)


def _tagged(key: str) -> Format:
    def fits(row: Json) -> bool:
        """Only `ner_tags` is always tags: the other names are those of ordinary columns too."""
        tags = row[key] if isinstance(row[key], list) else [None]
        certain = key == "ner_tags" or (tags and all(TAG.fullmatch(str(tag)) for tag in tags))
        return isinstance(row["tokens"], list) and bool(certain)

    def label(row: Json, labels: Labels) -> None:
        if len(row[key]) != len(row["tokens"]) or not all(isinstance(tag, str) for tag in row[key]):
            raise BadLabel(f"{key} must have one tag a token, as a name such as B-PER, not a number")
        labels.entities = labels.tagged(row[key])

    return _format("tagged tokens", f"tokens {key}", fits)(label)


@_format("CasRel", "text triple_list", _lists("triple_list"), has_tokens=False)
def _casrel(row: Json, labels: Labels) -> None:
    def relation(triple: list[str]) -> RelationMention:
        head, kind, tail = map(name, triple)
        return RelationMention(kind, Mention(head), Mention(tail))

    labels.relations = labels.each(row["triple_list"], relation)


@_format("CASIE", "content cyberevent", lambda row: isinstance(row["cyberevent"], dict), has_tokens=False)
def _casie(row: Json, labels: Labels) -> None:
    def span(item: Json, type: str | None = None) -> Mention:
        return labels.span(item["startOffset"], item["endOffset"], type, item["text"])

    def event(item: Json) -> EventMention:
        trigger, given = span(item["nugget"]), item.get("argument")
        arguments = labels.each(given, lambda a: Argument(name(a["role"]["type"]), span(a, name(a["type"]))))
        realis = {"realis": name(item["realis"])} if "realis" in item else None
        return EventMention(name(item["subtype"]), trigger, arguments, realis)

    hoppers = row["cyberevent"].get("hopper", ())
    labels.events = labels.each((item for hopper in hoppers for item in hopper["events"]), event)


_PHEE_FLAGS = ("Negated", "Speculated")


def _is_phee(row: Json) -> bool:
    return holds(row["annotations"], "events") and bool(row["annotations"] or "is_mult_event" in row)


@_format("PHEE", "context annotations", _is_phee, drops="is_mult_event", has_tokens=False)
def _phee(row: Json, labels: Labels) -> None:
    def spans(field: Json) -> Iterator[Mention]:
        for texts, starts in zip(field["text"], field["start"], strict=True):
            pairs = zip(texts, starts, strict=True)
            parts = labels.each(pairs, lambda p: labels.span(p[1], index(p[1]) + len(p[0]), says=p[0]))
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


@_format("EEQA", "sentence event", _lists("sentence event"), drops="ner relation s_start")
def _eeqa(row: Json, labels: Labels) -> None:
    # PHEE, which labels neither, leaves "ner" and "relation" empty.
    entities, relations = row.get("ner") or None, row.get("relation") or None
    _inclusive(labels, row.get("s_start", 0), entities, relations, row["event"])


@_format("GLiNER", "tokenized_text ner", _lists("tokenized_text ner"))
def _gliner(row: Json, labels: Labels) -> None:
    _inclusive(labels, 0, row["ner"], None, None)


def _is_dygie(row: Json) -> bool:
    return "doc_key" in row and isinstance(first_of(row["sentences"]), list)


@_format("DyGIE++", "sentences", _is_dygie, drops="clusters ner relations events", ids="doc_key")
def _dygie(row: Json, labels: Labels) -> None:
    lists = ([*chain(*row[key])] if key in row else None for key in ("ner", "relations", "events"))
    _inclusive(labels, 0, *lists)
    if clusters := row.get("clusters"):
        labels.report("unsupported", f"coreference is left out ({len(clusters)} clusters)")


_ONEIE_KEYS = "tokens entity_mentions|relation_mentions|event_mentions"


@_format("OneIE", _ONEIE_KEYS, _lists("tokens"), drops="sentences pieces token_lens", ids="wnd_id sent_id")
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
    spans = MentionsByKey(pair for pair in entities if pair[0] is not None)
    if "entity_mentions" in row:
        labels.entities = [mention for _, mention in entities]
    labels.relations = labels.each_in(row, "relation_mentions", relation)
    labels.events = labels.each_in(row, "event_mentions", event)


@_format("UIE", "tokens entity relation event", _lists("tokens entity"), drops="record spot asoc spot_asoc")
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
    match first_of(row.get("entities")), first_of(row.get("relations")), first_of(row.get("events")):
        case ({"name": _, "type": _}, _, _) | (_, {"head": {"name": _}}, _) | (_, _, {"pos": _}):
            return True
    return False


@_format("InstructUIE", "sentence entities|relations|events", _is_instructuie, has_tokens=False)
def _instructuie(row: Json, labels: Labels) -> None:
    def span(item: Json, key: str = "name") -> Mention:
        kind = None if key != "name" or item.get("type") in (None, "", "NA") else name(item["type"])
        if position := item.get("pos"):
            return labels.span(position[0], position[1], kind, item[key])
        return Mention(name(item[key]), type=kind)

    def event(item: Json) -> EventMention:
        arguments = labels.each(item.get("arguments"), lambda a: Argument(name(a["role"]), span(a)))
        return EventMention(name(item["type"]), span(item, "trigger"), arguments)

    def relation(item: Json) -> RelationMention:
        return RelationMention(name(item["type"]), span(item["head"]), span(item["tail"]))

    labels.entities = labels.each_in(row, "entities", span)
    labels.relations = labels.each_in(row, "relations", relation)
    labels.events = labels.each_in(row, "events", event)


_TAGGED = tuple(map(_tagged, TAG_COLUMNS))
FORMATS = (_spert, *_TAGGED, _gliner, _casrel, _casie, _phee, _eeqa, _dygie, _oneie, _uie, _instructuie)

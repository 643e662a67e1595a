"""Label Studio and Doccano. Neither has events, so prefixes on labels tell triggers and roles apart."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

import orjson

from code4uie.export import xmltext
from code4uie.export.jsonfiles import write_array, write_lines
from code4uie.export.spans import Choices, NumberedSpans, count_details, details
from code4uie.read.labelled.annotators import SPAN_PREFIXES, from_choice
from code4uie.records import Attributes, Json, Mention, Record

_ASTRAL = re.compile("[\U00010000-\U0010ffff]")

Arrow = tuple[str, int, int]


def _labelled(record: Record, lost: Counter[str]) -> tuple[list[tuple[str, Mention]], list[Arrow]]:
    spans = NumberedSpans(record, lost)
    count_details(record.relations or (), lost)
    labels = [(s.type if s.kind == "entity" else f"{s.kind}:{s.type}", s.mention) for s in spans.all]
    relations = [(_with_attributes(r.type, r.attributes), head, tail) for r, head, tail in spans.relations]
    roles = [(f"role:{role}", trigger, to) for _, trigger, fillers in spans.events for role, to in fillers]
    clashes = sum(span.kind == "entity" and span.type.startswith(SPAN_PREFIXES) for span in spans.all)
    clashes += sum(label.startswith("role:") for label, _, _ in relations)
    lost["types that start with event:, span:, role: or the like (they will not read back as they are)"] += (
        clashes
    )
    return labels, relations + roles


def _with_attributes(label: str, attributes: Attributes | None) -> str:
    return f"{label} {orjson.dumps(attributes).decode()}" if attributes else label


def _choice(value: object) -> str:
    is_plain = isinstance(value, str) and value and from_choice(value) == value
    return str(value) if is_plain else orjson.dumps(value).decode()


def _task_data(record: Record) -> Json:
    """Meta fields become columns in Label Studio, except any whose name is taken."""
    data: Json = {"id": record.id, "text": record.text}
    for name, value in record.meta.items():
        (data.setdefault("meta", {}) if name in ("id", "text", "meta") else data)[name] = value
    return data


def write_label_studio(records: Iterable[Record], path: Path, lost: Counter[str]) -> None:
    """Writes the tasks, and beside them the labelling setup that a project needs in order to show them."""
    span_labels: set[str] = set()
    arrow_labels: set[str] = set()
    values = Choices(_choice)

    def regions(number: int, label: str, span: Mention) -> Iterator[Json]:
        """The span, and a choice or a text for each attribute, which its id ties to it."""
        region: Json = {"id": f"s{number}", "to_name": "text"}
        place = {"start": span.start, "end": span.end, "text": span.text}
        main = region | {"type": "labels", "from_name": "label", "value": place | {"labels": [label]}}
        yield main | ({"meta": {"text": [orjson.dumps(note).decode()]}} if (note := details(span)) else {})
        for name, value in (span.attributes or {}).items():
            if choice := values.choice(name, value):
                control, kind, given = f"attr_{name}", "choices", {"choices": [choice]}
            else:
                control, kind, given = f"value_{name}", "textarea", {"text": [_choice(value)]}
            yield region | {"type": kind, "from_name": control, "value": place | given}

    def task(record: Record) -> Json:
        spans, arrows = _labelled(record, lost)
        span_labels.update(label for label, _ in spans)
        arrow_labels.update(label for label, _, _ in arrows)
        result = [region for number, pair in enumerate(spans) for region in regions(number, *pair)]
        arrow: Json = {"type": "relation", "direction": "right"}
        result += (arrow | {"from_id": f"s{a}", "to_id": f"s{b}", "labels": [kind]} for kind, a, b in arrows)
        return {"data": _task_data(record), "annotations": [{"result": result}] if record.labelled else []}

    def choices(tag: str, labels: Iterable[str]) -> str:
        return "".join(f'    <{tag} value="{xmltext.escaped(label, lost)}"/>\n' for label in sorted(labels))

    write_array(map(task, records), path)
    controls = ""
    for attribute, options in values.offered.items():
        name, on_span = xmltext.escaped(attribute, lost), 'toName="text" perRegion="true"'
        controls += f'  <Choices name="attr_{name}" {on_span}>\n'
        controls += f"{choices('Choice', options.values())}  </Choices>\n"
        if not options.keys() <= {"True", "False", "None"}:
            controls += (
                f'  <TextArea name="value_{name}" {on_span} placeholder="Another {name}" editable="true"/>\n'
            )
    config = (
        f"<View>\n  <Relations>\n{choices('Relation', arrow_labels)}  </Relations>\n"
        f'  <Labels name="label" toName="text">\n{choices("Label", span_labels)}  </Labels>\n'
        f'  <Text name="text" value="$text"/>\n{controls}</View>\n'
    )
    path.with_suffix(".label-config.xml").write_text(config, encoding="utf-8")


def write_doccano(records: Iterable[Record], path: Path, lost: Counter[str]) -> None:
    """Doccano has one shape of row for projects with relations, and another for those without."""
    # Doccano's importer can look a span up by id across rows, so ids run on through the file.
    next_id = 0

    def row(record: Record) -> Json:
        nonlocal next_id
        spans, arrows = _labelled(record, lost)
        count_details((span for _, span in spans), lost)
        spans = [(_with_attributes(label, span.attributes), span) for label, span in spans]
        # Under one key, because the whole import fails if one row lacks a column that another has.
        fields: Json = {"id": record.id, "text": record.text, "meta": record.meta}
        if not record.labelled:
            return fields
        # Doccano's editor counts as JavaScript does, where an emoji is two.
        wide = [match.start() for match in _ASTRAL.finditer(record.text)]
        first, next_id = next_id, next_id + len(spans) + len(arrows)
        edges = ([at + bisect_left(wide, at) for at in (span.start, span.end)] for _, span in spans)
        entities = [
            {"id": id_, "label": label, "start_offset": start, "end_offset": end}
            for id_, (label, _), (start, end) in zip(count(first), spans, edges)
        ]
        if record.labelled == ("entities",):
            # It takes either form. Scripts write triples in code points, so with an emoji they are ambiguous.
            return fields | {"label": entities if wide else [[s.start, s.end, label] for label, s in spans]}
        fields["entities"] = entities
        fields["relations"] = [
            {"id": id_, "from_id": first + a, "to_id": first + b, "type": label}
            for id_, (label, a, b) in enumerate(arrows, first + len(spans))
        ]
        return fields

    write_lines(map(row, records), path)

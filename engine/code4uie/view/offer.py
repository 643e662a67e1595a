"""The types, roles and fields that the page offers to a person who corrects it."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from code4uie.errors import InputError
from code4uie.records import KINDS, Json, Kind, Record
from code4uie.schema.labels import Use, infer_schema, uses_in
from code4uie.schema.model import Attribute, Class, Role, Schema

_MAX_USES = 100_000
"""Each distinct value is one, so a large corpus could fill the memory with them."""


@dataclass
class Offer:
    schema: Schema | None = None
    """Without one, the offer is what the results use, and a person may add to it."""
    labels: Mapping[Kind, Mapping[str, str]] = field(default_factory=dict)
    """The types of a job that did not store its schema, as `Schema.labels_by_spelling` gives them."""
    has_roles: bool = True
    _uses: Counter[Use] = field(default_factory=Counter)

    def note(self, record: Record) -> Record:
        """Returns the record, so that a stream can be noted on its way."""
        if not self.schema and len(self._uses) < _MAX_USES:
            self._uses.update(uses_in([record]))
        return record

    def to_json(self) -> Json:
        schema = self.schema or Schema((), ())
        named = (Use(kind, label) for kind, labels in self.labels.items() for label in labels.values())
        if not self.schema:
            with suppress(InputError):  # There are no types, or too many to list.
                schema = infer_schema(self._uses + Counter(named))
        classes: Json = {k: [_class(schema, c) for c in schema.of_kind(k) if not c.abstract] for k in KINDS}
        return {"isClosed": bool(self.schema), "hasRoles": self.has_roles, **classes}


def stored_schema(classes: list[Json]) -> Schema:
    """From the JSON of its classes, which a job keeps."""

    def read(cls: Json) -> Class:
        roles = tuple(Role(**role | {"types": tuple(role["types"])}) for role in cls["roles"])
        attributes = tuple(Attribute(**attribute) for attribute in cls["attributes"])
        fields: Json = cls | {"roles": roles, "attributes": attributes}
        return Class(**fields)

    return Schema(tuple(map(read, classes)), KINDS)


def _class(schema: Schema, cls: Class) -> Json:
    roles = [
        {"label": r.label, "doc": r.doc, "types": [c.label for c in schema.fillers(r)] if r.types else []}
        for r in cls.roles
    ]
    fields = [
        {"name": a.label, "doc": a.doc, "type": "bool" if a.is_flag else a.type}
        | {"choices": a.choices, "default": a.default}
        for a in cls.attributes
    ]
    return {"label": cls.label, "doc": cls.doc, "roles": roles, "fields": fields} | {
        "key": cls.key if cls.kind == "entities" else (),
        "hasTrigger": cls.has_trigger,
    }

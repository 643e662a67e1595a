"""spaCy's DocBin files."""

import zlib
from dataclasses import replace
from functools import partial
from typing import Any

from code4uie.read.labelled import Labelled, Labels, attributes, name, noted
from code4uie.read.limits import MAX_PACKED_BYTES, UNPACKS_TOO_LARGE, Unusable
from code4uie.read.rows import Rows
from code4uie.records import Mention

SIGNATURE = "written by code4uie"
"""Among the strings of a DocBin that is an export."""


def docbin_rows(packed: bytes) -> Rows:
    from spacy.tokens import DocBin
    from spacy.vocab import Vocab

    if len(zlib.decompressobj().decompress(packed, MAX_PACKED_BYTES + 1)) > MAX_PACKED_BYTES:
        raise Unusable(UNPACKS_TOO_LARGE)
    for number, doc in enumerate(DocBin(store_user_data=True).from_bytes(packed).get_docs(Vocab()), 1):
        fields = {key: value for key, value in doc.user_data.items() if isinstance(key, str)}
        yield f"document {number}", Labelled(fields | {"text": doc.text}, partial(_label, doc))


def _label(doc: Any, labels: Labels) -> None:
    def entity(span: Any) -> Mention:
        mention = labels.span(span.start_char, span.end_char, name(span.label_))
        place = span.start_char, span.end_char, span.label_
        return noted(replace(mention, attributes=attributes(values.get(place))), notes.get(place))

    groups = doc.spans.values()
    values, notes = (
        {tuple(place): given for group in groups for *place, given in group.attrs.get(key, ())}
        for key in ("code4uie", "code4uie_notes")
    )
    if groups or doc.has_annotation("ENT_IOB"):
        # Overlapping entities cannot be in `ents`, so they are kept in span groups.
        found = labels.each([*(span for group in groups for span in group), *doc.ents], entity)
        labels.entities = list({(each.start, each.end, each.type): each for each in found}.values())

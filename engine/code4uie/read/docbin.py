"""spaCy's DocBin files."""

import zlib
from functools import partial
from typing import Any

from code4uie.read.labels import Labelled, Labels, name
from code4uie.read.limits import MAX_PACKED_BYTES, Unusable
from code4uie.read.rows import Rows


def docbin_rows(packed: bytes) -> Rows:
    from spacy.tokens import DocBin
    from spacy.vocab import Vocab

    if len(zlib.decompressobj().decompress(packed, MAX_PACKED_BYTES + 1)) > MAX_PACKED_BYTES:
        raise Unusable(f"the file unpacks to more than the limit of {MAX_PACKED_BYTES >> 20} MiB")
    for number, doc in enumerate(DocBin(store_user_data=True).from_bytes(packed).get_docs(Vocab()), 1):
        fields = {key: value for key, value in doc.user_data.items() if isinstance(key, str)}
        yield f"document {number}", Labelled(fields | {"text": doc.text}, partial(_label, doc))


def _label(doc: Any, labels: Labels) -> None:
    # Overlapping entities cannot be in `ents`, so they are kept in span groups.
    spans = [*(span for group in doc.spans.values() for span in group), *doc.ents]
    if doc.spans or doc.has_annotation("ENT_IOB"):
        found = labels.each(
            spans, lambda span: labels.span(span.start_char, span.end_char, name(span.label_))
        )
        labels.entities = list(dict.fromkeys(found))

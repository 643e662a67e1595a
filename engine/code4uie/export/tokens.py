"""CoNLL and spaCy, which label whole tokens. Tokens are cut at every entity's edges, so each one fits."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from pathlib import Path

import orjson

from code4uie.errors import needs_extra
from code4uie.export.spans import count_details, details
from code4uie.read.labelled.docbin import SIGNATURE
from code4uie.records import Mention, Record
from code4uie.split import spans_of

_CJK = "\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff\u0e00-\u0eff\u200d\ufe0f"
_LETTER = rf"(?:[^\W{_CJK}]|[{_MARKS}])"  # \w leaves out combining marks, such as Hindi's vowels.
_TOKEN = re.compile(rf"{_LETTER}+(?:(?:[-'’]|(?<=\d)[.,:](?=\d)){_LETTER}+)*|\S")


def _tokens(text: str, start: int, end: int, cuts: Sequence[int]) -> Iterator[tuple[int, int]]:
    inside = cuts[bisect_left(cuts, start) : bisect_left(cuts, end)]
    for piece in pairwise((start, *inside, end)):
        for token in _TOKEN.finditer(text, *piece):
            yield token.span()


def _edges(entities: Iterable[Mention]) -> list[int]:
    return sorted({edge for entity in entities for edge in (entity.start, entity.end)})


def _outermost(entities: Iterable[Mention]) -> list[Mention]:
    """Entities that do not overlap: of any that do, the first, or else the longest."""
    kept: list[Mention] = []
    for entity in sorted(entities, key=lambda entity: (entity.start, -entity.end)):
        if entity.text.strip() and (not kept or entity.start >= kept[-1].end):
            kept.append(entity)
    return kept


def write_conll(records: Iterable[Record], path: Path, lost: Counter[str]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for record in records:
            file.write("-DOCSTART- -X- O O\n\n")
            file.writelines(_conll_lines(record, lost))


def _conll_lines(record: Record, lost: Counter[str]) -> Iterator[str]:
    entities = _outermost(record.entities or ())
    lost["nested or overlapping entities"] += len(record.entities or ()) - len(entities)
    count_details(entities, lost)
    cuts = _edges(entities)
    spans = spans_of(Record(record.id, record.text, entities=tuple(entities)), "sentence")
    sentences = [list(_tokens(record.text, start, end, cuts)) for start, end in spans]
    starts = [start for sentence in sentences for start, _ in sentence]
    tags: dict[int, str] = {}
    for entity in entities:
        label = re.sub(r"\s", "_", entity.type or "")
        lost["types with spaces (each space is now _)"] += label != entity.type
        first, *rest = starts[bisect_left(starts, entity.start) : bisect_left(starts, entity.end)]
        tags |= {first: f"B-{label}"} | dict.fromkeys(rest, f"I-{label}")
    for sentence in sentences:
        for start, end in sentence:
            yield f"{record.text[start:end]} {tags.get(start, 'O')}\n"
        yield "\n"


def write_spacy(records: Iterable[Record], path: Path, lost: Counter[str]) -> None:
    """`doc.spans["sc"]` gets every entity, and `doc.ents`, which allows no overlap, the outermost."""
    with needs_extra("spacy", "Writing a spaCy DocBin"):
        from spacy.tokens import Doc, DocBin, Span
        from spacy.vocab import Vocab

    def span(doc: Doc, starts: list[int], e: Mention) -> Span:
        return Span(doc, bisect_left(starts, e.start), bisect_left(starts, e.end), e.type or "")

    vocab, docs = Vocab(), DocBin(store_user_data=True)
    for record in records:
        entities = record.entities or ()
        starts, words, spaces = _spacy_tokens(record.text, entities)
        doc = Doc(vocab, words, spaces, user_data={**record.meta, "id": record.id})
        lost["meta fields named id"] += "id" in record.meta
        if record.entities is not None:
            doc.spans["sc"] = [span(doc, starts, entity) for entity in entities]
            doc.spans["sc"].attrs["code4uie"] = [
                (e.start, e.end, e.type, dict(e.attributes)) for e in entities if e.attributes
            ]
            doc.spans["sc"].attrs["code4uie_notes"] = [
                (e.start, e.end, e.type, orjson.dumps(note).decode())
                for e in entities
                if (note := details(e))
            ]
            doc.set_ents([span(doc, starts, entity) for entity in _outermost(entities)])
        docs.add(doc)
    docs.strings.add(SIGNATURE)
    docs.to_disk(path)


def _spacy_tokens(text: str, entities: Sequence[Mention]) -> tuple[list[int], list[str], list[bool]]:
    """spaCy keeps one space after a token as a flag, and any other white space as a token of its own."""
    cuts = _edges(entities)
    edges = {0, len(text), *cuts, *chain.from_iterable(_tokens(text, 0, len(text), cuts))}
    # A space that opens or closes an entity must be a token too.
    rims = {offset for entity in entities for offset in (entity.start, entity.end - 1)}
    starts, words, spaces = [], [], list[bool]()
    for start, end in pairwise(sorted(edges)):
        if text[start] == " " and start not in rims and spaces and not spaces[-1]:
            spaces[-1] = True
            start += 1
        if start < end:
            starts.append(start)
            words.append(text[start:end])
            spaces.append(False)
    return starts, words, spaces

"""How an answerer wants documents cut."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from code4uie.options import Split
from code4uie.records import EventMention, Record
from code4uie.split import Span, cut, passage, passages, spans_of


@dataclass(frozen=True)
class Splitter:
    split: Split
    events_given: bool
    eager: bool = False
    vector_column: str | None = None
    passage_size: int | None = None
    """None also for a job of passages that began before they had context."""

    def bare(self, document: Record) -> Record:
        """The document as its result shows it: without the vector or the arguments that it came with."""
        if not (self.vector_column or self.events_given):
            return document
        meta = {name: value for name, value in document.meta.items() if name != self.vector_column}
        if not self.events_given:
            return Record(document.id, document.text, meta)
        given = tuple(EventMention(event.type, event.trigger) for event in document.events or ())
        # An event that could not be read gets no arguments, and the result must say why.
        lost = tuple(problem for problem in document.problems if problem.kind in ("bad-label", "not-in-text"))
        return Record(document.id, document.text, meta, events=given, problems=lost)

    def pieces(self, document: Record, bare: Record) -> Iterator[tuple[int, Record]]:
        """Each part of a document that is answered by itself, with the offset where it starts."""
        if self.events_given:
            yield from self._given_events(document, bare)
            return
        spans = self._spans(bare)
        if self.passage_size and len(spans) > 1:
            yield from passages(document, spans, self.passage_size)
            return
        for start, end in spans:
            yield start, Record(document.id, document.text[start:end], document.meta)

    def _spans(self, record: Record) -> list[Span]:
        return spans_of(record, "sentence" if self.passage_size else self.split, eager=self.eager)

    def _given_events(self, document: Record, bare: Record) -> Iterator[tuple[int, Record]]:
        """A piece for each trigger. Events that have none are asked for by type, in the whole text."""
        events = bare.events or ()
        triggered = replace(bare, events=tuple(event for event in events if event.trigger))
        spans = self._spans(triggered)
        for at, ((start, _), labelled) in enumerate(zip(spans, cut(triggered, spans), strict=True)):
            piece = labelled
            if labelled.events and self.passage_size and len(spans) > 1:
                # Each event pays for its text again, so it gets one more sentence and not a whole passage.
                _, piece = passage(document, spans, at, min(at + 2, len(spans)))
            for event in labelled.events or ():
                yield start, replace(piece, meta=document.meta, events=(event,))
        for label in dict.fromkeys(event.type for event in events if not event.trigger):
            alike = tuple(event for event in events if event.type == label and not event.trigger)
            yield 0, Record(document.id, document.text, document.meta, events=alike)

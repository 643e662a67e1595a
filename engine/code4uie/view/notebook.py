"""One document as plain HTML, since notebooks are often shown with their scripts off."""

import html
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from code4uie.records import Attributes, Mention, Record
from code4uie.view.meta import shown_meta
from code4uie.view.page import asset
from code4uie.view.palette import Palette


class _Mark(NamedTuple):
    start: int
    end: int
    attributes: str
    label: str = ""


def record_html(record: Record) -> str:
    """A fragment with its own styles."""
    palette = Palette()
    meta = (f"<span><i>{_escape(name)}</i> {_escape(text)}</span>" for name, text in shown_meta(record.meta))
    header = f'<header><div><b class="c4u-id">{_escape(record.id)}</b>{"".join(meta)}</div></header>'
    marked = "".join(_marked_up(record.text, list(_marks(record, palette))))
    rows = "".join(f"<li>{row}</li>" for row in _rows(record, palette))
    listing = f"<ul>{rows}</ul>" if rows else ""
    card = f'<article>{header}<div class="c4u-text" dir="auto">{marked}</div>{listing}</article>'
    # Notebooks would typeset whatever lies between two dollar signs.
    return f'<style>{asset("card.css")}</style><div class="c4u tex2jax_ignore mathjax_ignore">{card}</div>'


def _marks(record: Record, palette: Palette) -> Iterator[_Mark]:
    """A coloured box for an entity or trigger, and a line under any other span."""
    boxes = [("entities", entity, entity.type or "", entity.attributes) for entity in record.entities or ()]
    boxes += [("triggers", e.trigger, e.type, e.attributes) for e in record.events or () if e.trigger]
    for group, span, name, values in boxes:
        yield _Mark(span.start, span.end, _styled(palette, group, name), name + _values(values))
    boxed = {(span.start, span.end) for _, span, _, _ in boxes}
    for start, end in sorted({(mention.start, mention.end) for mention in record.mentions()} - boxed):
        yield _Mark(start, end, 'class="c4u-end"')
    for problem in record.problems:
        yield _Mark(problem.start, problem.end, f'class="c4u-trouble" title="{_escape(problem.kind)}"')


def _marked_up(text: str, marks: list[_Mark]) -> Iterator[str]:
    """Marks nest. Where two cross, the later one is closed with the earlier and opened again."""
    starting = defaultdict(list)
    marks = [mark for mark in marks if 0 <= mark.start < mark.end <= len(text)]
    for mark in marks:
        starting[mark.start].append(mark)
    ending = Counter(mark.end for mark in marks)
    stack: list[_Mark] = []
    at = 0
    for offset in sorted(ending.keys() | starting.keys()):
        yield _escape(text[at:offset])
        at = offset
        opening = starting[offset]
        while ending[offset]:
            mark = stack.pop()
            if mark.end > offset:
                opening.append(mark)
            else:
                ending[offset] -= 1
                yield _label_after(text, offset, mark.label) if mark.label else ""
            yield "</mark>"
        for mark in sorted(opening, key=lambda mark: -mark.end):
            stack.append(mark)
            yield f'<mark {mark.attributes} data-at="{mark.start}-{mark.end}">'
    yield _escape(text[at:])


def _label_after(text: str, end: int, label: str) -> str:
    """It takes the direction of the last letter, and so stays at the end of its span."""
    letter = next(filter(str.isalpha, reversed(text[max(0, end - 80) : end])), "a")
    direction = "ltr" if unicodedata.bidirectional(letter) == "L" else "rtl"
    return f'<small class="c4u-{direction}" data-label="{_escape(label)}"></small>'


def _rows(record: Record, palette: Palette) -> Iterator[str]:
    def tag(group: str, name: str, values: Attributes | None = None) -> str:
        return f"<b {_styled(palette, group, name)}>{_escape(name + _values(values))}</b>"

    for each in record.relations or ():
        yield f"{_quote(each.head)} {tag('relations', each.type, each.attributes)} {_quote(each.tail)}"
    for event in record.events or ():
        roles = "".join(
            f" <span {_styled(palette, 'arguments', a.role)}>"
            f"<i>{_escape(a.role)}</i> {_quote(a.mention)}</span>"
            for a in event.arguments
        )
        trigger = _quote(event.trigger) if event.trigger else "<em>no trigger</em>"
        yield f"{tag('triggers', event.type, event.attributes)} {trigger}{roles}"
    for problem in record.problems:
        yield f"{tag('problems', problem.kind)} <q>{_escape(problem.detail)}</q>"


def _quote(mention: Mention) -> str:
    title = (mention.type or "") + _values(mention.attributes)
    return f'<q title="{_escape(title)}">{_escape(mention.text)}</q>'


def _styled(palette: Palette, group: str, name: str) -> str:
    return f'class="c4u-{group}" style="--step:{palette.swatch(group, name).step}"'


def _values(values: Attributes | None) -> str:
    return "".join(f" · {name}={value}" for name, value in (values or {}).items() if value is not None)


def _escape(text: str) -> str:
    # An HTML parser would turn a raw CR into LF, and drop a NUL unseen.
    return html.escape(text).replace("\r", "&#13;").replace("\0", "\ufffd")

"""One document as HTML, for the page and for notebooks. Not in JavaScript, where an emoji counts as two."""

import html
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from code4uie.records import Attributes, Mention, Problem, Record, loose
from code4uie.view.findings import Finding, flattened

MAX_META = 200
_VERDICT_WORDS = {"false": "false hit", "missed": "missed"}


class Swatch(NamedTuple):
    number: int
    group: str
    label: str
    hue: int


class Palette:
    """Numbers each label as it first appears, and keeps the hues of a group far apart."""

    def __init__(self) -> None:
        self.swatches: dict[tuple[str, str], Swatch] = {}
        self._steps = Counter({"relations": 2, "triggers": 4})  # So that the groups start on different hues.

    def swatch(self, group: str, label: str) -> Swatch:
        if (name := (group, loose(label))) not in self.swatches:
            # Golden-ratio steps from green to pink. Red and amber are kept for false hits and misses.
            hue = round(115 + 235 * ((0.58 + self._steps[group] * 0.382) % 1))
            self._steps[group] += 1
            self.swatches[name] = Swatch(len(self.swatches), group, label, hue)
        return self.swatches[name]


class _Mark(NamedTuple):
    start: int
    end: int
    attributes: str
    label: str


def card(record: Record, found: Sequence[Finding], palette: Palette, note: str = "") -> str:
    header = f'<b class="c4u-id">{_escape(record.id)}</b>'
    if note:
        header += f'<span class="c4u-note">{note}</span>'
    for name, value in record.meta.items():
        if name != "page_starts":
            shown = text if len(text := str(value)) <= MAX_META else text[:MAX_META] + "…"
            header += f"<span><i>{_escape(name)}</i> {_escape(shown)}</span>"
    rows = [_row(finding, palette) for finding in found if finding.group != "entities"]
    rows += (_problem_row(problem, palette) for problem in record.problems)
    marked = "".join(_marked_up(record.text, list(_marks(record, found, palette))))
    body = f'<div class="c4u-text" dir="auto">{marked}</div>'
    listing = f"<ul>{''.join(rows)}</ul>" if rows else ""
    return f"<article><header>{header}</header>{body}{listing}</article>"


def _marks(record: Record, found: Sequence[Finding], palette: Palette) -> Iterator[_Mark]:
    """The text's highlights: a coloured box for an entity or trigger, and a line under any other span."""
    shown = set()
    for finding in (each for each in found if each.group in ("entities", "triggers")):
        (mention,) = finding.mentions
        shown.add((mention.start, mention.end))
        label = _label(finding) + _attribute_text(mention.attributes)
        yield _Mark(mention.start, mention.end, _styled(finding, palette), label)
    for finding in flattened(found):
        for mention in finding.mentions:
            if (mention.start, mention.end) not in shown:
                shown.add((mention.start, mention.end))
                yield _Mark(mention.start, mention.end, 'class="c4u-end"', "")
    for problem in record.problems:
        yield _Mark(problem.start, problem.end, f'class="c4u-trouble" title="{_escape(problem.kind)}"', "")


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
                yield f'<small data-label="{_escape(mark.label)}"></small>' if mark.label else ""
            yield "</mark>"
        for mark in sorted(opening, key=lambda mark: -mark.end):
            stack.append(mark)
            yield f'<mark {mark.attributes} data-at="{mark.start}-{mark.end}">'
    yield _escape(text[at:])


def _row(finding: Finding, palette: Palette) -> str:
    label = _label(finding) + _attribute_text(finding.attributes)
    tag = f"<b {_styled(finding, palette)}>{_escape(label)}</b>"
    if finding.group == "relations":
        head, tail = map(_quote, finding.mentions)
        return f"<li>{head} {tag} {tail}</li>"
    roles = "".join(
        f" <span {_styled(argument, palette)}><i>{_escape(_label(argument))}</i> "
        f"{_quote(argument.mentions[0])}</span>"
        for argument in finding.arguments
    )
    return f"<li>{tag} {_quote(finding.mentions[0])}{roles}</li>"


def _problem_row(problem: Problem, palette: Palette) -> str:
    number = palette.swatch("problems", problem.kind).number
    return (
        f'<li><b class="c4u-problems" data-type="{number}">{_escape(problem.kind)}</b> '
        f'<q data-at="{problem.start}-{problem.end}">{_escape(problem.detail)}</q></li>'
    )


def _quote(mention: Mention) -> str:
    span = f"{mention.start}-{mention.end}"
    title = _escape(f"{mention.type or ''} {span}{_attribute_text(mention.attributes)}").strip()
    return f'<q data-at="{span}" title="{title}">{_escape(mention.text)}</q>'


def _styled(finding: Finding, palette: Palette) -> str:
    swatch = palette.swatch(finding.group, finding.label)
    classes = f"c4u-{finding.group} c4u-{finding.verdict}"
    return f'class="{classes}" data-type="{swatch.number}" style="--hue:{swatch.hue}"'


def _label(finding: Finding) -> str:
    word = _VERDICT_WORDS.get(finding.verdict)
    return f"{word}: {finding.label}" if word else finding.label


def _attribute_text(attributes: Attributes | None) -> str:
    return "".join(f" · {name}={value}" for name, value in (attributes or {}).items() if value is not None)


def _escape(text: str) -> str:
    # An HTML parser would turn a raw CR into LF, and drop a NUL unseen.
    return html.escape(text).replace("\r", "&#13;").replace("\0", "\ufffd")

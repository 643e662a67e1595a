"""CoNLL columns: a token a line, a blank line after each sentence, in any tag scheme and column order."""

import re
from dataclasses import dataclass
from functools import partial
from statistics import mode

from code4uie.read.labelled import Labelled, Labels
from code4uie.read.labelled.tokens import TAG, align, join
from code4uie.read.limits import Unusable
from code4uie.read.rows import Rows
from code4uie.read.streams import Stream, decoded, head, paragraphs

_FIELD = re.compile(r"# ?(\w[\w. ]*?) ?= ?(.*)")
_PHRASES = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"}
_CHARACTER_AND_POSITION = re.compile(r"(.\ufffd*)\d+")


@dataclass(frozen=True, slots=True)
class _Layout:
    width: int
    token: int
    tags: tuple[int, ...]
    """The first has the entities. Any more are a nested layer, or a second opinion."""
    prefixed: bool
    positions: bool
    """Each token is a character and its position in its word, as in the Weibo corpus."""


def looks_like_conll(start: str) -> bool:
    """Strict, since prose must never pass: a column of nothing but tags, with both O and B-TYPE in it."""
    rows = _sample(start)
    layout = _layout(start)
    if not layout or start.startswith("-DOCSTART-"):
        return bool(layout)
    tags = [row[layout.tags[0]] for row in rows if len(row) == layout.width]
    typed = any(tag[2:3].isalpha() for tag in tags)
    return layout.prefixed and _nearly_all(len(tags), rows) and "O" in tags and (typed or len(tags) > 100)


def conll_rows(stream: Stream) -> Rows:
    start = head(stream)
    if not (layout := _layout(start)):
        if _sample(start):
            raise Unusable("no column of tags such as O, B-PER and I-PER was found")
        return
    for number, sentence in paragraphs(stream):
        try:
            if document := _document(sentence, number, layout):
                yield number, document
        except Unusable as fault:
            yield fault.line or number, fault


def _cells(line: str) -> list[str]:
    # Only tabs and plain spaces divide, since a token can be any other kind of space.
    line = line.rstrip(" \t\r\n")
    if "\t" in line:
        return [cell.strip(" ") or cell for cell in line.split("\t") if cell]
    return [cell for cell in line.split(" ") if cell]


def _sample(start: str) -> list[list[str]]:
    found = re.split(r"\r\n?|\n", start)
    whole = found[:-1] if len(start) > 2000 else found
    rows = [_cells(line) for line in whole if not line.startswith("-DOCSTART-") and not _FIELD.match(line)]
    rows = [cells for cells in rows if cells and (cells[0][0] != "#" or _is_tag(cells[-1]))]
    # Rows tagged O show the true width, since a label may have spaces in it.
    widths = [len(cells) for cells in rows if cells[-1] == "O"]
    return [_with_whole_label(cells, mode(widths)) for cells in rows] if widths else rows


def _with_whole_label(cells: list[str], width: int) -> list[str]:
    """The cells, with a last label that has spaces in it put together again."""
    if len(cells) <= width or cells[width - 1] == "O" or not _is_tag(cells[width - 1]) or _is_tag(cells[-1]):
        return cells
    return [*cells[: width - 1], " ".join(cells[width - 1 :])]


def _nearly_all(count: int, rows: list[list[str]]) -> bool:
    return count >= 0.9 * len(rows)


def _layout(start: str) -> _Layout | None:
    if not (rows := _sample(start)):
        return None
    width = mode(map(len, rows))
    rows = [row for row in rows if len(row) == width]
    columns = list(zip(*rows, strict=True))
    tagged = [at for at, cells in enumerate(columns) if _nearly_all(sum(map(_is_tag, cells)), rows)]
    types = {at: {tag[2:] for tag in columns[at] if tag != "O"} for at in tagged}
    tags = [at for at in tagged if types[at] - _PHRASES] or tagged[-1:]
    prefixed = bool(tags)
    if not prefixed and "O" in columns[-1]:
        tags = [width - 1]
    words = [at for at in range(width) if at not in tags]
    if not tags or not words:
        return None
    numbered = words[1:] and all(map(str.isdigit, columns[words[0]])) and rows[0][words[1]] != "-X-"
    token = words[1 if numbered else 0]
    tokens = columns[token]
    positions = all(map(_CHARACTER_AND_POSITION.fullmatch, tokens)) and not "".join(tokens).isascii()
    return _Layout(width, token, tuple(tags), prefixed, positions)


def _is_tag(cell: str) -> bool:
    return bool(TAG.fullmatch(cell))


def _document(sentence: list[bytes], first_line: int, layout: _Layout) -> Labelled | None:
    comments, rows = {}, []
    for number, raw in enumerate(sentence, first_line):
        line = decoded(raw, number)
        cells = _cells(line) if "\t" in line else _with_whole_label(_cells(line), layout.width)
        if line.startswith("#") and (field := _FIELD.match(line)):
            comments[field[1]] = field[2].rstrip("\r")
        elif not cells or cells[0] == "-DOCSTART-":
            continue
        elif len(cells) == layout.width and (not layout.prefixed or _is_tag(cells[layout.tags[0]])):
            rows.append(cells)
        elif not line.startswith("#"):
            expected = f"{layout.width} columns with a tag such as O or B-PER in column {layout.tags[0] + 1}"
            raise Unusable(f"expected {expected}, but found {line.strip()[:100]!r}", number)
    if not rows:
        return None
    tokens = [row[layout.token] for row in rows]
    if layout.positions:
        tokens = [token[0] + token[1:].rstrip("0123456789") for token in tokens]
        text = "".join(tokens)
    elif not align(tokens, text := comments.get("text", "")):  # Best is the text that they were cut from.
        text = join(tokens)
    layers = [[row[at] for row in rows] for at in layout.tags]
    # A sent_id is no id: corpora number their sentences afresh in each file.
    fields = {key: comments[key] for key in ("id", "sent_id") if key in comments} | {"text": text}
    return Labelled(fields, partial(_label, tokens, layers))


def _label(tokens: list[str], layers: list[list[str]], labels: Labels) -> None:
    labels.use_tokens(tokens)
    entities, *others = map(labels.tagged, layers)
    labels.entities = entities
    for layer in others:
        for mention in sorted(set(layer) - set(entities), key=lambda mention: mention.start):
            labels.report("unsupported", f"{mention.type} in a further column of tags is left out", mention)

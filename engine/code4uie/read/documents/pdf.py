"""A PDF's text layer, as one text in which a sentence can run from page to page."""

import re
from collections import Counter
from itertools import accumulate, pairwise
from typing import Any

from code4uie.read.labelled import Labelled
from code4uie.read.limits import DOCUMENT_TOO_LONG, MAX_DOCUMENT_CHARS, Unusable

_MARGIN_LINES = 3
_PAGE_NUMBER = re.compile(r"\W*(?:(?i:page|p\.|seite|página) ?)?(\d{1,4})(?: ?(?:/|of|von|de|sur) ?\d+)?\W*")
_SENTENCE_END = re.compile(r"[.!?。！？]['\"”’)]?$")
_ABBREVIATION = re.compile(r"\b[A-Z]\w{0,3}\.$")


class NoTextLayer(Unusable):
    """A scan. It is reported as a bad row even when it is the only input."""


def pdf_document(content: bytes) -> Labelled:
    import pypdfium2

    pages, size = [], 0
    with pypdfium2.PdfDocument(content) as pdf:
        for page in pdf:
            text = _page_text(page.get_textpage())
            page.close()
            pages.append(text.split("\n"))
            if (size := size + len(text)) > MAX_DOCUMENT_CHARS:
                raise Unusable(DOCUMENT_TOO_LONG)
    removed = _remove_interruptions(pages)
    texts = ["\n".join(lines) + "\n" for lines in pages]
    blank = [number for number, text in enumerate(texts, 1) if text.isspace()]
    if len(blank) == len(texts):
        raise NoTextLayer("the PDF has no text layer; run OCR on it first, for example with ocrmypdf")
    fields = {"text": "".join(texts), "page_starts": [0, *accumulate(map(len, texts[:-1]))]}
    heads = list(dict.fromkeys(line for line in removed if line and not _PAGE_NUMBER.fullmatch(line)))
    notes = {"pages_without_text": blank, "running_heads": heads}
    return Labelled(fields | {name: note for name, note in notes.items() if note})


def _page_text(layer: Any) -> str:
    def with_caret(number: re.Match[str]) -> str:
        """Smaller and higher than the digit before it: an exponent or a reference."""
        places = number.start() - 1, number.start()
        (_, base, _, top), (_, low, _, high) = (layer.get_charbox(at, loose=True) for at in places)
        is_raised = high - low < 0.85 * (top - base) and low > base + 0.2 * (top - base)
        return f"^{number[0]}" if is_raised else number[0]

    text: str = layer.get_text_range()
    if len(text) == layer.count_chars():  # Otherwise offsets in the text are not those of its characters.
        text = re.sub(r"(?:(?<=\d)|(?<=\d[.,]))[-\u2212]?\d", with_caret, text)
    # PDFium joins the halves of a word that a hyphen divides, and leaves U+FFFE between them.
    return text.replace("\r\n", "\n").replace("\ufffe", "-")


def _remove_interruptions(pages: list[list[str]]) -> list[str]:
    """Take out and return the running heads and page numbers that stand inside a sentence."""

    def forms(line: str, page: int) -> set[str]:
        """A running line recurs as it is, or with a number that keeps step with the page."""
        numbers = re.finditer(r"\b\d{1,4}\b", line[:200])
        return {line, *(f"{line[: n.start()]}\0{int(n[0]) - page}{line[n.end() :]}" for n in numbers)}

    def is_running(line: str, page: int) -> bool:
        number = _PAGE_NUMBER.fullmatch(line[:200])
        # Two pages in five, since left and right pages often have different heads.
        recurs = any(counts[form] >= max(2, min(0.4 * len(pages), 4)) for form in forms(line, page))
        return not line or recurs or bool(number and int(number[1]) == page)

    def margin(lines: list[str], page: int) -> int:
        """How many lines stand before the body. A page on which all recurs is a form, and has none."""
        outer = enumerate(lines[: _MARGIN_LINES + 1])
        return next((at for at, line in outer if not is_running(line.strip(), page)), 0)

    counts: Counter[str] = Counter()
    for page, lines in enumerate(pages, 1):
        outer = lines[:_MARGIN_LINES] + lines[-_MARGIN_LINES:]
        counts.update({form for line in outer for form in forms(line.strip(), page)})
    removed = []
    for page, (before, after) in enumerate(pairwise(pages), 1):
        end, start = len(before) - margin(before[::-1], page), margin(after, page + 1)
        last = before[end - 1].strip()[-40:]
        if not _SENTENCE_END.search(last) or _ABBREVIATION.search(last) or after[start][:1].islower():
            removed += before[end:] + after[:start]
            del before[end:], after[:start]
    return [line.strip() for line in removed]

"""The text of web pages, PDF files and Word files."""

import re
import zipfile
from itertools import accumulate
from typing import IO, Any

from code4uie.read.labels import Labelled
from code4uie.read.limits import DOCUMENT_TOO_LONG, MAX_DOCUMENT_CHARACTERS, MAX_PACKED_BYTES, Unusable

_UNSEEN = {"script", "style", "template", "noscript", "svg", "iframe"}
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "caption", "dd", "details", "div", "dt", "figcaption"),
    *("footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "li", "main", "nav", "ol"),
    *("option", "p", "pre", "section", "summary", "table", "title", "tr", "ul"),
}
_BREAKS = dict.fromkeys(_BLOCKS, "\n\n") | {"td": "\t", "th": "\t"}


class _VisibleText:
    """A target for lxml's parser. Blocks become paragraphs, so that no sentence runs across two."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._unseen = self._preformatted = 0

    def start(self, tag: str, attributes: Any) -> None:
        self._edge(tag, 1)
        if tag == "br":
            self._pieces.append("\n")

    def end(self, tag: str) -> None:
        self._edge(tag, -1)

    def _edge(self, tag: str, step: int) -> None:
        self._unseen += step * (tag in _UNSEEN)
        self._preformatted += step * (tag == "pre")
        self._pieces.append(_BREAKS.get(tag, ""))

    def data(self, text: str) -> None:
        if not self._unseen:
            self._pieces.append(text if self._preformatted else re.sub(r"[ \t\r\n\f]+", " ", text))

    def close(self) -> str:
        return re.sub(r"[ \t\r\n]{2,}", _widest_gap, "".join(self._pieces)).strip()


def _widest_gap(gap: re.Match[str]) -> str:
    return "\n" * min(gap[0].count("\n"), 2) or ("\t" if "\t" in gap[0] else " ")


def html_text(markup: str) -> str:
    from lxml import etree

    parser = etree.HTMLParser(target=_VisibleText(), encoding="utf-8", huge_tree=True)
    return str(etree.fromstring(markup.encode(), parser)) if markup.strip() else ""


def docx_text(file: IO[bytes]) -> str:
    import mammoth

    check_unpacked_size(file, r".*\.xml")
    # Through HTML, because mammoth's plain text has no footnotes or line breaks.
    return html_text(mammoth.convert_to_html(file, convert_image=lambda image: []).value)


def check_unpacked_size(file: IO[bytes], held_in_memory: str) -> None:
    with zipfile.ZipFile(file) as archive:
        size = sum(
            part.file_size for part in archive.infolist() if re.fullmatch(held_in_memory, part.filename)
        )
    if size > MAX_PACKED_BYTES:
        raise Unusable(f"the file unpacks to more than the limit of {MAX_PACKED_BYTES >> 20} MiB")


class NoTextLayer(Unusable):
    """A scan. It is reported as a bad row even when it is the only input."""


def pdf_document(content: bytes) -> Labelled:
    import pypdfium2

    pages, size = [], 0
    with pypdfium2.PdfDocument(content) as pdf:
        for page in pdf:
            # PDFium joins the halves of a word that a hyphen divides, and leaves U+FFFE between them.
            text = page.get_textpage().get_text_range().replace("\r\n", "\n").replace("\ufffe", "-")
            page.close()
            pages.append(text + "\n")
            if (size := size + len(text)) > MAX_DOCUMENT_CHARACTERS:
                raise Unusable(DOCUMENT_TOO_LONG)
    blank = [number for number, text in enumerate(pages, 1) if text.isspace()]
    if len(blank) == len(pages):
        raise NoTextLayer("the PDF has no text layer; run OCR on it first, for example with ocrmypdf")
    fields = {"text": "".join(pages), "page_starts": [0, *accumulate(map(len, pages[:-1]))]}
    return Labelled(fields | {"pages_without_text": blank} if blank else fields)

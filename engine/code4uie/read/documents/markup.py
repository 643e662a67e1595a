"""The text of web pages and Word files."""

import io
import re
import zipfile
from typing import IO, Any

from code4uie.read.limits import MAX_PACKED_BYTES, UNPACKS_TOO_LARGE, Unusable

_UNSEEN = {"script", "style", "template", "noscript", "svg", "iframe", "rt", "rp", "rtc"}
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "caption", "dd", "details", "div", "dt", "figcaption"),
    *("footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "li", "main", "nav", "ol"),
    *("option", "p", "pre", "section", "summary", "table", "title", "tr", "ul"),
}
_CELLS = ("td", "th")
# Until `close`, control characters mark a block's edge inside a cell, and where raised or lowered text lies.
_IN_CELL, _RAISED, _LOWERED, _LEVEL = "\v", "\x01", "\x02", "\x03"
_NUMBER_MARKS = {
    rf"(?<=\S){_RAISED}(?=[-+\u2212\u2013]?\d)": "^",
    rf"(?<=\d){_LOWERED}(?=\d)": "_",
    rf"(?<=\d){_LEVEL}(?=\d)": " ",
    f"[{_RAISED}{_LOWERED}{_LEVEL}]": "",
}
_DOCX_RUBY = re.compile(
    rb"<((?:\w+:)?(?:rt|rubyPr))>(?:(?!<\1>).)*?</\1>|</?(?:\w+:)?ruby(?:Base)?>", re.DOTALL
)


class _VisibleText:
    """A target for lxml's parser. A block or a table's row becomes a paragraph, which no sentence leaves."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._unseen = self._preformatted = self._cells = 0

    def start(self, tag: str, attributes: Any) -> None:
        self._edge(tag, 1)
        self._pieces.append({"br": "\n", "sup": _RAISED, "sub": _LOWERED}.get(tag, ""))

    def end(self, tag: str) -> None:
        self._edge(tag, -1)
        if tag in ("sup", "sub"):
            self._pieces.append(_LEVEL)

    def _edge(self, tag: str, step: int) -> None:
        self._unseen += step * (tag in _UNSEEN)
        self._preformatted += step * (tag == "pre")
        if tag in _CELLS:
            self._cells += step
            self._pieces.append("\t")
        elif tag in _BLOCKS:
            self._pieces.append(_IN_CELL if self._cells and tag != "tr" else "\n\n")

    def data(self, text: str) -> None:
        if not self._unseen:
            self._pieces.append(text if self._preformatted else re.sub(r"[ \t\r\n\f]+", " ", text))

    def close(self) -> str:
        # Word cuts a superscript into several runs wherever it was edited.
        text = "".join(self._pieces).replace(_LEVEL + _RAISED, "")
        for pattern, mark in _NUMBER_MARKS.items() if _LEVEL in text else ():
            text = re.sub(pattern, mark, text)
        return re.sub(r"[ \t\r\n\v]{2,}|\v", _widest_gap, text).strip()


def _widest_gap(gap: re.Match[str]) -> str:
    if gap[0].count("\n") > 1:
        return "\n\n"
    return "\t" if "\t" in gap[0] else "\n" if "\n" in gap[0] or _IN_CELL in gap[0] else " "


def html_text(markup: str) -> str:
    from lxml import etree

    parser = etree.HTMLParser(target=_VisibleText(), encoding="utf-8", huge_tree=True)
    return str(etree.fromstring(markup.encode(), parser)) if markup.strip() else ""


def docx_text(file: IO[bytes]) -> str:
    import mammoth

    check_unpacked_size(file, r".*\.(xml|rels)")
    # Through HTML, because mammoth's plain text has no footnotes or line breaks.
    return html_text(mammoth.convert_to_html(_without_ruby(file), convert_image=lambda image: []).value)


def _without_ruby(docx: IO[bytes]) -> IO[bytes]:
    """Its XML with the readings above words taken out, since mammoth would drop the words with them."""
    plain = io.BytesIO()
    with zipfile.ZipFile(docx) as original, zipfile.ZipFile(plain, "w") as copy:
        for part in original.namelist():
            if part.endswith((".xml", ".rels")):
                copy.writestr(part, _DOCX_RUBY.sub(b"", original.read(part)))
    return plain


def check_unpacked_size(file: IO[bytes], held_in_memory: str) -> None:
    with zipfile.ZipFile(file) as archive:
        parts = [part for part in archive.infolist() if re.fullmatch(held_in_memory, part.filename)]
    if sum(part.file_size for part in parts) > MAX_PACKED_BYTES:
        raise Unusable(UNPACKS_TOO_LARGE)

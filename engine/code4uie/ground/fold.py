"""Remove from a text what models change when they copy it, and remember where the rest came from."""

import re
import unicodedata

from code4uie.split import Span

_QUOTES = "\"'`´‘’‚‛“”„‟«»‹›′″׳״"
# PDFs have radicals in place of the characters that they look like. Unicode's normal forms miss these ones.
_VARIANTS = str.maketrans(
    "⺠⻁⻄⻅⻆⻉⻋⻑⻓⻔⻗⻘⻙⻚⻛⻜⻝⻢⻣⻤⻥⻦⻧⻨⻩⻪⻫⻬⻭⻮⻯⻰⻱⻲戶戸یىک",
    "民虎西见角贝车長长门雨青韦页风飞食马骨鬼鱼鸟卤麦黄黾斉齐歯齿竜龙龜亀户户ييك",
)
# Accents, Hebrew and Arabic vowel marks, Arabic's stretching stroke, and variation selectors.
_OPTIONAL_MARK = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0640\u064b-\u065f\u0670"
    "\ufe00-\ufe0f\U000e0100-\U000e01ef]+"
)
_LAYOUT = r"""
    (?<=[^\W\d_])[-‐][^\S\n]*+[\r\n][\s>]*+(?=[^\W\d_])        # a hyphen at the end of a line
    | ^[^\S\n]*+(?:>[> ]*+|\#++|//++)                          # the mark of a quoted line or a comment
    | (?:[*_`~\\\[]|\](?:\([^()\s]*+\))?|</?[A-Za-z][^<>]{0,200}+>)++   # Markdown and tags
    | (?<=&)amp; | &nbsp;
"""
has_layout = re.compile(_LAYOUT, re.VERBOSE | re.MULTILINE).search
# A hyphen at the end of a line may be the word's own, so words are compared without any.
_LAYOUT_AND_HYPHENS = re.compile(rf"{_LAYOUT} | (?<=[^\W\d_])[-‐](?=[^\W\d_])", re.VERBOSE | re.MULTILINE)


class _Folding(dict[int, str]):
    """A `str.translate` table that removes case, accents, spacing and the style of quotes and dashes."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        category = unicodedata.category(char)
        if char in _QUOTES:
            folded = "'"
        elif category == "Pd" or char == "−":
            folded = "-"
        elif category == "Cf":
            folded = ""
        else:
            plain = unicodedata.normalize("NFKD", char).casefold().translate(_VARIANTS)
            folded = "".join(_OPTIONAL_MARK.sub("", plain).split())
        self[code] = folded
        return folded


_FOLDING = _Folding()


def fold(text: str) -> str:
    return text.translate(_FOLDING)


def blank_layout(text: str) -> str:
    """The text with spaces in place of markup and hyphens. `10<sup>6` keeps its tag, lest it read as 106."""

    def blank(match: re.Match[str]) -> str:
        start, end = match.span()
        is_in_number = text[start - 1 : start].isdigit() and text[end : end + 1].isdigit()
        return match[0] if is_in_number else " " * (end - start)

    return _LAYOUT_AND_HYPHENS.sub(blank, text)


class Folded:
    """A folded text, whose spans can be traced back to the original."""

    def __init__(self, original: str) -> None:
        self.text = fold(original)
        self._original = original
        self._origins: list[int] = []

    def original_span(self, start: int, end: int) -> Span:
        if not self._origins:
            self._origins = [at for at, char in enumerate(self._original) for _ in _FOLDING[ord(char)]]
        end = self._origins[end - 1] + 1
        marks = _OPTIONAL_MARK.match(self._original, end)
        return self._origins[start], marks.end() if marks else end

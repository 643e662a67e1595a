"""Where a mention may start and end: at a word's edge, or inside a word that only adds an affix to it."""

import re
import unicodedata

from code4uie.ground.fold import fold
from code4uie.split.doubt import LETTER

UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\ud7af\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
)
"""Scripts in which a word may end at any letter: Thai, Lao, Burmese, Khmer, Chinese, Japanese, Korean."""

# What lies at an offset, from the worst edge for a mention to the best. A seam is the middle of `500mg`.
INSIDE_WORD, DECIMAL_COMMA, SEAM, BREAK = range(4)

_is_unspaced = re.compile(f"[{UNSPACED}]").match
_inside_number = re.compile(r"(?<=\d)\.?\d|(?<=\d\.)\d|(?<=\d),\d{3}(?!\d)|(?<=\d,)\d{3}(?!\d)").match
_COMMA = "[,٫٬'’]"
# `2,5` is a number, but `2,5,8` is a list.
_decimal_commas = re.compile(rf"(?<!\d)(?<!\d,)\d++({_COMMA})\d++(?!,\d)").finditer
_beside_comma = re.compile(rf"(?<=\d){_COMMA}\d|(?<=\d{_COMMA})\d").match

_LONGEST_AFFIX = 12
_letters = re.compile(rf"{LETTER}*").findall  # The first is the run at the start, even if it is empty.
# Conjunctions, prepositions and articles that are written as part of the next word.
_is_prefix = re.compile(
    """
    ו?(?:ש|כש|מש|לכש)?(?:[בכלמ]|מל|כב)?ה?
    | [وف]?(?:[بكل]?(?:ال)?|لل)
    | [የበለከ] | እንደ | ወደ
    """,
    re.VERBOSE,
).fullmatch
# Case endings. Those that also make one name of another, as in Germany, Indian and Иванов, are left out.
_CASE_ENDINGS = """
    s es ssa sta lla lta lle ban ben bol rol tol nak nek nal nel hoz hez owi ovi em
    а у е ы и ю я ом ем ым ой ою ами ах ам ові еві
    ا ه ها هم نا ك
    র ের এর য় ে তে েতে কে রা ও ই েও েই য়ও য়ই সহ টি য়ের য়ে
    ला ना ने नी चा ची चे च्या त ात ाला ाचा ाची ाचे ाच्या ाने मध्ये हून तील ातील को का की मा ले लाई बाट
"""
_is_case_ending = frozenset(map(fold, _CASE_ENDINGS.split())).__contains__
# Armenian, and the scripts from Gujarati to Sinhala, have too many endings to list.
_takes_any_ending = re.compile("[\u0561-\u0587\u0a80-\u0dff]").match


def edge(text: str, at: int) -> int:
    """How well a mention can start or end at this offset."""
    if at == 0 or at == len(text) or (before := text[at - 1]) == " " or (after := text[at]) == " ":
        return BREAK
    if _is_mark(after) or _inside_number(text, at):
        return INSIDE_WORD
    if not (after.isalnum() and (before.isalnum() or _is_mark(before))):
        return DECIMAL_COMMA if _beside_comma(text, at) and _is_decimal(text, at) else BREAK
    if _is_unspaced(before) or _is_unspaced(after):
        return BREAK
    is_seam = before.isdigit() != after.isdigit() or (before.islower() and after.isupper())
    return SEAM if is_seam else INSIDE_WORD


def has_only_affixes(text: str, start: int, end: int) -> bool:
    """Whether all that the span leaves of its first and last words is a prefix or a case ending."""
    name = text[start:end]
    if len(name) < 2:
        return False
    if edge(text, start) < SEAM:
        prefix = fold(_letters(text[max(0, start - _LONGEST_AFFIX) : start][::-1])[0][::-1])
        if not (prefix and _is_prefix(prefix)):
            return False
    if edge(text, end) >= SEAM:
        return True
    # Only a name takes an ending: `art` is not in `arts`, nor `Jon` in `Jones`.
    ending = fold(_letters(text, end, end + _LONGEST_AFFIX)[0])
    if name.islower() or len(name.split()[-1]) < (5 if ending in ("es", "em") else 3):
        return False
    return _is_case_ending(ending) or bool(_takes_any_ending(ending))


def _is_decimal(text: str, at: int) -> bool:
    return any(at in number.span(1) for number in _decimal_commas(text, max(0, at - 20), at + 20))


def _is_mark(char: str) -> bool:
    return unicodedata.category(char)[0] == "M"

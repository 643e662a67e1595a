"""Whether a sentence boundary might lie inside a name, judged by the words on its two sides.

The text's language is unknown, so abbreviations are told by their shape. A missed boundary only makes a
prompt longer, while a false one loses a name.
"""

import re

SURE, UNSURE, UNLIKELY = range(3)

# Words that open sentences and are hardly ever part of a name: English, German, Romance and Russian.
_OPENERS = """
    The This That These Those There Then They Their It Its He His She Her We Our You Your My I A An In On At
    As If But And Or Yet For From With By To Of After Before When While Where What Which Who Why How However
    Although Though Also According Because Since Some Many Most Both Each All One Other Another Such Not Now
    Once Last Here Thus Meanwhile Instead Even Despite During Under Over Earlier Later
    Moreover Furthermore Therefore Finally Together Mr Mrs Ms
    Der Die Das Dies Diese Dieser Dieses Ein Eine Er Sie Es Wir Ich Im Am Auf Aus Bei Mit Nach Für Auch Aber
    Und Denn Dann Danach Dabei Daher Damit Doch Wenn Zudem
    O Os Um Uma Ele Ela Eles Em Mas Para Por Com Não Segundo Se Un Una Pero Según Il Elle Ils Une Nous Mais
    Он Она Они Оно Мы Я Это Этот Но В На По При После Как Однако Затем Потом
"""
# Short English words that often end a sentence, and that no language uses as an abbreviation.
_SHORT_WORDS = """
    it us up me go him her out off too now day way all ago one two you use yet end job law war web own win
    said says told year week days them this that well work left back down know look much ever with from long
    cash cost deal loss risk list user mail news link soon then room door acid cell drug pain test
"""
_is_opener = frozenset(_OPENERS.split()).__contains__
_is_short_word = frozenset(_SHORT_WORDS.split()).__contains__

_VOWELS = "aeiouyáàâãäéèêíóôõöúüåæøąęаеёиоуыэюяіїєαεηιουωάέήίόύώ"
_MARKS = r"\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u05c7\u064b-\u065f\u0670\u0900-\u0963\u0970-\u0dff"
LETTER = rf"(?:[^\W\d_]|[{_MARKS}])"
"""Python's letters leave out combining marks, such as Hindi's vowels."""
_is_abbreviation = re.compile(
    rf"""
    \d{{1,3}} | [IVXLC]+                              # an ordinal: 3. Oktober, XVIII. Armee
    | {LETTER}{{1,3}}                                # Ft, Dra, pv, ул
    | {LETTER}{{3}}(?i:[^{_VOWELS}\d])               # dott, Univ, and short words of caseless scripts
    | (?![a-z]+$){LETTER}{{4}}(?i:[^{_VOWELS}\d\u0590-\u1fff])  # Staph, просп
    | (?i:[^{_VOWELS}\d\u0590-\u1fff]{{3,5}}[aeo])    # a contraction: Mlle, Srta
    | {LETTER}{{2,3}}(?:[cv]da|[clx]m[ao]|ofa|da)    # Avda, Excmo, Profa
    | {LETTER}+(?:[^{_VOWELS}lr][lr]|[bjpqvz]|[aeiou][fgk]|chn|ang)  # ends as few words do: Staatl, Hauptstr
    """,
    re.VERBOSE,
).fullmatch
# Closing quotes, stops and the last word. It is matched on the reversed text, which saves a search.
_ending = re.compile(rf"([\"'”’“»«]*)[)\]]*([.!?]*) ?((?:{LETTER}|\d)*)").match
_next_word = re.compile(r"[\"'“‘„«»¿¡(\[*_#>•\s-]*+(\w*)(\.?)").match
_is_new_block = re.compile(r"[^\S\n]*\n[^\S\n]*(?:\n|[-*•] )").match  # A blank line, or a list's bullet.
_LOOK_BACK = 30

is_plain_boundary = re.compile(
    r"""\n\n\w
    | (?:(?<=[a-z]{3}(?:[a-z][adehmstwxy]|[aeiou][lnr]|(?<=i)ng)\.)|(?<=[a-z]\.[”"])|(?<=\bsaid\.))
      \s++[“"]?[A-Z][a-z]++(?![\w.])
    | (?<=[a-z]{3}\.)\s++[“"]?(?:The|This|That|They|It|In|As|If|He|She|We|But|And)[ ]
    """,
    re.VERBOSE,
).match
"""A quick test for the commonest of the sure boundaries, at the offset where a sentence ends."""


def doubt(text: str, end: int, start: int) -> int:
    """How doubtful it is that one sentence ends at `end`, and the next begins at `start`."""
    if _is_new_block(text, end):
        return SURE
    before = text[max(0, end - _LOOK_BACK) : end]
    quote, stop, word = _ending(before[::-1]).groups()  # type: ignore[union-attr]
    following, has_dot = _next_word(text, start).groups()  # type: ignore[union-attr]
    word = word[::-1]
    if not stop:  # Another script's full stop, or else a cut at a list marker or in an endless sentence.
        return UNLIKELY if before[-1].isalnum() or before[-1] in ",;:．" else SURE
    if word[-1:] >= "\u2e80":  # Chinese, Japanese and Korean words are not shortened with a dot.
        return SURE
    if following[:1].islower() or following[:1].isdigit() or text[start] in "§&,;|/":
        return UNLIKELY
    if quote or not word or "?" in stop:
        return SURE
    if "!" in stop:  # Yahoo! Japan
        return UNSURE if word[0].isupper() else SURE
    if word.isdigit() and before.rpartition("\n")[2].strip() == word + stop:  # A paragraph's number.
        return UNLIKELY
    after_initial = len(word) == 1 and word.isalpha() and len(following) < 4  # S. Das, Smith v. The Queen
    is_letter = len(following) == 1 and (has_dot or word.istitle())  # Fig. A, Dr. A. Smith
    if _is_short_word(word) or (_is_opener(following) and not (after_initial or is_letter)):
        return SURE
    if _is_abbreviation(word):
        return UNLIKELY if len(word) < 4 else UNSURE
    # One in a row of abbreviations, or before a number: Immunol. Rev., Buchst. A
    return UNSURE if word.istitle() and (has_dot or following.isupper()) else SURE

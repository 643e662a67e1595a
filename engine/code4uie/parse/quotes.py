"""Mend strings that a model quoted badly, where the document's text shows what it meant."""

import json
import re

_LONGEST = 300
_strings = re.compile(
    rf"""(?<=[(\[=,:])\s?(?:
        "(?P<double>.{{0,{_LONGEST}}}?)["”]
        | '(?P<single>.{{0,{_LONGEST}}}?)['’]
        | [“”„«](?P<curly>.{{0,{_LONGEST}}}?)[”“»"]
        | ‘(?P<curly_single>.{{0,{_LONGEST}}}?)[’']
    )(?=\s*+(?:[)\]}}:]|,\s*+(?:["'“‘\[\]){{#]|[\w-]++\s?[=(,)]|\Z)))""",
    re.VERBOSE,
).sub
_is_ambiguous = re.compile(r"""["\\]|[(\[]['“‘]""").search


def requote(code: str, text: str) -> str:
    """The code with a proper literal for each string that has curly or stray quotes, or bare backslashes."""
    text = _plain(text)

    def literal(match: re.Match[str]) -> str:
        content = match[match.lastgroup or 0]
        if _is_ambiguous(content) and _plain(content) not in text:
            return match[0]
        return json.dumps(content, ensure_ascii=False)

    return _strings(literal, code)


def _plain(text: str) -> str:
    return "".join(text.casefold().split())

"""Find the final answer in a reply, apart from thinking, drafts, remarks and invented further examples."""

import re
from itertools import batched

MAX_REPLY_CHARS = 500_000

# A marker inside a quoted value is the document's text, and not the model's.
_QUOTED = r"""(?<=[(\[=,:])[ ]?(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')(?=[ ]*+(?:[,)\]}\r\n]|\Z))"""
_THINKING = r"(?i:(?:\w+:)?(?:think|thinking|thought|thoughts|reasoning|analysis|reflection|scratchpad))"
_markers = re.compile(
    rf"""{_QUOTED}
    | (?P<opens> [<◁]{_THINKING}[>▷] | \[THINK\] | <\|(?:begin_of_thought|START_THINKING)\|>
        | <\|channel\|?>(?:analysis|thought) | \Aanalysis(?=[A-Z]) )
    | (?P<closes> [<◁]/{_THINKING}[>▷] | \[/THINK\] | <\|(?:end_of_thought|END_THINKING)\|>
        | <channel\|> | <\|channel\|>final | assistantfinal )
    | (?P<other> <\|(?:start|channel|constrain)\|>\w* | <\|\w+\|?> | <\w+\|> | </?answer> | <end_of_turn> )
    """,
    re.VERBOSE,
).finditer
_fences = re.compile(rf"{_QUOTED}|(```+(?:python|py|json|[\w+-]*+(?=\s*?\n))?)").finditer
_is_code = re.compile(r"""\w\(|\[|\{|\bNone\b|\bimport\b|\A\s*+\w+(?:, *\w+)*+\s*\Z""").search
# Words that announce a better answer, outside strings and comments, with code right after them.
_corrections = re.compile(
    rf"""{_QUOTED} | (?<!\#)\#(?!\#)[^\n]*+
    | (?<![\w=])((?i:correct(?:ed|ion)|revised|updated|final\ (?:answer|result|list)|actually|mistake)\b
      [^\n(\[=:]{{0,120}}+[:\n][\s*]*+)(?=```|None|\[|\w+\ ?[=(])""",
    re.VERBOSE,
).finditer
_answer_start = re.compile(r"^(?:result\w*+ = (?!\[\]\n(?!\n))|\w++ = \w++\(|None)", re.MULTILINE).search
_next_question = re.compile(r'\n(?:(text = .*)|""")').search

STRING = r'''"""(?s:.*?)"""|(?<!\\)"(?:[^"\\\n]++|\\.)*+"'''
_SKIPPED = rf"""{STRING}|(?<![\w\\])'(?:[^'\\\n]++|\\.)*+'|#[^\n]*+"""


def _bracketed(opening: str, closing: str) -> str:
    """A pattern for what follows an opening bracket, up to its closing one or the reply's end."""
    flat = rf"""{_SKIPPED}|[^{opening}{closing}"'#]++|["']"""
    inside = rf"(?:{flat})*+"
    for _ in range(4):
        inside = rf"(?:{flat}|{opening}{inside}{closing}?)*+"
    return inside


_TARGET = r"(?<!\w)(?P<target>\w++)(?:: *+[Ll]ist[\w\[\]]{0,40}+)? *+= *+"
_LIST = rf"""\[(?=\s*+(?:[\]{{#]|[\w-]++\s*+[(,\]]))(?P<items>{_bracketed(r"\[", r"\]")})(?P<closed>\])?"""
_CALL = rf"""(?<=\w)\({_bracketed(r"\(", r"\)")}\)?"""
_OBJECT = rf"""\{{{_bracketed(r"\{", r"\}")}\}}?"""
_tokens = re.compile(rf"(?:{_TARGET})?{_LIST}|{_CALL}|{_OBJECT}|{_SKIPPED}|\n").finditer
_has_item = re.compile(r"""\w ?\(|\{""").search
_starts_as_code = re.compile(
    r"[\s,;)\]]*+(?:[\w.-]++(?:(?:: *+\w++)? *+\+?=| ?\()|[\[{#]|(?:for|while|if|def) .*:\s*+\Z)"
).match
_ends_in_prose = re.compile(r"""\)[^()#]*[\w.?!]\s*+\Z""").search
_is_listed = re.compile(r"[\s*`-]*+(?:\d+[.)] )?(?P<label>[\w *]{1,24}: *+)?`?[\w-]++ ?\(").match
_is_none = re.compile(r"[\s*`]*+(?:result\w* *= *)?None[\s.*`]*+\Z").match
_introduces = re.compile(r"(?:\A|[:.!?])[\s*`]*+\Z").search
_ends_in_string = re.compile(r"""[(\[=,] ?["'][^"'\n]*(?<![)},\s])\Z""").search
# The commonest reply: one list on one line, with nothing around it.
_is_plain = re.compile(r"result = \[(?:[^\]\n<`]++|\](?=[,)]))*+(?<=[)\[])\]").fullmatch


def without_thinking(reply: str) -> str:
    """The reply less its thinking, which the prompt may have opened, and the chat template's markers."""
    if len(reply) > MAX_REPLY_CHARS:
        return ""
    kept: list[str] = []
    at, thinking = 0, False
    for marker in _markers(reply):
        if not marker.lastgroup:
            continue
        if not thinking:
            kept.append(reply[at : marker.start()])
        if marker.lastgroup == "closes" and not thinking:
            kept.clear()
        if marker.lastgroup != "other":
            thinking = marker.lastgroup == "opens"
        at = marker.end()
    return "\n".join(kept if thinking else [*kept, reply[at:]])


def split_at_fences(reply: str) -> list[str]:
    """The parts outside and inside of code fences, by turns."""
    edges = [at for fence in _fences(reply) if fence[1] for at in fence.span()] if "```" in reply else []
    return [reply[start:end] for start, end in batched((0, *edges, len(reply)), 2, strict=True)]


def code_of(reply: str) -> str:
    """What follows the thinking and any announced correction, from within its fences if it has some."""
    reply = without_thinking(reply)
    reply = reply[max((found.end() for found in _corrections(reply) if found[1]), default=0) :]
    parts = split_at_fences(reply)
    fenced = "\n".join(part.lstrip(" ") for at, part in enumerate(parts) if at % 2 or "\nresult = [" in part)
    code = fenced if _is_code(fenced) else "\n".join(parts)
    start = _answer_start(code)
    question = start and _next_question(code, start.end())
    # A question that is only repeated leads to a second try, and not to an invented example.
    is_new = question and not (question[1] and question[1] in code[: question.start()])
    return code[: question.start()] if question and is_new else code


def final_answer(reply: str) -> tuple[str, bool | None]:
    """The code that counts, and whether its list is closed. That is None where it is not one list."""
    if len(reply) <= MAX_REPLY_CHARS and _is_plain(reply) and reply.count("[") == reply.count("]"):
        return reply, True
    parts = _statements(code_of(reply))
    has_list = any(found or _is_none(source) for source, found in parts)
    kept: dict[str | int, str] = {}
    closed, begun = None, False
    for at, (source, found) in enumerate(parts):
        key: str | int = at
        if found:
            key = found["target"] or at
            kept.pop(key, None)  # As in Python, a name's last value counts.
            closed = _is_closed(found)
        elif _is_none(source):
            closed = True
        elif _has_item(source) and not source.lstrip().startswith("#"):
            is_code = _is_statement(source, beside_list=has_list)
            if not is_code and (has_list or begun):
                continue
            closed, begun = None, begun or is_code
        kept[key] = source
    return "\n".join(kept.values()), closed


def _statements(code: str) -> list[tuple[str, re.Match[str] | None]]:
    """The lines, with those inside brackets joined. A list that is an answer stands alone, with its match."""
    parts: list[tuple[str, re.Match[str] | None]] = []
    at = 0
    for token in _tokens(code):
        start, end = token.span()
        if token[0] == "\n":
            parts.append((code[at:start], None))
        elif token["items"] is not None and _is_answer(token, code[max(at, start - 20) : start]):
            parts += (code[at:start], None), (token[0], token)
        else:
            continue
        at = end
    return [*parts, (code[at:], None)]


def _is_answer(found: re.Match[str], before: str) -> bool:
    """A list in the middle of a sentence is a remark, unless it is assigned and has items."""
    return bool(_introduces(before) or (found["target"] and _has_item(found["items"])))


def _is_closed(found: re.Match[str]) -> bool | None:
    """A list of another name than `result` may have more lists to follow."""
    if not found["closed"] or _ends_in_string(found["items"][-200:]):
        return False
    return found["target"] in (None, "result", "results") or None


def _is_statement(line: str, *, beside_list: bool) -> bool:
    """Whether a line with a call in it is part of the answer, and not a remark about it."""
    has_remark = _ends_in_prose(line[-200:])
    if beside_list:
        return bool(_starts_as_code(line) and not has_remark)
    listed = _is_listed(line)
    return bool(_starts_as_code(line) or (listed and not (listed["label"] and has_remark)))

"""Find the constructor calls in a reply and read each with `ast`. Nothing is ever run.

Each call is parsed alone, so a broken one, or the prose around it, costs the others nothing.
"""

import ast
import re
import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from typing import NamedTuple

from code4uie.parse.answer import STRING

MAX_CALL_CHARS = 50_000

_NAME = r"(?<!\w)(?<!\w-)[^\W\d][\w-]*+"
_COMMENT = r"#[^\n]*+"


def _bracketed(opening: str, closing: str) -> str:
    flat = rf"""{STRING}|'(?:[^'\\\n]++|\\.)*+'|{_COMMENT}|[^{opening}{closing}"'#]++"""
    pattern = rf"{opening}(?:{flat})*+{closing}"
    for _ in range(3):
        pattern = rf"{opening}(?:{flat}|{pattern})*+{closing}"
    return pattern


_OPENING = rf"""(?:(?P<variable>{_NAME})(?:: *+\w++)? *+= *+)?(?P<name>{_NAME})(?: (?=\(["']))?(?=\()"""
# Most calls have one string with no escapes, which `ast` would only hand back as it is.
_OPENING += rf'(?:\("(?P<plain>[^"\\\0\r\n\ud800-\udfff]{{0,{MAX_CALL_CHARS // 2}}}+)"\))?'
_OPENING += r"""|(?P<object>\{)(?=\s*+["'])"""

_match_arguments = re.compile(_bracketed(r"\(", r"\)")).match
_match_object = re.compile(_bracketed(r"\{", r"\}")).match
_next_opening = re.compile(_OPENING).search
_next_token = re.compile(rf"{_OPENING}|{STRING}|{_COMMENT}|^ *+class [^\n]*+", re.MULTILINE).search
# These two tell a bare string that stands in the list where an item should.
_follows_item = re.compile(r'(?:\[|[)}],)\s*+\(?"\Z').search
_ends_element = re.compile(r"\s*+[,\]]").match
# A keyword's value with no quotes that is no Python either, as in `dose=500 mg` and `onset=2021-03-05`.
_bare_values = re.compile(
    rf"""{STRING} | '(?:[^'\\\n]++|\\.)*+'
    | (?<=\w)[ ]?=[ ]?+(?!(?:[^\W\d]\w*+|-?(?:0|[1-9]\d*+)(?:\.\d++)?)\s*+(?:,\s*+\w++[ ]?=|,?\s*+\)))
      (?P<bare>[^=()\[\]{{}}"'\n\\]{{1,100}}?)(?=\s*+(?:,\s*+\w++[ ]?=|,?\s*+\)))""",
    re.VERBOSE,
).sub
_has_bare_date = re.compile(r"= ?\d{4}-\d").search
DATE_CALLS = ("date", "datetime", "fromisoformat")
_TYPE_KEYS = ("type", "class", "label", "entity_type", "relation", "relation_type", "event", "event_type")


class Call(NamedTuple):
    """Its values are strings, numbers, booleans, None, lists, other calls, or OPAQUE."""

    name: str
    args: list[object]
    keywords: list[tuple[str, object]]


class Broken(NamedTuple):  # A call or JSON object that does not parse.
    name: str
    source: str


OPAQUE = object()
"""Stands for an expression that would have to be run to be known."""

NAMELESS = "{}"
"""The name of a JSON object that gives no type."""


def calls_in(code: str) -> Iterator[Call | Broken]:
    variables: dict[str, Call] = {}
    token = _next_token(code)
    while token:
        variable, name, plain, brace = token.groups()
        call, (start, end) = None, token.span()
        if plain is not None:
            call = Call(name, [plain], [])
        elif name:
            start = token.start("name")
            if arguments := _match_arguments(code, end, start + MAX_CALL_CHARS):
                # The name is left out of the source, as it may be a label with hyphens.
                call, end = _read_arguments(arguments[0], variables), arguments.end()
                call = call and Call(name, call.args, call.keywords)
        elif brace:
            if source := _match_object(code, start, start + MAX_CALL_CHARS):
                call, end = _read(source[0], variables), source.end()
            if call and call.name == NAMELESS and "{" in code[start + 1 : end]:
                token = _next_token(code, start + 1)  # It only wraps the items.
                continue
        else:
            if _follows_item(code, max(0, start - 20), start + 1) and _ends_element(code, end):
                yield Broken(NAMELESS, token[0][:200])
            token = _next_token(code, end)
            continue
        if call:
            # Only a plain mention is remembered, so that variables cannot nest or multiply.
            if variable and _is_flat(call):
                variables[variable] = call
            yield call
            token = _next_token(code, end)
        else:
            yield Broken(name or NAMELESS, code[start : start + 200].partition("\n")[0])
            # The quotes that follow may be unpaired, so look for the next call without trusting them.
            token = _next_opening(code, token.end())


def _read_arguments(source: str, variables: dict[str, Call]) -> Call | None:
    """One badly written value must not cost the whole item."""
    if not _has_bare_date(source) and (call := _read(f"call{source}", variables)):
        return call
    quoted = _bare_values(lambda found: f'="{found["bare"]}"' if found["bare"] else found[0], source)
    return _read(f"call{quoted}", variables)


def _read(source: str, variables: dict[str, Call]) -> Call | None:
    try:
        # An unknown escape draws a warning, and silencing it is slow.
        with warnings.catch_warnings(action="ignore") if "\\" in source else nullcontext():
            value = _value(ast.parse(source, mode="eval").body, variables)
    except SyntaxError, ValueError, MemoryError, RecursionError:
        return None
    return value if isinstance(value, Call) else None


def _as_call(fields: dict[str, object]) -> Call:
    """A JSON object as the call that it stands for. Its offsets are dropped, as models cannot count."""
    key = next((key for key in _TYPE_KEYS if isinstance(fields.get(key), str)), None)
    keywords = [(name, value) for name, value in fields.items() if name not in (key, "start", "end")]
    return Call(str(fields[key]) if key else NAMELESS, [], keywords)


def _is_flat(call: Call) -> bool:
    values = (*call.args, *(value for _, value in call.keywords))
    return not any(isinstance(value, Call | list) for value in values)


def _callee(node: ast.expr) -> str | None:
    if isinstance(node, ast.Attribute):
        return node.attr if node.attr in DATE_CALLS else None
    return node.id if isinstance(node, ast.Name) else None


def _value(node: ast.expr, variables: dict[str, Call]) -> object:
    if isinstance(node, ast.Constant):
        if isinstance(value := node.value, str) and not value.isascii():
            # JSON spells an emoji as two escapes, which Python reads as two halves.
            return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return OPAQUE if isinstance(value, int) and value.bit_length() > 64 else value
    if isinstance(node, ast.Call) and (name := _callee(node.func)):
        keywords = [(keyword.arg or "**", _value(keyword.value, variables)) for keyword in node.keywords]
        return Call(name, [_value(argument, variables) for argument in node.args], keywords)
    if (
        isinstance(node, ast.UnaryOp)
        and isinstance(node.op, ast.USub)
        and isinstance(node.operand, ast.Constant)
    ):
        return -number if isinstance(number := _value(node.operand, variables), int | float) else OPAQUE
    if isinstance(node, (ast.List, ast.Tuple)):
        return [_value(element, variables) for element in node.elts]
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return _as_call({str(key and _value(key, {})): _value(value, variables) for key, value in pairs})
    if isinstance(node, ast.Name):
        return variables.get(node.id) or {"true": True, "false": False, "null": None}.get(node.id, OPAQUE)
    return OPAQUE

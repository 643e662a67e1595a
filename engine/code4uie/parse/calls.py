"""Find the constructor calls in a reply and read each with `ast`. Nothing is ever run.

Each call is parsed alone, so a broken one, or the prose around it, costs the others nothing.
"""

import ast
import re
import threading
import warnings
from collections.abc import Iterator
from typing import NamedTuple

MAX_CALL_CHARS = 50_000

_NAME = r"(?<!\w)(?<!\w-)[^\W\d][\w-]*+"
_STRING = r'''"""(?s:.*?)"""|(?<!\\)"(?:[^"\\\n]++|\\.)*+"'''
_COMMENT = r"#[^\n]*+"
_FLAT = rf"""{_STRING}|'(?:[^'\\\n]++|\\.)*+'|{_COMMENT}|[^()"'#]++"""
_ARGUMENTS = rf"\((?:{_FLAT})*+\)"
for _ in range(3):
    _ARGUMENTS = rf"\((?:{_FLAT}|{_ARGUMENTS})*+\)"
_OPENING = rf"""(?:(?P<variable>{_NAME})(?:: *+\w++)? *+= *+)?(?P<name>{_NAME})(?: (?=\(["']))?(?=\()"""
# Most calls have one string with no escapes, which `ast` would only hand back as it is.
_OPENING += rf'(?:\("(?P<plain>[^"\\\0\r\n\ud800-\udfff]{{0,{MAX_CALL_CHARS // 2}}}+)"\))?'

_match_arguments = re.compile(_ARGUMENTS).match
_next_opening = re.compile(_OPENING).search
_next_token = re.compile(rf"{_OPENING}|{_STRING}|{_COMMENT}|^ *+class [^\n]*+", re.MULTILINE).search
_parser_lock = threading.Lock()  # Before Python 3.11.8, ast.parse is not safe across threads.


class Call(NamedTuple):
    """Its values are strings, numbers, booleans, None, lists, other calls, or OPAQUE."""

    name: str
    args: list[object]
    keywords: list[tuple[str, object]]


class Broken(NamedTuple):
    name: str
    source: str


OPAQUE = object()
"""Stands for an expression that would have to be run to be known."""


def calls_in(code: str) -> Iterator[Call | Broken]:
    variables: dict[str, Call] = {}
    token = _next_token(code)
    while token:
        variable, name, plain = token.groups()
        call, end = None, token.end()
        if not name:
            token = _next_token(code, end)
            continue
        start = token.start("name")
        if plain is not None:
            call = Call(name, [plain], [])
        elif arguments := _match_arguments(code, end, start + MAX_CALL_CHARS):
            call, end = _read(name, arguments[0], variables), arguments.end()
        if call:
            # Only a plain mention is remembered, so that variables cannot nest or multiply.
            if variable and _is_flat(call):
                variables[variable] = call
            yield call
            token = _next_token(code, end)
        else:
            yield Broken(name, code[start : start + 200].partition("\n")[0])
            # The quotes that follow may be unpaired, so look for the next call without trusting them.
            token = _next_opening(code, token.end())


def _read(name: str, arguments: str, variables: dict[str, Call]) -> Call | None:
    source = f"call{arguments}"  # The name may be a label with hyphens.
    try:
        with _parser_lock:
            if "\\" in source:
                with warnings.catch_warnings(action="ignore"):
                    tree = ast.parse(source, mode="eval")
            else:
                tree = ast.parse(source, mode="eval")
        value = _value(tree.body, variables)
    except SyntaxError, ValueError, MemoryError, RecursionError:
        return None
    return Call(name, value.args, value.keywords) if isinstance(value, Call) else None


def _is_flat(call: Call) -> bool:
    values = (*call.args, *(value for _, value in call.keywords))
    return not any(isinstance(value, Call | list) for value in values)


def _value(node: ast.expr, variables: dict[str, Call]) -> object:
    if isinstance(node, ast.Constant):
        if isinstance(node.value, str) and not node.value.isascii():
            # JSON spells an emoji as two escapes, which Python reads as two halves.
            return node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return OPAQUE if isinstance(node.value, int) and node.value.bit_length() > 64 else node.value
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        keywords = [(keyword.arg or "**", _value(keyword.value, variables)) for keyword in node.keywords]
        return Call(node.func.id, [_value(argument, variables) for argument in node.args], keywords)
    if isinstance(node, ast.List | ast.Tuple):
        return [_value(element, variables) for element in node.elts]
    if isinstance(node, ast.Name):
        return variables.get(node.id) or {"true": True, "false": False, "null": None}.get(node.id, OPAQUE)
    return OPAQUE

"""Read a model's reply. Its strings have no offsets yet: grounding comes next."""

import re
from typing import Any

from code4uie.parse.calls import Broken, calls_in
from code4uie.parse.items import Items
from code4uie.records import Problem, Record
from code4uie.schema.model import Class, Schema
from code4uie.task import Task

MAX_REPLY_CHARS = 500_000
_CUT_OFF = ("cut-off", "the reply ran out of room, so items may be missing")

_empty_answer = re.compile(r"(?:^|[=:`*]|import) *+(?:None|\[\s*+\])[ .`*]*+\r?$", re.MULTILINE).search
_collected_string = re.compile(r"""[\[{(]\s*+["']""").search
_statement = re.compile(r"^ *+(?:for|while|if|def) [^\n]*:\r?$", re.MULTILINE).search
_labelled_lines = re.compile(r"^[ *-]*+(\w++)\**+: *+(?!None)\w", re.MULTILINE).findall
_answer_start = re.compile(r"^(?:result\w*+ = (?!\[\]\n(?!\n))|\w++ = \w++\(|None)", re.MULTILINE).search
_next_question = re.compile(r'\n(?:text = |""")').search
_import_list = re.compile(r"\bimport\b *+(\([^()]*+|(?:[^\n,\\]++|[,\\]\s*+)*+)").findall
_thinking_tags = re.compile(r'"[^"\n]*+"|[<\[](/?)(?:think|thinking|THINK|reasoning)[>\]]').finditer
_fenced = re.compile(r"^```\w*+\r?\n(.*?)(?:^```|\Z)", re.MULTILINE | re.DOTALL).findall


def parse(reply: str, text: str, schema: Schema, task: Task, *, cut_off: bool = False) -> Record:
    """What the reply says of the text, with a problem for each part of it that had to be dropped."""
    items = Items(schema, task)
    code = _answer(reply)
    broken = []
    for call in calls_in(code):
        if not isinstance(call, Broken):
            items.add(call)
        elif items.class_of(call.name) or re.match(r"[\w-]+ ?\((?:\w+[(=])?[\"'“‘]", call.source):
            broken.append(("unreadable", call.source))
    if cut_off:
        broken = [_CUT_OFF]
    elif not (broken or items.understood or items.problems or _says_nothing(code, schema)):
        broken = [_unreadable(reply)]
    lists: dict[str, Any] = {kind: tuple(found) for kind, found in items.found.items()}
    return Record("", text, problems=_problems(items.problems + broken, text), **lists)


def parse_imports(
    reply: str, text: str, schema: Schema, task: Task, *, cut_off: bool = False
) -> tuple[tuple[Class, ...], tuple[Problem, ...]]:
    """The classes that a first stage names."""
    code = _answer(reply)
    imported = _import_list(code)
    names = dict.fromkeys(re.findall(r"[^\W\d]\w*", re.sub("#.*", "", "\n".join(imported)) or code))
    named = {cls.name for name in names for kind in task.kinds if (cls := schema.find(kind, name))}
    # Importing a parent asks for all its children.
    classes = tuple(
        cls
        for cls in schema.of_kind(*task.kinds)
        if not cls.abstract and (cls.name in named or any(name in names for name in schema.lineage(cls.name)))
    )
    known = {"None", *(cls.name for cls in schema.classes)}
    unknown = [n for n in names if n not in known and not any(schema.find(kind, n) for kind in task.kinds)]
    notes = [("unknown-class", name) for name in unknown if imported]
    if cut_off:
        notes = [_CUT_OFF]
    elif not (classes or (imported and names) or _says_nothing(code, schema)):
        notes = [_unreadable(reply)]
    return classes, _problems(notes, text)


def _says_nothing(code: str, schema: Schema) -> bool:
    """Whether the reply has an empty answer, and neither items in another form nor a program to add some."""
    code = re.sub(r"#[^\n]*+|^text = [^\n]*+", "", code, flags=re.MULTILINE)
    lists_items = any(schema.find(kind, name) for name in _labelled_lines(code) for kind in schema.kinds)
    return bool(_empty_answer(code)) and not (lists_items or _collected_string(code) or _statement(code))


def _problems(notes: list[tuple[str, str]], text: str) -> tuple[Problem, ...]:
    return tuple(Problem(*note, 0, len(text)) for note in dict.fromkeys(notes)) if notes else ()


def _unreadable(reply: str) -> tuple[str, str]:
    if len(reply) > MAX_REPLY_CHARS:
        return "unreadable", f"the reply is longer than the limit of {MAX_REPLY_CHARS:,} characters"
    return "unreadable", reply.strip()[:200] or "the reply is empty"


def _answer(reply: str) -> str:
    """The reply without the thinking before it, or the next example that a model may invent after it."""
    if len(reply) > MAX_REPLY_CHARS:
        return ""
    # A tag inside a quoted string is the document's text, not the model's.
    if (">" in reply or "THINK]" in reply) and (
        tags := [tag for tag in _thinking_tags(reply) if tag[1] is not None]
    ):
        reply = reply[tags[-1].end() :] if tags[-1][1] else ""
    if "```" in reply:
        reply = "".join(_fenced(reply)) or reply
    if "\n" in reply and (start := _answer_start(reply)) and (question := _next_question(reply, start.end())):
        return reply[: question.start()]
    return reply
